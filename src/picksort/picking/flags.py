"""The flags on images whose picks deserve a look, and their words. Loads no torch, for the workbench's sake."""

from collections.abc import Mapping, Sequence

from picksort.core.names import some_of

_MUCH_MASKED = 0.4

_WORDS = {
    "noise": ("holds", "hold", "little or nothing that stands out from noise"),
    "masked": ("has", "have", f"over {_MUCH_MASKED:.0%} masked as unlike the examples' ground"),
    "unlike": (
        "has",
        "have",
        "another texture than the training images, so check the picks or add examples there",
    ),
}
"""For each flag: its verb for one image and for several, and the rest of the sentence."""


def flags_for(masked: float, is_noise: bool, is_unlike: bool) -> list[str]:
    """The flags of an image, from the share of it that is masked and from its ``Scan``."""
    raised = {"noise": is_noise, "masked": masked > _MUCH_MASKED, "unlike": is_unlike and not is_noise}
    return [flag for flag, is_raised in raised.items() if is_raised]


def flag_sentence(flag: str) -> str:
    """What a flag says of the image in view."""
    verb, _, rest = _WORDS[flag]
    return f"This image {verb} {rest}."


def flag_notes(flags: Mapping[str, Sequence[str]], count: int) -> list[str]:
    """A sentence for each kind among the ``flags`` of images by name, out of ``count`` images."""
    notes = []
    for flag, (one, several, rest) in _WORDS.items():
        if names := [name for name, own in flags.items() if flag in own]:
            share = f"{len(names):,} of the {count:,} images" if count > 1 else "The image"
            notes.append(f"{share} {one if len(names) == 1 else several} {rest}: {some_of(names)}.")
    return notes
