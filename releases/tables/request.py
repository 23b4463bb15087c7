"""The `tables` release: its options, its record, and what a dry run foresees."""

from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, SkipValidation

from dprelease import formats
from dprelease.errors import InputError
from dprelease.family import METHOD, Flag, Request, option, release_function
from dprelease.files import check_target
from dprelease.ledger.chain import sha256
from dprelease.mechanisms.cost import Cost, round_up
from dprelease.metering import Allowance, Meter, Rows
from dprelease.packing import digest
from dprelease.release import Output, Procedure, choose
from dprelease.release.terms import LEAST_EPSILON, checked_amounts
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.common.weights import weight_notes
from dprelease.releases.tables.design import Design, blaming
from dprelease.releases.tables.hierarchy import Array
from dprelease.releases.tables.known import Known, read_known
from dprelease.releases.tables.layout import Layout
from dprelease.releases.tables.methods import METHODS
from dprelease.releases.tables.result import TableSet, stacked, targets_of
from dprelease.releases.tables.spec import Spec, SpecSource, read_spec

_LAPLACE_GAIN = 2  # in variance. Below it Gaussian noise is kept, which leaves more for later.
_MOST_CORRECTIONS = 30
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
    margin: Annotated[float, Field(ge=0.01, le=1e12)] | None = option(
        "In a dry run, also give the epsilon at which no cell's 95% margin of error is above this. "
        "Without `epsilon`, the dry run is at that one.",
        default=None,
        flag=Flag("M", type=float),
        recorded=False,
    )

    def release(self) -> TableSet:
        if self.margin is not None and not self.dry_run:
            raise InputError("`margin` is for a dry run, which gives the epsilon to ask for.")
        if self.margin is None or self.epsilon is not None or self.rho is not None:
            return super().release()
        trial = self.model_copy(update={"epsilon": 1}).release().record["expected_error"]
        needed = trial[f"epsilon_for_a_margin_of_{self.margin:g}"]
        return self.model_copy(update={"epsilon": needed}).release()

    def procedure(self) -> Procedure[TableSet]:
        method, _ = choose(METHODS, self.method)
        schema, spec = self.data.schema, read_spec(self.spec)
        layouts = self._layouts(spec)
        shown = [axis for layout in layouts for axis in layout.axes]
        known, inputs = read_known(self.data, spec.known, shown)
        design = Design(schema, layouts, known, self.data.predicate)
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
            expected_error=partial(self._foreseen, design),
            public_inputs=inputs,
            cells=sum(layout.size for layout in layouts),
        )

    def check_output(self, path: Path) -> None:
        super().check_output(path)
        for target in targets_of(self._layouts(read_spec(self.spec)), path):
            if target.parent.is_dir():  # otherwise saving makes the folder
                check_target(target)

    def _layouts(self, spec: Spec) -> list[Layout]:
        layouts = []
        for name, table in spec.tables.items():
            with blaming(name):
                layouts.append(Layout.of(name, table, self.data.schema))
        return layouts

    def _foreseen(self, design: Design, allowance: Allowance) -> dict[str, Any]:
        margins = zip(design.layouts, design.margins(allowance), strict=True)
        figures: dict[str, Any] = {
            "cells": sum(layout.size for layout in design.layouts),
            "noise": "Gaussian" if allowance.gaussian else "Laplace",
            "margin_of_error_95%": {layout.name: _summary(each) for layout, each in margins},
        }
        if self.margin is not None:
            term = "epsilon" if self.rho is None else "rho"
            needed = self._needed(design, allowance.gaussian, self.margin)
            figures[f"{term}_for_a_margin_of_{self.margin:g}"] = float(needed)
        return figures

    def _needed(self, design: Design, gaussian: bool, wanted: float) -> Fraction:
        """Margins fall nearly as 1/epsilon, or 1/sqrt(rho). A few corrections settle the rest."""
        epsilon, delta, rho = checked_amounts(self.terms)
        amount, enough = epsilon or rho or Fraction(1), []
        for _ in range(_MOST_CORRECTIONS):
            if rho:
                cost = Cost.concentrated(amount)
            elif gaussian:
                cost = Cost.gaussian(amount, delta or self.data.budget.default_delta(amount))
            else:
                cost = Cost.pure(amount)
            widest = max(each.max() for each in design.margins(Allowance(cost, Cost(), gaussian)))
            enough += [amount] * bool(widest <= wanted)
            if 0.99 * wanted < widest <= wanted or len(enough) > 3:
                break
            ratio = min(max(widest / wanted * 1.002, 0.01), 100) ** (2 if rho else 1)
            amount = round_up(max(amount * Fraction(ratio), LEAST_EPSILON), 4)
        return min(enough, default=amount)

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
        estimate, margin = each.estimated
        frames[layout.name] = layout.frame(
            each.counts, estimate, estimate - margin, estimate + margin
        )
        errors[layout.name] = _summary(margin)["typical"]
    details = {
        "distribution": "Gaussian" if meter.allowance.gaussian else "Laplace",
        "error": {"confidence": CONFIDENCE, "bound": max(errors.values()), "tables": errors},
        "files": {f"{name}.csv": sha256(formats.to_csv(frame)) for name, frame in frames.items()},
        "notes": notes + [_NOTES["wide"]] * (not exact),
    }
    kept = [{"totals": each.totals, "possible": each.possible} for each in figures]
    return Output(stacked(frames), details, {"tables": kept})


def _summary(margins: Array) -> dict[str, float]:
    """Of the cells that are not known or impossible."""
    uncertain = margins[margins > 0] if margins.any() else margins
    return {
        "typical": float(f"{np.median(uncertain):.4g}"),
        "largest": float(f"{uncertain.max():.4g}"),
    }
