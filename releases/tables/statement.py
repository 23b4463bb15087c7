"""How a set of tables was made, in words for its readers. All of it comes from the record."""

from collections.abc import Iterator

from dprelease.release.wording import PLAIN_GUARANTEE, describe_cost
from dprelease.releases.tables.layout import Layout
from dprelease.releases.tables.result import TableSet


def universe(release: TableSet, layout: Layout) -> str:
    conditions = [text for text in (release.record["where"], layout.spec.where) if text]
    if len(conditions) > 1:
        conditions = [f"({text})" for text in conditions]
    return f"records where {' AND '.join(conditions)}" if conditions else "all records"


def statement(release: TableSet) -> Iterator[tuple[str, str]]:
    """Headings, each with a paragraph."""
    record, schema = release.record, release.schema
    cost = describe_cost(record["cost"])
    yield (
        "Method",
        f"To protect privacy, random ({record['distribution']}) noise was added to one set of "
        "counts from the confidential data. Every table here was worked out from those noisy "
        "counts alone. The results were then adjusted to be whole and not negative, so that the "
        "tables add up, and agree wherever they overlap.",
    )
    if record["guarantee"] == PLAIN_GUARANTEE:
        yield (
            "Guarantee",
            f"All the tables together satisfy differential privacy with {cost}. "
            "That limits how much they can depend on whether any one protected unit is in the "
            "data. Smaller values mean stronger protection. Other publications from the same data "
            "add to them.",
        )
    else:
        yield "Guarantee", f"{record['guarantee'].capitalize()} ({cost})."
    limited = " Rows beyond that limit are not counted." if schema.unit.column else ""
    yield "Protected unit", f"What is protected is {record['unit']}.{limited}"
    if schema.survey_weight:
        yield (
            "Weights",
            f"Counts are weighted by {schema.column(schema.survey_weight).title}, so they estimate "
            "the population. The respondent is what is protected, and each weight is treated as "
            "that respondent's own value.",
        )
    yield (
        "Margins of error",
        "For at least 95 in 100 figures, the count without noise lies within the margin of error "
        "of the one shown. Margins cover the added noise only: not sampling error, and not errors "
        "in the data.",
    )
    yield (
        "Small counts",
        "A count that is smaller than its margin of error may truly be zero, and a zero may not "
        "be. As no count can be negative, empty cells run a little high on average, and other "
        "small cells a little low.",
    )
    if known := record["parameters"]["spec"].get("known"):
        kinds = (
            ("by " + " and ".join(each["by"]) if each["by"] else "in all")
            + (f" where {each['where']}" if each["where"] else "")
            for each in known
        )
        yield (
            "Known totals",
            f"These totals were already public, and are kept exactly: {'; '.join(kinds)}. They "
            "carry no noise, and are outside the guarantee.",
        )
    if schema.impossible:
        yield (
            "Impossible cells",
            f"These combinations cannot occur, so count as zero: {'; '.join(schema.impossible)}.",
        )
    yield "Reference", f"Data set {record['dataset']}, ledger entry {record['entry']}."
