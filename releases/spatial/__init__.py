"""Maps of noisy counts: boxes over two numeric columns, such as longitude and latitude."""

from dprelease.releases.spatial.grid import Grid
from dprelease.releases.spatial.methods import METHODS
from dprelease.releases.spatial.request import spatial
from dprelease.releases.spatial.result import Spatial

__all__ = ["METHODS", "Grid", "Spatial", "spatial"]
