"""What could make a guarantee weaker than it sounds, judged from the public history alone.

The kinds follow the hazards of NIST SP 800-226 (draft of December 2023).
"""

import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from dprelease.accounting import Budget
from dprelease.ledger.accounts import PROFILE_KINDS
from dprelease.ledger.chain import Entry
from dprelease.ledger.history import PUBLISHED_EXACT, columns_of
from dprelease.mechanisms.cost import exact
from dprelease.release.public_input import KNOWN_TOTALS, SCHEMA_ROLES
from dprelease.report.audit.account import Account
from dprelease.report.audit.inputs import Assumed, describe
from dprelease.report.audit.updates import (
    WHY_REVEALING,
    all_numbers,
    lowered_limits,
    revealing_updates,
)
from dprelease.report.audit.wording import amount, count, listed

CONSERVATIVE_EPSILON, LARGE_EPSILON = 1, 10
LARGE_DELTA = 1e-5
_IDENTIFIER = re.compile(
    r"(^|[^a-z])(id|uid|userid|ssn|mrn|email|user|person|patient|customer|client|member|student|"
    r"employee|household|account|device|subject|participant)$"
)


class Hazard(NamedTuple):
    """A `serious` one weakens the guarantee as it stands; any other needs a person's judgement."""

    kind: str
    serious: bool
    title: str
    finding: str
    action: str


def hazards(account: Account) -> list[Hazard]:
    """The serious ones first."""
    checks = (
        _public,
        _epsilon,
        _delta,
        _unit,
        _weight,
        _schema,
        _inputs,
        _notes,
        _charges,
        _changes,
    )
    found = [hazard for check in checks for hazard in check(account)]
    return sorted(found, key=lambda hazard: not hazard.serious)


def _public(account: Account) -> Iterator[Hazard]:
    if account.profile["public"]:
        yield Hazard(
            "public",
            True,
            "The data is registered as public",
            "Its releases are rehearsals. Their noise may come from a seed, and whoever knows the "
            "seed can remove it.",
            "Confirm that the data holds nothing sensitive.",
        )


def _epsilon(account: Account) -> Iterator[Hazard]:
    limit = account.status["limit"]["epsilon"]
    if limit > CONSERVATIVE_EPSILON:
        large = limit > LARGE_EPSILON
        yield Hazard(
            "large-epsilon",
            large,
            "Epsilon is very large" if large else "Epsilon is above 1",
            f"The limit is {amount(limit)}. "
            + (
                f"Above {LARGE_EPSILON}, the guarantee rules out almost no attack."
                if large
                else "Up to 1 is conservative; protection falls quickly above that."
            ),
            "Decide whether an attacker's chances, in the next section, are acceptable.",
        )


def _delta(account: Account) -> Iterator[Hazard]:
    if delta := account.status["limit"]["delta"]:
        large = delta > LARGE_DELTA
        yield Hazard(
            "large-delta" if large else "delta",
            large,
            "Delta is large" if large else "The guarantee has a delta",
            f"A delta of {amount(delta)} would allow, at worst, one person in "
            f"{amount(1 / exact(delta), down=True)} to be exposed outright. The number of people "
            "is private, so this report cannot compare the two.",
            "Confirm that the data holds far fewer people than that.",
        )


def _unit(account: Account) -> Iterator[Hazard]:
    unit = account.profile["unit"]
    if unit["kind"] == "row":
        signs = [
            name
            for name, column in columns_of(account.profile).items()
            if _names_a_person(name) or column["type"] in ("date", "datetime")
        ]
        yield Hazard(
            "repeated-people" if signs else "row-unit",
            any(map(_names_a_person, signs)),
            "People may have several rows" if signs else "Rows are protected, not people",
            "The guarantee covers one row. Someone with five rows gets five times the epsilon."
            + (f" These columns suggest that people repeat: {listed(signs)}." if signs else ""),
            "Confirm that no person has more than one row.",
        )
    elif unit["kind"] == "group":
        yield Hazard(
            "unenforced-limit",
            True,
            "The row limit is not enforced",
            f"The guarantee covers {unit['text']}. No column says whose rows are whose, so "
            "nothing cuts a person who has more.",
            f"Ask for evidence that nobody has more than {unit['max_rows']} rows.",
        )
    elif unit["kind"] == "edge":
        yield Hazard(
            "edge-unit",
            False,
            "Links are protected, not people",
            f"The guarantee covers {unit['text']}. It does not hide a person with many links.",
            "Confirm that single relationships are what needs protecting.",
        )
    if lifetime := account.status.get("lifetime"):
        loss = lifetime["epsilon"]
        yield Hazard(
            "per-period",
            loss is None or loss > LARGE_EPSILON or lifetime["delta"] > LARGE_DELTA,
            "The budget starts afresh in each period",
            f"Someone who appears in all {count(len(account.status['periods']), 'period')} has so "
            f"far lost epsilon {amount(loss)}, with delta {amount(lifetime['delta'])}. "
            "The limit does not cap that.",
            "Judge the lifetime figure as well as the limit.",
        )


