"""The ledger's figures as text, the same in `budget`, `audit` and the auditor's page."""

from decimal import Decimal
from typing import Any

from dprelease.mechanisms.cost import Number, exact, round_down, round_up

STANDING = ("budget", "limit", "spent", "used", "largest release that fits")
PERIODS = ("period from", "epsilon", "delta")
_ADDED_NOISE = ("laplace", "gaussian")

Level = dict[str, Any]  # of `Ledger.budget`: the whole report, or one of its allocations


def amount(value: Number | None, *, down: bool = False, digits: int = 6) -> str:
    """A cost, rounded up; or, `down`, what is left."""
    if value is None:
        return "unbounded"
    rounded = (round_down if down else round_up)(exact(value), digits)
    if rounded and not 1e-4 <= abs(rounded) < 1e15:
        return f"{float(rounded):g}"
    return f"{(Decimal(rounded.numerator) / rounded.denominator).normalize():,f}"


def percent(share: float) -> str:
    """Never 0% of a budget that has been used, nor 100% of one that has room."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def method_of(record: dict[str, Any]) -> str:
    """A query's method names the noise of its sums, which a quantile does not use."""
    if record["family"] != "query" or record["method"] not in _ADDED_NOISE:
        return str(record["method"])
    used = [each["name"] for each in (record.get("outcome") or record).get("noise") or ()]
    used = [name for name in dict.fromkeys(used) if name != "thresholded-keys"]
    return " and ".join(used) or str(record["method"])


def counted_in_rho(level: Level) -> bool:
    """Whether the Rényi filter is the emptier open one, and so gives the share that is used."""
    basic, renyi = level["usage"]["basic_filter"], level["usage"]["renyi_filter"]
    return bool(renyi["open"] and not (basic["open"] and basic["share"] <= renyi["share"]))


def levels(report: Level) -> dict[str, Level]:
    """A data set's budget and its allocations, by their full names."""
    name = report["dataset"]
    return {name: report} | {f"{name}/{path}": cap for path, cap in report["allocations"].items()}


def standing_cells(level: Level) -> list[str]:
    """The cells of `STANDING`, after the name."""
    limit, usage = level["limit"], level["usage"]
    measure = "rho" if "rho" in limit else "epsilon"
    if counted_in_rho(level):
        used, most = usage["renyi_filter"]["used"], usage["renyi_filter"]["limits"]
        whole = "" if measure == "rho" else f" of {amount(most['rho'], down=True)}"
        spent = f"rho {amount(used['rho'])}{whole}{_and_delta(used['rho_delta'])}"
    else:
        spent = f"epsilon {amount(usage['loads']['epsilon'])}{_and_delta(usage['loads']['delta'])}"
    return [
        f"{measure} {amount(limit[measure])}{_and_delta(limit.get('rho_delta', limit['delta']))}",
        spent,
        percent(level["used"]),
        f"{measure} {amount(level['remaining'][measure], down=True)}",
    ]


def period_rows(report: Level) -> list[list[str]]:
    """The rows of `PERIODS`: those with any loss, and then a person who is in them all."""
    losses = [(loss["period"], loss) for loss in report["periods"] if loss["epsilon"] != 0]
    return [
        [label, amount(loss["epsilon"]), amount(loss["delta"])]
        for label, loss in (*losses, ("lifetime", report["lifetime"]))
    ]


def _and_delta(delta: float) -> str:
    return f", delta {amount(delta)}" if delta else ""
