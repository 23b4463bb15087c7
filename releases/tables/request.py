"""The `tables` release: its options, its record, and what a dry run foresees."""

import math
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PositiveFloat, SkipValidation

from dprelease import formats
from dprelease.errors import InputError
from dprelease.family import METHOD, Flag, Request, option, release_function
from dprelease.ledger.chain import sha256
from dprelease.mechanisms.cost import Cost, epsilon_for, round_up
from dprelease.metering import Allowance, Meter, Rows
from dprelease.packing import digest
from dprelease.release import Output, Procedure, choose
from dprelease.release.terms import checked_amounts
from dprelease.releases.common.weights import weight_notes
from dprelease.releases.tables.design import CONFIDENCE, Design, blaming
from dprelease.releases.tables.hierarchy import Array
from dprelease.releases.tables.known import Known, read_known
from dprelease.releases.tables.layout import Layout
from dprelease.releases.tables.methods import METHODS
from dprelease.releases.tables.result import TableSet, stacked, targets_of
from dprelease.releases.tables.spec import Spec, SpecSource, read_spec

_LAPLACE_GAIN = 2  # in variance. Below it Gaussian noise is kept, which leaves more for later.
_NOTES = {
    "counts": "`count` is whole and not negative, so it runs a little high in empty cells and low "
    "in small ones. `estimate` is unbiased, and `low` and `high` are its interval.",
    "known": "The known totals are outside the guarantee: they are repeated exactly, and were not "
    "checked against the rows.",
    "impossible": "Rows that the schema calls impossible are in no table.",
    "wide": "So many cells are known or impossible that the intervals leave out what those tell of "
    "the rest, and are wider than they need be.",
}


class TablesRequest(Request[TableSet]):
    """A set of tables from one measurement, with whole counts that agree wherever they overlap.

    Examples
    --------
    >>> spec = {"tables": {"age_sex": {"by": ["age:10", "sex"]}, "race": {"by": ["race", "sex"]}}}
    >>> book = releases.tables(people, spec, epsilon=0.2)
    >>> book.tables["age_sex"]
    """

    result = TableSet
    methods = METHODS

    spec: SkipValidation[SpecSource] = option(
        "A YAML file with `tables`, and perhaps a `title` and `known` totals. In Python or a plan, "
        "also the same as a mapping.",
        kw_only=False,
        flag=Flag("FILE", help="A YAML file with `tables`, and perhaps `title` and `known`."),
        is_file=True,
    )
    method: str = option(METHOD, default="auto", flag=Flag("M"))
    margin: PositiveFloat | None = option(
        "In a dry run, also give the epsilon at which no cell's 95% margin of error is above this.",
        default=None,
        flag=Flag("M", type=float),
        recorded=False,
    )

    def procedure(self) -> Procedure[TableSet]:
        method, _ = choose(METHODS, self.method)
        schema, spec = self.data.schema, read_spec(self.spec)
        layouts = self._layouts(spec)
        shown = [axis for layout in layouts for axis in layout.axes]
        known, inputs = read_known(self.data, spec.known, shown)
        design = Design(schema, layouts, known)
        asked: dict[str, Any] = {
            "title": spec.title,
            "tables": [
                {"name": each.name} | each.spec.model_dump(exclude_defaults=True)
                for each in layouts
            ],
            "known": [_described(each) for each in known],
        }
        notes = [_NOTES["counts"], *weight_notes(schema)]
        notes += [_NOTES["known"]] * bool(known) + [_NOTES["impossible"]] * bool(schema.impossible)
        return Procedure(
            result=TableSet,
            method=method,
            parameters=self.parameters(spec={key: part for key, part in asked.items() if part}),
            columns=["table"],
            run=lambda meter, rows: _run(design, notes, meter, rows),
            gaussian=method == "gaussian" or (method == "auto" and self._prefers_gaussian(design)),
            expected_error=lambda allowance: _foreseen(design, allowance, self.margin),
            public_inputs=inputs,
            cells=sum(layout.size for layout in layouts),
        )

    def check_output(self, path: Path) -> None:
        super().check_output(path)
        spec = read_spec(self.spec)
        inputs = [each.resolve() for each in spec.known if isinstance(each, Path)]
        for target in targets_of(self._layouts(spec), path):
            if target.resolve() in inputs or self.data.snapshot.holds(target):
                raise InputError(f"{target} is an input of this release. Write somewhere else.")

    def _layouts(self, spec: Spec) -> list[Layout]:
        layouts = []
        for name, table in spec.tables.items():
            with blaming(name):
                layouts.append(Layout.of(name, table, self.data.schema))
        return layouts

    def _prefers_gaussian(self, design: Design) -> bool:
        epsilon, delta, rho = checked_amounts(self.terms)
        if rho is not None or delta is not None or epsilon is None:
            return bool(rho or delta)
        if not (delta := self.data.budget.default_delta(epsilon)):
            return False
        gaussian = Allowance.split(epsilon, delta, gaussian=True, keys=Fraction(0))
        laplace = design.total_variance(Allowance.pure(epsilon))
        return design.total_variance(gaussian) < _LAPLACE_GAIN * laplace


