"""Generalized linear models under the meter, for `release regression` and for `train`."""

from dprelease.glm.design import Design, Shape
from dprelease.glm.newton import Fit, fit

__all__ = ["Design", "Fit", "Shape", "fit"]
