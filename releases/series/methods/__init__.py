"""The series methods, by name."""

from dprelease.releases.series.methods import auto, dft, fast, kalman, laplace, tree
from dprelease.releases.series.task import SeriesMethod

METHODS: dict[str, SeriesMethod] = {
    "auto": auto.METHOD,
    "laplace": laplace.METHOD,
    "dft": dft.METHOD,
    "fast": fast.METHOD,
    "kalman": kalman.METHOD,
    "tree": tree.METHOD,
}
