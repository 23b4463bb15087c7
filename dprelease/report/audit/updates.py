"""The `update` entries that an auditor must know of."""

from dprelease.accounting import Budget
from dprelease.ledger.accounts import PROFILE_KINDS
from dprelease.ledger.chain import Entry

WHY_REVEALING = (
    "An earlier dprelease wrote in each update whether the private rows had changed, or had only "
    "grown. No budget covers that, and it can show that one person is present, or give their value."
)


def revealing_updates(history: list[Entry]) -> list[Entry]:
    """The updates of private data whose content, or presence, came from a comparison of rows.

    That is all which are not `declared`, except those that a feed made without `append_only`:
    they were written alike for any rows.
    """
    fed = {
        (feed["dataset"], feed["number"] - 1, feed.get("version"))
        for feed in history
        if feed["kind"] == "feed"
    }
    return [
        entry
        for entry in history
        if entry["kind"] == "update" and not entry.get("declared") and not entry["public"]
        if entry["schema"].get("append_only")
        or entry["changed"] != ["rows"]
        or (entry["dataset"], entry["number"], entry["version"]) not in fed
    ]


def lowered_limits(history: list[Entry]) -> list[Entry]:
    """The updates of one data set that lowered its limit after a charge."""
    lowered: list[Entry] = []
    limit, charged = None, False
    for entry in history:
        charged |= entry["kind"] == "charge"
        if entry["kind"] in PROFILE_KINDS:
            old, limit = limit, Budget.from_json(entry["budget"])
            if old and charged and (limit.epsilon < old.epsilon or limit.delta < old.delta):
                lowered.append(entry)
    return lowered


def all_numbers(entries: list[Entry]) -> str:
    numbers = ", ".join(str(entry["number"]) for entry in entries)
    return f"{'entry' if len(entries) == 1 else 'entries'} {numbers}"
