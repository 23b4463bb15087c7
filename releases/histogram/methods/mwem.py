"""MWEM (Hardt, Ligett and McSherry 2012), from a noisy total: the real one is private."""

import numpy as np

from dprelease.family import method
from dprelease.releases.histogram.task import Array, Estimate, Task, Traits
from dprelease.releases.histogram.trusted import box_slices, box_sums, box_total, misses

_ROUNDS = 5, 60
_PASSES = 8  # over the measurements, after each round


@method(Traits(most_cells=2**18))
def mwem(task: Task) -> Estimate:
    """Round by round, measures the workload's worst-answered count and reweights the cells.

    A noisy total sets the number of rounds. Each choice and each measurement has sensitivity 1,
    and they share the rest of the budget equally.
    """
    meter = task.meter
    boxes = np.unique(task.workload.boxes(task.shape, task.ordered), axis=0)
    total = task.noisy_total()
    rounds = int(np.clip((total / task.deviation(meter.left)) ** (1 / 3), *_ROUNDS))
    share = meter.left / (2 * rounds)
    floor = task.deviation(share) / 4
    cells = np.full(task.shape, total / task.size)
    measured: dict[int, list[float]] = {}
    for done in range(rounds):
        guesses = np.clip(np.rint(box_sums(cells, boxes)), 0, 2**62).astype(np.int64)
        worst = meter.select(misses(task.counts, boxes, guesses), share)
        noisy = meter.noise(box_total(task.counts, boxes[worst]), share)
        measured.setdefault(worst, []).append(float(noisy.values[0]))
        targets = [(box_slices(boxes[box]), np.mean(seen)) for box, seen in measured.items()]
        for box, target in targets * _PASSES:
            _reweight(cells, box, float(target), total, floor)
        meter.progress(done + 1, rounds)
    return Estimate(cells, details={"rounds": rounds})


def _reweight(
    cells: Array, box: tuple[slice, ...], target: float, total: float, floor: float
) -> None:
    """Move a box's odds towards `target`. Amounts below `floor` count as noise, and move little."""
    held = cells.sum()
    inside = cells[box].sum() * total / held
    target = min(max(target, 0), total)
    rest = max(total - inside, 0)
    odds = (target + floor) / (inside + floor) * (rest + floor) / (total - target + floor)
    cells[box] *= odds**0.7
    cells *= total / cells.sum()
