"""Every histogram method, by the name that users give."""

from dprelease.releases.histogram.methods.auto import auto
from dprelease.releases.histogram.methods.compressive import compressive
from dprelease.releases.histogram.methods.dawa import dawa
from dprelease.releases.histogram.methods.dpcube import dpcube
from dprelease.releases.histogram.methods.efpa import efpa
from dprelease.releases.histogram.methods.filter import filtered
from dprelease.releases.histogram.methods.flat import flat
from dprelease.releases.histogram.methods.fourier import fourier
from dprelease.releases.histogram.methods.hierarchical import hierarchical
from dprelease.releases.histogram.methods.matrix import matrix
from dprelease.releases.histogram.methods.mwem import mwem
from dprelease.releases.histogram.methods.noisefirst import noisefirst
from dprelease.releases.histogram.methods.php import php
from dprelease.releases.histogram.methods.privelet import privelet
from dprelease.releases.histogram.methods.sketch import sketch
from dprelease.releases.histogram.methods.structurefirst import structurefirst
from dprelease.releases.histogram.task import HistogramMethod

METHODS: dict[str, HistogramMethod] = {
    "auto": auto,
    "flat": flat,
    "hierarchical": hierarchical,
    "privelet": privelet,
    "fourier": fourier,
    "efpa": efpa,
    "php": php,
    "noisefirst": noisefirst,
    "structurefirst": structurefirst,
    "dpcube": dpcube,
    "dawa": dawa,
    "filter": filtered,
    "mwem": mwem,
    "matrix": matrix,
    "sketch": sketch,
    "compressive": compressive,
}
