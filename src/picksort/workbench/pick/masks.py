"""A picker's mask of one image, as the store keeps it and the page draws it."""

import json
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from picksort.picking.methods.model import PickingModel, Scan

_CELLS_IN_A_DIAMETER = 6


@dataclass(frozen=True)
class Mask:
    """The ground that is unlike the examples', on a grid of square cells, and the picks that it hides."""

    rows: int
    columns: int
    cell: float
    """The side of a cell in the image's pixels."""
    runs: list[list[int]]
    """The start and the end of each stretch of masked cells, which are numbered row by row."""
    share: float
    hidden: list[list[float]]
    """The ``x``, ``y`` and score of each pick under it."""

    @staticmethod
    def of(scan: "Scan", model: "PickingModel") -> "Mask":
        """That of a scan, by a model at the image's scale."""
        step = max(1, int(model.picker.diameter / _CELLS_IN_A_DIAMETER))
        cells = scan.mask[step // 2 :: step, step // 2 :: step]
        runs = np.flatnonzero(np.diff(cells.ravel(), prepend=False, append=False)).reshape(-1, 2)
        rows, columns = cells.shape
        return Mask(
            rows, columns, step * model.factor, runs.tolist(), float(scan.mask.mean()), scan.hidden.tolist()
        )

    @staticmethod
    def unpacked(data: bytes) -> "Mask":
        """The inverse of ``packed``."""
        return Mask(**json.loads(data))

    def packed(self) -> bytes:
        """As the store keeps it."""
        return json.dumps(asdict(self), separators=(",", ":")).encode()

    def drawn(self) -> dict[str, object]:
        """What the page needs of it."""
        return {name: value for name, value in vars(self).items() if name != "hidden"}
