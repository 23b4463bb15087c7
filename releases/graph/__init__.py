"""Synthetic graphs and graph statistics, under edge, k-edge and node privacy."""

from dprelease.releases.graph.methods import METHODS
from dprelease.releases.graph.methods.statistics import STATISTICS
from dprelease.releases.graph.request import graph, graph_statistic
from dprelease.releases.graph.result import Graph, GraphStatistic

__all__ = ["METHODS", "STATISTICS", "Graph", "GraphStatistic", "graph", "graph_statistic"]
