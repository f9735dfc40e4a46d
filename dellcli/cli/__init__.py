"""The `dell` command: parse, call the library, print."""
