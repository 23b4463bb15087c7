"""Many tables from one measurement: unbiased estimates, and whole counts that add up."""

from dprelease.releases.tables.methods import METHODS
from dprelease.releases.tables.request import tables
from dprelease.releases.tables.result import TableSet

__all__ = ["METHODS", "TableSet", "tables"]
