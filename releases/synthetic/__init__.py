"""Synthetic tables: made-up rows with the columns and the patterns of the real ones."""

from dprelease.releases.synthetic.methods import METHODS
from dprelease.releases.synthetic.request import synthetic
from dprelease.releases.synthetic.result import LinkedSynthetic, Synthetic

__all__ = ["METHODS", "LinkedSynthetic", "Synthetic", "synthetic"]
