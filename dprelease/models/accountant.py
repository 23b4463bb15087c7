"""An accountant for existing diffprivlib code.

A model that holds this accountant is fitted by `dprelease.models.learners`, in place of its own
code. A tool runs as it is: it calls `check`, computes, and only then calls `spend`, with nothing
but an epsilon. So its charge is made in `check`, and the calling frame says which tool is asking.
"""

import functools
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

from diffprivlib import BudgetAccountant, models
from diffprivlib.utils import Budget, BudgetError
from sklearn.base import BaseEstimator

from dprelease.dataset import Dataset, Remaining
from dprelease.errors import BudgetExceeded, InputError, PrivacyWarning
from dprelease.mechanisms.cost import Cost, exact
from dprelease.models import arrays
from dprelease.models.vetting import GUARANTEE, NEEDED, needed_by, vet_data, vet_tool


class Refused(BudgetExceeded, BudgetError):  # type: ignore[misc]
    """Caught by code that expects either library's refusal."""


class LedgerAccountant(BudgetAccountant):  # type: ignore[misc]
    """Pass it as `accountant=`, or make it the default with `with`.

    The arrays that you give diffprivlib must hold each row of `data` at most once. `entries` lists
    the ledger entries made here; that of a model holds the fitted model. `classes` lists the labels
    of a classifier that has no `classes` of its own; by default they come from the schema.
    """

    def __init__(
        self,
        data: Dataset,
        *,
        purpose: str | None = None,
        allocation: str | None = None,
        classes: Sequence[Any] | None = None,
    ) -> None:
        vet_data(data)
        self._data, self._purpose, self._allocation = data, purpose, allocation
        self._paid: list[tuple[float, float]] = []
        self._classes = classes
        self.entries: list[int] = []
        super().__init__(float(data.budget.epsilon), float(data.budget.delta))

    def __deepcopy__(self, memo: Any) -> Self:
        """scikit-learn clones a model with its accountant; a copy would record nothing."""
        return self

    def __copy__(self) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Detached, ()

    @property
    def spent_budget(self) -> list[tuple[float, float]]:
        return list(self._paid)

    def remaining(self, k: int = 1) -> Budget:
        return Budget(self._left().epsilon / k, 0)

    def _left(self) -> Remaining:
        return self._data.remaining(allocation=self._allocation)

    def check(self, epsilon: float, delta: float) -> bool:
        """Charges, when diffprivlib calls it. From other code it only asks whether epsilon fits."""
        frames = _diffprivlib_frames(sys._getframe(1))
        if not frames:
            if exact(epsilon) > (left := self._left()):
                raise Refused(self._data.name, Cost.pure(epsilon), left, self._data.budget)
        elif (model := frames[0].f_locals.get("self")) is not None:
            needed_by(model)
            raise InputError(f"Fit {type(model).__name__} with its `fit` method.")
        else:
            called = next(f for f in reversed(frames) if ".tools." in f.f_globals["__name__"])
            vet_tool(called.f_code.co_name, called.f_locals, self._data)
            self._pay(called.f_code.co_name, epsilon, delta)
        return True

    def spend(self, epsilon: float, delta: float) -> Self:
        """From diffprivlib this ends what `check` paid for. From other code it charges."""
        if not _diffprivlib_frames(sys._getframe(1)):
            self._pay("mechanism", epsilon, delta)
        return self

    def _fit(self, model: Any, X: Any, y: Any, classes: Any, *, more: bool) -> None:
        needed_by(model)
        classes = self._classes if classes is None else classes
        plan = arrays.plan_for(model, self._data, X, y, classes, more=more)
        with self._recording(model.epsilon, 0):
            release = self._data.release(
                plan, epsilon=model.epsilon, purpose=self._purpose, allocation=self._allocation
            )
        self.entries.append(release.record["entry"])
        arrays.adopt(model, release.state, X, more=more)

    def _pay(self, tool: str, epsilon: float, delta: float) -> None:
        cost = Cost.approximate(epsilon, delta) if delta else Cost.pure(epsilon)
        with self._recording(epsilon, delta):
            self.entries.append(
                self._data.charge(
                    cost,
                    method=tool,
                    guarantee=GUARANTEE,
                    purpose=self._purpose,
                    allocation=self._allocation,
                )
            )

    @contextmanager
    def _recording(self, epsilon: float, delta: float) -> Iterator[None]:
        try:
            yield
        except BudgetExceeded as refusal:
            raise Refused(*refusal.args) from None
        self._paid.append((epsilon, delta))


class _Detached(BudgetAccountant):  # type: ignore[misc]
    """What a pickled model carries: it can predict, but cannot be fitted without the ledger."""

    def check(self, epsilon: float, delta: float) -> bool:
        raise InputError(
            "This model was copied to another process or a file, away from its ledger. "
            "Use n_jobs=1, or give it a new LedgerAccountant."
        )


def _diffprivlib_frames(frame: FrameType | None) -> list[FrameType]:
    """The unbroken run of diffprivlib's calls that ends in `frame`, innermost first."""
    frames = []
    while frame is not None and frame.f_globals.get("__name__", "").startswith("diffprivlib."):
        frames.append(frame)
        frame = frame.f_back
    return frames


def _take_over(kind: type, name: str) -> None:
    """Have `kind`'s method fit under the ledger whenever the model holds a `LedgerAccountant`."""
    theirs: Callable[..., Any] = getattr(kind, name)

    @functools.wraps(theirs)
    def ours(model: Any, X: Any, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(model.accountant, LedgerAccountant):
            _warn_if_unpaid(model)
            return theirs(model, X, y, *args, **kwargs)
        more = name == "partial_fit"
        classes = kwargs.get("classes", args[0] if args else None) if more else None
        model.accountant._fit(model, X, y, classes, more=more)
        return model.transform(X) if name == "fit_transform" else model

    setattr(kind, name, ours)


def _warn_if_unpaid(model: Any) -> None:
    """A model takes its accountant when it is made, so one made before the block escapes it."""
    in_block = isinstance(BudgetAccountant._default, LedgerAccountant)
    if in_block and not _diffprivlib_frames(sys._getframe(2)):
        warnings.warn(
            f"This {type(model).__name__} has another accountant, so the ledger does not pay for "
            "its fit, and does not protect it. Make the model inside the `with` block.",
            PrivacyWarning,
            stacklevel=3,
        )


def _without_exact_figures(model: Any) -> dict[str, Any]:
    """What a pickle of k-means holds. A model file is what people share."""
    state = dict(BaseEstimator.__getstate__(model))
    if isinstance(model.accountant, LedgerAccountant):
        state.pop("labels_", None)
        state.pop("inertia_", None)
    return state


models.KMeans.__getstate__ = _without_exact_figures
for _kind in NEEDED:
    _take_over(_kind, "fit")
_take_over(models.GaussianNB, "partial_fit")
_take_over(models.StandardScaler, "partial_fit")
_take_over(models.PCA, "fit_transform")
