"""Carrying out one measurement: find keys, pay for the bounds that are missing, and add noise."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dprelease.mechanisms import ThresholdedKeys
from dprelease.metering import Allowance, Keyed, Meter
from dprelease.metering.bound_search import SEARCH_SHARE, FoundBound, find_bound, find_magnitude
from dprelease.metering.unit_totals import Grouped, QueryRows, Totals, sensitivity
from dprelease.metering.vectors import Amount, Vector
from dprelease.releases.queries import output, quantiles
from dprelease.releases.queries.blocks import FINEST_STEP, Block, Range
from dprelease.releases.queries.design import Design
from dprelease.releases.queries.estimates import TOTALS, Draw, Estimate, Estimator, mostly_cut
from dprelease.releases.queries.trusted import at_nearest_point
from dprelease.sql.aggregates import PAIRED, Aggregate
from dprelease.sql.terms import Term, call, real
from dprelease.sql.values import convert

# Shares of a block's own epsilon.
_FOR_MAGNITUDE = Fraction(1, 20)
_FOR_RANGE = Fraction(1, 5)
_FOR_AMOUNTS = SEARCH_SHARE - _FOR_MAGNITUDE / 2
_QUANTILE_ROOM = 2  # times a found bound, so that a high quantile may lie beyond that
_SMALL_AMOUNT = 1_000  # a bound below this tells the magnitude well enough


class Sums(NamedTuple):
    """The noisy cells of each draw, and every block's bound on a unit's total."""

    draws: list[Draw]
    cells: list[np.ndarray]
    bounds: dict[Block, int]


class Measuring:
    """Each block and each quantile has the share `each`, from which its searches are paid."""

    def __init__(
        self, design: Design, each: Fraction, key_share: Fraction, confidence: float
    ) -> None:
        self._design, self._setting = design, design.setting
        self._key_share, self._confidence = key_share, confidence
        self._share_out(each)
        self._ranges = dict(design.ranges)
        self._quantile_ranges = dict(design.ranges)
        self._aggregates = design.setting.measurement.aggregates
        self._size = self._setting.grouping.size
        self._selected: dict[Aggregate, list[np.ndarray]] = {}  # by an earlier version
        self.notes: list[str] = []
        self.bounds: list[dict[str, Any]] = []

    def foresee(self, allowance: Allowance) -> list[tuple[float, bool]]:
        """Each aggregate's margin, or a quantile's in rows; and whether that is for bounds of 1."""
        design = self._design
        if not self._each:
            return [
                (
                    design.thresholding(allowance, self._key_share).error_bound(self._confidence),
                    False,
                )
            ] * len(self._aggregates)
        groups = design.most_groups if self._setting.grouping.unlisted else self._size
        paid = [block for block in design.blocks if design.public_bound(block, groups) is None]
        open_ended = {term for term in design.searched if math.isinf(self._ranges[term].magnitude)}
        for term in design.searched:
            self._pay(_FOR_MAGNITUDE + _FOR_RANGE * (term in open_ended), self._using(term))
        self._ranges |= {term: Range(-1, 1, False) for term in open_ended}
        self._pay_for_rows(paid)
        self._pay(SEARCH_SHARE, [block for block in paid if not _by_rows(block)])
        vectors = {block: design.vector(block, self._ranges, groups) for block in design.blocks}
        bounds = {
            b: round(1 / self._unit(v, 1))
            if b in paid
            else (design.public_bound(b, groups) or 1) * v.per_row
            for b, v in vectors.items()
        }
        moved = {
            b: sensitivity(self._setting.schema, v, self._setting.limits, max(1, bounds[b]))
            for b, v in vectors.items()
        }
        draws = [
            Draw(b, allowance.noise(moved[b], self._left[b]), self._unit(v))
            for b, v in vectors.items()
            if b.form != "quantile"
        ]
        estimator = self._estimator(draws)

        def margin(aggregate: Aggregate) -> float:
            if aggregate.kind != "quantile":
                return estimator.margin(aggregate)
            block = next(
                b for b in design.blocks if (b.form, b.terms) == ("quantile", aggregate.args)
            )
            points = quantiles.grid_for(design.ranges[block.terms[0]], self._size).size
            share, most = self._left[block] / block.shares, int(moved[block].bound("l1"))
            ranks = quantiles.rank_error(
                allowance, share, most, aggregate.level, points, self._confidence
            )
            return math.ceil(ranks * self._unit(vectors[block])) + 1

        return [
            (margin(a), bool(open_ended & {*a.args}) or any(_serves(b, a) for b in paid))
            for a in self._aggregates
        ]

    def run(self, meter: Meter, source: QueryRows) -> pa.Table:
        """The measurement's noisy table."""
        design, setting, measurement = self._design, self._setting, self._setting.measurement
        found, thresholding = None, None
        if setting.grouping.unlisted:
            found, thresholding = self._find_keys(meter, source)
            self._note_keys(found, thresholding)
        groups, counts = setting.grouping.groups(found, design.most_groups)
        self._size = len(groups)
        rows = self._grouped(meter, groups)
        chosen: dict[Aggregate, Estimate] = {}
        if self._each and design.blocks:
            self._find_ranges(meter, source, rows)
            draws, parts, bounds = self._sums(meter, source, rows)
            cells = np.hstack([np.empty((self._size, 0)), *parts])
            for block in (block for block in design.blocks if block.form == "quantile"):
                chosen |= self._quantiles(meter, source, rows, block, bounds[block])
        else:
            draws = [Draw(b, thresholding.noise, 1) for b in design.blocks if thresholding]
            cells = np.repeat(counts[:, None], len(draws), axis=1)
        estimator = self._estimator(draws)

        def estimates(merged: np.ndarray, size: int) -> list[Estimate]:
            summed = np.zeros((size, cells.shape[1]))
            np.add.at(summed, merged, cells)
            most = int(np.bincount(merged).max(initial=1))
            found = {
                a: chosen.get(a) or estimator.estimate(a, summed, most) for a in self._aggregates
            }
            return [self._certain(a, found[a]) for a in self._aggregates]

        return output.noisy_table(measurement, groups, estimates)

    def _share_out(self, each: Fraction) -> None:
        self._each, self._left = each, {b: each * b.shares for b in self._design.blocks}

    def _grouped(self, meter: Meter, groups: pa.Table) -> Grouped:
        setting, measurement = self._setting, self._setting.measurement
        return Grouped(
            measurement.rows.step,
            measurement.keys,
            groups,
            setting.limits,
            self._design.one_to_one,
            setting.heaviest,
        )

    def _certain(self, aggregate: Aggregate, found: Estimate) -> Estimate:
        """Of a number with one possible value, whose range was widened so as to be measured."""
        if aggregate.kind in (*TOTALS, *PAIRED):
            return found
        low, high = self._setting.extent(aggregate.args[0])[:2]
        value = low if aggregate.kind in ("avg", "quantile") else 0
        return Estimate(*(np.full_like(part, value) for part in found)) if low == high else found

    def _find_keys(self, meter: Meter, source: QueryRows) -> tuple[Keyed, ThresholdedKeys]:
        design, measurement, share = self._design, self._setting.measurement, self._key_share
        keys = [measurement.keys[at] for at in self._setting.grouping.unlisted]
        counts = source.keys(
            measurement.rows.step, keys, design.keys_per_unit(meter.allowance, share)
        )
        return meter.keys(counts, share), design.thresholding(meter.allowance, share)

    def _note_keys(self, found: Keyed, thresholding: ThresholdedKeys) -> None:
        self.notes.append(
            "Keys were found privately: those with a noisy count below "
            f"{thresholding.threshold} are left out."
        )
        if len(found.counts) * self._setting.grouping.size > self._design.most_groups:
            self.notes.append("There were too many keys, so the rarest are left out as well.")

    def _find_ranges(self, meter: Meter, source: QueryRows, rows: Grouped) -> None:
        terms = self._design.searched
        steps = [1 if self._ranges[term].whole else FINEST_STEP for term in terms]
        scaled = [
            call("*", "float", convert(t, "float"), real(1 / s))
            for t, s in zip(terms, steps, strict=True)
        ]
        for term, step, sizes in zip(
            terms, steps, source.magnitudes(rows, scaled) if terms else [], strict=True
        ):
            held, using = self._ranges[term], self._using(term)
            share = self._pay(_FOR_MAGNITUDE, using)
            least = find_magnitude(
                meter, sizes, share, one=1 / step, declared=held.magnitude / step
            )
            if least is None:
                continue
            found = find_bound(
                meter, sizes, self._pay(_FOR_RANGE, using), sums=self._size, least=least
            )
            size = max(found.bound * step, 2 * held.low, -2 * held.high)
            size = math.ceil(size) if held.whole else size
            if size < held.magnitude:
                names = self._names(using, counts=False)
                excess = self._noted(f"the size of each value in {names}", found, size)
                self._ranges[term] = held.within(size)._replace(excess=excess)
                self._quantile_ranges[term] = held.within(_QUANTILE_ROOM * size)

    def _public_bounds(self) -> dict[Block, int]:
        """On a unit's total in each block, in its own steps; or 0 where it must be paid for."""
        design = self._design
        return {
            block: (design.public_bound(block, self._size) or 0)
            * design.vector(block, self._ranges, self._size).per_row
            for block in design.blocks
        }

    def _sums(self, meter: Meter, source: QueryRows, rows: Grouped) -> Sums:
        design, bounds = self._design, self._public_bounds()
        vectors = {block: design.vector(block, self._ranges, self._size) for block in design.blocks}
        summed = [block for block in design.blocks if block.form != "quantile"]
        paid = [block for block in design.blocks if not bounds[block]]
        cuts = dict.fromkeys(design.blocks, 0.0)
        totals: Any = source.totals(rows, [vectors[b] for b in summed]) if summed or paid else None
        if share := self._pay_for_rows(paid):
            found = find_bound(meter, totals.sizes(), share, sums=self._size)
            cut = self._noted("each unit's rows", found, found.bound) * self._setting.heaviest
            for block in filter(_by_rows, paid):
                bounds[block], cuts[block] = found.bound * vectors[block].per_row, cut
        for at, block in enumerate(summed):
            if block in paid and not _by_rows(block):
                bounds[block], cuts[block] = self._own_bound(
                    meter, totals, at, block, vectors[block]
                )
        draws, cells = [], []
        for block, sums in zip(
            summed, totals.sums([bounds[b] for b in summed]) if summed else [], strict=True
        ):
            noisy = meter.noise(sums, self._left[block])
            draws.append(Draw(block, noisy.noise, self._unit(vectors[block]), cuts[block]))
            cells.append(noisy.values.astype(float))
            if _by_rows(block) and mostly_cut(abs(cells[-1].sum()) * draws[-1].unit, cuts[block]):
                self.notes.append(
                    "Few units were selected for this epsilon, so the bound on rows may be far "
                    "too low, and counts with it. If you know a bound, give --max-rows N."
                )
        return Sums(draws, cells, bounds)

    def _own_bound(
        self, meter: Meter, totals: Totals, at: int, block: Block, vector: Vector
    ) -> tuple[int, float]:
        """On a unit's total in one block, and what that is likely to cut."""
        per, least, share = 1 if isinstance(vector, Amount) else vector.per_row, 1, SEARCH_SHARE
        sizes = totals.sizes(at, per)
        if isinstance(vector, Amount) and self._ranges[block.terms[0]].magnitude < _SMALL_AMOUNT:
            least = max(1, vector.per_row // 32)
        elif isinstance(vector, Amount):
            least = (
                find_magnitude(
                    meter, sizes, self._pay(_FOR_MAGNITUDE, [block]), one=1 / vector.step
                )
                or 1
            )
            share = _FOR_AMOUNTS
        found = find_bound(meter, sizes, self._pay(share, [block]), sums=self._size, least=least)
        bound = min(found.bound, max(1, self._size)) if block.counts_units else found.bound
        what = f"each unit's part of {self._names([block])}"
        cut = self._noted(what, found, bound * per * self._unit(vector))
        return bound * per, 0 if block.counts_units and bound == self._size else cut

    def _quantiles(
        self,
        meter: Meter,
        source: QueryRows,
        rows: Grouped,
        block: Block,
        bound: int,
    ) -> dict[Aggregate, Estimate]:
        vector = self._design.vector(block, self._ranges, self._size)
        grid = quantiles.grid_for(self._quantile_ranges[block.terms[0]], self._size)
        by_point = source.totals(rows, [vector], grid.nearest(block.terms[0])).by_point(bound)
        counts = at_nearest_point(by_point, self._size, grid.points())
        asked = sorted((a for a in self._aggregates if _serves(block, a)), key=lambda a: a.level)
        share = self._left[block] / block.shares
        chosen = [
            quantiles.select_quantile(
                meter,
                counts,
                grid,
                a.level,
                share,
                vector.per_row,
                self._confidence,
                self._selected.get(a, ()),
            )
            for a in asked
        ]
        chosen = [quantiles.opened(e, grid, self._design.ranges[block.terms[0]]) for e in chosen]
        ordered = np.sort(np.array(chosen), axis=0)  # a higher level never has a lower value
        return {a: Estimate(*parts) for a, parts in zip(asked, ordered, strict=True)}

    def _pay(self, part: Fraction, blocks: Sequence[Block]) -> Fraction:
        """Take `part` of each block's own share, for a search that serves them all."""
        for block in blocks:
            self._left[block] -= part * self._each * block.shares / (len(block.terms) or 1)
        return sum(
            (part * self._each * b.shares / (len(b.terms) or 1) for b in blocks), Fraction(0)
        )

    def _pay_for_rows(self, paid: Sequence[Block]) -> Fraction:
        blocks = list(filter(_by_rows, paid))
        return self._pay(SEARCH_SHARE / max(1, math.isqrt(len(blocks))), blocks)

    def _using(self, term: Term) -> list[Block]:
        return [
            block
            for block in self._design.blocks
            if (block.degree or block.form == "quantile") and term in block.terms
        ]

    def _unit(self, vector: Vector, heaviest: float | None = None) -> float:
        size = vector.step if isinstance(vector, Amount) else 1 / vector.per_row
        return size * (heaviest or self._setting.heaviest)

    def _estimator(self, draws: Sequence[Draw]) -> Estimator:
        weighted = self._setting.measurement.rows.step.survey_weight is not None
        return Estimator(draws, self._ranges, self._confidence, weighted=weighted)

    def _names(self, blocks: Sequence[Block], *, counts: bool = True) -> str:
        asked = (a for a in self._aggregates if counts or a.kind != "count")
        return ", ".join(a.name for a in asked if any(_serves(b, a) for b in blocks))

    def _noted(self, what: str, found: FoundBound, bound: float) -> float:
        """Say what was chosen, and give what it cuts if no unit has over twice as much."""
        over = round(found.units_over)
        self.bounds.append(
            {"on": what, "bound": bound, "units_over": over, "may_cut": over * bound}
        )
        cut = (
            f"About {over:,} units may exceed it. If none has over twice as much, it cut "
            f"off at most {over * bound:,.6g}."
        )
        self.notes.append(
            f"A bound of {bound:,.6g} on {what} was chosen privately. "
            + (cut if over else "It is unlikely to have cut off anything.")
        )
        return found.units_over * bound


def _by_rows(block: Block) -> bool:
    """Whether it takes the one bound on each unit's rows."""
    return block.form in ("moments", "quantile")


def _serves(block: Block, aggregate: Aggregate) -> bool:
    if aggregate.kind == "count" and block.counts_rows:
        return True
    if aggregate.kind == "avg" and block.for_mean:
        return block.terms == aggregate.args
    form = aggregate.kind if aggregate.kind in ("sum", "distinct", "quantile") else "moments"
    return block.terms == aggregate.args and block.form == form
