"""What the methods and mechanisms in a history are, for a reader who does not know them."""

from contextlib import suppress

from dprelease.errors import InputError
from dprelease.ledger.chain import Entry
from dprelease.registry import FAMILIES
from dprelease.report.audit import wording

_MECHANISMS = {
    "laplace": "A random whole number is added to each figure. It is within three times its scale "
    "95% of the time.",
    "gaussian": "A random whole number from a bell curve is added to each figure. It is within "
    "twice its standard deviation 95% of the time.",
    "permute-and-flip": "Picks one of several candidates, such as a value for a median, at random "
    "but favouring those that fit the data best.",
    "exponential": "Picks one of several candidates at random, with odds that grow with how well "
    "each fits the data.",
    "thresholded-keys": "Publishes a value that the schema does not list only if a noisy count of "
    "the units that have it is high.",
    "sparse-vector": "Says whether each of many counts is above a noisy threshold, and stops after "
    "a set number of yeses.",
    "sampled-laplace": "Laplace noise on a limited number of the steps of a time series.",
    "label-propagation": "Finds communities in a graph, by moving each node at random towards the "
    "community of most of its neighbours.",
    "quantile": "Picks a value near a median or another quantile, at random.",
    "inverse-sensitivity": "Picks a value at random, favouring those that few changes to the data "
    "would make true.",
    "boundaries": "Picks at random where to cut a histogram into buckets, favouring even ones.",
    "noisy-partition": "Cuts a histogram into buckets by noisy measures of how even each would be.",
    "priv-tree": "Divides a region again and again, for as long as a noisy count of it is high.",
    "high-pass-filter": "Keeps only the cells whose noisy count is high.",
    "randomized-response": "Replaces each answer with a random one, with a known chance.",
    "ladder": "Noise for a count of triangles, scaled to how far the graph's edges could move it.",
}


def terms_in(history: list[Entry]) -> dict[str, str]:
    """Each method that made a release, and then each mechanism that drew noise."""
    charges = [entry for entry in history if entry["kind"] == "charge"]
    terms = {}
    for family, method in sorted({(str(c["family"]), str(c["method"])) for c in charges}):
        if summary := _summary(family, method):
            terms[f"Method {method}, for a {FAMILIES[family].noun}"] = summary
    outcomes = [c["outcome"] for c in charges if c["status"] == "done"]
    outcomes += [entry for entry in history if entry["kind"] == "feed"]
    used = {mechanism["name"] for outcome in outcomes for mechanism in outcome["noise"]}
    mechanisms = {wording.mechanism(n): text for n, text in _MECHANISMS.items() if n in used}
    return terms | mechanisms


def _summary(family: str, method: str) -> str | None:
    if family in FAMILIES and FAMILIES[family].has_methods:
        with suppress(InputError, KeyError):  # its extra is not installed, or the method is gone
            return str(FAMILIES[family].request.methods[method].summary)
    return None
