"""Choosing how a plan is charged: which steps share a price, and how far their epsilons can rise.

Everything here is a choice among valid prices, made from public facts. The ledger checks the one
that is chosen, so a mistake here wastes budget and cannot overspend it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

from dprelease.accounting import Accountant, JointSpend, Spend, Totals
from dprelease.accounting.joint import distribution, union
from dprelease.accounting.spend import add_up, read_group
from dprelease.mechanisms.cost import exact_text, round_down
from dprelease.runtime.order import Order

# A smaller gain is not worth taking delta from later releases.
WORTHWHILE = Fraction(201, 200)
_SEARCH_ROUNDS = 8
_NEAR_ENOUGH = Fraction(999, 1000)
_ONE = Fraction(1)

Bundles = list[list[int]]  # positions of steps
Allowed = Callable[[Sequence[Spend], Fraction], Fraction]  # the delta for a bundle at an epsilon


@dataclass(frozen=True)
class PlanCost:
    """What a plan's unpaid steps cost one data set, for the unit that pays most."""

    epsilon: float
    delta: float
    separately: float  # the epsilon of the same steps, added up
    scale: float  # the factor by which the steps that share the plan's epsilon got more


class _Offer(NamedTuple):
    scale: Fraction
    bundles: Bundles
    spends: list[Spend]  # of each step
    joint: dict[int, JointSpend]  # by the position of the bundle's first step
    charged: list[Spend | JointSpend]
    epsilon: Fraction


def priced(
    accountant: Accountant,
    orders: Sequence[Order[Any]],
    sharing: Sequence[bool],
    delta: Fraction | None,
) -> tuple[list[Order[Any]], PlanCost]:
    """The orders at the best price that fits, or else at the one to be named in the refusal.

    Orders that are `sharing` the plan's epsilon get as much more as keeps the price within what
    they would have cost one by one. `delta` is the plan's own.
    """
    pricer = _Pricer(accountant, orders, sharing)
    tried = []
    for offer in pricer.offers(delta):
        if accountant.fits(*offer.charged):
            break
        tried.append(offer)
    else:
        offer = min(tried, key=lambda each: each.epsilon)
    changes: list[dict[str, Any]] = [{"scale": offer.scale if s else _ONE} for s in sharing]
    for bundle in offer.bundles:
        if joint := offer.joint.get(bundle[0]):
            price = {"epsilon": exact_text(joint.epsilon), "delta": exact_text(joint.delta)}
            for position in bundle:
                changes[position]["joint"] = {"plan": orders[bundle[0]].name, **price}
    cost = PlanCost(
        float(offer.epsilon),
        float(accountant.load("delta", *offer.charged) or 0),
        float(accountant.load("epsilon", *offer.spends) or 0),
        float(offer.scale),
    )
    return [replace(order, **change) for order, change in zip(orders, changes, strict=True)], cost


