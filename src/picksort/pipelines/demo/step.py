"""What each step of the demo gives."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class DemoStep:
    """A summary to print, and the same as figures."""

    lines: list[str]
    figures: dict[str, Any]
