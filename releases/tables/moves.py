"""The inner loop of rounding: coordinate descent on one column of weighted rows."""

import numba
import numpy as np

from dprelease.releases.tables.hierarchy import Array


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def move_rows(
    contexts: Array,
    cells: Array,
    pulls: Array,
    strengths: Array,
    locks: Array,
    values: Array,
    sizes: Array,
    origins: Array,
    step: int,
    passes: int,
    window: int,
    random: np.random.Generator,
) -> tuple[int, float]:
    """Move each row, or a part of at least `step`, to the value that lowers the error most.

    In marginal m, row r with value v lies at `contexts[m, origins[r]] + cells[m, v]` of `pulls`,
    which holds the marginal's strength times its target less its count. A hugely negative pull
    bars a cell. Parts become new rows while `values` has room. Gives the number of rows, and the
    fall in the weighted squared error.
    """
    marginals, used = contexts.shape
    choices = cells.shape[1]
    scores = np.empty(choices)
    direct = np.array([(np.diff(cells[m]) == 1).all() for m in range(marginals)])
    gain = 0.0
    for _ in range(passes):
        for row in range(used):
            old, size, origin = values[row], sizes[row], origins[row]
            here = 0.0
            for m in range(marginals):
                here += pulls[contexts[m, origin] + cells[m, old]]
            barred = here < -1e29
            first, width = 0, choices
            if choices > window and not barred:
                first = min(
                    max(int(random.random() * (choices + window)) - window, 0), choices - window
                )
                width = window
            part = min(size, step)
            scores[:width] = 0
            for m in range(marginals):
                start = contexts[m, origin]
                if direct[m]:
                    line = pulls[start + cells[m, first] :]
                    for v in range(width):
                        scores[v] += line[v]
                else:
                    for v in range(width):
                        cell = cells[m, first + v]
                        stays = cell == cells[m, old]
                        scores[v] += pulls[start + cell] + stays * part * strengths[m]
            new, best = old, -1e29
            for v in range(width):
                if scores[v] > best and first + v != old and locks[first + v] == locks[old]:
                    new, best = first + v, scores[v]
            if new == old or (best <= here and not barred):
                continue
            slope, curvature = 0.0, 0.0
            for m in range(marginals):
                if cells[m, new] != cells[m, old]:
                    start = contexts[m, origin]
                    slope += pulls[start + cells[m, new]] - pulls[start + cells[m, old]]
                    curvature += 2 * strengths[m]
            if barred or 2 * slope > curvature * size:
                moved, values[row] = size, new
            elif curvature and slope > curvature * (step - 0.5) and used < len(values):
                moved = int(slope / curvature + 0.5)
                values[used], sizes[used], origins[used] = new, moved, origin
                sizes[row] -= moved
                used += 1
            else:
                continue
            if not barred:
                gain += moved * (2 * slope - curvature * moved)
            for m in range(marginals):
                pulls[contexts[m, origin] + cells[m, old]] += moved * strengths[m]
                pulls[contexts[m, origin] + cells[m, new]] -= moved * strengths[m]
    return used, gain
