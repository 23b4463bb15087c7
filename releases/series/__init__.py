"""Counts or sums for each step of time: whole histories, and live streams."""

from dprelease.releases.series.methods import METHODS
from dprelease.releases.series.request import open_stream, series
from dprelease.releases.series.result import Series
from dprelease.releases.series.stream import Stream, find_stream

__all__ = ["METHODS", "Series", "Stream", "find_stream", "open_stream", "series"]
