"""What `auto` does for histograms and maps: measure where the rows are, then infer the rest."""

from dprelease.releases.inference.adaptive.cells import denoise
from dprelease.releases.inference.adaptive.halving import Halving
from dprelease.releases.inference.adaptive.model_errors import Posterior
from dprelease.releases.inference.adaptive.rounds import Survey, survey

__all__ = ["Halving", "Posterior", "Survey", "denoise", "survey"]
