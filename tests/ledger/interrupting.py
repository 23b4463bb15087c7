"""Ctrl-C at a chosen moment of a release."""

from contextlib import contextmanager
from itertools import count

import pytest

from dprelease.runtime import results, spending
from dprelease.runtime.journal import StoredJournal


@contextmanager
def interrupted_at(owner, name, calls):
    """Let `calls` calls through, and interrupt the next."""
    real, made = getattr(owner, name), count()

    def counted(*arguments, **options):
        if next(made) == calls:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, counted)
        yield


def after_draws(draws):
    return interrupted_at(StoredJournal, "_commit", draws)


def before_result():
    return interrupted_at(results, "keep", 0)


def after_steps(steps):
    return interrupted_at(spending, "carry_out", steps)
