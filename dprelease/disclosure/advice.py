"""Calculators for choosing epsilon. They take public or assumed values, and spend nothing."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from dprelease.disclosure.arguments import check_positive, check_share, check_whole
from dprelease.disclosure.guarantees import LARGEST_EPSILON, at_least, at_most
from dprelease.errors import InputError
from dprelease.mechanisms.cost import epsilon_for, rho_for


@dataclass(frozen=True)
class Advice:
    """A range of epsilon, and the reasons for its ends. `a & b` is the range that suits both."""

    lowest: float = 0.0
    highest: float = math.inf
    reasons: tuple[str, ...] = ()

    @property
    def feasible(self) -> bool:
        return self.highest > 0 and self.lowest <= min(self.highest, LARGEST_EPSILON)

    def __and__(self, other: "Advice") -> "Advice":
        lowest, highest = max(self.lowest, other.lowest), min(self.highest, other.highest)
        return Advice(lowest, highest, self.reasons + other.reasons)

    def __str__(self) -> str:
        return "\n".join([self._verdict(), *(f"- {reason}" for reason in self.reasons)])

    def _verdict(self) -> str:
        if not self.feasible:
            return (
                "No epsilon meets all of this. Accept more error or more risk, ask fewer "
                "questions, or publish about larger groups."
            )
        if math.isinf(self.highest):
            return f"Choose an epsilon of at least {at_least(self.lowest)}."
        if not self.lowest:
            return f"Choose an epsilon of at most {at_most(self.highest)}."
        return (
            f"Choose an epsilon from {at_least(self.lowest)} to {at_most(self.highest)}. "
            "The low end protects people best."
        )


@dataclass(frozen=True)
class Queries:
    """Counts or sums of one `sensitivity` that share a budget evenly."""

    count: int = 1
    sensitivity: float = 1.0
    confidence: float = 0.95
    delta: float = 0.0

    def __post_init__(self) -> None:
        check_whole("queries", self.count)
        check_positive("sensitivity", self.sensitivity)
        check_share("confidence", self.confidence)
        check_share("delta", self.delta, zero=True)

    def error_at(self, epsilon: float) -> float:
        """The bound on each answer's noise, with the better of Laplace and Gaussian noise."""
        rho = float(rho_for(epsilon, self.delta)) if self.delta else 0
        return min(self._laplace / epsilon, self._gaussian / math.sqrt(rho) if rho else math.inf)

    def epsilons_for(self, error: float) -> dict[str, float]:
        """The epsilon that each kind of noise needs to stay within `error`."""
        needs = {"Laplace": self._laplace / error}
        if not 1e-100 < needs["Laplace"] < 1e100:
            raise InputError("The error is out of all proportion to the sensitivity. Check both.")
        if self.delta:
            needs["Gaussian"] = float(epsilon_for((self._gaussian / error) ** 2, self.delta))
        return needs

    @property
    def _laplace(self) -> float:
        return -self.count * self.sensitivity * math.log1p(-self.confidence)

    @property
    def _gaussian(self) -> float:
        deviations = -NormalDist().inv_cdf((1 - self.confidence) / 2)
        return deviations * self.sensitivity * math.sqrt(self.count / 2)


def epsilon_for_attack(
    *,
    success: float | None = None,
    advantage: float | None = None,
    true_positive: float | None = None,
    false_positive: float = 0.01,
    delta: float = 0.0,
) -> Advice:
    """The largest epsilon that holds every membership test to the limits given.

    Parameters
    ----------
    success : float, optional
        How often a guess at even odds may be right.
    advantage : float, optional
        How far the true positive rate may exceed the false positive rate.
    true_positive : float, optional
        The highest true positive rate at `false_positive`.
    false_positive : float
        The false positive rate at which `true_positive` holds.
    delta : float
        The budget's delta.

    Examples
    --------
    >>> from dprelease import disclosure
    >>> round(disclosure.epsilon_for_attack(success=0.75).highest, 1)
    1.1
    """
    check_share("delta", delta, zero=True)
    advice = Advice()
    if success is not None:
        if not 0.5 < success < 1:
            raise InputError(f"success lies above 0.5 (a coin's) and below 1, not at {success}.")
        claim = f"no attacker guesses membership right more than {_percent(success)} of the time"
        advice &= _ceiling(_for_advantage(2 * success - 1, delta), claim)
    if advantage is not None:
        check_share("advantage", advantage)
        claim = f"no membership test has an advantage above {_percent(advantage)}"
        advice &= _ceiling(_for_advantage(advantage, delta), claim)
    if true_positive is not None:
        advice &= _for_rates(true_positive, false_positive, delta)
    if not advice.reasons:
        raise InputError("Give the success, advantage or true positive rate that you tolerate.")
    return advice


def epsilon_for_belief(*, prior: float, posterior: float) -> Advice:
    """The largest pure epsilon at which a belief of `prior` cannot rise above `posterior`.

    Parameters
    ----------
    prior : float
        The attacker's belief about a person before the release.
    posterior : float
        The highest belief allowed after it.

    Examples
    --------
    >>> from dprelease import disclosure
    >>> round(disclosure.epsilon_for_belief(prior=0.1, posterior=0.5).highest, 1)
    2.2
    """
    check_share("prior", prior)
    check_share("posterior", posterior)
    if posterior <= prior:
        reason = (
            f"The attacker starts {_percent(prior)} sure, which leaves no room below "
            f"{_percent(posterior)} whatever you publish."
        )
        return Advice(highest=0.0, reasons=(reason,))
    claim = f"a belief of {_percent(prior)} cannot rise above {_percent(posterior)} (at delta 0)"
    return _ceiling(_logit(posterior) - _logit(prior), claim)


