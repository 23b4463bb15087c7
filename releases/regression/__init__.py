"""Linear, logistic and Poisson regression, with standard errors that cover sampling and noise."""

from dprelease.releases.regression.estimator import PrivateRegression
from dprelease.releases.regression.methods import METHODS
from dprelease.releases.regression.request import regression
from dprelease.releases.regression.result import Regression

__all__ = ["METHODS", "PrivateRegression", "Regression", "regression"]