tables = release_function("tables", TablesRequest)


def _described(known: Known) -> dict[str, Any]:
    content = digest([known.cells, known.counts])
    return {
        "by": known.by,
        "where": known.where.text,
        "totals": len(known.cells),
        "sha256": content,
    }


def _run(design: Design, notes: list[str], meter: Meter, rows: Rows) -> Output:
    figures, exact = design.run(meter, rows)
    frames, errors = {}, {}
    for layout, each in zip(design.layouts, figures, strict=True):
        estimate, margin = each.pop("cells")
        frames[layout.name] = layout.frame(
            each.pop("count"), estimate, estimate - margin, estimate + margin
        )
        errors[layout.name] = _summary(margin)["typical"]
    details = {
        "distribution": "Gaussian" if meter.allowance.gaussian else "Laplace",
        "error": {"confidence": CONFIDENCE, "bound": max(errors.values()), "tables": errors},
        "files": {f"{name}.csv": sha256(formats.to_csv(frame)) for name, frame in frames.items()},
        "notes": notes + [_NOTES["wide"]] * (not exact),
    }
    return Output(stacked(frames), details, {"tables": figures})


def _summary(margins: Array) -> dict[str, float]:
    """Of the cells that are not known or impossible."""
    uncertain = margins[margins > 0] if margins.any() else margins
    return {
        "typical": float(f"{np.median(uncertain):.4g}"),
        "largest": float(f"{uncertain.max():.4g}"),
    }


def _foreseen(design: Design, allowance: Allowance, wanted: float | None) -> dict[str, Any]:
    margins = design.margins(allowance)
    figures: dict[str, Any] = {
        "cells": sum(map(len, margins)),
        "noise": "Gaussian" if allowance.gaussian else "Laplace",
    }
    figures["margin_of_error_95%"] = {
        layout.name: _summary(each) for layout, each in zip(design.layouts, margins, strict=True)
    }
    if wanted is not None:
        figures |= _needed(design, allowance, wanted)
    return figures


def _needed(design: Design, allowance: Allowance, wanted: float) -> dict[str, float]:
    """Margins fall nearly as 1/epsilon, or 1/sqrt(rho). A few corrections settle the rest."""
    gaussian, delta = allowance.gaussian, allowance.main.delta
    amount = allowance.main.rho if gaussian else allowance.epsilon()
    enough = math.inf
    for attempt in range(30):
        cost = Cost.concentrated(amount) if gaussian else Cost.pure(amount)
        widest = max(each.max() for each in design.margins(replace(allowance, main=cost)))
        if widest <= wanted:
            enough = min(enough, amount)
            if widest > 0.99 * wanted or attempt > 5:
                break
        ratio = min(max(widest / wanted * 1.002, 1e-3), 1e3) ** (2 if gaussian else 1)
        amount = round_up(amount * Fraction(ratio), 4)
    if gaussian and delta:
        return {
            f"epsilon_for_a_margin_of_{wanted:g}": float(round_up(epsilon_for(enough, delta), 3))
        }
    return {f"{'rho' if gaussian else 'epsilon'}_for_a_margin_of_{wanted:g}": float(enough)}
