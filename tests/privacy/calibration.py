"""Whether each measurement's noise is as large as its declared sensitivity and its share require.

This needs no neighbour that reaches the bound, so it holds however a method divides its epsilon.
Losses are worked out here from each mechanism's description, not by the meter's own code.
"""

from fractions import Fraction

import numpy as np

SLACK = 1 + 1e-9  # for sums of floats


def first_overdrawn(allowance, questions):
    """The first question after which the worst-case loss exceeds the shares drawn, or None."""
    main = allowance.main.rho if allowance.gaussian else allowance.main.epsilon
    lost, by_cell = {"main": 0.0, "keys": 0.0}, {}
    for question in questions:
        if not question.mechanism:
            continue
        epsilon, rho = _worst_loss(question)
        loss = float(rho if allowance.gaussian else epsilon)
        if question.kind == "above":  # paid for when it was opened
            if _scale_needed(question) > 1:
                return question
        elif question.kind == "keys":
            lost["keys"] += float(epsilon)
        elif question.kind == "partition":
            (_, (groups, _), _) = question.statistic.origin[-1]
            counts = tuple(map(id, question.statistic.origin[:-1]))
            by_cell[counts] = by_cell.get(counts, 0) + loss * (groups >= 0)
        else:
            lost["main"] += loss
        in_cells = sum(np.max(losses, initial=0) for losses in by_cell.values())
        if lost["main"] + in_cells > SLACK * main * min(1, question.drawn.main) or lost[
            "keys"
        ] > SLACK * allowance.keys.epsilon * min(1, question.drawn.keys):
            return question
    return None


def _worst_loss(question):
    mechanism = question.mechanism
    if mechanism["name"] == "gaussian":
        declared = question.statistic.sensitivity.bound("l2_squared")
        used = declared / Fraction(mechanism["sensitivity_squared"])
        return float("inf"), Fraction(mechanism["rho"]) * used
    epsilon = Fraction(mechanism["epsilon"]) * _scale_needed(question)
    return epsilon, epsilon**2 / (8 if mechanism["name"] == "exponential" else 2)


def _scale_needed(question):
    """The statistic's declared sensitivity, over the one that the mechanism was built for."""
    mechanism = question.mechanism
    if question.statistic is None or not Fraction(mechanism.get("sensitivity", 0)):
        return 1
    declared = question.statistic.sensitivity
    if "samples" in mechanism:  # only so many steps are measured, each of which a unit can fill
        moved = min(declared.bound("l1"), int(mechanism["samples"]) * declared.bound("linf"))
        return moved / Fraction(mechanism["sensitivity"])
    norm = {"select": "linf", "above": "linf", "select each": "spread"}.get(question.kind, "l1")
    both_ways = mechanism.get("monotone") == "True" and not declared.monotone
    return declared.bound(norm) * (1 + both_ways) / Fraction(mechanism["sensitivity"])