class _Pricer:
    def __init__(
        self, accountant: Accountant, orders: Sequence[Order[Any]], sharing: Sequence[bool]
    ) -> None:
        self.accountant, self.orders, self.sharing = accountant, orders, sharing
        self.spends = [order.spend() for order in orders]
        self.plain = self.offer([], lambda steps, epsilon: Fraction(0))

    def offers(self, delta: Fraction | None) -> Iterator[_Offer]:
        """In order of preference."""
        levels = list(self.accountant.lineage())
        limits = [
            level.budget.basic_filter or {"epsilon": _ONE, "delta": Fraction(0)} for level in levels
        ]
        rate = min(limit["delta"] / limit["epsilon"] for limit in limits)
        if not rate or delta == 0 or not self.plain.epsilon:
            yield self.plain
            return

        def part_of(whole: Fraction, steps: Sequence[Spend]) -> Fraction:
            return whole * min(_ONE, self.share_of_load(steps))

        def own_delta(steps: Sequence[Spend], epsilon: Fraction) -> Fraction:
            return part_of(delta or Fraction(0), steps) / self.delta_weight(steps)

        def usual_delta(steps: Sequence[Spend], epsilon: Fraction) -> Fraction:
            return rate * epsilon / self.delta_weight(steps)

        for allowed in [own_delta] * bool(delta) + [usual_delta]:
            best = self.plain
            for bundles in self.bundlings():
                offer = self.offer(bundles, allowed)
                best = offer if offer.epsilon * WORTHWHILE < best.epsilon else best
            if best.joint and any(self.sharing):
                yield self.scaled_up(best, allowed)
            yield best
        yield self.plain
        left = min(lv.budget.route_a["delta"] - (lv.history_load("delta") or 0) for lv in levels)
        for bundles in (*self.bundlings(), self.bundled(lambda spend: None)) if left > 0 else ():
            yield self.offer(bundles, lambda steps, epsilon: part_of(left, steps), gain=_ONE)

    def bundlings(self) -> list[Bundles]:
        """By selection, which costs no unit more; then across selections that weigh alike."""
        rows = self.accountant.units.max_rows
        alike = self.bundled(lambda spend: spend.group)
        across = self.bundled(lambda spend: read_group(spend.group).weight("epsilon", rows))
        return [alike] if alike == across else [alike, across]

    def bundled(self, key: Callable[[Spend], Hashable]) -> Bundles:
        bundles = defaultdict(list)
        for position, spend in enumerate(self.spends):
            if spend.region:
                bundles[key(spend)].append(position)
        return [bundle for bundle in bundles.values() if len(bundle) > 1]

    def offer(
        self,
        bundles: Bundles,
        allowed: Allowed,
        scale: Fraction = _ONE,
        gain: Fraction = WORTHWHILE,
    ) -> _Offer:
        spends = [
            replace(spend, cost=order.allowance_at(scale).cost) if shares and scale > 1 else spend
            for spend, order, shares in zip(self.spends, self.orders, self.sharing, strict=True)
        ]
        joint, apart = {}, dict(enumerate(spends))
        for bundle in bundles:
            steps, nominal = tuple(spends[i] for i in bundle), [self.spends[i] for i in bundle]
            at_zero, at_one = allowed(nominal, Fraction(0)), allowed(nominal, _ONE)

            def line(at: Fraction, low: Fraction = at_zero, high: Fraction = at_one) -> Fraction:
                return round_down(min(low + (high - low) * at, Fraction(1, 2)))

            epsilon = distribution(steps).epsilon(line)
            added = add_up(step.cost.epsilon for step in steps)
            if epsilon and (added is None or epsilon * gain < added):
                joint[bundle[0]] = JointSpend(steps, epsilon, line(epsilon))
                for position in bundle:
                    del apart[position]
        charged: list[Spend | JointSpend] = [*joint.values(), *apart.values()]
        load = self.accountant.load("epsilon", *charged) or Fraction(0)
        return _Offer(scale, bundles, spends, joint, charged, load)

    def scaled_up(self, start: _Offer, allowed: Allowed) -> _Offer:
        """The price is nearly linear in the scale, so secants reach the target in a few rounds."""
        target = self.plain.epsilon
        aim = target * (1 + _NEAR_ENOUGH) / 2
        best, last, scale = start, start, aim / start.epsilon
        for _ in range(_SEARCH_ROUNDS):
            offer = self.offer(start.bundles, allowed, round_down(scale, 5))
            if offer.epsilon <= target and offer.scale > best.scale:
                best = offer
            if best.epsilon >= target * _NEAR_ENOUGH or offer.epsilon == last.epsilon:
                break
            slope = (offer.scale - last.scale) / (offer.epsilon - last.epsilon)
            last, scale = offer, max(best.scale, offer.scale + (aim - offer.epsilon) * slope)
        return best

    def share_of_load(self, steps: Sequence[Spend]) -> Fraction:
        return (add_up(step.cost.epsilon for step in steps) or _ONE) / self.plain.epsilon

    def delta_weight(self, steps: Sequence[Spend]) -> int:
        """A delta on a selection counts once for each row of a unit, so it takes that much less."""
        units, history = self.accountant.units, {read_group(union(steps).group): Totals()}
        parts = [part for _, part in units.periods.split(history)] if units.periods else [history]
        return max(group.weight("delta", units.max_rows) for part in parts for group in part)
