"""Wording messages for the page: arguments by the names of its fields."""

from picksort.core.errors import spelled

FIELDS = {
    "box": "Side of the square",
    "count": "Classes",
    "cs_mm": "Spherical aberration",
    "ctf": "CTF fits",
    "margin": "Edge margin",
    "model": "Picker",
    "rescale": "Particle size",
    "size": "Particle size",
    "voltage_kv": "Voltage",
    "window": "Side of the square",
    "z": "Z-stacks",
}
"""The labels that are not simply their argument's name in words."""


def with_fields(message: str) -> str:
    """`pixel_size` becomes “Pixel size”, and `z="max"` becomes “Z-stacks: max”."""
    return spelled(message, _field)


def refusal(name: str, reason: str) -> str:
    """Why a request's value was refused, from the ``reason`` that its validation gave."""
    if reason.startswith("Input should "):
        return f"{_field(name)} must {reason.removeprefix('Input should ')}."
    return f"{_field(name)} will not do. {reason}."


def _field(name: str, value: str | None = None) -> str:
    label = FIELDS.get(name) or name.replace("_", " ").capitalize()
    shown = "off" if value == "False" else value
    return f"“{label}”" if value in (None, "True") else f"“{label}: {shown}”"
