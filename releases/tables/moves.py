"""The inner loop of rounding: coordinate descent on one column of weighted rows."""

import numpy as np

from dprelease.mechanisms.compiling import compiled
from dprelease.releases.tables.hierarchy import Array


@compiled
def move_rows(
    contexts: Array,
    cells: Array,
    direct: Array,
    pulls: Array,
    strengths: Array,
    locks: Array,
    values: Array,
    sizes: Array,
    origins: Array,
    step: int,
    passes: int,
    window: int,
    heat: float,
    seed: int,
) -> tuple[int, float]:
    """Move each row, or a part of at least `step`, to the value that lowers the error most.

    In marginal m, row r with value v lies at `contexts[m, origins[r]] + cells[m, v]` of `pulls`,
    which holds its target less its count. A grid of strength 0 never changes, and bars cells by a
    hugely negative pull.

    `direct[m]` says that the values lie side by side there. A row tries `window`
    values, all with its own `locks`.

    A move may add up to `heat` to the error, to leave a local minimum.
    Parts become new rows while `values` has room. Gives the number of rows, and the
    fall in the squared error.
    """
    marginals, used = contexts.shape
    choices = cells.shape[1]
    scores = np.empty(choices, dtype=np.float32)
    gain = 0.0
    for _ in range(passes):
        for row in range(used):
            old, size, origin = values[row], sizes[row], origins[row]
            here = 0.0
            for m in range(marginals):
                here += pulls[contexts[m, origin] + cells[m, old]]
            if here > step:  # its cells are short already, so others are more worth a visit
                continue
            barred = here < -1e29
            first, width = 0, choices
            if choices > window and not barred:
                seed = seed * 48271 % 2147483647
                first = seed % (choices + window) - window
                first, width = min(max(first, 0), choices - window), window
            for v in range(width):
                scores[v] = 0 if locks[first + v] == locks[old] else -1e30
            for m in range(marginals):
                start = contexts[m, origin]
                if direct[m]:
                    line = np.uint64(start + cells[m, first])  # unsigned, so the loop vectorises
                    for v in range(width):
                        scores[v] += pulls[line + np.uint64(v)]
                else:
                    bonus = min(size, step) * strengths[m]  # for a move that this marginal ignores
                    for v in range(width):
                        cell = cells[m, first + v]
                        scores[v] += pulls[start + cell] + (cell == cells[m, old]) * bonus
            if first <= old < first + width:
                scores[old - first] = -1e30
            new, best = old, np.float32(-1e29)
            for v in range(width):
                if scores[v] > best:
                    new, best = first + v, scores[v]
            if new == old or (best <= here and not barred):
                continue
            slope, curvature = 0.0, 0.0
            for m in range(marginals):
                if cells[m, new] != cells[m, old]:
                    start = contexts[m, origin]
                    slope += pulls[start + cells[m, new]] - pulls[start + cells[m, old]]
                    curvature += 2 * strengths[m]
            seed = seed * 48271 % 2147483647
            if barred or 2 * slope + heat * (seed / 2147483647) ** 3 > curvature * size:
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
