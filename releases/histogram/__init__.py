"""Noisy counts over the cells of one or more columns."""

from dprelease.releases.histogram.methods import METHODS
from dprelease.releases.histogram.request import histogram
from dprelease.releases.histogram.result import Histogram

__all__ = ["METHODS", "Histogram", "histogram"]
