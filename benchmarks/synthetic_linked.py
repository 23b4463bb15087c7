"""Linked synthesis beside single tables that are linked at random, and one very large table."""

import argparse
import resource
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

import dprelease as dp
from dprelease import releases
from dprelease.releases.synthetic.evaluation import across
from dprelease.releases.synthetic.evaluation.linked import real_tables
from tests import tpch

STANDS_OUT = 3  # times the distance of a resample of the units
warnings.simplefilter("ignore", dp.PrivacyWarning)  # the data is public, and the budget ample


def number(low, high, kind="integer", **more):
    return {"type": kind, "min": low, "max": high, **more}


def liver(folder):
    """The Olmsted County study of fatty liver disease: patients, labs and diagnoses."""
    frames = {n: pd.read_csv(folder / f"{n}.csv.gz") for n in ("patients", "labs", "diagnoses")}
    flag, days = {"type": "category", "values": [0, 1]}, number(-20_000, 10_000)
    tests, events = (sorted(set(c)) for c in (frames["labs"].test, frames["diagnoses"].event))
    patients = {"age": number(0, 110), "male": flag, "futime": number(0, 10_000), "status": flag}
    patients |= {n: number(0, 300, "float", nullable=True) for n in ("weight", "height", "bmi")}
    labs = {"days": days, "test": {"type": "category", "values": tests}}
    tables = {
        "patients": {"key": "id", "columns": patients},
        "labs": {"columns": labs | {"value": number(0, 1000, "float")}},
        "diagnoses": {"columns": {"days": days, "event": {"type": "category", "values": events}}},
    }
    return frames, {"unit": {"column": "id"}, "tables": tables}


def orders(folder, scale):
    """TPC-H without its free text, and with round bounds on its amounts."""
    schema = yaml.safe_load(tpch.SCHEMA.read_text(encoding="utf-8"))
    bounds = {"c_acctbal": (-1000, 10_000), "o_totalprice": (0, 10**6), "l_quantity": (0, 50)}
    bounds |= {"l_extendedprice": (0, 200_000), "l_discount": (0, 0.1), "l_tax": (0, 0.1)}
    bounds |= {"l_partkey": (1, round(200_000 * scale)), "l_suppkey": (1, round(10_000 * scale))}
    for table in schema["tables"].values():
        for name, column in list(table.get("columns", {}).items()):
            if column["type"] == "text" or name == "o_shippriority":
                del table["columns"][name]
            column |= dict(zip(("min", "max"), bounds.get(name, ()), strict=False))
    del schema["tables"]["partsupp"]
    return tpch.generate(folder, scale), schema


def related(schema, frames):
    found = {}
    for name, link in schema.links.items():
        found[name] = across.Related(frames[name][list(schema.tables[name].columns)])
        if link.parent:
            keys = pd.Index(frames[link.parent][schema.links[link.parent].key.column])
            parents = keys.get_indexer(frames[name][link.by.column])
            assert parents.min() >= 0, f"{name} has an orphan"
            found[name] = found[name]._replace(parent=link.parent, parents=parents)
    return found


def single_tables(data, terms, seed):
    """Each table alone at default settings, with an equal share of the budget."""
    links, made = data.schema.links, {}
    share = {key: amount / len(links) for key, amount in terms.items()}
    for name, link in links.items():
        columns, bound = list(data.schema.tables[name].columns), 1 if link.one_per_unit else None
        release = releases.synthetic(data.table(name), columns, max_rows=bound, seed=seed, **share)
        made[name] = across.Related(release.table, link.parent)
    return made


def measure(source, described, options, scratch):
    ledger = dp.Ledger(Path(tempfile.mkdtemp(dir=scratch)) / "ledger.db")
    budget = dp.Budget(epsilon=10**6, delta=1000 * options.delta)
    data = ledger.register("data", source, dp.Schema.from_dict(described), budget, public=True)
    real, runs = real_tables(data), []
    terms = {"epsilon": options.epsilon} | ({"delta": options.delta} if options.delta else {})
    for seed in range(options.seed, options.seed + options.runs):
        random, began = np.random.default_rng(seed), time.process_time()
        release = releases.synthetic(data, seed=seed, **terms)
        print(f"{time.process_time() - began:.0f} CPU seconds: {release.record['table_rows']}")
        others = {"linked": related(data.schema, release.tables)}
        others["single"] = across.linked_at_random(single_tables(data, terms, seed), random)
        others["real at random"] = across.linked_at_random(real, random)
        others["resample"] = across.resampled(real, random)
        runs.append(across.distances(real, others, random))
    return pd.concat(runs).groupby(["kind", "table", "columns"], sort=False).mean()


def report(lines):
    clear = lines[lines["single"] > STANDS_OUT * lines["resample"]]
    print(f"{len(clear)} of {len(lines)} marginals stand out from resampling")
    for label, part in [*clear.groupby("kind"), ("all that stand out", clear), ("all", lines)]:
        means, halved = part.mean(), (part["linked"] <= part["single"] / 2).sum()
        figures = "  ".join(f"{name} {value:.3f}" for name, value in means.items())
        ratio = means["linked"] / means["single"]
        print(f"{label:30} {figures}  ratio {ratio:.2f}  halved {halved} of {len(part)}")


def write_large(path, rows):
    """Ten each of integers, amounts and labels, in groups of three that share a hidden cause."""
    random, labels = np.random.default_rng(0), [f"kind {n}" for n in range(12)]

    def batch(size):
        columns = {}
        for group in range(10):
            one, two, three = random.normal(size=size) + random.normal(size=(3, size))
            columns[f"n{group}"] = (50 + 10 * one).clip(0, 99).astype(int)
            columns[f"x{group}"] = np.exp(4 + two / 2).round(2)
            columns[f"c{group}"] = pa.array(labels).take((6 + 2 * three).clip(0, 11).astype(int))
        return pa.table(columns)

    with pq.ParquetWriter(path, batch(1).schema) as writer:
        for start in range(0, rows, 200_000):
            writer.write_table(batch(min(200_000, rows - start)))
    kinds = {"n": number(0, 99), "x": number(0, 10**5, "float")}
    kinds["c"] = {"type": "category", "values": labels}
    return {name: kinds[name[0]] for name in batch(1).column_names}


def large(rows, scratch):
    def done(what):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{what}: {time.process_time():.0f} CPU seconds so far, peak {peak:.2f} GB", flush=True
        )

    schema = dp.Schema(unit="row", columns=write_large(scratch / "large.parquet", rows))
    done("made up")
    ledger, budget = dp.Ledger(scratch / "ledger.db"), dp.Budget(epsilon=1, delta=1e-9)
    data = ledger.register("large", scratch / "large.parquet", schema, budget)
    done("registered")
    release = releases.synthetic(data, epsilon=1)
    done("released")
    release.save(scratch / "made.parquet")
    done(f"saved {pq.read_metadata(scratch / 'made.parquet').num_rows:,} rows")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--liver", type=Path, help="a folder with the study's three tables")
    parser.add_argument("--tpch", type=float, metavar="SCALE")
    parser.add_argument("--large", type=int, metavar="ROWS", help="of one table of 30 columns")
    parser.add_argument("--epsilon", type=float, default=1)
    parser.add_argument("--delta", type=float, default=0)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.large:
            large(options.large, Path(scratch))
        if options.liver:
            report(measure(*liver(options.liver), options, scratch))
        if options.tpch:
            report(measure(*orders(Path(scratch, "tpch"), options.tpch), options, scratch))


if __name__ == "__main__":
    main()