def epsilon_for_accuracy(
    *,
    error: float,
    confidence: float = 0.95,
    sensitivity: float = 1.0,
    queries: int = 1,
    delta: float = 0.0,
) -> Advice:
    """The smallest total epsilon at which each of `queries` answers is within `error`.

    Parameters
    ----------
    error : float
        The largest error allowed in one answer.
    confidence : float
        The chance that an answer is that close.
    sensitivity : float
        The most that one unit can change an answer.
    queries : int
        How many answers share the budget.
    delta : float
        The budget's delta. Above 0, Gaussian noise is considered too.

    Examples
    --------
    >>> from dprelease import disclosure
    >>> round(disclosure.epsilon_for_accuracy(error=10).lowest, 1)
    0.3
    """
    check_positive("error", error)
    needs = Queries(queries, sensitivity, confidence, delta).epsilons_for(error)
    noise = min(needs, key=needs.__getitem__)
    answers = "an answer" if queries == 1 else f"each of {queries:,} answers"
    reason = (
        f"From epsilon {at_least(needs[noise])}, {noise} noise leaves {answers} within "
        f"±{error:g} of the truth {_percent(confidence)} of the time."
    )
    return Advice(lowest=needs[noise], reasons=(reason,))


def epsilon_for_study(
    *, error: float, funds: float, harm: float, confidence: float = 0.95
) -> Advice:
    """The range of Hsu and others (2014) for estimating a proportion to within `error`.

    Parameters
    ----------
    error : float
        The largest error allowed in the proportion.
    funds : float
        The money for paying participants. Each is paid for the factor e^epsilon by which taking
        part can raise their expected loss.
    harm : float
        The loss that a participant expects even without taking part.
    confidence : float
        The chance that the estimate is within `error`.

    Examples
    --------
    >>> from dprelease import disclosure
    >>> disclosure.epsilon_for_study(error=0.05, funds=30_000, harm=0.25).feasible
    True
    """
    check_share("The study's error", error)
    check_positive("funds", funds)
    check_positive("harm", harm)
    check_share("confidence", confidence)
    if error < 1e-9 or funds / harm > 1e100:
        raise InputError("The study's error, funds and harm are out of all proportion. Check them.")
    people = 12 / error**2 * math.log(3 / (1 - confidence))
    lowest, highest = error / 6, math.log1p(funds / (harm * people))
    reason = (
        f"A study of {math.ceil(people):,} people finds a proportion to within {error:g} from "
        f"epsilon {at_least(lowest)}, and funds of {funds:,.10g} pay for their added risk up to "
        f"epsilon {at_most(highest)} (Hsu and others; sufficient, not necessary)."
    )
    return Advice(lowest, highest, (reason,))


def epsilon_for_candidates(
    *, candidates: int, posterior: float, sensitivity: float = 1.0, spread: float | None = None
) -> Advice:
    """The bound of Lee and Clifton (2011), for one query with Laplace noise.

    Parameters
    ----------
    candidates : int
        The attacker knows the data, but not which of this many equally likely people is absent.
    posterior : float
        The highest belief allowed in any one of them.
    sensitivity : float
        The most that one unit can change the answer.
    spread : float, optional
        The most by which the candidates' true answers differ. By default, the sensitivity.

    Examples
    --------
    >>> from dprelease import disclosure
    >>> round(disclosure.epsilon_for_candidates(candidates=4, posterior=0.5).highest, 1)
    1.1
    """
    spread = sensitivity if spread is None else spread
    check_whole("candidates", candidates, 2)
    check_share("posterior", posterior)
    check_positive("sensitivity", sensitivity)
    check_positive("spread", spread)
    if posterior <= 1 / candidates:
        return epsilon_for_belief(prior=1 / candidates, posterior=posterior)
    claim = (
        f"one Laplace query leaves an attacker at most {_percent(posterior)} sure which of "
        f"{candidates:,} people is absent (Lee and Clifton; this attacker only)"
    )
    return _ceiling(sensitivity / spread * (_logit(posterior) + math.log(candidates - 1)), claim)


def _for_advantage(advantage: float, delta: float) -> float:
    return 2 * math.atanh((advantage - delta) / (1 - delta)) if advantage > delta else 0.0


def _for_rates(true_positive: float, false_positive: float, delta: float) -> Advice:
    check_share("The true positive rate", true_positive)
    check_share("The false positive rate", false_positive)
    if true_positive <= false_positive:
        raise InputError("The true positive rate must exceed the false one: guessing equals it.")
    growth = max(
        (true_positive - delta) / false_positive,
        (1 - delta - false_positive) / (1 - true_positive),
        1,
    )
    claim = (
        f"a test that wrongly accuses {_percent(false_positive)} of outsiders finds at most "
        f"{_percent(true_positive)} of members"
    )
    return _ceiling(math.log(growth), claim)


def _ceiling(epsilon: float, claim: str) -> Advice:
    if epsilon <= 0:
        return Advice(highest=0.0, reasons=(f"Delta alone is too large to ensure that {claim}.",))
    epsilon = min(epsilon, LARGEST_EPSILON)
    return Advice(highest=epsilon, reasons=(f"Up to epsilon {at_most(epsilon)}, {claim}.",))


def _logit(chance: float) -> float:
    return math.log(chance) - math.log1p(-chance)


def _percent(share: float) -> str:
    return f"{share * 100:.4g}%"
