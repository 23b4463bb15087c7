"""The kinds of noise that a query can take, by the name that users give."""

from dprelease.family import Guarantee, method

# A method gives the choices of whether noise is Gaussian. Its traits say whether it may narrow
# a mean's bounds. The sensitivities are in `metering.unit_totals`.


@method(True, guarantee=Guarantee.EITHER)
def auto(*, offers_delta: bool) -> tuple[bool, ...]:
    """Gaussian noise if delta is offered and it errs less; else Laplace."""
    return (False, True) if offers_delta else (False,)


@method(False)
def laplace(*, offers_delta: bool) -> tuple[bool, ...]:
    """Laplace noise, which needs no delta."""
    return (False,)


@method(False, guarantee=Guarantee.NEEDS_DELTA)
def gaussian(*, offers_delta: bool) -> tuple[bool, ...]:
    """Gaussian noise: best for many aggregates, or many groups a unit."""
    return (True,)


METHODS = {"auto": auto, "laplace": laplace, "gaussian": gaussian}
