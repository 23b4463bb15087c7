"""`releases.patterns`: checks a request against the schema, and hands it over to be charged."""

from fractions import Fraction
from pathlib import Path
from typing import Annotated

from dprelease.errors import InputError
from dprelease.family import METHOD, Between, Flag, Request, Whole, option, release_function
from dprelease.metering import Meter, Rows
from dprelease.release import Output, Procedure, choose
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.common.options import CONFIDENCE_LEVEL, Confidence
from dprelease.releases.patterns.kinds import KINDS
from dprelease.releases.patterns.methods import METHODS
from dprelease.releases.patterns.options import DEFAULTS, Options
from dprelease.releases.patterns.result import Patterns, check_geojson, check_rules
from dprelease.runtime.derivations import derive

MOST_TOP = 1000
FINDING_KEYS = Fraction(2, 5)

_NOTE = (
    "Intervals do not cover what max_rows cuts off. Patterns near the end of the list may be there "
    "by luck."
)


_ITEMSETS, _SEQUENCES, _SUBGRAPHS, _PLACES = (
    Flag(panel=kind) for kind in ("Itemsets", "Sequences", "Subgraphs", "Places")
)


class PatternsRequest(Request[Patterns]):
    """The most frequent itemsets, sequences, subgraphs or places, with noisy supports.

    A unit's rows are one basket, sequence or graph, unless `basket` tells several apart. Columns
    with the usual names need not be given.

    Examples
    --------
    >>> releases.patterns(receipts, "itemsets", item="product", top=20, epsilon=1).rules()
    """

    result = Patterns
    methods = METHODS

    kind: str = option(
        "itemsets, sequences, subgraphs or places.", default="itemsets", kw_only=False
    )
    top: Annotated[int, Whole(1, MOST_TOP)] = option(
        f"How many, up to {MOST_TOP:,}.", default=50, flag=Flag("K")
    )
    method: str = option(METHOD, default="auto", flag=Flag("M"))
    confidence: Confidence = option(CONFIDENCE_LEVEL, default=CONFIDENCE)
    item: str | None = option("The items of baskets or sequences.", default=None, flag=Flag("COL"))
    basket: str | None = option(
        "Tells apart a unit's baskets, sequences or graphs.", default=None, flag=Flag("COL")
    )
    max_baskets: Annotated[int | None, Whole(1, 10**6)] = option(
        "How many of those a unit keeps. Default: a private choice.", default=None
    )
    max_length: int | None = option("The most items or edges in a pattern.", default=None)
    order: str | None = option("The column of positions or times.", default=None, flag=_SEQUENCES)
    match: str | None = option(
        "substrings (the default) or prefixes.", default=None, flag=_SEQUENCES
    )
    truncate: Annotated[int | None, Whole(1, 10**6)] = option(
        f"The items that two-phase reads. Default: {DEFAULTS['truncate']}.",
        default=None,
        flag=_SEQUENCES,
    )
    source: str | None = option("The column of one end of an edge.", default=None, flag=_SUBGRAPHS)
    target: str | None = option("The column of the other end.", default=None, flag=_SUBGRAPHS)
    source_label: str | None = option(
        "The column of the source's label.", default=None, flag=_SUBGRAPHS
    )
    target_label: str | None = option(
        "The column of the target's label.", default=None, flag=_SUBGRAPHS
    )
    edge_label: str | None = option(
        "The column of the edge's label, if any.", default=None, flag=_SUBGRAPHS
    )
    x: str | None = option("The column of longitudes.", default=None, flag=_PLACES)
    y: str | None = option("The column of latitudes.", default=None, flag=_PLACES)
    time: str | None = option("The column of times.", default=None, flag=_PLACES)
    radius: Annotated[float | None, Between(1, 10**6)] = option(
        f"Of a stay, in metres. Default: {DEFAULTS['radius']:g}.", default=None, flag=_PLACES
    )
    minutes: Annotated[float | None, Between(0, 10**6)] = option(
        f"The shortest stay. Default: {DEFAULTS['minutes']:g}.", default=None, flag=_PLACES
    )
    max_stays: Annotated[int | None, Whole(1, 10**4)] = option(
        f"Stays that a unit keeps. Default: {DEFAULTS['max_stays']}.", default=None, flag=_PLACES
    )
    min_support: Annotated[int | None, Whole(1, 10**9)] = option(
        f"Stays that make a place. Default: {DEFAULTS['min_support']}.", default=None, flag=_PLACES
    )

    @classmethod
    def for_command(cls) -> type["PatternsCommand"]:
        return PatternsCommand

    def procedure(self) -> Procedure[Patterns]:
        kind, prepare = choose(KINDS, self.kind, "kind")
        able = {key: method for key, method in METHODS.items() if kind in method.traits}
        name, method = choose(able, self.method)
        if self.data.schema.unit.column is None:
            raise InputError(
                "Patterns span several rows, so the schema must say whose they are: "
                "`unit: {column: basket, max_rows: N}`, with a basket's or a person's identifier."
            )
        of_kinds = {
            k: v for k, v in self.parameters().items() if k not in ("kind", "top", "confidence")
        }
        options = Options(self.data.schema, name, of_kinds, self.confidence)
        search = prepare(options, method.run, self.top)
        options.refuse_rest(kind)

        def run(meter: Meter, rows: Rows) -> Output:
            output = search.run(meter, rows)
            widths = output.table["high"] - output.table["support"]
            bound = float(widths.median()) if len(widths) else None
            error = None if bound is None else {"confidence": self.confidence, "bound": bound}
            notes = [*output.details["notes"], _NOTE, *search.notes]
            return Output(output.table, output.details | {"error": error, "notes": notes})

        return Procedure(
            result=Patterns,
            method=name,
            parameters=self.parameters(kind=kind, top=self.top, **options.settled),
            columns=search.columns,
            run=run,
            keys=FINDING_KEYS if search.finds_keys else Fraction(0),
            row_linear=False,
            needs_records=True,
        )


patterns = release_function("patterns", PatternsRequest)


class PatternsCommand(PatternsRequest):
    rules: Path | None = option(
        "Also write association rules, at no cost.", default=None, flag=_ITEMSETS, recorded=False
    )
    min_confidence: float | None = option(
        "Of a rule. Default: 0.", default=None, flag=_ITEMSETS, recorded=False
    )

    def check_output(self, path: Path) -> None:
        super().check_output(path)
        if path.suffix.lower() == ".geojson":
            check_geojson(choose(KINDS, self.kind, "kind")[0])

    def release(self) -> Patterns:
        if self.rules:
            check_rules(choose(KINDS, self.kind, "kind")[0], self.min_confidence or 0)
            self.check_side_output(self.rules)
        elif self.min_confidence is not None:
            raise InputError("--min-confidence goes with --rules.")
        release = super().release()
        if self.rules and not self.dry_run:
            least = self.min_confidence or 0
            derive(self.data.snapshot.store, release, "rules", min_confidence=least).save(
                self.rules
            )
        return release
