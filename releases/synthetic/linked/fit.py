"""Fitting linked tables under one charge, from the top down.

Each table has two parts: its own columns, and its number of rows in each child table. The
single-table synthesizer makes each part, and a link then ties it to all that was drawn before.

Why the charge holds: every measurement is of `TreeRows`. There a record is a whole unit, or one of
at most `max_rows` rows of a unit, and the meter scales the noise to that. Each `max_rows` follows
from a trial population that is drawn from the model so far, and so from noisy answers alone.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.tree import Pick
from dprelease.family import Method
from dprelease.metering import Meter, Rows
from dprelease.metering.bound_search import find_bound
from dprelease.metering.scanning import row_scan
from dprelease.metering.tree_rows import TreeRows
from dprelease.releases.synthetic.hints import Hints, rows_at
from dprelease.releases.synthetic.linked import arrays
from dprelease.releases.synthetic.linked.anchor import find_anchors
from dprelease.releases.synthetic.linked.link import Link
from dprelease.releases.synthetic.linked.link_fitting import LinkFitting
from dprelease.releases.synthetic.linked.model import Model, Part
from dprelease.releases.synthetic.linked.population import Level, Population
from dprelease.releases.synthetic.linked.portion import portion
from dprelease.releases.synthetic.linked.tree import Tree, label
from dprelease.releases.synthetic.linked.views import feature_of
from dprelease.releases.synthetic.methods import Fit, Traits
from dprelease.releases.synthetic.one_table import fit_table
from dprelease.releases.synthetic.spender import Spender
from dprelease.releases.synthetic.trusted import statistics
from dprelease.releases.synthetic.trusted.domain import Domain
from dprelease.releases.synthetic.trusted.links import Feature
from dprelease.schema import Column, IntegerColumn

MOST_CHILDREN = 100_000
_TRIAL_UNITS = 256, 40_000
_TRIAL_ROWS = 60_000
_UNITS_OVER = 0.02  # the share of units that a search for the most children may leave above it
_WORTH_CORRECTING = 0.05  # of the weight, moved from large units to small ones
_UNDERIVED = {"source": None, "prefix": None, "lookup": None}


class Fitted(NamedTuple):
    model: Model
    units: float  # noisy
    most_children: dict[int, int]  # by node


@dataclass(frozen=True, eq=False)
class Plan:
    tree: Tree
    method: Method[Fit, Traits]
    hints: Sequence[Hints]  # by node
    limit: int | None  # on a unit's rows in each table


class _Step(NamedTuple):
    node: int
    sizes: bool
    picks: list[Pick]  # named by their labels
    context: list[Pick]
    siblings: bool

    @property
    def pairs(self) -> int:
        width = len(self.picks)
        return width * len(self.context) + self.siblings * width * (width + 1) // 2


def fit(plan: Plan, meter: Meter, rows: Rows) -> Fitted:
    tree, real = plan.tree, TreeRows(rows, plan.limit)
    first = Fraction(1, 400 if meter.allowance.gaussian else 70)
    units = max(1.0, float(meter.noise(real.units(), first).values[0]))
    most = _most_children(plan, meter, real, units)
    steps = _steps(tree, most)
    needs = [need for step in steps for need in _needs(step)]
    shares = iter(Spender(meter, 1).divide(meter.left, needs))
    texts = sum(column.textual for node in tree.nodes for column in node.columns)
    trial = Population(tree, int(np.clip(3 * units, *_TRIAL_UNITS)))
    parts = []
    for step in steps:
        level = trial.open(step.node, _TRIAL_ROWS)
        keys = Fraction(sum(pick.column.textual for pick in step.picks), texts or 1)
        part, kept = _fit_part(plan, portion(meter, next(shares), keys), real, step, level, units)
        if step.pairs:
            part.link = _fit_link(
                portion(meter, next(shares)), real, step, part, kept, trial, units
            )
        parts.append(part)
        if tree.children(step.node):
            part.add_to(trial, meter.random)
    levels = [trial.open(node, _TRIAL_ROWS) for node in range(len(tree.nodes))]
    return Fitted(Model(tree, parts, [len(v.units) / v.of_units for v in levels]), units, most)


def _most_children(plan: Plan, meter: Meter, real: TreeRows, units: float) -> dict[int, int]:
    """Twice a number that few units exceed. Without it, noise would make enormous families."""
    nodes = plan.tree.nodes
    most = {at: 1 if node.single else plan.limit for at, node in enumerate(nodes) if at}
    wanted = [at for at, limit in most.items() if limit is None or limit > 64]
    for at in wanted:
        # A search lets about 5 / epsilon units exceed its bound.
        part = (
            5 / (_UNITS_OVER * units) / float(meter.allowance.selector(Fraction(1), True).epsilon)
        )
        part = min(max(part**2 if meter.allowance.gaussian else part, 0.002), 0.15 / len(wanted))
        bound = find_bound(meter, real.most_children(at), Fraction(math.ceil(1000 * part), 1000))
        most[at] = min(2 * bound.bound, plan.limit or MOST_CHILDREN)
    return {at: min(limit or 1, MOST_CHILDREN) for at, limit in most.items()}


def _steps(tree: Tree, most: dict[int, int]) -> list[_Step]:
    steps: list[_Step] = []
    for at, node in enumerate(tree.nodes):
        own = [
            Pick(
                column.model_copy(update={"name": label(at, column.name)} | _UNDERIVED),
                at,
                column.name,
            )
            for column in node.columns
        ]
        # Without a table of units, each has a row somewhere: in the only child, if there is one.
        least = int(node.table is None and len(tree.children(at)) == 1)
        sizes = [
            Pick(
                IntegerColumn(type="integer", name=label(at, child), min=least, max=most[child]),
                at,
                child,
            )
            for child in tree.children(at)
        ]
        for picks in filter(None, (own, sizes)):
            context = [p for step in steps if step.node in tree.lineage(at) for p in step.picks]
            steps.append(_Step(at, picks is sizes, picks, context, most.get(at, 1) > 1))
    return steps


def _needs(step: _Step) -> list[float]:
    """Of the part, and of its link. Both grow more slowly than what they have to measure."""
    return [len(step.picks) ** 0.75, *([0.5 * math.sqrt(step.pairs)] if step.pairs else [])]


def _fit_part(
    plan: Plan, meter: Meter, real: TreeRows, step: _Step, level: Level, units: float
) -> tuple[Part, int]:
    """The part, and the bound on each unit's rows under which it was measured."""
    columns: Sequence[Column] = [pick.column for pick in step.picks]
    if not step.sizes:
        columns = plan.tree.nodes[step.node].columns
    picks = [pick._replace(column=column) for pick, column in zip(step.picks, columns, strict=True)]
    # A histogram of ten cells, against a bias of a third of the weight that moves to small units.
    noise = 10 * Spender(meter, 1).deviation(Fraction(1, 2 * len(columns)))
    kept = _max_rows(level, units, noise, bias=0.3)
    hints = Hints() if step.sizes else plan.hints[step.node]
    fitted = fit_table(meter, real.relatives(step.node, picks, kept), columns, plan.method, hints)
    return Part(step.node, step.sizes, fitted.synthesizer), kept


