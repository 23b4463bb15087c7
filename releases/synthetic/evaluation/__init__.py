"""Synthetic tables beside the real ones."""

from dprelease.evaluation.comparison import Comparison
from dprelease.evaluation.subject import Subject
from dprelease.releases.synthetic.evaluation.linked import compare_linked
from dprelease.releases.synthetic.evaluation.overview import compare_table

__all__ = ["compare"]


def compare(subject: Subject, *, target: str | None = None) -> Comparison:
    return (compare_linked if "linked" in subject.release.state else compare_table)(subject, target)
