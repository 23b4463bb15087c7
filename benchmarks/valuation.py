"""How well values by row find flipped labels on Adult, exactly and at epsilon 1.

The control spends nothing on the training rows: it is the same method on a summary of the public
validation rows in their place.
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

import dprelease as dp
from dprelease import valuation

ROWS, VALIDATION_ROWS, FLIPPED = 2000, 1000, 0.1
TMC_PERMUTATIONS = 100
OPPOSITE = {"<=50K": ">50K", ">50K": "<=50K"}


def schema_of(adult):
    """Adult is public, so its own ranges and values can serve as the schema."""
    columns = {
        name: {"type": "integer", "min": int(cells.min()), "max": int(cells.max())}
        if cells.dtype.kind == "i"
        else {"type": "category", "values": sorted(cells.dropna().unique()), "nullable": True}
        for name, cells in adult.items()
    }
    return dp.Schema.from_dict({"unit": "row", "columns": columns})


class Trial:
    """One random split, with some training labels flipped."""

    def __init__(self, adult, schema, ledger, seed, rows):
        random = np.random.default_rng(seed)
        sample = adult.sample(rows + VALIDATION_ROWS, random_state=random)
        self.train, self.validation = sample[:rows].copy(), sample[rows:]
        self.flipped = random.random(rows) < FLIPPED
        self.train.loc[self.flipped, "income"] = self.train["income"].map(OPPOSITE)
        name, budget = f"trial-{len(ledger.datasets())}", dp.Budget(epsilon=1_000_000)
        self.data = ledger.register(name, self.train, schema, budget, public=True)
        self.public = ledger.register(
            f"{name}-public", self.validation, schema, budget, public=True
        )
        self.seed = seed

    def value(self, data, method, **keywords):
        given = {"target": "income", "validation": self.validation, "workers": 1}
        if method == "tmc":
            given["permutations"] = TMC_PERMUTATIONS
        return valuation.value(data, method=method, **given, **keywords)

    def exact_and_paid(self, method):
        return [
            self.value(self.data, method, **terms).table["value"]
            for terms in ({"not_private": True}, {"epsilon": 1, "seed": self.seed})
        ]

    def by_row(self, method):
        exact, paid = self.exact_and_paid(method)
        free = self.value(self.public, method, epsilon=1000, seed=0)
        control = valuation.owner_values(free, self.train, validation=self.validation, workers=1)
        control = control.table["value"]
        return {
            "AUROC exact": roc_auc_score(self.flipped, -exact),
            "AUROC paid": roc_auc_score(self.flipped, -paid),
            "AUROC control": roc_auc_score(self.flipped, -control),
            "rank paid": spearmanr(exact, paid).statistic,
            "rank control": spearmanr(exact, control).statistic,
        }

    def without_values(self, _):
        """Doubt in each label, by a logistic regression that has seen only the validation rows."""
        rows = pd.concat([self.validation, self.train])
        labels = (rows.pop("income") == ">50K").to_numpy()
        features = scale(pd.get_dummies(rows).astype(float))
        known, judged = slice(VALIDATION_ROWS), slice(VALIDATION_ROWS, None)
        model = LogisticRegression(C=0.1).fit(features[known], labels[known])
        doubt = np.abs(labels[judged] - model.predict_proba(features[judged])[:, 1])
        return {"AUROC": roc_auc_score(self.flipped, doubt)}


def report(title, methods, trials, measure):
    print(f"\n{title}: mean (least) of {len(trials)} splits")
    lines = {}
    for method in methods:
        start = time.process_time()
        found = pd.DataFrame([measure(trial, method) for trial in trials])
        lines[method] = {name: f"{c.mean():.3f} ({c.min():.3f})" for name, c in found.items()}
        lines[method]["CPU s"] = f"{(time.process_time() - start) / len(trials):.1f}"
    print(pd.DataFrame(lines).T.to_string(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds tables/adult.csv.gz")
    parser.add_argument("--methods", nargs="+", default=["tknn", "knn", "loo"])
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--rows", type=int, default=ROWS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", dp.PrivacyWarning)  # the control's rows are public
    adult = pd.read_csv(arguments.data / "tables/adult.csv.gz")
    schema, seeds, rows = schema_of(adult), range(arguments.splits), arguments.rows
    with tempfile.TemporaryDirectory() as folder:
        ledger = dp.Ledger(Path(folder, "ledger.db"))
        trials = [Trial(adult, schema, ledger, seed, rows) for seed in seeds]
        report("A tenth of the labels flipped", arguments.methods, trials, Trial.by_row)
        report("The same with no valuation", ["logistic"], trials, Trial.without_values)


if __name__ == "__main__":
    main()
