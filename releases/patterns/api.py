"""`releases.patterns`: checks a request against the schema, and hands it over to be charged."""

from fractions import Fraction
from typing import Unpack

from dprelease.dataset import Dataset
from dprelease.errors import InputError
from dprelease.metering import Meter, Rows
from dprelease.release import Output, Procedure, Terms, choose
from dprelease.releases.patterns.kinds import KINDS
from dprelease.releases.patterns.methods import METHODS
from dprelease.releases.patterns.options import Options
from dprelease.releases.patterns.result import Patterns

MOST_TOP = 1000
FINDING_KEYS = Fraction(2, 5)

_MODELLED = (
    "Supports and their 95% intervals come from a model of the noise, and of what was lost by "
    "limiting each record's share. They do not cover what max_rows cuts off."
)
_PLACES = (
    "A place's support leaves out stays in cells that did not stand out from the noise, so it "
    "tends to be low, by more than its interval allows."
)
_MEASURED = (
    "Each 95% interval covers the noise in one support, and not what max_rows or other limits cut "
    "off. Patterns near the end of the list may be there by luck."
)


def patterns(
    data: Dataset,
    kind: str = "itemsets",
    *,
    top: int = 50,
    method: str = "auto",
    item: str | None = None,
    basket: str | None = None,
    max_baskets: int | None = None,
    max_length: int | None = None,
    order: str | None = None,
    match: str | None = None,
    truncate: int | None = None,
    source: str | None = None,
    target: str | None = None,
    source_label: str | None = None,
    target_label: str | None = None,
    edge_label: str | None = None,
    x: str | None = None,
    y: str | None = None,
    time: str | None = None,
    radius: float | None = None,
    minutes: float | None = None,
    max_stays: int | None = None,
    min_support: int | None = None,
    **terms: Unpack[Terms],
) -> Patterns:
    """The `top` most frequent itemsets, sequences, subgraphs or places, with noisy supports.

    A unit's rows are one basket, sequence or graph. If it has several, `basket` is the column that
    tells them apart, and it keeps `max_baskets` of them: by default, a private choice.
    `max_length` bounds a pattern's items or edges. Columns with the usual names need not be given.

    - itemsets: `item`.
    - sequences: `item`, `order`, `match` (substrings or prefixes), and for two-phase `truncate`.
    - subgraphs: `source`, `target`, `source_label`, `target_label` and perhaps `edge_label`.
    - places: `x`, `y`, `time`. A stay is `minutes` within `radius` metres. A unit keeps
      `max_stays`, and a place needs `min_support`.

        releases.patterns(receipts, "itemsets", item="product", top=20, epsilon=1).rules()
    """
    kind, prepare = choose(KINDS, kind, "kind")
    method, chosen = choose({key: m for key, m in METHODS.items() if kind in m.miners}, method)
    if data.schema.unit.column is None:
        raise InputError(
            "Patterns span several rows, so the schema must say whose they are: "
            "`unit: {column: basket, max_rows: N}`, with a basket's or a person's identifier."
        )
    given = {
        "top": top,
        "item": item,
        "basket": basket,
        "max_baskets": max_baskets,
        "max_length": max_length,
        "order": order,
        "match": match,
        "truncate": truncate,
        "source": source,
        "target": target,
        "source_label": source_label,
        "target_label": target_label,
        "edge_label": edge_label,
        "x": x,
        "y": y,
        "time": time,
        "radius": radius,
        "minutes": minutes,
        "max_stays": max_stays,
        "min_support": min_support,
    }
    options = Options(data.schema, method, given)
    request = prepare(options, chosen.miners[kind], options.whole("top", 50, MOST_TOP))
    options.refuse_rest(kind)
    if kind == "places":
        notes = [_MEASURED, _PLACES, *request.notes]
    else:
        notes = [_MODELLED if method == "auto" else _MEASURED, *request.notes]

    def run(meter: Meter, rows: Rows) -> Output:
        output = request.run(meter, rows)
        widths = output.table["high"] - output.table["support"]
        error = {"confidence": 0.95, "bound": float(widths.median())} if len(widths) else None
        return Output(output.table, output.details | {"error": error, "notes": notes})

    plan = Procedure(
        result=Patterns,
        method=method,
        parameters={"kind": kind, **options.settled},
        columns=request.columns,
        run=run,
        keys=FINDING_KEYS if request.finds_keys else Fraction(0),
        row_linear=False,
        needs_records=True,
    )
    return data.release(plan, **terms)
