"""Private values of six sources beside their exact values, on easy and hard data."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import dprelease as dp
from dprelease import valuation

SOURCES, VALIDATION_ROWS = 6, 1000
SPOILT = np.linspace(0, 0.4, SOURCES)
MODELS = {
    "default": None,
    "logistic": LogisticRegression(max_iter=200),
    "neighbours": KNeighborsClassifier(15),
    "tree": DecisionTreeClassifier(max_depth=6),
    "ridge": Ridge(),
}


def read(name, target, positive=None):
    def sample(folder, count, random):
        rows = pd.read_csv(folder / f"tables/{name}.csv.gz").sample(count, random_state=random)
        labels = rows.pop(target)
        return rows.assign(y=labels * 1.0 if positive is None else (labels == positive) * 1)

    return sample


def interaction(features):
    def sample(_, count, random):
        rows = pd.DataFrame(random.uniform(-1, 1, (count, features))).add_prefix("x")
        return rows.assign(y=(rows["x0"] * rows["x1"] > 0) * 1)

    return sample


TABLES = {
    "adult": read("adult", "income", ">50K"),
    "bank": read("bank", "y", "yes"),
    "age": read("adult", "age"),
    "interaction": interaction(2),
    "interaction-in-10": interaction(10),
}


def schema_of(rows):
    """These tables are public, so their own ranges and values can serve as the schema."""
    columns = {
        name: {"type": {"i": "integer", "f": "float"}[cells.dtype.kind]}
        | {"min": cells.min().item(), "max": cells.max().item()}
        if cells.dtype.kind in "if"
        else {"type": "category", "values": sorted(cells.dropna().unique()), "nullable": True}
        for name, cells in rows.items()
    }
    return dp.Schema.from_dict({"unit": "row", "columns": columns})


def trial(ledger, rows, model, epsilons, random, copies):
    validation, train = rows[:VALIDATION_ROWS], rows[VALIDATION_ROWS:].reset_index(drop=True)
    source = np.arange(len(train)) % SOURCES
    spoilt, y = random.random(len(train)) < SPOILT[source], train["y"]
    train["y"] = np.where(spoilt, 1 - y if y.dtype.kind == "i" else random.permutation(y), y)
    if copies:  # the clean source has only ten rows, over and over
        train = train.iloc[np.where(source, train.index, train.index % (10 * SOURCES))]
    train, budget = train.assign(source=source), dp.Budget(epsilon=1_000_000)
    schema = schema_of(pd.concat([train, validation.assign(source=0)]))
    data = ledger.register(f"trial-{len(ledger.datasets())}", train, schema, budget, public=True)
    asked = {"target": "y", "validation": validation, "by": "source", "model": model, "workers": 1}
    exact = valuation.value(data, not_private=True, **asked).table["value"]
    for epsilon in epsilons:
        paid = valuation.value(data, epsilon=epsilon, seed=int(random.integers(2**31)), **asked)
        table, spread = paid.table, np.ptp(exact)
        yield {
            "epsilon": epsilon,
            "rank correlation": spearmanr(exact, table["value"]).statistic,
            "largest error / range": (table["value"] - exact).abs().max() / spread,
            "held": exact.between(table["model_low"], table["model_high"]).mean(),
            "half-width / range": (table["model_high"] - table["value"]).mean() / spread,
        } | ({"copies come first": table["value"].argmax() == 0} if copies else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds tables/adult.csv.gz")
    parser.add_argument("cases", nargs="+", metavar="TABLE:MODEL", help=f"{[*TABLES]}, {[*MODELS]}")
    parser.add_argument("--rows", type=int, default=3000, help="in each source")
    parser.add_argument("--epsilons", type=float, nargs="+", default=[1, 1000])
    parser.add_argument("--seeds", type=int, nargs="+", default=[20, 21, 22])
    parser.add_argument("--copies", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for case in given.cases:
        table, model = case.split(":")
        found = []
        for random in map(np.random.default_rng, given.seeds):
            rows = TABLES[table](given.data, VALIDATION_ROWS + SOURCES * given.rows, random)
            with tempfile.TemporaryDirectory() as folder:
                ledger = dp.Ledger(Path(folder, "ledger.db"))
                found += trial(ledger, rows, MODELS[model], given.epsilons, random, given.copies)
        means = pd.DataFrame(found).groupby("epsilon").mean().round(3).reset_index()
        print(case, means.to_string(index=False), sep="\n", flush=True)


if __name__ == "__main__":
    main()
