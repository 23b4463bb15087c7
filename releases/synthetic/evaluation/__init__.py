"""A synthetic table beside the real one."""

from dprelease.releases.synthetic.evaluation.overview import compare

__all__ = ["compare"]
