"""Messages name Python's arguments, and the command line spells them as its flags."""

import ast
import re
from pathlib import Path

import pytest
import typer

import picksort
from picksort.cli.app import app
from picksort.cli.flags import with_flags

SOURCE = Path(picksort.__file__).parent


def flags_of(command):
    yield from (flag for option in command.params for flag in option.opts + option.secondary_opts)
    for child in getattr(command, "commands", {}).values():
        yield from flags_of(child)


def messages():
    """The texts of the library, less its docstrings. The workbench's export writes commands, so it has flags."""
    for path in SOURCE.rglob("*.py"):
        if not {"cli", "export"} & set(path.relative_to(SOURCE).parts):
            nodes = list(ast.walk(ast.parse(path.read_text())))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            constants = (node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
            yield from (node.value for node in constants if isinstance(node.value, str))


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Give `pixel_size`.", "Give --pixel-size."),
        ('Add `z="max"` or `keep_all=True`.', "Add --z max or --all."),
        ("Or `use_ctf=False`.", "Or --no-ctf."),
        ("Run `picksort open`.", "Run `picksort open`."),
    ],
)
def test_spelling(message, shown):
    assert with_flags(message) == shown


def test_every_argument_that_a_message_names_has_a_flag():
    named = {flag for text in messages() for flag in re.findall(r"(?<![\w-])--[a-z-]+", with_flags(text))}
    assert len(named) > 20 and named <= set(flags_of(typer.main.get_command(app)))


def test_no_error_of_the_library_names_a_flag():
    assert [text for text in messages() if re.search(r"\b(?:[Gg]ive|[Aa]dd|or|with) --[a-z]", text)] == []
