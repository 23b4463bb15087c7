"""The metered handle: the only way from a private statistic to a value that a method can read."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from dprelease.errors import MeterError, ReleaseLost
from dprelease.mechanisms import Exponential, Gaussian, Laplace, Randomness, SparseVector
from dprelease.mechanisms.base import Mechanism
from dprelease.mechanisms.cost import exact
from dprelease.metering.allowance import WHOLE, Allowance, Shares
from dprelease.metering.journal import Asked, Journal, Question
from dprelease.metering.secret import Keyed, Records, Sealed, Secret, Sensitivity, Statistic, reveal
from dprelease.metering.trusted import Calibration, statistic

if TYPE_CHECKING:
    from dprelease.metering.partition import Partition

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")
Share = Fraction | int | float
Integers = NDArray[Any]
Progress = Callable[[float, float], None]


@dataclass(frozen=True, eq=False)
class Noisy:
    """Noisy integers and the noise that each carries."""

    values: Integers
    noise: Laplace | Gaussian

    @property
    def variance(self) -> float:
        """Floored, so that inference can divide by it at any epsilon."""
        return max(self.noise.variance, 1e-12)


@statistic(Sensitivity(l1=1, monotone=True))
def cells(counts: Integers) -> Integers:
    """The counts themselves: a record is in one cell."""
    return counts


class Meter(Sealed):
    """Spends an `Allowance` share by share, and refuses to go past it.

    Shares may be chosen from earlier answers: both sub-budgets are filters (sums of epsilon and
    delta, or of rho). Each measurement is paid for before its noise is drawn, and journalled before
    it is returned. If the charge claimed to be `row_linear`, only such statistics are measured.
    """

    __slots__ = (
        "_allowance", "_journal", "_left", "_partitions", "_progress", "_random", "_randomness",
        "_row_linear", "_scale", "_shown", "_used",
    )  # fmt: skip

    def __init__(
        self,
        allowance: Allowance,
        *,
        row_linear: bool,
        journal: Journal | None = None,
        randomness: Randomness | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._shown, self._allowance = (
            replace(allowance, main=copy(allowance.main), keys=copy(allowance.keys))
            for _ in range(2)
        )
        self._progress: Progress = progress or (lambda done, total: None)
        self._used: list[dict[str, str]] = []
        self._partitions: list[tuple[Fraction, Partition]] = []
        self._random: np.random.Generator | None = None
        self._row_linear = row_linear
        self._scale = WHOLE  # how much of the charge's main sub-budget a share of 1 is
        self._journal = journal or Journal()
        self._randomness = randomness or Randomness()
        self._left = {
            "main": Fraction(bool(allowance.main.rho)),
            "keys": Fraction(bool(allowance.keys.rho)),
        }

    @property
    def allowance(self) -> Allowance:
        """For tuning. Noise is scaled by a copy of it that no method holds."""
        return self._shown

    @property
    def progress(self) -> Progress:
        return self._progress

    @property
    def used(self) -> list[dict[str, str]]:
        """A description of each mechanism that has run."""
        return [dict(mechanism) for mechanism in self._used]

    @property
    def left(self) -> Fraction:
        """The share of the main sub-budget that is unspent."""
        return self._left["main"]

    @property
    def resumes_format_one(self) -> bool:
        """Whether this finishes a release of format 1, which set no share aside for intervals."""
        return self._journal.begun_in_format_one

    @property
    def random(self) -> np.random.Generator:
        """Public randomness, for inference and sampling. A retry gets the same. Never for noise."""
        if self._random is None:
            question = self._question("public seed", {})
            seed = self._journal.answer(question, partial(self._randomness.words, 2))
            self._random = np.random.default_rng(seed)
        return self._random

    def noise(self, of: Statistic[Integers] | Records[Integers], share: Share) -> Noisy:
        """Add Laplace noise, or Gaussian under zCDP, to a statistic or an array of counts."""
        measured = cells(of) if isinstance(of, Records) else of
        mechanism = self._allowance.noise(measured.sensitivity, self._pay(share, measured))
        return Noisy(self._draw("noise", mechanism, measured), mechanism)

    def select(self, scores: Statistic[Integers], share: Share) -> int:
        """The index of a high score."""
        bound = scores.sensitivity
        part = self._pay(share, scores)
        selector = self._allowance.selector(bound.bound("linf"), bound.monotone, part)
        return int(self._draw("select", selector, scores))

    def select_each(self, scores: Statistic[Any], share: Share) -> NDArray[np.int64]:
        """An index from each row of scores; rows may differ in length.

        Every selection is calibrated to the whole `spread`, so one whose scores move by a part of
        it loses that part of epsilon (or less of rho), and the parts sum to at most one.
        """
        bound = scores.sensitivity
        part = self._pay(share, scores)
        selector = self._allowance.selector(bound.bound("spread"), bound.monotone, part)

        def draw() -> NDArray[np.int64]:
            return np.array([selector(row, self._randomness) for row in reveal(scores)], np.int64)

        return self._ask(self._question("select each", selector.describe(), scores), draw)

    def select_in_runs(
        self, scores: Statistic[Integers], lengths: Sequence[int], share: Share
    ) -> int:
        """The exponential mechanism where `lengths[i]` candidates in a row share `scores[i]`."""
        bound = scores.sensitivity
        epsilon = self._allowance.selector(WHOLE, False, self._pay(share, scores)).epsilon
        selector = Exponential(
            epsilon=epsilon, sensitivity=bound.bound("linf"), monotone=bound.monotone
        )
        question = self._question("select", selector.describe(), scores)
        runs = reveal(scores), np.array(lengths, dtype=object)
        return self._ask(question, lambda: int(selector(runs, self._randomness)))

    def keys(self, counts: Statistic[Keyed], share: Share) -> Keyed:
        """The keys whose noisy count passes a threshold, sorted. Paid from the keys sub-budget."""
        mechanism = self._allowance.threshold(counts.sensitivity, self._pay(share, counts, "keys"))

        def draw() -> tuple[list[NDArray[Any]], Integers]:
            keys, values = reveal(counts)
            passed, noisy = mechanism(values, self._randomness)
            kept = [part[passed] for part in keys]
            # The engine's order could tell of keys that did not pass.
            rows = [[(value is None, value) for value in key] for key in zip(*kept, strict=True)]
            order = np.array(sorted(range(len(rows)), key=rows.__getitem__), dtype=np.int64)
            return [part[order] for part in kept], noisy[order]

        return Keyed(*self._ask(self._question("keys", mechanism.describe(), counts), draw))

    def first_above(self, values: Statistic[Integers], share: Share) -> int | None:
        """The index of the first value that reaches 0, by one whole run of the sparse vector.

        To find the first count that falls to T, pass T minus the counts, which is monotone too.
        """
        bound = values.sensitivity
        mechanism = SparseVector(
            epsilon=self._allowance.epsilon(self._pay(share, values)),
            sensitivity=bound.bound("linf"),
            monotone=bound.monotone,
        )
        return next(map(int, self._draw("first above", mechanism, values)), None)

    def sparse_vector(
        self, share: Share, *, sensitivity: int, max_above: int = 1, counts: bool = False
    ) -> Callable[[Statistic[Any] | Records[Integers], int], bool]:
        """Pay now for `above(statistic, threshold)`, which may say yes `max_above` times.

        Its noisy threshold is secret and never stored, so a retry can replay but not continue it.
        With `counts` it has less noise and takes only `Records`, whose counts rise with any unit.
        """
        epsilon = self._allowance.epsilon(self._pay(share))
        mechanism = SparseVector(
            epsilon=epsilon, sensitivity=sensitivity, max_above=max_above, monotone=counts
        )
        opened = []

        def open_here() -> None:
            opened.append(mechanism.open(self._randomness))

        def above(of: Statistic[Any] | Records[Integers], threshold: int) -> bool:
            if counts and not isinstance(of, Records):
                raise MeterError("This sparse vector was opened for counts only.")
            value = cells(of) if isinstance(of, Records) else of
            self._check_kind(value)
            if value.sensitivity.bound("linf") > sensitivity:
                raise MeterError("This statistic is too sensitive for the open sparse vector.")

            def draw() -> bool:
                if not opened:
                    raise ReleaseLost("its secret threshold ended with the process that drew it")
                return bool(opened[0].above(int(reveal(value)), threshold))

            described = mechanism.describe() | {"threshold": str(threshold)}
            return self._journal.answer(self._question("above", described, value), draw)

        self._ask(self._question("open", mechanism.describe()), open_here)
        return above

    def measure(
        self,
        calibrated: Calibration[P, T, U],
        of: Statistic[T],
        share: Share,
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> U:
        """Run any other pure mechanism. Its output must be plain values and arrays."""
        epsilon = self._allowance.epsilon(self._pay(share, of))
        mechanism = calibrated._build(epsilon, of.sensitivity, *args, **kwargs)
        cost = mechanism.cost
        if cost.epsilon is None or cost.epsilon > epsilon or cost.delta:
            raise MeterError(f"{calibrated.name} built a mechanism that costs more than its share.")
        return self._draw(calibrated.name, mechanism, of)

    def recall(self, asked: Sequence[Asked]) -> list[Any]:
        """The answers left from format 1, if they are to the first of `asked`. Otherwise none.

        Nothing is drawn. A signature fixes the mechanism and the sensitivity, and so proves the
        share that is paid for its answer here.
        """

        def question(one: Asked) -> Question:
            bound, allowance = one.sensitivity, self._allowance
            mechanism = (
                allowance.noise(bound, one.share)
                if one.kind == "noise"
                else allowance.selector(bound.bound("spread"), bound.monotone, one.share)
            )
            described = Statistic(None, one.origin, False, bound)
            return self._question(one.kind, mechanism.describe(), described)

        def never() -> NoReturn:
            raise MeterError("An answer that is only recalled cannot be drawn.")

        unread = self._journal.unread()
        answers: list[Any] = []
        if [question(one).signature for one in asked[: len(unread)]] == unread:
            for one in asked[: len(unread)]:
                self._pay(one.share)
                answers.append(self._ask(question(one), never))
        return answers

    def external(self, library: str, run: Callable[[float], U]) -> U:
        """Spend everything on `run(epsilon)`, whose privacy is another library's claim."""
        epsilon = self._allowance.epsilon(self._pay(WHOLE))
        question = self._question("external", {"name": library, "epsilon": str(epsilon)})
        return self._ask(question, lambda: run(float(epsilon)))

    def partition(self, counts: Records[Integers], share: Share) -> "Partition":
        """Give every cell of `counts` a sub-budget of its own, each worth `share`."""
        from dprelease.metering.partition import Partition

        part = self._pay(share, counts)
        partition = Partition(
            counts, lambda bound, of: self._allowance.noise(bound, part * of), self._draw
        )
        self._partitions.append((part, partition))
        return partition

    def rebase(self) -> None:
        """From now on, shares of the main sub-budget are shares of what is left of it."""
        if self._partitions:
            raise MeterError("A meter with an open partition cannot be rebased.")
        rest = Shares(self.left, WHOLE)
        self._allowance, self._shown = self._allowance.part(rest), self._allowance.part(rest)
        self._scale, self._left["main"] = self._scale * rest.main, Fraction(bool(rest.main))

    def _question(
        self, kind: str, mechanism: dict[str, str], of: Statistic[Any] | None = None
    ) -> Question:
        """A partition is paid for at once, but has drawn only what its most measured cell has."""
        undrawn = sum(part * partition.least_left for part, partition in self._partitions)
        drawn = Shares(1 - self._scale * (self._left["main"] + undrawn), 1 - self._left["keys"])
        return Question(kind, mechanism, of, drawn)

    def _pay(self, share: Share, of: Secret[Any] | None = None, source: str = "main") -> Fraction:
        if of is not None:
            self._check_kind(of)
        part = exact(share)
        if not 0 < part <= self._left[source]:
            raise MeterError(
                f"A method asked for {part} of its charge, with {self._left[source]} left."
            )
        self._left[source] -= part
        return part

    def _check_kind(self, secret: Secret[Any]) -> None:
        if secret._meter not in (None, self):
            raise MeterError("Only the meter of a release's own charge can measure its rows.")
        if self._row_linear and not secret.row_linear:
            raise MeterError("A method was charged as row-linear, and this statistic is not.")

    def _draw(self, kind: str, mechanism: Mechanism[Any, U], of: Statistic[Any]) -> U:
        question = self._question(kind, mechanism.describe(), of)
        return self._ask(question, lambda: mechanism(reveal(of), self._randomness))

    def _ask(self, question: Question, draw: Callable[[], U]) -> U:
        self._used.append(question.mechanism)
        return self._journal.answer(question, draw)