def _weight(account: Account) -> Iterator[Hazard]:
    """With a unit column, weights count towards the unit's row limit, so it stays protected."""
    profiles = account.of_kind(*PROFILE_KINDS)
    weights = sorted({str(p["schema"]["weight"]) for p in profiles if p["schema"].get("weight")})
    if weights and account.profile["unit"]["kind"] != "user":
        yield Hazard(
            "weight",
            False,
            "Each line counts as many people",
            f"The weight {listed(weights)} says how many people a line stands for. The guarantee "
            f"covers {account.profile['unit']['text']} among them, not the line. If a line is one "
            "survey respondent, a weight of 50 gives them 50 times the epsilon.",
            "Confirm that the data is a table of counts. A survey needs `survey_weight`.",
        )


def _inputs(account: Account) -> Iterator[Hazard]:
    def named(inputs: list[Assumed]) -> str:
        used = {entry["number"]: entry for each in inputs for entry in each.entries}
        names = listed([describe(each.public) for each in inputs])
        return f"{names}; {_entries([used[number] for number in sorted(used)])}"

    inputs = account.public_inputs
    if people := [each for each in inputs if each.public.get("lists_units")]:
        yield Hazard(
            "list-of-people",
            True,
            "A list of people was taken to be public",
            f"It is matched to the unit's column ({named(people)}). Nothing protects it, so who "
            "is on it, and all that it says of them, may have been published.",
            "Ask where the list is published independently of this data.",
        )
    if old := [each for each in inputs if each.public.get("unchecked")]:
        yield Hazard(
            "unchecked-input",
            True,
            "Inputs were taken to be public without a check",
            f"An earlier version of dprelease accepted private rows, or a list of people, in "
            f"their place ({named(old)}). A result may repeat them exactly.",
            "Ask to see each input, and where it is published.",
        )
    if known := [each for each in inputs if each.public["role"] == KNOWN_TOTALS]:
        yield Hazard(
            "known-totals",
            True,
            "Exact totals were published, outside the guarantee",
            f"A set of tables repeats them with no noise ({named(known)}). No budget covers them. "
            "They may expose people by themselves, or help to undo the noise of other releases.",
            "Ask where each was already published. The attacker's chances do not include them.",
        )
    rest = [
        each
        for each in inputs
        if each.public["role"] not in (*SCHEMA_ROLES, KNOWN_TOTALS)
        and not (each.public.get("lists_units") or each.public.get("unchecked"))
    ]
    if rest:
        yield Hazard(
            "public-input",
            False,
            "Some inputs were taken to be public",
            f"Nothing protects them ({named(rest)}). None was recognised as a private data set "
            "of this ledger, but other private rows would not be.",
            "Ask where each is published.",
        )


def _names_a_person(column: str) -> bool:
    return bool(_IDENTIFIER.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column).lower()))


def _schema(account: Account) -> Iterator[Hazard]:
    drafted = {
        name: None
        for profile in account.of_kind(*PROFILE_KINDS)
        for name, column in columns_of(profile).items()
        if column.get("from_data")
    }
    if drafted:
        yield Hazard(
            "drafted-schema",
            False,
            "Bounds were confirmed from a draft",
            f"The bounds or categories of {listed(list(drafted))} were drafted from the data or "
            "imported, and then declared public. If they are still the data's own extremes or "
            "rare values, they reveal those with no protection.",
            "Ask where each is published independently of this data.",
        )


def _notes(account: Account) -> Iterator[Hazard]:
    notes = account.of_kind("note")
    if published := [note for note in notes if note.get("published") == PUBLISHED_EXACT]:
        yield Hazard(
            "exact-published",
            True,
            "Exact figures were published from the same data",
            f"No budget covers them ({_entries(published)}). They may expose people by "
            "themselves, or help to undo the noise of other releases.",
            "Assess each separately. The attacker's chances below do not include them.",
        )
    if local := [note for note in notes if "local_epsilon" in note]:
        total = sum(exact(note["local_epsilon"]) for note in local)
        yield Hazard(
            "local",
            False,
            "Randomized rows were produced",
            f"They cost a further epsilon {amount(total)}, outside this budget "
            f"({_entries(local)}). They hide each row's values, but not who took part.",
            "Ask who received them.",
        )
    if used := [note for note in notes if not {"published", "local_epsilon"} & note.keys()]:
        yield Hazard(
            "exact-use",
            False,
            "The exact rows were used outside the guarantee",
            f"What came of that is not protected ({_entries(used)}), and neither is a choice of "
            "release that was based on it.",
            "Confirm that the results stayed with the curator.",
        )


