"""`max_rows=auto`: paying for a bound on each unit's rows, then running any family under it."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

from dprelease.errors import InputError
from dprelease.metering import Meter, Rows
from dprelease.metering.bound_search import SEARCH_SHARE
from dprelease.metering.row_bound import WholeUnitRows, find_max_rows
from dprelease.release.procedure import Output, Procedure, R
from dprelease.schema.unit import MAX_ROWS_LIMIT

TRIAL_BOUND = 1000  # under which the request is checked and priced, before any bound is found


def with_found_bound(build: Callable[[int], Procedure[R]]) -> Procedure[R]:
    """The procedure that `build` gives for a bound, after a search for that bound.

    The family's own shares are shares of what the search leaves, so the two add up to the charge.
    """
    trial = build(TRIAL_BOUND)
    keys = trial.keys * (1 - SEARCH_SHARE)

    def run(meter: Meter, rows: Rows) -> Output:
        assert isinstance(rows, WholeUnitRows)  # since `bounds_units` is set below
        found = find_max_rows(meter, rows, SEARCH_SHARE / (1 - keys), trial.cells)
        bound, plan = _nearest_that_works(build, trial, min(found.bound, MAX_ROWS_LIMIT))
        meter.rebase()
        output = plan.run(meter, rows.bounded(bound))
        over = f"About {max(0, round(found.units_over)):,} units have more"
        note = (
            f"Each unit kept at most {bound:,} of its selected rows, a bound that took "
            f"{float(SEARCH_SHARE):.0%} of the charge to find. {over} than {found.bound:,} (with "
            f"95% confidence, at most {max(0, math.ceil(found.most_over)):,}), and lost the rest. "
            "To choose the bound yourself and save that share, give --max-rows N."
        )
        resolved: dict[str, Any] = {"max_rows": bound}
        resolved |= {"method": plan.method, "parameters": plan.parameters}
        notes = [*output.details.get("notes", []), note]
        return replace(output, details=output.details | {"resolved": resolved, "notes": notes})

    return replace(
        trial,
        run=run,
        keys=keys,
        gaussian=trial.gaussian and trial.keys < Fraction(1),
        bounds_units=True,
        expected_error=None,  # it depends on the bound
    )


def with_given_bound(plan: Procedure[R], bound: int) -> Procedure[R]:
    """`plan`, whose output also says how units were bounded."""

    def run(meter: Meter, rows: Rows) -> Output:
        output = plan.run(meter, rows)
        note = (
            f"Each unit kept at most {bound:,} of its selected rows, as max_rows asked. What that "
            "left out was not measured."
        )
        notes = [*output.details.get("notes", []), note]
        return replace(output, details=output.details | {"notes": notes})

    return replace(plan, run=run)


def _nearest_that_works(
    build: Callable[[int], Procedure[R]], trial: Procedure[R], bound: int
) -> tuple[int, Procedure[R]]:
    """The charge is paid, so a bound that the family refuses is moved towards one that it took."""
    while bound != TRIAL_BOUND:
        with suppress(InputError):
            plan = build(bound)
            if (not plan.keys or trial.keys) and plan.needs_records <= trial.needs_records:
                return bound, plan
        up = bound < TRIAL_BOUND
        bound = min(2 * bound, TRIAL_BOUND) if up else max(bound // 2, TRIAL_BOUND)
    return bound, trial
