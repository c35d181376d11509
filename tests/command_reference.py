"""Prints ``docs/commands.md`` from the commands' own help. ``make docs`` runs it."""

import typer

from picksort.cli.app import app

INTRODUCTION = """# Commands

This page is each command's `--help`.

| Exit status | Meaning |
| --- | --- |
| 0 | Done. |
| 1 | Bad input. One line names the cause, and nothing is written. |
| 2 | Bad usage, such as an unknown option. |
| 3 | Done, but some images were left out. Each is named on stderr. |
| 130 | Stopped by Ctrl-C or SIGTERM. No output is left half written. |
"""


def _sections(command, name, parent):
    context = typer.Context(command, parent, name, terminal_width=106, max_content_width=106)
    children = getattr(command, "commands", {})
    if not children:
        yield f"\n## {context.command_path.removeprefix('picksort ')}\n\n```\n{command.get_help(context)}\n```\n"
    for child_name, child in children.items():
        if not child.hidden:
            yield from _sections(child, child_name, context)


def reference():
    return INTRODUCTION + "".join(_sections(typer.main.get_command(app), "picksort", None))


if __name__ == "__main__":
    print(reference(), end="")  # noqa: T201
