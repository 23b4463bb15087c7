"""Averages random samples until they converge: on all cores, with progress and checkpoints."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dprelease import resources
from dprelease.valuation.checkpoints import Tally
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Values
from dprelease.valuation.trusted.examples import Array

Draw = Callable[[np.random.Generator], Array]

_LEAST_SAMPLES = 20
_SECONDS_ALONE = 1.0
_SECONDS_WORTH_SHARING = 5.0
_SECONDS_BETWEEN_SAVES = 10.0


def in_order(
    work: Callable[[Any], Array], jobs: Sequence[Any], workers: int | None
) -> Generator[Array, None, None]:
    """The result of each job in turn. Starting workers takes time, so short runs go without."""
    started, done = time.monotonic(), 0
    while done < len(jobs) and workers in (None, 1):
        yield work(jobs[done])
        done += 1
        elapsed = time.monotonic() - started
        ahead = elapsed / done * (len(jobs) - done)
        if workers is None and elapsed > _SECONDS_ALONE and ahead > _SECONDS_WORTH_SHARING:
            break
    if done == len(jobs):
        return
    from joblib import Parallel, delayed

    pool = Parallel(n_jobs=workers or resources.threads(), return_as="generator")
    results = pool(delayed(work)(job) for job in jobs[done:])
    try:
        for result in results:  # noqa: UP028 (`yield from` would close it before we do)
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # that jobs were dropped on convergence
            results.close()


def gathered(work: Callable[[Any], Array], jobs: Sequence[Any], settings: Settings) -> Array:
    """All the jobs' results, joined."""
    results = [np.empty(0)]
    for done, result in enumerate(in_order(work, jobs, settings.workers), 1):
        results.append(result)
        if settings.progress:
            settings.progress(done, len(jobs))
    return np.concatenate(results)


def average(
    draw: Draw, size: int, settings: Settings, *, game: str, most: int, watched: int | None = None
) -> Values:
    """The mean of `draw`, stopped when its first `watched` entries have converged.

    Sample i of a seed is always the same, and samples are added in order. So the result does not
    depend on the number of workers, or on where a run was interrupted.
    """
    tally = _resumed(game, size, settings)
    seed, most = int(settings.sampling_seed), settings.permutations or most
    first = tally.drawn.get(seed, 0)
    wanted = 0 if _converged(tally, watched, settings) else max(most - tally.count, 0)
    jobs = range(first, first + wanted)
    saved = time.monotonic()
    with closing(in_order(partial(_sample, draw, seed), jobs, settings.workers)) as samples:
        for sample in samples:
            tally.add(seed, sample)
            if tally.count > 1:
                tally.history.append((tally.count, _relative_error(tally, watched)))
            if settings.checkpoint and time.monotonic() - saved > _SECONDS_BETWEEN_SAVES:
                tally.save(settings.checkpoint)
                saved = time.monotonic()
            if settings.progress:
                settings.progress(tally.count, most)
            if _converged(tally, watched, settings):
                break
    if settings.checkpoint:
        tally.save(settings.checkpoint)
    converged = _converged(tally, watched, settings)
    return Values(tally.mean, tally.std_errors(), tally.count, converged, tuple(tally.history))


def _sample(draw: Draw, seed: int, number: int) -> Array:
    return draw(np.random.default_rng([seed, number]))


def _resumed(game: str, size: int, settings: Settings) -> Tally:
    tally = Tally(game, np.zeros(size), np.zeros(size))
    if settings.checkpoint and Path(settings.checkpoint).exists():
        tally = Tally.load(settings.checkpoint, game, size)
    for path in settings.merge:
        tally.absorb(Tally.load(path, game, size))
    return tally


def _relative_error(tally: Tally, watched: int | None) -> float:
    """The root mean square of the standard errors, over that of the values."""
    error = float(np.linalg.norm(tally.std_errors()[:watched]))
    return error / (float(np.linalg.norm(tally.mean[:watched])) or 1.0)


def _converged(tally: Tally, watched: int | None, settings: Settings) -> bool:
    return tally.count >= _LEAST_SAMPLES and _relative_error(tally, watched) < settings.tolerance
