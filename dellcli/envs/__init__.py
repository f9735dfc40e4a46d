"""The game table and the emulator."""
