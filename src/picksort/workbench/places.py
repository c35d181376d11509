"""Where on the page a change to the project can be seen, so that undo can show what it did."""

from typing import Any

from picksort.workbench.store.facts import Key

_SHOWN_IN = {
    ("clean", "ctf"): ("optics", "ctf", "excluded"),
    ("clean", "classes"): ("clean", "verdict", "next_round"),
    ("3d", None): ("map", "reference", "symmetry"),
    ("sort", None): ("label", "classes", "free_keys", "sort", "search", "audit"),
    ("pick", None): (
        "mark",
        "stroke",
        "complete",
        "taught",
        "picker",
        "diameter",
        "angstroms",
        "margin",
        "threshold",
    ),
}
"""For each step and view, the kinds of fact and the settings that it shows."""


def place_of(keys: list[Key]) -> dict[str, Any]:
    """The ``step`` that shows some facts, with the ``view``, ``image`` and ``spot`` where there is just one."""
    names = {name if kind == "setting" else kind for kind, _, name in keys}
    step, view = next(
        (place for place, shown in _SHOWN_IN.items() if names.intersection(shown)), (None, None)
    )
    on_images = [(image, name) for _, image, name in keys if image]
    place = {"step": step, "view": view}
    if len({image for image, _ in on_images}) == 1:
        image, name = on_images[-1]
        x, comma, y = name.rpartition(":")[2].partition(",")
        spot = [float(x), float(y)] if comma and len(on_images) <= 2 else None
        return place | {"image": image, "spot": spot}
    return place
