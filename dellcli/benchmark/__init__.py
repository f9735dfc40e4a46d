"""One benchmark run: its schedule, sessions, metrics and report."""