def _fit_link(
    meter: Meter,
    real: TreeRows,
    step: _Step,
    part: Part,
    kept: int,
    trial: Population,
    units: float,
) -> Link | None:
    level, random = trial.levels[step.node], meter.random
    if not len(level.units):
        return None
    # Assignment weighs its slots as the measurements do, so a low bound biases less here.
    noise = 10 * Spender(meter, 1).deviation(Fraction(1, 10))
    max_rows = _max_rows(level, units, noise, bias=0.12)
    slots = trial.slots(step.node, 0, len(level.units))
    rows = part.draw(trial.tree, len(level.units), random)
    made, picks = arrays.beside(slots.context, rows), [*step.context, *step.picks]
    total = max(1.0, units * slots.weights(max_rows).sum() / level.of_units)
    features = [feature_of(pick.column.name, pick.column.ordered, made) for pick in picks]
    link = Link(features, len(step.context), max_rows)
    if step.siblings:
        family = label(trial.tree.nodes[step.node].parent or 0, step.node)
        features = features + [
            Feature(f"sibling {f.name}", f.marks, f.ordered, family) for f in features[link.own :]
        ]
        picks += [
            pick._replace(column=pick.column.model_copy(update={"name": f.name}), sibling=True)
            for pick, f in zip(step.picks, features[len(picks) :], strict=True)
        ]
    scan = row_scan(real.relatives(step.node, picks, max_rows), [p.column.name for p in picks])
    starts, ends = (
        [p.column for p in side if p.column.temporal] for side in (step.context, step.picks)
    )
    if starts and ends:
        link.anchors = find_anchors(meter, scan, (slots.context, rows), (starts, ends), total)
    coded = statistics.coded(scan, features, Domain([[np.arange(f.size)] for f in features]))
    rows, assignment, _ = link.place(slots, rows, random)
    weights = slots.weights(kept)
    biased = _moved(weights, np.ones(len(weights))) > _WORTH_CORRECTING
    lineage = trial.tree.lineage(step.node)
    sizes = [at for at, pick in enumerate(step.context) if biased and pick.source in lineage]
    LinkFitting(meter, coded, total, link, assignment, siblings=step.siblings).run(sizes)
    if biased:
        link.correct(rows_at(rows, assignment.rows), weights)
    return link


def _max_rows(level: Level, units: float, deviation: float, bias: float) -> int:
    """The bound with the least error, where a table's noise is `deviation` for each row of a unit.

    Noise grows with the bound, over the rows that it keeps. `bias` is how much of the weight that
    it moves from large units to small ones shows as error.
    """
    sizes = np.bincount(level.units)
    if not len(sizes):
        return 1
    bounds = np.unique(np.rint(2 ** np.arange(0, math.log2(sizes.max()) + 1, 0.5))).astype(np.int64)
    errors = []
    for bound in bounds:
        kept = np.minimum(sizes, bound)
        moved = _moved(kept, sizes)
        rows = kept.sum() / level.of_units
        sampling = math.sqrt((1 - kept.sum() / sizes.sum()) / (rows * units))
        errors.append(math.hypot(deviation * bound / (rows * units), bias * moved, sampling))
    return int(bounds[np.argmin(errors)])


def _moved(one: NDArray[Any], other: NDArray[Any]) -> float:
    return float(abs(one / one.sum() - other / other.sum()).sum() / 2)
