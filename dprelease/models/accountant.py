"""An accountant for existing diffprivlib code.

diffprivlib calls `check`, computes, and only then calls `spend`, with nothing but an epsilon. So
the charge is made in `check`, and the calling frame is read to learn which model or tool is asking.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self
from weakref import WeakKeyDictionary

from diffprivlib import BudgetAccountant
from diffprivlib.utils import Budget, BudgetError

from dprelease.dataset import Dataset, Remaining
from dprelease.errors import BudgetExceeded, InputError
from dprelease.ledger.chain import Entry
from dprelease.ledger.store import Store
from dprelease.mechanisms.cost import Cost, exact
from dprelease.models import fitted
from dprelease.models.request import model_plan, output_of
from dprelease.models.vetting import GUARANTEE, repair_forest, vet_data, vet_model, vet_tool
from dprelease.runtime import results, spending


class Refused(BudgetExceeded, BudgetError):  # type: ignore[misc]
    """Caught by code that expects either library's refusal."""


class LedgerAccountant(BudgetAccountant):  # type: ignore[misc]
    """Pass it as `accountant=`, or make it the default with `with`.

    The arrays that you give diffprivlib must hold each row of `data` at most once. `entries` lists
    the ledger entries made here; that of a model holds the fitted model.
    """

    def __init__(
        self, data: Dataset, *, purpose: str | None = None, allocation: str | None = None
    ) -> None:
        vet_data(data)
        self._data, self._purpose, self._allocation = data, purpose, allocation
        self._paid: list[tuple[float, float]] = []
        self._fitting: WeakKeyDictionary[Any, tuple[Store, Entry]] = WeakKeyDictionary()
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
            self._pay_for_model(model, epsilon)
        else:
            called = next(f for f in reversed(frames) if ".tools." in f.f_globals["__name__"])
            vet_tool(called.f_code.co_name, called.f_locals, self._data)
            self._pay(called.f_code.co_name, epsilon, delta)
        return True

    def spend(self, epsilon: float, delta: float) -> Self:
        """From diffprivlib this ends what `check` paid for. From other code it charges."""
        frames = _diffprivlib_frames(sys._getframe(1))
        if not frames:
            self._pay("mechanism", epsilon, delta)
        elif (model := frames[0].f_locals.get("self")) is not None:
            results.keep(*self._fitting.pop(model), output_of(fitted.to_state(model)), [])
        return self

    def _pay_for_model(self, model: Any, epsilon: float) -> None:
        vet_model(model, self._data)
        repair_forest(model)
        plan = model_plan(model, lambda _: fitted.to_state(model), {})
        dry_run = self._data.release(
            plan, epsilon=epsilon, purpose=self._purpose, allocation=self._allocation, dry_run=True
        )
        order = spending.order_of(dry_run)
        with self._recording(epsilon, 0):
            (charge,) = spending.pay(order.snapshot.store, [order])
            self._fitting[model] = order.snapshot.store, charge
            self.entries.append(charge["number"])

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
