"""A release as a draft entry for the OpenDP deployments registry.

The layout is that of `schemas/deployments-schema.yaml` in opendp/deployments-registry-data, at
commit 32a7bb1. It rejects keys that it does not know, so what ties the entry to the ledger goes in
`additional_information`. The registry renders text as Markdown, so the ledger's text is escaped.
"""

import re
import warnings
from collections.abc import Sequence
from datetime import date
from typing import Any

import yaml

from dprelease.errors import InputError
from dprelease.ledger.accounts import PROFILE_KINDS
from dprelease.ledger.chain import Entry
from dprelease.ledger.evidence import Evidence
from dprelease.ledger.history import PUBLISHED_EXACT, STREAM, columns_of
from dprelease.release import choose
from dprelease.report.audit import wording
from dprelease.report.audit.account import Account
from dprelease.report.audit.hazards import has_full_guarantee
from dprelease.report.audit.wording import amount

SECTORS = ("Technology", "Healthcare", "Education", "Government", "Energy", "Finance")
CURATOR_TYPES = ("Government", "Industry", "Nonprofit")
_MARKUP = re.compile(r"[\\`*\[\]<>$#|~&]|(?<![^\W_])_|_(?![^\W_])")  # _ is inert within a word
_PRODUCTS = {
    "synthetic": "Synthetic data",
    "synthetic-linked": "Synthetic data",
    "graph": "Synthetic data",
    "model": "Machine learning model",
}


def registry_entry(
    evidence: Evidence,
    release: str | int,
    *,
    curator: str,
    region: str,
    authors: Sequence[str] = (),
    curator_type: str | None = None,
    intended_use: str | None = None,
    sector: str | None = None,
    published: str | date | None = None,
) -> str:
    """The YAML of a release, given by name or number.

    By default the author is the curator, the intended use is the release's purpose, and it was
    published on the day of its charge.
    """
    charge = _find(evidence, release)
    account = Account(evidence.accounts[charge["dataset"]], evidence.audit(charge["dataset"]))
    earlier = [p for p in account.of_kind(*PROFILE_KINDS) if p["number"] < charge["number"]]
    use = intended_use or _escaped(charge.get("purpose") or "")
    for text, what in ((curator, "curator"), (region, "region"), (use, "intended use")):
        if not text.strip():
            raise InputError(f"The registry needs the release's {what}. Give it.")
    name = charge.get("name") or f"{wording.subject(charge)} {charge['number']}"
    basic = {
        "name": _escaped(f"{charge['dataset']}: {name}"),
        "data_curators": [
            {"data_curator_name": curator, "data_curator_type": _curator_type(curator_type, sector)}
        ],
        "description": _description(charge),
        "intended_use": use,
        "data_product_type": _PRODUCTS.get(charge["family"], "Summary statistics"),
        "data_product_region": region,
        "publication_date": _day(published or charge["when"][:10]),
        "data_product_sector": sector
        and choose({known.lower(): known for known in SECTORS}, sector, "sector")[1],
    }
    deployment = {
        "basic": basic,
        "dp_variant": _variant(charge, earlier[-1], account),
        "privacy_loss": _loss(charge, earlier[-1], account),
        "deployment_model": _model(charge),
        "implementation": _implementation(charge, earlier[-1])
        | {
            "composition": _composition(account),
            "additional_information": _provenance(charge, evidence),
        },
        "administrative": {
            "status": "Draft",
            "registry_authors": [authors] if isinstance(authors, str) else [*authors] or [curator],
            "tier": 2,
        },
    }
    year = str(basic["publication_date"])[:4]
    words = re.findall(r"[^\W_]+", f"{charge['dataset']} {name} {curator} {year}".lower())
    entry = {"url_slug": "-".join(words), "deployment": deployment}
    return yaml.safe_dump(_filled(entry), sort_keys=False, allow_unicode=True, width=100)


def _find(evidence: Evidence, release: str | int) -> Entry:
    text = str(release).strip()
    for charge in evidence.audit():
        keys = charge["number"], charge.get("name"), (charge.get("outcome") or {}).get("number")
        if charge["kind"] == "charge" and text in map(str, filter(None, keys)):
            if charge["public"]:
                raise InputError(f"{text!r} is a rehearsal on public data, not a deployment.")
            if charge["status"] in ("unfinished", "lost"):
                raise InputError(f"{text!r} was charged, but has no result to publish.")
            return charge
    raise InputError(f"The history has no release {text!r}. `dprelease audit` lists them.")


def _curator_type(given: str | None, sector: str | None) -> str:
    """The registry requires one of its own. A draft without one is still written."""
    if (typed := (given or "").strip().capitalize()) in CURATOR_TYPES:
        return typed
    drafted = "Government" if (sector or "").strip().lower() == "government" else "Industry"
    warnings.warn(
        f"The registry needs the curator's type to be one of {', '.join(CURATOR_TYPES)}. "
        f"The draft says {drafted}: give --curator-type if that is wrong.",
        stacklevel=3,
    )
    return drafted


