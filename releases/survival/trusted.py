"""All the code of survival curves that sees private values."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.base import Table
from dprelease.engines.scanning import Blocks
from dprelease.metering import transform
from dprelease.releases.survival.study import Study

Integers = NDArray[Any]


@transform()
def exits_by_bin(blocks: Blocks, study: Study, ends: Sequence[Integers]) -> Integers:
    """Events and censorings in each group's bins, whose last steps are `ends`, one after another.

    A row is in one cell, or in none if its time or its event is missing.
    """
    keys = np.concatenate([group * study.steps + last for group, last in enumerate(ends)])
    return blocks.total(partial(_exits, study, keys)).astype(np.int64)


def _exits(study: Study, keys: Integers, rows: Table) -> Integers:
    time, known = rows.columns[study.time], np.ones(len(rows), dtype=bool)
    for name in {study.time, study.event} & rows.nulls.keys():
        known &= ~rows.nulls[name]
    # The slack keeps a time such as 0.3 in the step that ends there.
    key = (np.ceil(time / study.width - 1e-7) - study.first).clip(0, study.steps - 1).astype(int)
    if study.by:
        group = rows.columns[study.by] - study.first_group
        key += study.steps * np.where(rows.nulls.get(study.by, False), study.groups - 1, group)
    censored = (rows.columns[study.event] != study.event_code).astype(int)
    counts = np.zeros((len(keys), 2), dtype=np.int64)
    np.add.at(counts, (np.searchsorted(keys, key[known]), censored[known]), rows.weight[known])
    return counts
