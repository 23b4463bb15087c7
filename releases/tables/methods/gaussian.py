"""Gaussian noise on residuals."""

from dprelease.family import Guarantee, method
from dprelease.releases.tables.measurement import Measurement, in_proportion
from dprelease.releases.tables.strategy import Workload


@method(None, guarantee=Guarantee.NEEDS_DELTA)
def gaussian(workload: Workload) -> list[Measurement]:
    """Gaussian noise on each residual, at the least total variance (ResidualPlanner).

    Each residual is measured once, with the L2 sensitivity that `centred_counts` proves, for a
    share of rho. The shares add up to 1. For plain marginals, no other unbiased linear use of
    Gaussian noise has a lower total variance (Xiao, He, Zhang and Kifer 2023).
    """
    return in_proportion(workload.gaussian_costs(), centred=True)
