"""Finishing a query that was interrupted in format 1.

Its journal has answers, and only a digest of each question. So we write the questions out again,
and use the answers only if every digest agrees. Today's method measures whatever was never drawn.
"""

from dprelease.releases.queries.format_one.measuring import FormatOneMeasuring

__all__ = ["FormatOneMeasuring"]
