"""One classifier trained on real rows and one on synthetic rows, tested on held-out real rows."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dprelease.evaluation.comparison import Comparison, Finding, Measure, Section, mean
from dprelease.evaluation.subject import Array
from dprelease.releases.synthetic.evaluation.marginals import Coded

HELD_OUT = 0.25
MOST_ROWS = 30_000  # to train on, and to test on
MOST_CLASSES = 10
FEWEST_ROWS = 10
_ROUNDS = 60
_LEARNABLE = 0.6  # an AUC below which the real rows teach too little to judge by
_KEPT = 0.8  # of the real rows' gain in AUC over chance


@dataclass(frozen=True)
class Split:
    """Row numbers, repeated as weights say."""

    train: Array
    test: Array
    made: Array

    @classmethod
    def of(
        cls, weights: Array, units: Array | None, made: int, random: np.random.Generator
    ) -> "Split":
        """A unit's rows stay together, or the classifier would have met whom it is tested on."""
        if units is None:
            held = random.binomial(weights, HELD_OUT)
        else:
            held = weights * (random.random(units.max() + 1) < HELD_OUT)[units]
        parts = weights - held, held, np.ones(made, dtype=np.int64)
        return cls(*(_drawn(copies, random) for copies in parts))

    def pick(self, real: Array, made: Array) -> list[Array]:
        return [real[self.train], real[self.test], made[self.made]]


def default_target(columns: list[Coded]) -> Coded:
    """The last category with few values, or else the last column that varies."""
    varied = [column for column in columns if column.size > 1] or columns
    few = [column for column in varied if not column.ordered and column.size <= MOST_CLASSES]
    return (few or varied)[-1]


def compare(
    target: Coded, features: list[list[Array]], categorical: list[bool], split: Split
) -> Comparison:
    """`features` holds what `split` picks from each of the other columns."""
    if min(len(split.train), len(split.test), len(split.made)) < FEWEST_ROWS:
        return Comparison([], notes=["There are too few rows to train and test a classifier."])
    classes, what = _classes(target, split)
    train, test, made = (np.column_stack(part) for part in zip(*features, strict=True))
    real_labels, truth, made_labels = (classes[c] for c in split.pick(target.real, target.made))
    guess = np.bincount(real_labels, minlength=MOST_CLASSES)
    chances = {
        "the real rows": _chances(train, real_labels, test, categorical),
        "the release": _chances(made, made_labels, test, categorical),
        "nothing: the commonest class": np.tile(guess, (len(truth), 1)),
    }
    lines = [(name, mean(p.argmax(axis=1) == truth), _auc(truth, p)) for name, p in chances.items()]
    table = pd.DataFrame(lines, columns=["trained on", "accuracy", "AUC"])
    text = (
        f"Gradient-boosted trees predict {what} from the other columns, and are tested on "
        f"{len(truth):,} real rows that neither was trained on. The release itself was made from "
        "all rows, those included."
    )
    measures = [
        Measure("accuracy_real", f"{target.name}: accuracy from real rows", lines[0][1], True),
        Measure(
            "accuracy_released", f"{target.name}: accuracy from the release", lines[1][1], True
        ),
    ]
    real, released = lines[0][2], lines[1][2]
    reading = (
        f"Training a model of {what}: its AUC is {released:.2f}, and {real:.2f} from real rows."
    )
    finding = Finding(released - 0.5 >= _KEPT * (real - 0.5), reading, ("accuracy_released",))
    section = Section("classifier", "A classifier trained on each", text, table)
    return Comparison(measures, [section], findings=[finding] if real >= _LEARNABLE else [])


def _drawn(copies: Array, random: np.random.Generator) -> Array:
    ends = copies.cumsum()
    chosen = random.choice(ends[-1], min(ends[-1], MOST_ROWS), replace=False)
    return np.searchsorted(ends, np.sort(chosen), "right")


def _classes(target: Coded, split: Split) -> tuple[Array, str]:
    """A class for each of the target's cells, and what they stand for."""
    cells = np.arange(target.size)
    if target.size <= MOST_CLASSES:
        return cells, target.name
    if not target.ordered:  # the commonest come first
        return np.minimum(cells, MOST_CLASSES - 1), f"the commonest values of {target.name}"
    running = np.bincount(target.real[split.train], minlength=target.size).cumsum()
    classes = (cells > np.abs(running - running[-1] / 2).argmin()).astype(np.int64)
    classes[-1] += target.has_empty
    return classes, f"whether {target.name} is in its upper half"


def _chances(rows: Array, labels: Array, test: Array, categorical: list[bool]) -> Array:
    """For each tested row, the chance of each class."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    chances, seen = np.zeros((len(test), MOST_CLASSES)), np.unique(labels)
    useful = ~np.isnan(rows).all(axis=0)
    if len(seen) == 1 or not useful.any():
        return chances + np.bincount(labels, minlength=MOST_CLASSES)
    model = HistGradientBoostingClassifier(
        max_iter=_ROUNDS,
        l2_regularization=1,  # without it, a rare class makes the steps overshoot
        early_stopping=False,
        categorical_features=np.array(categorical)[useful],
        random_state=0,
    )
    chances[:, seen] = model.fit(rows[:, useful], labels).predict_proba(test[:, useful])
    return chances


def _auc(truth: Array, chances: Array) -> float:
    """The mean over classes, each against the rest."""
    from sklearn.metrics import roc_auc_score

    seen = np.unique(truth)
    if len(seen) < 2:
        return math.nan
    return mean([roc_auc_score(truth == label, chances[:, label]) for label in seen])
