"""Frequent itemsets, sequences, subgraphs and places, with noisy supports."""

from dprelease.releases.patterns.kinds import KINDS
from dprelease.releases.patterns.methods import METHODS
from dprelease.releases.patterns.request import patterns
from dprelease.releases.patterns.result import Patterns

__all__ = ["KINDS", "METHODS", "Patterns", "patterns"]
