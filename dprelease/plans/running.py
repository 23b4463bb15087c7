"""Pricing, rehearsing and running a plan."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import pandas as pd

from dprelease.curator import Ledger
from dprelease.dataset import Dataset
from dprelease.errors import InputError, PrivacyWarning
from dprelease.files import PICTURE_FORMATS, check_distinct, check_target, job
from dprelease.ledger.backends import MEMORY
from dprelease.mechanisms.cost import exact
from dprelease.plans.document import Document, PlanSource, Step, load
from dprelease.plans.families import bind
from dprelease.plans.finished import step_keys, stored_releases
from dprelease.plans.made_up import made_up
from dprelease.plans.periods import days_of, with_days
from dprelease.plans.pricing import PlanCost, priced
from dprelease.release import Release
from dprelease.release.procedure import R
from dprelease.runtime import receipts
from dprelease.runtime.calls import Files
from dprelease.runtime.order import Order
from dprelease.runtime.public_tables import table_alone
from dprelease.runtime.spending import (
    by_account,
    earlier_charges,
    fulfil,
    order_of,
    previews,
    remaining_after,
)
from dprelease.schema import Schema

REHEARSAL_ROWS = 2000
_NO_ROWS = pd.DataFrame()


@dataclass(frozen=True)
class Price:
    steps: list[Release]  # dry runs
    remaining: dict[str, float]  # the epsilon that each data set would have left
    costs: dict[str, PlanCost] = field(default_factory=dict)  # where some step is not yet paid


@job()
def run(
    ledger: Ledger, plan: PlanSource, *, period: str | None = None, data: Dataset | None = None
) -> list[Release]:
    """Charge for every step or for none, run them, and write their files.

    Steps are named after what they ask, so running a plan again pays for nothing twice.

    Parameters
    ----------
    ledger
        Holds the plan's data sets.
    plan
        A YAML file, or the same as a mapping.
    period
        2024, 2024-03 or 2024-03-05: keeps every step to those days.
    data
        The plan's data set, where it is already open or was given in memory.

    Examples
    --------
    >>> plans.run(ledger, "monthly.yaml", period="2024-03")
    """
    document, folder = load(plan)
    if data is not None and data.snapshot.store.address != ledger._store.address:
        raise InputError(f"That data set is not of the ledger {ledger.location}.")
    dataset = _opener(ledger, document, data)
    failures: list[InputError] = []

    def write(files: Files | None, release: Release) -> None:
        out, plot = files or Files()
        try:
            if out:
                release.save(out)
            if plot:
                release.plot(plot)
        except InputError as error:  # the later steps are paid for, so they go on
            failures.append(error)

    with receipts.kept():
        if released := stored_releases(ledger._store, step_keys(document, period, dataset)):
            files = [_files(step, folder, period) for step in document.steps]
            steps = list(zip(files, released, strict=True))
            check_distinct(path for step in steps for path in _targets(*step))
            for step in steps:
                write(*step)
        else:
            orders, _ = _orders(document, folder, period, dataset)
            _check_files(document, orders)
            released = fulfil(
                ledger._store, orders, lambda order, made: write(order.files, made), salvage=True
            )
        for failure in failures:
            raise InputError(f"{failure} Run the plan again to write its files, at no cost.")
    return released


@job()
def price(ledger: Ledger, plan: PlanSource, *, period: str | None = None) -> Price:
    """What `run` would spend, without reading a row. Raises `BudgetExceeded` as `run` would.

    Parameters
    ----------
    ledger
        Holds the plan's data sets.
    plan
        A YAML file, or the same as a mapping.
    period
        2024, 2024-03 or 2024-03-05: keeps every step to those days.

    Examples
    --------
    >>> plans.price(ledger, "monthly.yaml").remaining
    """
    document, folder = load(plan)
    orders, costs = _orders(document, folder, period, _opener(ledger, document, None))
    _check_files(document, orders)
    remaining = remaining_after(ledger._store, orders)
    return Price(previews(ledger._store, orders), remaining, costs)


def rehearse(
    ledger: Ledger, plan: PlanSource, *, period: str | None = None, rows: Any = None
) -> list[Release]:
    """Run the plan in a scratch ledger, on public `rows` or made-up ones. Writes no files.

    Parameters
    ----------
    ledger
        Holds the plan's data sets.
    plan
        A YAML file, or the same as a mapping.
    period
        2024, 2024-03 or 2024-03-05: keeps every step to those days.
    rows
        Public rows to run on. Default: rows made up from the schema.

    Examples
    --------
    >>> plans.rehearse(ledger, "monthly.yaml")[0].table
    """
    document, folder = load(plan)
    planned = ledger.dataset(document.dataset)
    if rows is not None:
        tables = [table_alone(rows, planned.schema, name) for name in planned.schema.links]
        for table in tables or [rows]:
            planned.public_input(table, "rehearsal set")
    with warnings.catch_warnings(action="ignore", category=PrivacyWarning):
        scratch = Ledger(MEMORY)
    stand_ins = {}
    for name in {step.dataset or document.dataset for step in document.steps}:
        real = ledger.dataset(name)
        given = rows is not None and name == document.dataset
        source = (rows, real.schema) if given else _made_up(real)
        stand_ins[name] = scratch.register(name, *source, real.budget, public=True)
    uncapped = document.model_copy(update={"allocation": None})
    orders, _ = _orders(uncapped, folder, period, stand_ins.__getitem__)
    for order in orders:  # the scratch ledger knows no private data
        for public in order.plan.public_inputs:
            planned.public_input(public.source, public.role, public.name)
    return fulfil(scratch._store, orders)


def _made_up(data: Dataset) -> tuple[Any, Schema]:
    public = [name for name, table in data.schema.tables.items() if table.public]
    return made_up(data.schema, REHEARSAL_ROWS, {name: data.public_rows(name) for name in public})


def _opener(ledger: Ledger, document: Document, data: Dataset | None) -> Callable[[str], Dataset]:
    """Opens each data set once, so that its file is read once."""
    if data is not None and data.name != document.dataset:
        raise InputError(f"The plan is for {document.dataset!r}, not {data.name!r}.")
    opened = {} if data is None else {data.name: data}
    return lambda name: opened.get(name) or opened.setdefault(name, ledger.dataset(name))


def _orders(
    document: Document, folder: Path, period: str | None, dataset: Callable[[str], Dataset]
) -> tuple[list[Order[Any]], dict[str, PlanCost]]:
    orders = []
    repeats: Counter[str] = Counter()

    def checked(step: Step, epsilon: Fraction, delta: Fraction | None) -> Release:
        data = dataset(step.dataset or document.dataset)
        data = data.table(table) if (table := step.table or document.table) else data
        data = data if document.max_rows is None else data.bounded(document.max_rows)
        options = dict(step.model_extra or {})
        texts = document.where, step.where, options.get("sql")
        plan_where, step_where, sql = (with_days(text, period) for text in texts)
        days = days_of(data.schema, period, needed=(plan_where, step_where, sql) == texts)
        for predicate in (plan_where, step_where, days):
            data = data if predicate is None else data.where(predicate)
        return bind(step.release, options | ({"sql": sql} if sql else {}), folder)(
            _Unpriced(data.snapshot, data.predicate, data.scope),
            epsilon=epsilon,
            delta=delta,
            purpose=step.purpose or document.purpose,
            allocation=document.allocation,
            dry_run=True,
        )

    seen: dict[object, Release] = {}
    keys = step_keys(document, period, dataset)
    for index, (step, amounts) in enumerate(zip(document.steps, document.amounts(), strict=True)):
        with _blaming(index, step):
            if (request := step.request()) not in seen:
                seen[request] = checked(step, *amounts)
            name = _filled(step.name, period) if step.name else _name(seen[request], repeats)
            files = _files(step, folder, period)
            orders.append(order_of(seen[request]).as_step(name, files, keys[index]))
    sharing = {o: step.epsilon is None for o, step in zip(orders, document.steps, strict=True)}
    repriced: dict[Order[Any], Order[Any]] = {}
    costs = {}
    with orders[0].snapshot.store.reading() as connection:
        paid = earlier_charges(connection, orders)
        accounts = by_account(connection, [order for order in orders if order not in paid])
    for state, wanted in accounts:
        delta = document.delta and Fraction(sum(exact(o.terms["delta"] or 0) for o in wanted))
        changed, costs[state.name] = priced(
            state.accountant(document.allocation), wanted, [sharing[o] for o in wanted], delta
        )
        repriced |= zip(wanted, changed, strict=True)
    document.check_covers(sum(cost.epsilon for cost in costs.values()))
    return [repriced.get(order, order) for order in orders], costs


class _Unpriced(Dataset):
    """A plan is priced as a whole, so its steps' dry runs need not read the account."""

    def _preview(self, order: Order[R]) -> R:
        return _sketch(order)