def _is_leaky_model(charge: Entry) -> bool:
    """Earlier software let diffprivlib fit models. Of those, a single tree kept to its epsilon."""
    theirs = str(charge.get("guarantee")).startswith("rests on diffprivlib")
    return theirs and charge["family"] == "model" and charge["method"] != "DecisionTreeClassifier"


def _charges(account: Account) -> Iterator[Hazard]:
    charges = account.charges
    if overspent := list(filter(_is_leaky_model, charges)):
        yield Hazard(
            "leaky-model",
            True,
            "Some models lost more privacy than they were charged",
            f"diffprivlib's own code fitted them ({_entries(overspent)}). Whatever the epsilon, it "
            "can reveal the exact number of rows, a class with one member, or whether a cluster "
            "is empty. So what is shown as spent is too low.",
            "Withdraw those models, and train them again.",
        )
    if external := [charge for charge in charges if charge.get("external")]:
        yield Hazard(
            "external",
            False,
            "Some costs are taken on trust",
            f"Other software drew the noise ({_entries(external)}), and its stated cost was "
            "charged.",
            "Ask for evidence of that cost, and that it protects the same unit.",
        )
    if weaker := [c for c in charges if not c.get("external") and not has_full_guarantee(c)]:
        yield Hazard(
            "other-guarantee",
            False,
            "Some releases have a weaker guarantee, or none",
            f"{_entries(weaker).capitalize()}: "
            f"{listed(sorted({str(charge.get('guarantee')) for charge in weaker}))}.",
            "Ask who received them.",
        )
    if stopped := [charge for charge in charges if charge["status"] in ("unfinished", "lost")]:
        yield Hazard(
            "unfinished",
            False,
            "Some releases were charged but have no result",
            f"They were interrupted, or are still running ({_entries(stopped)}). They count in "
            "full towards what is spent.",
            "Confirm that nothing was published in their name. `dprelease resume` finishes, at no "
            "cost, those that have a journal.",
        )


def has_full_guarantee(charge: Entry) -> bool:
    return str(charge.get("guarantee")).startswith("differential privacy")


def _changes(account: Account) -> Iterator[Hazard]:
    raised = [
        new
        for old, new in pairwise(account.of_kind(*PROFILE_KINDS))
        if any(after > before for before, after in zip(_limit(old), _limit(new), strict=True))
    ]
    if raised:
        yield Hazard(
            "raised-limit",
            False,
            "The limit was raised",
            f"It began at epsilon {amount(_limit(account.history[0])[0])} "
            f"and was raised later ({_entries(raised)}). An earlier promise to the people in the "
            "data may no longer hold.",
            "Ask who approved it, and confirm that it did not depend on what was released.",
        )
    if lowered := lowered_limits(account.history):
        yield Hazard(
            "lowered-limit",
            False,
            "The limit was lowered after releases",
            f"It was lowered once something had been spent ({_entries(lowered)}). If that "
            "depended on what was released, the guarantee is the earlier, higher limit.",
            "Ask who decided it, and confirm that it did not depend on what was released.",
        )
    if telling := revealing_updates(account.history):
        yield Hazard(
            "revealing-history",
            True,
            "Some entries tell of the private rows",
            f"Unsafe to hand on: {all_numbers(telling)}. {WHY_REVEALING}",
            "Keep this report and the export with the curator. The entries cannot be taken out "
            "of the chain, and later version numbers follow from them.",
        )
    if late := [feed for feed in account.of_kind("feed") if feed["late_rows"]]:
        yield Hazard(
            "late-rows",
            False,
            "A stream rests on the curator's word",
            f"The curator vouched that, if rows came late, none was removed or altered "
            f"({_entries(late)}).",
            "Ask how that was checked.",
        )


def _entries(entries: list[Entry]) -> str:
    numbers = [entry["number"] for entry in entries]
    return f"{'entry' if len(numbers) == 1 else 'entries'} {listed(numbers)}"


def _limit(profile: Entry) -> tuple[Fraction, Fraction]:
    return Budget.from_json(profile["budget"]).guarantee
