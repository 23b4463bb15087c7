"""The way to fit a regression."""

from dprelease import glm
from dprelease.engines.scanning import Blocks
from dprelease.family import Guarantee, method
from dprelease.metering import Meter, Records


@method(None, guarantee=Guarantee.EITHER)
def newton(meter: Meter, blocks: Records[Blocks], design: glm.Design, shape: glm.Shape) -> glm.Fit:
    """Noisy Newton steps on each unit's clipped score, in whitened coordinates.

    Every measurement is a sum of vectors or outer products that are clipped, unit by unit, to a
    norm that is public or was paid for. That norm is its sensitivity, and the shares add up to 1.
    """
    return glm.fit(meter, blocks, design, shape)


METHODS = {"newton": newton}
