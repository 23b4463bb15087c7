"""Ridge-penalised logistic and linear regression, fitted to many subsets of rows at once.

The penalty covers the intercept, which is the last column of a design matrix. So every subset
has exactly one best fit, even one with a single class or no rows.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from dprelease.errors import Error
from dprelease.valuation.trusted.examples import Array

# A fit is done when Newton's method expects to lower the loss by less than half of this.
_DECREMENT = 1e-7
_STEPS_PER_HESSIAN = 40
_NEWTON_STEPS = 500
_BISECTIONS = 50


def with_intercept(features: Array) -> Array:
    return np.column_stack([features, np.ones(len(features))])


def sigmoid(raw: Array) -> Array:
    result: Array = np.tanh(0.5 * raw)
    result += 1
    result *= 0.5
    return result


def _dots(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", left, right))


@dataclass(frozen=True)
class Regression:
    """One output: a probability if `logistic`, else a real number."""

    logistic: bool
    penalty: float | Array
    """One for all coefficients, or one for each."""

    def predict(self, raw: Array) -> Array:
        return sigmoid(raw) if self.logistic else raw

    def inverse_hessian(self, design: Array, weights: Array, coefficients: Array) -> Array:
        curvature = self.curvature(self.predict(design @ coefficients), weights)
        scaled = design * np.sqrt(curvature)[:, None]
        return np.linalg.inv(scaled.T @ scaled + self.penalty * np.eye(design.shape[1]))

    def fit(self, design: Array, targets: Array, weights: Array, start: Array) -> Array:
        """One line of coefficients for each line of row weights, warm-started from `start`."""
        if len(weights) == 1:
            return self._newton(design, targets, weights, start)
        fits, done = self._descend(design, targets, weights, start, _STEPS_PER_HESSIAN)
        if done:
            return fits
        # These subsets differ too much to share a Hessian.
        halves = np.array_split(weights, 2)
        return np.concatenate([self.fit(design, targets, half, start) for half in halves])

    def _newton(self, design: Array, targets: Array, weights: Array, start: Array) -> Array:
        for _ in range(_NEWTON_STEPS):
            fits, done = self._descend(design, targets, weights, start, 6)
            if done:
                return fits
            start = fits[0]
        raise Error("The built-in model did not converge. Scale the features or raise the penalty.")

    def _descend(
        self, design: Array, targets: Array, weights: Array, start: Array, steps: int
    ) -> tuple[Array, bool]:
        """Conjugate gradients on all subsets in step, preconditioned by their mean Hessian."""
        inverse = self.inverse_hessian(design, weights.mean(axis=0), start)
        fits = np.tile(start, (len(weights), 1))
        raw = np.tile(design @ start, (len(weights), 1))
        direction = last_gradient = np.zeros_like(fits)
        last_decrement = np.ones(len(fits))
        enough = _DECREMENT if self.logistic else 1e-14 * float(np.max(weights @ targets**2))
        for _ in range(steps):
            predicted = self.predict(raw)
            gradient = (weights * (predicted - targets)) @ design + self.penalty * fits
            newton = gradient @ inverse
            decrement = _dots(gradient, newton)
            if decrement.max() <= max(enough, 1e-24):
                return fits, True
            momentum = np.maximum(decrement - _dots(last_gradient, newton), 0) / last_decrement
            direction = momentum[:, None] * direction - newton
            change = direction @ design.T
            bend = _dots(self.curvature(predicted, weights) * change, change)
            bend += _dots(self.penalty * direction, direction) + 1e-300
            length = -_dots(gradient, direction) / bend
            if self.logistic:
                # Moving a logit by r changes its curvature by at most e^r, so this step descends.
                reach = np.abs(length) * np.abs(change).max(axis=1, initial=0) + 1e-300
                length *= np.log1p(reach) / reach
            fits += length[:, None] * direction
            change *= length[:, None]
            raw += change
            last_gradient, last_decrement = gradient, decrement + 1e-300
        return fits, False

    def curvature(self, predicted: Array, weights: Array) -> Array:
        return np.asarray(weights * predicted * (1 - predicted)) if self.logistic else weights

    def pull(self, raw: Array, leverage: Array, targets: Array, weights: Array) -> Array:
        """How far each new row x moves a fit along H⁻¹x, given its raw score and xᵀH⁻¹x.

        The step t solves t = weight·(target − prediction(raw + t·leverage)). That is exact for
        linear regression; for logistic it takes the other rows' loss as quadratic. The number of
        iterations is fixed, so that no row's step depends on another row.
        """
        if not self.logistic:
            return np.asarray(weights * (targets - raw) / (1 + weights * leverage))
        near, far = np.zeros_like(raw), weights * (targets - sigmoid(raw))
        for _ in range(_BISECTIONS):
            middle = (near + far) / 2
            wanted = weights * (targets - sigmoid(raw + middle * leverage))
            short = np.abs(middle) < np.abs(wanted)
            near, far = np.where(short, middle, near), np.where(short, far, middle)
        return near


class GrowingRidge:
    """Linear regression that takes rows one after another, each by a rank-one update."""

    def __init__(self, width: int, penalty: float | Array) -> None:
        self._inverse = np.eye(width) / penalty
        self._fit = np.zeros(width)

    def add(self, design: Array, targets: Array, weights: Array) -> Array:
        """The fit after each new row. One Cholesky factor holds all their updates, in order."""
        root = np.sqrt(weights)
        design, targets = design * root[:, None], targets * root
        spread = design @ self._inverse
        factor = np.linalg.cholesky(spread @ design.T + np.eye(len(design)))
        gains = solve_triangular(factor, spread, lower=True)
        surprises = solve_triangular(factor, targets - design @ self._fit, lower=True)
        fits: Array = self._fit + np.cumsum(gains * surprises[:, None], axis=0)
        self._inverse -= gains.T @ gains
        self._fit = fits[-1]
        return fits
