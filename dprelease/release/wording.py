"""A release's record in words, the same on a terminal and in a notebook."""

from typing import Any

from dprelease.ledger.wording import method_of as method_of
from dprelease.registry import FAMILIES

PLAIN_GUARANTEE = "differential privacy"


def noun_of(family: str) -> str:
    return FAMILIES[family].noun if family in FAMILIES else family


def describe(record: dict[str, Any]) -> str:
    """What was released, what it cost, and any guarantee other than the usual one."""
    entry = "" if record["entry"] is None else f" (entry {record['entry']})"
    special = (
        "" if record["guarantee"] == PLAIN_GUARANTEE else f"; guarantee: {record['guarantee']}"
    )
    weight = record.get("weight")
    weighted = f", where a line counts as {weight} rows" if weight else ""
    return (
        f"{noun_of(record['family'])} of {record['dataset']!r} by {method_of(record)}{entry}: "
        f"{describe_cost(record['cost'])}, protecting {record['unit']}{weighted}{special}"
    )


def describe_cost(cost: dict[str, Any]) -> str:
    if cost["epsilon"] is None:
        return f"rho {cost['rho']:g}"
    return f"epsilon {cost['epsilon']:g}" + (f", delta {cost['delta']:g}" if cost["delta"] else "")


def unweighted_note(survey_weight: str) -> str:
    return (
        f"This release describes the respondents, not the population: it is not weighted by "
        f"{survey_weight}. Table sets, histograms and queries are."
    )


def expected_error_lines(record: dict[str, Any]) -> list[str]:
    """What a dry run foresees. Entries that are not errors, such as a size, are plain facts."""
    expected = record["expected_error"] or {"error": "depends on the data"}
    lines = []
    for key, value in expected.items():
        label = key.replace("_95%", " (95%)").replace("_", " ")
        label = f"Expected {label}" if "error" in key else label.capitalize()
        if isinstance(value, dict) and all(isinstance(part, dict) for part in value.values()):
            lines += [f"{label}:", *(f"  {name}: {_readable(v)}" for name, v in value.items())]
        else:
            lines.append(f"{label}: {_readable(value)}")
    return lines


def dry_run_lines(record: dict[str, Any]) -> list[str]:
    lines = expected_error_lines(record)
    lines.append(f"Epsilon left for these rows now: {record['remaining']['epsilon']:g}")
    if record["already_paid"]:
        lines.append("This name is already paid for, so it would cost nothing.")
    if record["fits"] and record["closes_route_b"]:
        lines.append(
            "After this release, epsilons simply add up: small ones no longer earn a discount."
        )
    return lines


def _readable(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_readable(part)}" for key, part in value.items())
    return f"{value:.6g}" if isinstance(value, float) else str(value)
