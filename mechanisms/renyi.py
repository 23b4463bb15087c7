"""Rényi divergences, and the conversion from them to (epsilon, delta).

A divergence D of order α gives (D + `conversion_loss(α, δ)`, δ)-DP (Canonne, Kamath and Steinke
2020). That holds at every order, so a search for the best one affects only tightness.
"""

from collections.abc import Callable
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction
from functools import cache, lru_cache

from dprelease.mechanisms.rounding import (
    Number,
    checked_delta,
    exact,
    exp_above,
    ln_above,
    positive,
    round_down,
    round_up,
    to_decimal,
)

_ZERO = Fraction(0)
_SEARCH = Context(prec=18)
WIDE = Context(prec=50, Emin=MIN_EMIN, Emax=MAX_EMAX)
_FAR = Fraction(200)  # e to minus this is lost in rounding
_MOST_NODES = 10_000


def rho_for(epsilon: Number, delta: Number) -> Fraction:
    """The largest rho for which rho-zCDP implies (epsilon, delta)-DP, rounded down."""
    return order_and_rho(positive("epsilon", epsilon), checked_delta(delta, gaussian=True))[1]


def epsilon_for(rho: Number, delta: Number) -> Fraction:
    """The smallest epsilon for which rho-zCDP implies (epsilon, delta)-DP, rounded up."""
    if exact(rho) == 0:
        return _ZERO
    return _epsilon_for(positive("rho", rho), checked_delta(delta, gaussian=True))


@lru_cache(maxsize=8192)
def order_and_rho(epsilon: Fraction, delta: Fraction) -> tuple[Fraction, Fraction]:
    """An order α and the largest ρ for which a divergence of αρ there is (epsilon, delta)-DP."""
    target = to_decimal(epsilon, _SEARCH)
    order = _best_order(delta, lambda t, rho: (1 + 2 * t) * rho + (t / (1 + t)).ln() > target)
    return order, round_down(max(_ZERO, (epsilon - conversion_loss(order, delta)) / order))


@lru_cache(maxsize=8192)
def _epsilon_for(rho: Fraction, delta: Fraction) -> Fraction:
    target = to_decimal(rho, _SEARCH)
    order = _best_order(delta, lambda _, suited: suited > target)
    return round_up(max(_ZERO, order * rho + conversion_loss(order, delta)))


def _best_order(delta: Fraction, too_low: Callable[[Decimal, Decimal], bool]) -> Fraction:
    """Bisect for the order 1 + t, which suits rho = (ln(1/delta) - ln(1 + t)) / t² best."""
    with localcontext(_SEARCH):
        low, high = Decimal("1e-30"), to_decimal(1 / delta, _SEARCH)
        surprise = high.ln()
        for _ in range(36):
            t = (low * high).sqrt()
            low, high = (t, high) if too_low(t, (surprise - (1 + t).ln()) / (t * t)) else (low, t)
    return 1 + Fraction(low)


def conversion_loss(order: Fraction, delta: Fraction) -> Fraction:
    """An upper bound on what epsilon exceeds the Rényi divergence of this order by."""
    return ln_above(1 / (delta * order)) / (order - 1) + min(ln_above(1 - 1 / order), -1 / order)


@lru_cache(maxsize=8192)
def pure_divergence(epsilon: Fraction, order: Fraction) -> Fraction:
    """The divergence of randomized response, which dominates every epsilon-DP mechanism.

    (α − 1)·D(ε) = L((2α − 1)ε/2) − L(ε/2), with L = ln cosh. Row-linear weights need D(tε) ≤ t·D(ε)
    for t ≤ 1, that is, εD′ − D ≥ 0. Now (α − 1)(εD′ − D) = h((2α − 1)ε/2) − h(ε/2), where
    h(u) = uL′(u) − L(u), and h rises because h′(u) = uL″(u) ≥ 0. ∎
    """
    above = 1 + exp_above(-min((2 * order - 1) * epsilon, _FAR))
    below = 1 + (1 / exp_above(epsilon) if epsilon < _FAR else _ZERO)
    return min(epsilon, round_up(epsilon + ln_above(above / below) / (order - 1)))


@lru_cache(maxsize=1024)
def dp_sgd_divergence(
    noise_multiplier: Fraction, sampling_rate: Fraction, steps: Fraction, order: Fraction
) -> Fraction:
    """The divergence of Gaussian noise on Poisson samples, for adding or removing a unit.

    One step has ln(A)/(α − 1), where A is the mean of f(u) = (1 − q + q·e^(u/σ − 1/2σ²))^α over a
    standard normal u (Mironov, Talwar and Zhang 2019). We sum at nodes a/20 apart, a = min(3σ, 10).
    Within a of the real line f is analytic and |f(x + iy)| ≤ f(x), so the trapezoid rule is off by
    a factor of at most 2e^(a²/2 − 40π) < 1e-32 (Trefethen and Weideman 2014, theorem 5.1). The
    integrand falls at least as fast as a normal density below 0 and above α/σ, so going 15 further
    on each side leaves out less than that. Adding 1e-28 to ln(A) covers both, and the rounding.
    """
    spacing = min(3 * noise_multiplier, Fraction(10)) / 20
    nodes = range(-15 // spacing, (order / noise_multiplier + 15) // spacing + 2)
    if sampling_rate == 1 or nodes.stop - nodes.start > _MOST_NODES:
        return steps * order / (2 * noise_multiplier**2)  # sampling never costs more than none
    with localcontext(WIDE):
        sigma, rate, alpha, step = (
            to_decimal(value, WIDE) for value in (noise_multiplier, sampling_rate, order, spacing)
        )
        total = mass = Decimal(0)
        for u in (node * step for node in nodes):
            density = (-u * u / 2).exp()
            ratio = 1 - rate + rate * (u / sigma - 1 / (2 * sigma * sigma)).exp()
            total += density * (alpha * ratio.ln()).exp()
            mass += density
        moment = Fraction((total / mass).ln()) + Fraction(1, 10**28)
    return round_up(steps * moment / (order - 1))


@lru_cache(maxsize=256)
def dp_sgd_epsilon(noise: Fraction, rate: Fraction, steps: Fraction, delta: Fraction) -> Fraction:
    """Its epsilon at `delta`, by a descent over the orders 1 + 1.1^k."""

    @cache
    def at(power: int) -> Fraction:
        order = 1 + round_down(Fraction(11, 10) ** power, 4)
        return dp_sgd_divergence(noise, rate, steps, order) + conversion_loss(order, delta)

    best = 16
    for stride in (8, 4, 2, 1):
        while (near := min(best, best - stride, best + stride, key=at)) != best and abs(near) < 120:
            best = near
    return round_up(max(_ZERO, at(best)))
