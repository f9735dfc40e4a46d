"""Command lines for a person to paste."""

import shlex
import subprocess
import sys


def command_line(*words: str) -> str:
    """Windows' own shell takes single quotes for part of a word."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
