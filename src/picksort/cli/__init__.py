"""The command line: each command is one workflow call and a summary."""

from picksort.cli.app import main

__all__ = ["main"]