def _day(day: str | date) -> str:
    try:
        return date.fromisoformat(str(day).strip()).isoformat()
    except ValueError:
        raise InputError(f"Write the date of publication as 2024-12-31, not {day!r}.") from None


def _description(charge: Entry) -> str:
    parts = [f"{wording.subject(charge)} from the data set {charge['dataset']}"]
    where = f"rows {chosen}" if (chosen := wording.selection(charge)) else ""
    parts += [wording.request(charge), where]
    text = "; ".join(filter(None, parts))
    return _escaped(f"{text[0].upper()}{text[1:]}.")


def _is_concentrated(charge: Entry) -> bool:
    return all(fact["kind"] in ("gaussian", "concentrated") for fact in charge["spend"]["facts"])


def _variant(charge: Entry, profile: Entry, account: Account) -> dict[str, str]:
    name = "Approximate DP" if charge["cost"]["delta"] else "Pure DP"
    name = "Zero-concentrated DP" if _is_concentrated(charge) else name
    exact = [
        note["activity"]
        for note in account.of_kind("note")
        if note.get("published") == PUBLISHED_EXACT
    ]
    unprotected = "The schema: column names, bounds and categories."
    if inputs := wording.public_inputs(charge):
        unprotected += f" Taken to be public: {inputs}."
    if exact:
        unprotected += f" Published exactly from the same data: {'; '.join(exact)}."
    return {
        "variant_name": name if has_full_guarantee(charge) or charge.get("external") else "Custom",
        "data_domain": _escaped(f"Tables with the columns {', '.join(columns_of(profile))}."),
        "unprotected_quantities": _escaped(unprotected),
    }


def _loss(charge: Entry, profile: Entry, account: Account) -> dict[str, Any]:
    keys = ("epsilon", "delta", "rho") if _is_concentrated(charge) else ("epsilon", "delta")
    limit, spent = account.status["limit"], account.status["spent"]["epsilon"]
    weighted = wording.weight(profile["schema"])
    per = " in each period" if account.profile["unit"]["periods"] else ""
    return {
        "privacy_unit": _escaped(", ".join(filter(None, [charge["unit"], weighted]))),
        "privacy_unit_details": "Adjacent data sets differ by adding or removing one such unit.",
        "privacy_parameters": {key: charge["cost"][key] for key in keys if charge["cost"][key]},
        "privacy_parameters_details": (
            f"These are for this release alone. Guarantee: {_escaped(charge.get('guarantee'))}. "
            f"All releases from the data set share a limit{per} of epsilon "
            f"{amount(limit['epsilon'])}, delta {amount(limit['delta'])}, of which epsilon "
            f"{amount(spent)} is spent."
        ),
    }


def _model(charge: Entry) -> dict[str, str]:
    stream = charge["status"] == STREAM
    return {
        "model_name": "Central",
        "release_type": "Many releases" if stream else "One release",
        "data_source_type": "Dynamic" if stream else "Static",
        "access_type": "Non-interactive",
    }


def _composition(account: Account) -> str:
    return (
        f"A privacy filter has admitted {wording.count(len(account.charges), 'release')} from the "
        f"data set, {'under zCDP' if account.uses_rho else 'by adding epsilons and deltas'}."
        + (" Those on disjoint selections compose in parallel." if account.on_selections else "")
    )


def _implementation(charge: Entry, profile: Entry) -> dict[str, str]:
    if charge.get("external"):
        return {"mechanisms": _escaped(f"{charge['method']}. The cost is as its author stated it.")}
    drafted = [name for name, c in columns_of(profile).items() if c.get("from_data")]
    origin = f" Those of {', '.join(drafted)} were drafted or imported, then declared public."
    used = f": {wording.noise(charge['outcome'])}" if charge["outcome"] else ""
    return {
        "preprocessing_and_hyperparameter_tuning": _escaped(
            f"Values are held to the bounds and categories of version {profile['version']} of the "
            f"schema.{origin if drafted else ''}"
        ),
        "mechanisms": _escaped(
            f"Method {charge['method']} of {charge.get('software')}{used}. Noise is "
            "sampled exactly, on integers, from the operating system's generator, which avoids "
            "floating-point attacks. Timing is not protected, and access control is left to the "
            "curator."
        ),
    }


def _provenance(charge: Entry, evidence: Evidence) -> str:
    facts = [f"Ledger entry {charge['number']}, with hash {charge['hash']}."]
    if outcome := charge["outcome"]:
        facts.append(f"SHA-256 of the result as CSV: {outcome['output']['csv_sha256']}.")
        if error := wording.error(outcome):
            facts.append(f"Error from noise: {_escaped(error)}.")
    return " ".join([*facts, f"Head hash of the ledger: {evidence.head}."])


def _escaped(text: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(text).split()))


def _filled(value: Any) -> Any:
    """`value` without the keys that were not given."""
    if isinstance(value, dict):
        return {key: _filled(part) for key, part in value.items() if part not in (None, "")}
    return list(map(_filled, value)) if isinstance(value, list) else value
