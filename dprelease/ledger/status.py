"""What a data set has spent and has left, for people and programs to read."""

import math
from bisect import bisect_left
from dataclasses import replace
from fractions import Fraction
from typing import Any

from dprelease.accounting import Accountant
from dprelease.accounting.budget import READING_DELTA
from dprelease.ledger.accounts import ROOT, AccountState, spend_of
from dprelease.ledger.chain import Entry
from dprelease.ledger.wording import amount, counted_in_rho
from dprelease.mechanisms.cost import epsilon_for, exact, exact_text, round_up

MOST_REPEATS = 10**6
MOST_LISTED = 10


def status(state: AccountState) -> dict[str, Any]:
    profile = state.profile
    levels = state.accountants()
    root = levels.pop(ROOT)
    report = {
        "dataset": state.name,
        "unit": profile["unit"]["text"],
        "public": profile["public"],
        "version": profile["version"],
        **standing(root, profile["epoch"]),
        "allocations": {path: standing(level, profile["epoch"]) for path, level in levels.items()},
    }
    if profile["unit"]["periods"]:
        losses = zip(profile["unit"]["period_labels"], root.period_loads(), strict=True)
        report["periods"] = [{"period": label, **loss.to_json()} for label, loss in losses]
        report["lifetime"] = root.lifetime().to_json()
    return report


def standing(accountant: Accountant, epoch: int) -> dict[str, Any]:
    """`spent` is by this level's own releases; what is `remaining` also heeds the levels above."""
    limit, usage = accountant.budget, accountant.usage()
    remaining = accountant.remaining(version=epoch)
    epsilon, delta = limit.guarantee
    figures: dict[str, Any] = {
        "limit": {"epsilon": float(epsilon), "delta": float(delta), "mode": limit.mode},
        "remaining": {"epsilon": float_at_most(remaining), "exact": exact_text(remaining)},
        "usage": usage,
    }
    if limit.rho:
        rho = accountant.history_load("rho") or Fraction(0)
        left = min(limit.rho - rho, round_up(remaining**2 / 2, 10))
        figures["limit"] |= {"rho": float(limit.rho), "rho_delta": float(limit.delta)}
        figures["remaining"]["rho"] = float_at_most(max(left, Fraction(0)))
        figures["spent"] = {"epsilon": float(epsilon_for(rho, READING_DELTA)), "rho": float(rho)}
    else:
        own = accountant.remaining(version=epoch, alone=True)
        figures["spent"] = {"epsilon": float(limit.epsilon - own)}
    # Releases fit while either filter is open, so the emptier one says how far the budget has gone.
    filters = usage["basic_filter"], usage["renyi_filter"]
    return figures | {"used": min((f["share"] for f in filters if f["open"]), default=1.0)}


def repeats(state: AccountState, last: Entry) -> dict[str, Any]:
    """How many more releases like the last charge would fit on its rows, one after another."""
    ((_, spend),) = state.priced([(replace(spend_of(last), version=state.profile["epoch"]), {})])
    accountant = state.accountant(last.get("allocation"))
    more = bisect_left(
        range(1, MOST_REPEATS + 2), True, key=lambda times: not accountant.fits(spend, times=times)
    )
    return {"entry": last["number"], "name": last.get("name"), "more": more}


def advice(report: dict[str, Any]) -> list[str]:
    """Sentences on what a curator can still do, from `Ledger.budget`."""
    lines = [left_of(report)]
    if "periods" in report:
        lines.append("That is in the most used period. Each period has the whole budget.")
    if "rho" not in report["limit"] and report["usage"]["renyi_filter"]["open"] and report["used"]:
        lines.append("That epsilon is for one release. Many small ones can add up to more.")
    if last := report.get("last"):
        more = f"Over {MOST_REPEATS:,}" if last["more"] > MOST_REPEATS else f"{last['more']:,}"
        which = last["name"] or f"entry {last['entry']}"
        lines.append(
            f"{more if last['more'] else 'No'} more like the last one ({which}) would fit."
        )
    if "rho" in report["limit"]:
        limit = report["limit"]
        lines.append(
            f"The whole budget implies epsilon {limit['epsilon']:.4g} at delta {limit['delta']:g}."
        )
    elif counted_in_rho(report):
        lines.append("Its releases are counted in rho, in which they use less of the budget.")
    if local := report.get("local", {}).get("epsilon"):
        lines.append(
            f"Randomized response has used epsilon {amount(local)}, in an account of its own."
        )
    return lines + unfinished_lines(report.get("unfinished", []))


def unfinished_lines(unfinished: list[dict[str, Any]]) -> list[str]:
    """Sentences on the releases that `Ledger.unfinished` lists."""

    def listed(resumable: bool) -> str:
        return some(
            [
                f"entry {each['entry']}" + (f" ({each['name']})" if each["name"] else "")
                for each in unfinished
                if each["resumable"] == resumable
            ]
        )

    lines = []
    if shown := listed(True):
        lines.append(
            f"Paid for but unfinished, or still running: {shown}. `dprelease resume` finishes "
            "that at no cost."
        )
    if shown := listed(False):
        lines.append(f"Paid for but unfinished, with no journal to resume from: {shown}.")
    return lines


def some(labels: list[str]) -> str:
    rest = len(labels) - MOST_LISTED
    return ", ".join(labels[:MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def left_of(report: dict[str, Any]) -> str:
    """A sentence on what remains, in the budget's own terms."""
    measure = "rho" if "rho" in report["limit"] else "epsilon"
    left, limit = report["remaining"][measure], report["limit"][measure]
    return f"{report['dataset']!r} has {measure} {amount(left, down=True)} left of {amount(limit)}."


def float_at_most(size: Fraction) -> float:
    """The largest float that fits when it is given back as an epsilon."""
    nearest = float(size)
    return nearest if exact(nearest) <= size else math.nextafter(nearest, 0)
