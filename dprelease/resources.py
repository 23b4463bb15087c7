"""The threads and memory that this process may use: as set, or as the machine and cgroups allow."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dprelease.errors import InputError

LEAST_MEMORY = 256 * 10**6
_ASSUMED_MEMORY = 4 * 10**9  # where the system does not say
_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def threads() -> int:
    if given := os.environ.get("DPRELEASE_THREADS", "").strip():
        if not re.fullmatch("[1-9][0-9]{0,3}", given):
            raise InputError("DPRELEASE_THREADS is a whole number from 1 to 9,999.")
        return int(given)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def memory() -> int:
    """In bytes."""
    if given := os.environ.get("DPRELEASE_MEMORY", "").strip():
        parts = re.fullmatch(r"(\d+\.?\d*) *([MGT])(I?)B?", given.upper())
        size = parts and float(parts[1]) * (1024 if parts[3] else 1000) ** " KMGT".index(parts[2])
        if not size or size < LEAST_MEMORY:
            raise InputError("DPRELEASE_MEMORY is a size of at least 256MB, such as 4GB.")
        return int(size)
    installed = _ASSUMED_MEMORY
    if hasattr(os, "sysconf"):
        installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return max(LEAST_MEMORY, min([installed, *(limit for (limit,) in limits)]))


def limit_libraries() -> None:
    """BLAS and Arrow count cores and not quotas. They read this when they are imported."""
    if threads() < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(threads()))


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in `files`, for this process's group and each above it that has a limit.

    Version 2 of cgroups has no name for its controller. In a container, the process's own group is
    mounted as the root.
    """
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):  # no such group, or a limit of "max"
                    texts = [(_CGROUPS / controller / folder / name).read_text() for name in files]
                    numbers = [int(word) for word in " ".join(texts).split()]
                    if min(numbers) > 0:
                        yield numbers
