"""The ways to measure a set of tables. Each chooses its measurements from public facts alone."""

from dprelease.family import Guarantee, Method
from dprelease.releases.tables.measurement import Strategy
from dprelease.releases.tables.methods.gaussian import gaussian
from dprelease.releases.tables.methods.laplace import laplace

METHODS: dict[str, Method[Strategy, None]] = {
    "auto": Method(
        gaussian.run,
        None,
        "gaussian or laplace, whichever has the lower error on these terms.",
        Guarantee.EITHER,
    ),
    "gaussian": gaussian,
    "laplace": laplace,
}
