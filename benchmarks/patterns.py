"""How much of the true top 50 each of our methods finds, and CPU time beside mlxtend."""

import argparse
import json
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from mlxtend.frequent_patterns import fpgrowth
from scipy import sparse

import dprelease as dp
from dprelease import releases
from dprelease.evaluation.honesty import by_size, worst_coverage
from dprelease.releases.patterns import METHODS
from dprelease.releases.patterns.scoring import Score, score, true_supports

TOP = 50
LISTED = 300  # true patterns that are known, so that near misses have a true support too
EXACT = 10**6
BASKETS = ["retail", "groceries", "mushroom", "bms_webview1"]
SEQUENCES = ["msnbc", "fifa", "sign"]
PARTS = ["itemsets", "sequences", "subgraphs", "places", "speed"]

warnings.simplefilter("ignore", dp.PrivacyWarning)  # the data is public, and the budget ample
names = (f"n{number}" for number in count())


def register(ledger, rows, unit, columns):
    schema = dp.Schema(unit=unit, columns=columns)
    return ledger.register(next(names), rows, schema, dp.Budget(epsilon=EXACT), public=True)


def listed(values):
    return {"type": "category", "values": sorted(set(values))}


def register_baskets(ledger, rows):
    unit = {"column": "basket", "max_rows": 300}
    return register(ledger, rows, unit, {"item": listed(rows["item"])})


def one_hot(rows):
    """Sparse, as mlxtend advises for many items."""
    items, labels = pd.factorize(rows["item"])
    matrix = sparse.csc_array((np.ones(len(rows), bool), (rows["basket"], items)))
    return pd.DataFrame.sparse.from_spmatrix(matrix.astype(np.int8)).astype("Sparse[bool]"), labels


def as_truth(supports):
    patterns = [json.dumps(pattern, ensure_ascii=False) for pattern in supports]
    return pd.DataFrame({"pattern": patterns, "support": list(supports.values())})


def true_itemsets(rows):
    """By mlxtend, lowering the support until enough itemsets pass."""
    counts, baskets = rows["item"].value_counts(), rows["basket"].nunique()
    table, labels = one_hot(rows[rows["item"].isin(counts.index[:LISTED])])
    least, found = counts.iloc[4], []
    while len(found) < 3 * TOP:
        least *= 0.7
        found = fpgrowth(table, least / baskets)
    supports = {
        tuple(sorted(labels[list(items)].tolist())): round(share * len(table))
        for share, items in found.itertuples(index=False)
    }
    return as_truth(supports)


def true_runs(rows, match):
    """Counts every run, one length at a time, that extends one still among the best."""
    sequences = rows.sort_values("position").groupby("sequence")["item"].agg(tuple)
    starts = [range(len(items) if match == "substrings" else 1) for items in sequences]
    best = {}
    for length in range(1, 21):
        level = Counter()
        for items, places in zip(sequences, starts, strict=True):
            level.update({items[at : at + length] for at in places if at + length <= len(items)})
        best = dict((level + Counter(best)).most_common(LISTED))
        starts = [
            [at for at in places if items[at : at + length] in best]
            for items, places in zip(sequences, starts, strict=True)
        ]
    return as_truth(best)


def compare(title, sets, options, kind, epsilons, **request):
    """`sets` gives each data set's name, a way to register it, and its true patterns."""
    methods = [name for name, method in METHODS.items() if kind in method.traits]
    scores, tables = [], defaultdict(list)
    for name, data, truth in sets:
        for method in filter(lambda method: options.method in (None, method), methods):
            for epsilon in options.epsilon or epsilons:
                for seed in range(options.runs):
                    terms = {"epsilon": epsilon, "seed": seed}
                    release = releases.patterns(data, kind, method=method, **request, **terms)
                    scores.append((epsilon, method, name, *score(release, truth)))
                    exact = true_supports(release, truth)
                    tables[epsilon, method, name].append(release.table.assign(exact=exact))
    frame = pd.DataFrame(scores, columns=["epsilon", "method", "data", *Score._fields])
    report = pd.concat(
        {
            figure: frame.pivot_table(figure, ["epsilon", "method"], "data", dropna=False).pipe(
                lambda table: table.assign(mean=table.mean(axis=1))
            )
            for figure in Score._fields
        },
        axis=1,
    )
    print(f"\n{title}: the share of the true top found, the supports' median relative error,")
    print(f"and their intervals' coverage\n{report.round(2).to_string()}")
    honesty = pd.DataFrame({key: pooled(pd.concat(runs)) for key, runs in tables.items()}).T
    print(honesty.groupby(level=[0, 1]).agg(["min", "median", "max"]).round(2).to_string())


def pooled(table):
    """Over all runs on one data set. The groups are tenths by true support."""
    table = table[table["exact"] > 0]
    sizes = by_size(table["exact"], table["support"], table["low"], table["high"])
    return {
        "bias": (table["support"] - table["exact"]).mean() / table["exact"].mean(),
        "worst group's coverage": worst_coverage(sizes),
        "half-width": ((table["high"] - table["low"]) / 2 / table["exact"]).median(),
    }


