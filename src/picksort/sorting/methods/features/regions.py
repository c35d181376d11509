"""Measures of the connected regions that a threshold leaves, for the KBI features. Regions are 4-connected."""

import numpy as np

from picksort.sorting.methods.features.moments import kernel

LEVELS = 32
# Columns of a region's running sums.
AREA, EDGE, Y, X, YY, XX, XY = range(7)


@kernel
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


def region_sums(mask: np.ndarray) -> np.ndarray:
    """Area, perimeter and coordinate sums ``(regions, 7)`` of a boolean plane."""
    most = mask.shape[0] * ((mask.shape[1] + 1) // 2)
    sums = np.empty((most, 7))
    return sums[: _join_runs(mask, sums, np.empty((most, 2), np.int32), np.empty(most, np.uint32))]


@kernel
def _join_runs(mask: np.ndarray, sums: np.ndarray, spans: np.ndarray, parent: np.ndarray) -> int:
    """Join each run of a row to those that it touches above. Gives the count of regions, now first in ``sums``."""
    height, width = mask.shape
    count = above = 0
    for y in range(height):
        row_start, x = count, 0
        while x < width:
            if not mask[y, x]:
                x += 1
                continue
            start = x
            while x < width and mask[y, x]:
                x += 1
            length, middle = x - start, (start + x - 1) / 2
            spans[count, 0], spans[count, 1], parent[count] = start, x, count
            run = sums[count]
            run[AREA], run[EDGE], run[Y], run[X] = length, 2 * length + 2, length * y, length * middle
            run[YY], run[XY] = length * y * y, length * y * middle
            run[XX] = length * (middle**2 + (length**2 - 1) / 12)
            while above < row_start and spans[above, 1] <= start:
                above += 1
            for other in range(above, row_start):
                if spans[other, 0] >= x:
                    break
                run[EDGE] -= 2 * (min(x, spans[other, 1]) - max(start, spans[other, 0]))
                root = _root(parent, other)
                if root != count:
                    parent[root] = count
                    for column in range(7):
                        run[column] += sums[root, column]
            count += 1
        above = row_start
    regions = 0
    for index in range(count):
        if parent[index] == index:
            for column in range(7):
                sums[regions, column] = sums[index, column]
            regions += 1
    return regions


@kernel
def _ellipse(sums: np.ndarray) -> tuple[float, float, float, float]:
    """Full axes of the ellipse with the same moments, and the cosine and sine of twice its angle."""
    y, x = sums[Y] / sums[AREA], sums[X] / sums[AREA]
    yy, xx = sums[YY] / sums[AREA] - y * y + 1 / 12, sums[XX] / sums[AREA] - x * x + 1 / 12
    xy = sums[XY] / sums[AREA] - x * y
    gap = np.sqrt((xx - yy) ** 2 + 4 * xy * xy)
    major, minor = 4 * np.sqrt((xx + yy + gap) / 2), 4 * np.sqrt(max(xx + yy - gap, 1 / 6) / 2)
    turn = 1 / gap if gap > 1e-6 else 0.0
    return major, minor, (xx - yy) * turn, 2 * xy * turn


@kernel
def shape_measures(regions: np.ndarray, step: float, out: np.ndarray) -> None:
    """Fill 17 zeros with the measures from ``Num`` to ``AngleParallel``. A pixel is ``step`` input pixels."""
    count, whole = len(regions), np.zeros(7)
    if count == 0:
        return
    majors = minors = thinness = cosine = sine = irregularity = 0.0
    for index in range(count):
        region = regions[index]
        for column in range(7):
            whole[column] += region[column]
        major, minor, along, across = _ellipse(region)
        majors, minors, thinness = majors + major * step, minors + minor * step, thinness + major / minor
        cosine, sine = cosine + along * region[AREA], sine + across * region[AREA]
        irregularity += region[EDGE] * np.sqrt(region[AREA]) / 4
    area, edge = whole[AREA] * step**2, whole[EDGE] * step
    out[0], out[1], out[2], out[3], out[4] = count, area, area / count, edge, edge / count
    out[5], out[6] = irregularity / whole[AREA], edge**2 / area
    major, minor, _, _ = _ellipse(whole)
    out[7], out[8], out[9] = major * step, minor * step, major / minor
    out[10], out[11], out[12] = majors, minors, thinness
    out[13], out[14], out[15] = majors / count, minors / count, thinness / count
    out[16] = np.hypot(cosine, sine) / whole[AREA]


def level_curves(levels: np.ndarray) -> np.ndarray:
    """Six measures ``(6, 32)`` of the regions at or above each level, from one union-find pass.

    The rows are the count of regions, their area-weighted irregularity, their mean displacement from the
    centre and mean inertia (both over the plane's radius), and their total and mean area as shares of it.
    """
    framed = np.zeros((levels.shape[0] + 2, levels.shape[1] + 2), np.uint8)
    framed[1:-1, 1:-1] = levels
    order = np.argsort(~framed, axis=None, kind="stable").view(np.uint64)
    owner, books = np.zeros(framed.size, np.uint32), np.zeros((6, levels.size // 2 + 2), np.uint32)
    curves = np.zeros((6, LEVELS))
    _flood(framed.ravel(), order, owner, books[0], books[1], books[2:].reshape(-1, 4), *levels.shape, curves)
    return curves


@kernel
def _flood(
    levels: np.ndarray,
    order: np.ndarray,
    owner: np.ndarray,
    parent: np.ndarray,
    live: np.ndarray,
    sums: np.ndarray,
    height: int,
    width: int,
    curves: np.ndarray,
) -> None:
    """Add the pixels of a flat, zero-framed plane from the highest level down, and measure after each level.

    Regions count from 1, so an ``owner`` of 0 is a pixel yet to come. Unsigned indices spare numba a sign test.
    """
    one, stride, per_row = np.uint64(1), np.uint64(width + 2), 1 / (width + 2)
    index, made, alive = np.uint64(0), np.int64(0), np.int64(0)
    for level in range(LEVELS - 1, 0, -1):
        while levels[order[index]] == level:
            at, index = order[index], index + one
            a, b = parent[owner[at - one]], parent[owner[at + one]]
            c, d = parent[owner[at - stride]], parent[owner[at + stride]]
            mine = max(max(a, b), max(c, d))
            absent = (a == 0) + (b == 0) + (c == 0) + (d == 0)
            agreed = (a == mine) + (b == mine) + (c == mine) + (d == mine)
            if mine == 0:
                made += 1
                mine = parent[made] = live[alive] = np.uint32(made)
                alive += 1
            elif (absent + agreed != 4) | (parent[mine] != mine):
                mine = np.uint32(_root(parent, np.int64(mine)))
                for other in (a, b, c, d):
                    root = np.uint32(_root(parent, np.int64(other)))
                    if root != 0 and root != mine:
                        mine, root = min(mine, root), max(mine, root)
                        parent[root] = mine
                        for column in range(4):
                            sums[mine, column] += sums[root, column]
            owner[at], row = mine, np.int64(np.int64(at) * per_row)
            sums[mine, AREA] += 1
            sums[mine, EDGE] += 2 * absent - 4
            sums[mine, Y] += row - 1
            sums[mine, X] += np.int64(at) - row * (width + 2) - 1
        for region in range(1, made + 1):  # A parent comes before its child, so one pass leaves only roots.
            parent[region] = parent[parent[region]]
        alive = _measure_level(parent, live, alive, sums, height, width, curves[:, level])


@kernel
def _measure_level(
    parent: np.ndarray,
    live: np.ndarray,
    alive: int,
    sums: np.ndarray,
    height: int,
    width: int,
    out: np.ndarray,
) -> int:
    """Fill ``out`` from the regions that are still roots, drop the others from ``live``, return their count."""
    count = 0
    area = irregularity = displacement = inertia = 0.0
    for region in live[:alive]:
        if parent[region] != region:
            continue
        live[count] = region
        count += 1
        size = float(sums[region, AREA])
        y, x = sums[region, Y] / size - (height - 1) / 2, sums[region, X] / size - (width - 1) / 2
        distance = np.sqrt(y * y + x * x)
        area, irregularity = area + size, irregularity + sums[region, EDGE] * np.sqrt(size) / 4 - size
        displacement, inertia = displacement + distance, inertia + distance * size
    if count:
        total, radius = height * width, np.sqrt(height * width / np.pi)
        out[0], out[1], out[2] = count, irregularity / area, displacement / count / radius
        out[3], out[4], out[5] = inertia / count / radius / total, area / total, area / count / total
    return count
