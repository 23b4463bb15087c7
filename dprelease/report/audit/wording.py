"""Entries and amounts in plain words."""

import math
from collections import Counter
from contextlib import suppress
from typing import Any

from dprelease.ledger.chain import Entry
from dprelease.ledger.history import PUBLISHED_EXACT
from dprelease.ledger.history import columns_of as columns_of
from dprelease.ledger.wording import amount as amount
from dprelease.ledger.wording import method_of as method_of
from dprelease.mechanisms.cost import Number, exact
from dprelease.report.audit.inputs import describe, inputs_of

_MOST_LISTED = 8
_MECHANISMS = {"laplace": "Laplace noise", "gaussian": "Gaussian noise"}
_ERRORS = {
    "error_times_rows_in_group": "divided by the rows in the group",
    "error_in_rank": "in rank",
    "error": "",
}


def rough(value: Number) -> str:
    """The size of noise or of an error, which needs fewer digits than a cost."""
    return amount(value, digits=4)


def percent(share: float) -> str:
    """Rounded up, since these are ceilings. The inner rounding drops floating-point dust."""
    return f"{math.ceil(round(share * 1000, 6)) / 10:g}%"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: list[Any]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(map(str, names[:_MOST_LISTED])) + (f" and {more:,} more" if more > 0 else "")


def what(entry: Entry) -> str:
    """One line for any entry of `Ledger.audit`."""
    kind = entry["kind"]
    if kind == "charge":
        where = f" {chosen}" if (chosen := selection(entry)) else ""
        status = "" if entry["status"] in ("done", "external") else f" ({entry['status']})"
        inputs = f", taking as public: {named}" if (named := public_inputs(entry)) else ""
        return f"{subject(entry)} by {method_of(entry)}{where}{status}{inputs}"
    if kind == "feed":
        late = ", vouching for late rows" if entry["late_rows"] else ""
        return f"feed of stream {entry['charge']}: {entry['details'].get('periods')}{late}"
    if kind == "note":
        exact_figure = entry.get("published") == PUBLISHED_EXACT
        lead = "published without protection" if exact_figure else "outside the guarantee"
        return f"{lead}: {entry['activity']}"
    if kind == "allocate":
        return f"capped {entry['allocation']} at {_limit(entry)}"
    if kind == "register":
        weighted = f", {text}" if (text := weight(entry["schema"])) else ""
        return f"registered with a limit of {_limit(entry)}{weighted}"
    changes = {"rows": "rows appended" if entry["appended"] else "rows changed"}
    if entry.get("declared"):
        changes["rows"] = "new version" + (" of append-only rows" if entry["appended"] else "")
    changes |= {"schema": "schema changed", "budget": f"limit set to {_limit(entry)}"}
    return ", ".join(text for key, text in changes.items() if key in entry["changed"])


def public_inputs(entry: Entry) -> str:
    return "; ".join(map(describe, inputs_of(entry)))


def weight(facts: dict[str, Any]) -> str:
    """What the `weight` of a schema or a charge means, or nothing."""
    return f"where a line counts as {facts['weight']} rows" if facts.get("weight") else ""


def subject(charge: Entry) -> str:
    """The kind of release, such as `histogram`."""
    if charge["family"] != "external":
        return str(charge["family"]).replace("-", " ")
    description = charge["parameters"].get("description")
    return f"outside release ({description})" if description else "outside release"


def selection(charge: Entry) -> str:
    """Such as `from visits where day < 10 with max_rows 5`."""
    words = {"table": "from", "where": "where", "max_rows": "with max_rows"}
    return " ".join(f"{word} {charge[key]}" for key, word in words.items() if charge.get(key))


def request(charge: Entry) -> str:
    """What was asked for, from whatever parameters its family records."""
    parameters = charge["parameters"]
    if "sql" in parameters:
        return str(parameters["sql"])
    return _readable({key: value for key, value in parameters.items() if key != "description"})


def mechanism(name: str) -> str:
    return _MECHANISMS.get(name, name)


def noise(outcome: Entry) -> str:
    """The mechanisms that ran: a single one with its parameters, or several by name."""
    used = outcome["noise"]
    if len(used) != 1:
        times: Counter[str] = Counter()
        for each in used:
            times[mechanism(each["name"])] += each["times"]
        return ", ".join(name + (f" × {n:,}" if n > 1 else "") for name, n in times.items())
    settings = dict(used[0])
    name, repeats = settings.pop("name"), settings.pop("times")
    size = f" ({_readable(settings)})"
    with suppress(ArithmeticError, KeyError, ValueError):
        if name == "laplace":
            scale = exact(settings["sensitivity"]) / exact(settings["epsilon"])
            size = f" of scale {rough(scale)}"
        elif name == "gaussian":
            variance = exact(settings["sensitivity_squared"]) / (2 * exact(settings["rho"]))
            size = f" of standard deviation {rough(math.sqrt(variance))}"
    return f"{mechanism(name)}{size}" + (f" × {repeats:,}" if repeats > 1 else "")


def error(outcome: Entry) -> str:
    """The error that the release stated for itself, or nothing if it has no single figure."""
    stated = outcome["details"].get("error")
    if not isinstance(stated, dict):
        return _readable(stated)
    rest = {key: value for key, value in stated.items() if key != "confidence"}
    margins = [f"±{rough(rest.pop('bound'))}"] if _is_number(rest.get("bound")) else []
    for key, reading in _ERRORS.items():
        if isinstance(rest.get(key), dict):
            margins += [
                f"{name} ±{rough(margin)} {reading}".strip()
                for name, margin in rest.pop(key).items()
                if _is_number(margin)
            ]
    levels = (facts.get("confidence") for facts in (stated, outcome["details"]))
    sure: Any = next(filter(_is_number, levels), 0.95)
    confidence = f" ({100 * sure:g}% sure)" if margins else ""
    return "; ".join(filter(None, ["; ".join(margins) + confidence, _readable(rest)]))


def _limit(entry: Entry) -> str:
    budget = entry["budget"]
    measure, delta = "rho" if "rho" in budget else "epsilon", budget["delta"]
    return f"{measure} {budget[measure]}" + (f", delta {delta}" if exact(delta) else "")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def _readable(value: Any, levels: int = 4) -> str:
    if isinstance(value, dict | list) and not levels:
        return "…"
    if isinstance(value, dict):
        parts = ((key, _readable(part, levels - 1)) for key, part in value.items())
        return "; ".join(f"{key.replace('_', ' ')}: {text}" for key, text in parts if text)
    if isinstance(value, list):
        return listed([_readable(part, levels - 1) for part in value])
    if value is None or isinstance(value, bool):
        return "yes" if value else ""
    return f"{value:g}" if isinstance(value, float) else str(value)
