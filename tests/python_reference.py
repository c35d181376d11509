"""Prints ``docs/python-reference.md`` from the public names' own docstrings. ``make docs`` runs it."""

import dataclasses
import inspect
import re
import sys
import textwrap

import picksort

INTRODUCTION = """# Python reference

This page is made from the docstrings of every name in `picksort`, and the tests run its examples.
[The Python page](python.md) shows how the functions go together.

These arguments mean the same wherever they stand:

| Argument | Meaning |
| --- | --- |
| `overwrite` | Also replace files that picksort did not write, or that were changed since. |
| `device` | `"auto"`, `"cpu"`, `"cuda"` or `"cuda:N"`. |
| `seed` | The seed of all random choices. |
| `progress` | A function that is called as `progress(stage, done, total)`. It stops the job by raising. |

Every job's result has `notes`, the sentences on what was skipped, assumed or doubted; `skipped`, the images that
could not be used, each of which also gives a warning; and `figures()`, which is what `--json` prints.
"""


def sections(docstring):
    """A numpydoc docstring's text under each heading. The summary's heading is empty."""
    parts = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", docstring)
    return dict(zip(["", *parts[1::2]], (part.strip("\n") for part in parts[::2]), strict=True))


def _as_list(text):
    """Each unindented line, with the indented lines below it, as an item."""
    items = re.findall(r"(?m)^(\S.*)\n((?:[ ]+.*\n?)+)", text + "\n")
    lines = [f"- `{name}`: {' '.join(words.split())}" for name, words in items]
    return "\n".join(lines) or text


def _signature(name, thing):
    signature = inspect.signature(thing)
    plain = [own.replace(annotation=own.empty) for own in signature.parameters.values() if own.name != "self"]
    call = name + str(signature.replace(parameters=plain, return_annotation=signature.empty))
    call = re.sub(r"<function (\w+) at \w+>", r"\1", call)
    return "\n".join(textwrap.wrap(call, 110, subsequent_indent="    ", break_on_hyphens=False))


def _described(thing):
    for heading, text in sections(inspect.getdoc(thing)).items():
        if heading == "Examples":
            yield f"```pycon\n{text}\n```"
        elif heading:
            yield f"**{heading}**\n\n{_as_list(text).replace('``', '`')}"
        else:
            yield text.replace("``", "`")


def _members(kind):
    """A line for each public method and property that picksort defines."""
    for name, member in vars(kind).items():
        is_field = dataclasses.is_dataclass(kind) and name in kind.__dataclass_fields__
        if name.startswith("_") or is_field or isinstance(member, classmethod) or not member.__doc__:
            continue
        if not (inspect.isfunction(member) or inspect.isdatadescriptor(member) or hasattr(member, "func")):
            continue
        if getattr(member, "__module__", "picksort").split(".")[0] in ("picksort", "functools"):
            shown = " ".join(_signature(name, member).split()) if inspect.isfunction(member) else name
            summary = " ".join(inspect.getdoc(member).split("\n\n")[0].split())
            yield f"- `{shown}`: {summary.replace('``', '`')}"


def result_class(function):
    """The class of ours that a function returns, if it is not public itself."""
    kind = inspect.signature(function).return_annotation
    if isinstance(kind, str):
        kind = vars(sys.modules[function.__module__]).get(kind)
    is_ours = inspect.isclass(kind) and kind.__module__.startswith("picksort.")
    return kind if is_ours and kind.__name__ not in picksort.__all__ else None


def _class_parts(kind):
    yield from _described(kind)
    if members := list(_members(kind)):
        yield "**Methods and properties**\n\n" + "\n".join(members)


def reference():
    parts, shown = [INTRODUCTION.rstrip()], set()
    for name in sorted(picksort.__all__, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(picksort, name)
        parts.append(f"## {name}")
        if not (inspect.isclass(thing) and issubclass(thing, BaseException)):
            parts.append(f"```\n{_signature(f'picksort.{name}', thing)}\n```")
        parts += _class_parts(thing) if inspect.isclass(thing) else _described(thing)
        if not inspect.isclass(thing) and (kind := result_class(thing)) and kind not in shown:
            shown.add(kind)
            parts += [f"### {kind.__name__}", *_class_parts(kind)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(reference(), end="")  # noqa: T201
