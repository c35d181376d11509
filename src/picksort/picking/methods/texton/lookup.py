"""The SVM's decision at every place of a texton map, from sliding histograms and the table."""

import numpy as np

from picksort.imaging.compiled import compiled


def decisions(
    labels: np.ndarray, bins: np.ndarray, zones: np.ndarray, table: np.ndarray, stride: int
) -> np.ndarray:
    """Score every ``stride``-th position of the ``zones`` inside ``(h, w)`` labels.

    ``bins`` is ``Codebook.bins`` and ``table`` is ``Svm.table``.
    """
    # Pixels outside all zones are counted in a spare one, which saves a branch.
    zones = np.where(zones < 0, len(table), zones)
    before = np.pad(zones, ((0, 0), (0, stride)), constant_values=len(table))
    after = np.roll(before, stride, axis=1)
    changed = before != after
    moves = np.column_stack([np.argwhere(changed), before[changed], after[changed]])
    scores = np.empty([(side - len(zones)) // stride + 1 for side in labels.shape], np.float32)
    coded = np.ascontiguousarray(np.moveaxis(bins.take(labels, axis=0), -1, 0), np.uint32)
    _slide(coded, zones.astype(np.uint32), moves.astype(np.uint32), table, stride, scores)
    return scores


@compiled(fastmath={"reassoc"})
def _slide(
    coded: np.ndarray,
    zones: np.ndarray,
    moves: np.ndarray,
    table: np.ndarray,
    stride: int,
    scores: np.ndarray,
) -> None:
    """Along each row, recount only the pixels that a step moves from one zone to another."""
    for row in range(scores.shape[0]):
        top = row * stride
        counts = np.zeros((table.shape[0] + 1, table.shape[1]), np.uint32)
        for kind in range(len(coded)):
            for y in range(len(zones)):
                for x in range(len(zones)):
                    counts[zones[y, x], coded[kind, top + y, x]] += 1
        for column in range(scores.shape[1]):
            if column:
                for kind in range(len(coded)):
                    under = coded[kind, top:, (column - 1) * stride :]
                    for move in range(len(moves)):
                        found = under[moves[move, 0], moves[move, 1]]
                        counts[moves[move, 2], found] -= 1
                        counts[moves[move, 3], found] += 1
            total = np.float32(0)
            for zone in range(table.shape[0]):
                for index in range(table.shape[1]):
                    total += table[zone, index, counts[zone, index]]
            scores[row, column] = total
