"""What the commands on particles and on 3D maps share."""

import re
from typing import Annotated

import typer

from picksort.core.errors import PicksortError

VoltageOption = Annotated[float | None, typer.Option(metavar="KV", help="The microscope's voltage.")]
CsOption = Annotated[float | None, typer.Option(metavar="MM", help="Its spherical aberration.")]
AmplitudeOption = Annotated[
    float | None, typer.Option(metavar="W", help="The share of amplitude contrast; 0.1 if not known.")
]
NoCtfOption = Annotated[bool, typer.Option("--no-ctf", help="Ignore the file's CTFs.")]


def class_numbers(text: str) -> list[int]:
    """The numbers in ``1,4,7-9``."""
    spans = [re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", part) for part in re.findall(r"[^,;\s]+", text)]
    if not spans or not all(span and int(span[1]) <= int(span[2] or span[1]) for span in spans):
        raise PicksortError(f"Classes are given by numbers such as 1,4,7-9, not '{text}'.")
    return [number for span in spans if span for number in range(int(span[1]), int(span[2] or span[1]) + 1)]
