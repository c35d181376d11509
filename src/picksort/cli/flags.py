"""Spelling the arguments that messages name as the command line's flags."""

from picksort.core.errors import spelled

_RENAMED = {
    "keep_all": "all",
    "voltage_kv": "voltage",
    "cs_mm": "cs",
    "use_ctf": "ctf",
}
"""The flags that are not simply their argument's name with dashes."""


def with_flags(message: str) -> str:
    """`pixel_size` becomes --pixel-size, `z="max"` --z max, `overwrite=True` --overwrite, `ctf=False` --no-ctf."""
    return spelled(message, _flag)


def _flag(name: str, value: str | None) -> str:
    name = _RENAMED.get(name, name).replace("_", "-")
    if value == "False":
        return f"--no-{name}"
    return f"--{name}" if value in (None, "True") else f"--{name} {value}"