def _sketch(order: Order[R]) -> R:
    return order.plan.result(_NO_ROWS, order.facts(), order.schema, order=order)


def _name(dry_run: Release, repeats: Counter[str]) -> str:
    """By default a step is named after its request, so that no edit elsewhere changes its name."""
    name = f"{dry_run.family}-{order_of(dry_run).facts()['request'][:12]}"
    repeats[name] += 1
    return name + f"-{repeats[name]}" * (repeats[name] > 1)


def _files(step: Step, folder: Path, period: str | None) -> Files:
    return Files(*(path and folder / _filled(str(path), period) for path in (step.out, step.plot)))


def _targets(files: Files, release: Release) -> list[Path]:
    return [*(release.targets(files.out) if files.out else ()), *filter(None, [files.plot])]


def _check_files(document: Document, orders: list[Order[Any]]) -> None:
    """Refuse where a step's table or picture goes, before anything is spent."""
    every: list[Path] = []
    for index, (step, order) in enumerate(zip(document.steps, orders, strict=True)):
        with _blaming(index, step):
            out, plot = files = order.files or Files()
            if plot and not order.plan.result.has_picture():
                raise InputError("This kind of release has no picture. Leave out `plot`.")
            if out:
                order.plan.result.check_output(out)
            if plot:
                check_target(plot, PICTURE_FORMATS)
            written = _targets(files, _sketch(order))
            for path in written:
                if path.parent.is_dir():  # otherwise saving makes the folder
                    check_target(path)
            every += written
    check_distinct(every)


def _filled(text: str, period: str | None) -> str:
    if period is None and "{period}" in text:
        raise InputError(f"{text} needs a period, such as --period 2024-03.")
    return text.replace("{period}", period or "")


@contextmanager
def _blaming(index: int, step: Step) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"Step {index + 1} ({step.name or step.release}): {error}") from None
