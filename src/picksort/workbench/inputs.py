"""What a result was made from. A step names its inputs, and saves their fingerprints with the result."""

from collections.abc import Mapping

from picksort.workbench.memo import digest

Inputs = Mapping[str, object]
"""Plain values by the names in ``WORDS``. Their order must be the same in every process, so no sets."""
Fingerprints = Mapping[str, str]

WORDS = {
    "images": "the images",
    "marks": "your marks",
    "diameter": "the diameter",
    "margin": "the edge margin",
    "pixel_size": "the pixel size",
    "optics": "the optics",
    "ctfs": "the CTF fits",
    "left_out": "the micrographs left out",
    "picks": "the picks",
    "kept": "the kept particles",
    "reference": "the reference",
    "objects": "the objects",
    "features": "the features",
    "labels": "your labels",
    "classes": "the classes",
    "unnamed": "some inputs",
}
"""How the page, the report and the export speak of each input."""


def fingerprints(inputs: Inputs) -> dict[str, str]:
    """What to save with a result. Read the inputs in the same step as the job does, before the long work."""
    return {name: digest(value) for name, value in inputs.items()}


def changed(saved: Fingerprints, inputs: Inputs) -> list[str]:
    """The names of the saved inputs that are different now. Inputs that were not saved are not judged."""
    now = fingerprints(inputs)
    return [name for name in saved if saved[name] != now.get(name)]