def itemsets(ledger, options):
    tables = {name: pd.read_csv(options.data / "baskets" / f"{name}.csv.gz") for name in BASKETS}
    sets = [(n, register_baskets(ledger, rows), true_itemsets(rows)) for n, rows in tables.items()]
    compare("Itemsets", sets, options, "itemsets", [0.25, 1])


def sequences(ledger, options):
    unit = {"column": "sequence", "max_rows": 300, "first_by": "position"}
    loaded = []
    for name in SEQUENCES:
        rows = pd.read_csv(options.data / "sequences" / f"{name}.csv.gz")
        columns = {"item": listed(rows["item"]), "position": {"type": "integer", "min": 0}}
        loaded.append((name, register(ledger, rows, unit, columns), rows))
    for match in ("substrings", "prefixes"):
        sets = [(name, data, true_runs(rows, match)) for name, data, rows in loaded]
        compare(match.title(), sets, options, "sequences", [0.25, 1], match=match)


def nearly_exact(ledger, rows, unit, columns, kind):
    """Our own miner, with noise far below one record. The tests check it against brute force."""
    data = register(ledger, rows, unit, columns)
    return releases.patterns(data, kind, top=3 * TOP, epsilon=EXACT, seed=0).table


def copied(rows, unit, times):
    span = rows[unit].max() + 1
    return pd.concat([rows.assign(**{unit: rows[unit] + copy * span}) for copy in range(times)])


def subgraphs(ledger, options):
    rows = pd.read_csv(options.data / "graphdb" / "mutag.csv.gz")
    label = listed([*rows["source_label"], *rows["target_label"]])
    columns = {
        "source": {"type": "integer"},
        "target": {"type": "integer"},
        "source_label": label,
        "target_label": label,
    }
    schema = {"column": "graph", "max_rows": 300}, columns
    sets = [
        (name, register(ledger, table, *schema), nearly_exact(ledger, table, *schema, "subgraphs"))
        for name, table in {"mutag": rows, "mutag × 10": copied(rows, "graph", 10)}.items()
    ]
    compare("Subgraphs", sets, options, "subgraphs", [0.25, 1, 10])


def places(ledger, options):
    """Eleven people are too few to hide among, so the unit is one person's track for one day."""
    rows = pd.read_csv(options.data / "trajectories" / "geolife.csv.gz", parse_dates=["time"])
    local_day = (rows["time"] + pd.Timedelta(hours=8)).dt.date
    rows["track"] = rows.groupby(["user", local_day]).ngroup()
    print(f"\nGeoLife has {rows['track'].nunique()} tracks, each of one person on one day")
    unit = {"column": "track", "max_rows": 20_000}
    maps = {"city": (116, 116.8, 39.6, 40.3), "world": (-180, 180, -90, 90)}
    inside = rows["lon"].between(*maps["city"][:2]) & rows["lat"].between(*maps["city"][2:])
    rows = rows[inside].drop(columns="user")
    sets = []
    for name, (west, east, south, north) in maps.items():
        columns = {
            "lon": {"type": "float", "min": west, "max": east},
            "lat": {"type": "float", "min": south, "max": north},
            "time": {"type": "datetime"},
        }
        truth = nearly_exact(ledger, rows, unit, columns, "places")
        sets.append((name, register(ledger, rows, unit, columns), truth))
        print(f"On a map of the {name}: {len(truth)} true places")
    compare("Places", sets, options, "places", [10, 30, 100])


def seconds(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def speed(ledger, options):
    rows = pd.read_csv(options.data / "baskets" / "retail.csv.gz")
    least = true_itemsets(rows)["support"].nlargest(TOP).min()
    # mlxtend makes its table dense, which for all items takes 11 GB. It gets the frequent ones.
    frequent = rows[rows.groupby("item")["item"].transform("size") >= least]
    encoding, (table, _) = seconds(one_hot, frequent)
    mining, found = seconds(fpgrowth, table, (least - 0.5) / len(table))
    print(
        f"\nCPU seconds on retail. mlxtend finds {len(found)} itemsets of support {least} or more"
    )
    print(f"mlxtend: {encoding:.2f} to encode the rows, {mining:.2f} for FP-growth")
    for times in (1, 10):
        loading, data = seconds(register_baskets, ledger, copied(rows, "basket", times))
        spent = {
            method: round(seconds(releases.patterns, data, method=method, epsilon=1)[0], 2)
            for method in ("auto", "privbasis", "noisecut")
        }
        baskets = times * rows["basket"].nunique()
        print(f"{baskets:,} baskets: {loading:.2f} to register, then {spent}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--method", choices=list(METHODS))
    parser.add_argument("--epsilon", type=float, nargs="+")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ledger = dp.Ledger(Path(scratch) / "ledger.db")
        for part in (itemsets, sequences, subgraphs, places, speed):
            if options.only in (None, part.__name__):
                part(ledger, options)


if __name__ == "__main__":
    main()
