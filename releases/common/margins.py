"""How far an interval must reach around a weighted sum of independent noise."""

import math
from statistics import NormalDist

from dprelease.mechanisms import Gaussian, Laplace


def reach(noise: Laplace | Gaussian, confidence: float) -> float:
    """In standard deviations of the sum, whose tails lie between one draw's and the normal's.

    Noise that is nearly always 0 jumps by several deviations. Chebyshev's bound caps that case.
    """
    miss = 1 - confidence
    smooth = -NormalDist().inv_cdf(miss / 2)
    if isinstance(noise, Laplace):
        smooth = max(smooth, -math.log(miss) / math.sqrt(2))
    jump = max(noise.error_bound(confidence), 1) / math.sqrt(max(noise.variance, 1e-12))
    return max(smooth, min(jump, miss**-0.5))
