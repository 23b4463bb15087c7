"""Synthetic tables on NIST's ACS excerpts: the k-marginal score, and rows that cannot occur."""

import argparse
import json
import resource
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import dprelease as dp
from dprelease import releases
from dprelease.predicate import parse_rule
from dprelease.releases.synthetic.evaluation import k_marginal

DEMOGRAPHIC = "AGEP SEX MSP RAC1P HOUSING_TYPE OWN_RENT EDU PINCP_DECILE DVET DEYE"
LEFT_OUT = {"simple": ("INDP", "WGTP", "PWGTP"), "all": ()}
# Features, epsilon, and the delta and score of the best entry in NIST's archive (national excerpt).
SETTINGS = [
    ("demographic", 1, 1e-9, 976),
    ("demographic", 10, 1e-9, 969),
    ("simple", 1, 1e-5, 851),
    ("simple", 10, 1e-5, 927),
    ("all", 1, 3.6e-6, 847),
    ("all", 10, 1e-5, 781),
]
STATES = {"ma": ("25",), "tx": ("48",)}
# What the data dictionary rules out, after NIST's consistency checks. No real row matches any.
RULES = [
    *(f"AGEP < 15 AND {name} <> 'N'" for name in ("MSP", "PINCP_DECILE", "INDP_CAT", "DVET")),
    *(f"AGEP < 15 AND {name} IS NOT NULL" for name in ("PINCP", "INDP")),
    *(f"AGEP >= 15 AND {name} = 'N'" for name in ("MSP", "PINCP_DECILE")),
    "AGEP >= 15 AND PINCP IS NULL",
    *(
        f"AGEP < {age} AND {name} <> 'N' OR AGEP >= {age} AND {name} = 'N'"
        for name, age in (("DPHY", 5), ("DREM", 5), ("EDU", 3))
    ),
    "AGEP < 15 AND EDU = '12'",
    "AGEP < 5 AND EDU NOT IN ('N', '1', '2', '3', '4')",
    "NOC >= NPF",
    "HOUSING_TYPE <> '1' AND NPF IS NOT NULL",
    "HOUSING_TYPE <> '1' AND NOC IS NOT NULL OR HOUSING_TYPE = '1' AND NOC IS NULL",
    "HOUSING_TYPE <> '1' AND OWN_RENT <> '0' OR HOUSING_TYPE = '1' AND OWN_RENT = '0'",
    "HOUSING_TYPE <> '1' AND WGTP > 0 OR HOUSING_TYPE = '1' AND WGTP = 0",
    "INDP IS NULL AND INDP_CAT <> 'N' OR INDP IS NOT NULL AND INDP_CAT = 'N'",
]

warnings.simplefilter("ignore", dp.PrivacyWarning)  # the data is public, and the budget ample


def described(name, codes):
    if "min" not in codes:
        return {"type": "category", "values": list(codes)}
    special = [int(code) for code in codes if code.isdigit()]
    column = {"min": min([codes["min"], *special]), "max": max([codes["max"], *special])}
    column |= {"type": "float", "decimals": 1} if name == "DENSITY" else {"type": "integer"}
    return column | ({"nullable": True, "missing": ["N"]} if "N" in codes else {})


def all_columns(folder, area):
    """From the public dictionary alone, which lists all three excerpts' areas and no industries."""
    entries = json.loads((folder / "acs_data_dictionary.json").read_text(encoding="utf-8"))
    codes = {name: entry.get("values") for name, entry in entries.items()}
    codes["INDP"] = {"N": "none", "min": 0, "max": 9999}
    national = {code[:2] for code in codes["PUMA"]}.difference(*STATES.values())
    codes["PUMA"] = [code for code in codes["PUMA"] if code[:2] in STATES.get(area, national)]
    return {name: described(name, values) for name, values in codes.items()}


def score(real, made, columns):
    weights = np.ones(len(real))
    cells = {
        name: k_marginal.cells(
            real[name], made[name], weights, ordered="min" in column, census="PUMA" in made
        )
        for name, column in columns.items()
    }
    return k_marginal.score(cells, weights)


def impossible(made, schema, rules):
    values, nulls = {}, {}
    for name, column in schema.columns.items():
        cells = made[name].astype(str).map(column.labels.index) if column.listed else made[name]
        values[name], nulls[name] = cells.fillna(0).to_numpy(float), cells.isna().to_numpy()
    return parse_rule(" OR ".join(rules), schema).mask(values, nulls)


def run(folder, scratch, area, setting, seed, listed):
    features, epsilon, delta, _ = setting
    columns = all_columns(folder, area)
    names = DEMOGRAPHIC.split() if features == "demographic" else list(columns)
    unused = {*columns}.difference(names).union(LEFT_OUT.get(features, ()))
    columns = {name: column for name, column in columns.items() if name not in unused}
    rules = [rule for rule in RULES if unused.isdisjoint(rule.split())]
    schema = dp.Schema(unit="row", columns=columns, impossible=rules if listed else ())
    ledger = dp.Ledger(Path(tempfile.mkdtemp(dir=scratch)) / "ledger.db")
    budget = dp.Budget(epsilon=100, delta=0.01)
    data = ledger.register("acs", folder / f"acs_{area}2019.csv.gz", schema, budget, public=True)
    start = time.process_time()
    made = releases.synthetic(data, epsilon=epsilon, delta=delta, seed=seed).table
    seconds = time.process_time() - start
    return {
        "score": score(data.private_rows(), made, columns),
        "impossible %": 100 * impossible(made, schema, rules).mean(),
        "CPU s": seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds the folder `tables`")
    parser.add_argument("--areas", nargs="+", choices=["national", *STATES], default=["national"])
    parser.add_argument("--settings", nargs="+", type=int, choices=range(6), default=range(6))
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--listed", action="store_true", help="put the rules in the schema")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for area in options.areas:
            for setting in (SETTINGS[index] for index in options.settings):
                runs = pd.DataFrame(
                    run(options.data / "tables", scratch, area, setting, seed, options.listed)
                    for seed in range(100, 100 + options.trials)
                )
                best = f" (best entry {setting[3]})" if area == "national" else ""
                print(f"{area}, {setting[0]} features, epsilon {setting[1]}{best}")
                for name, values in runs.items():
                    print(f"  {name}: {values.mean():.2f} {values.round(2).tolist()}", flush=True)
    print(f"Peak GB: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f}")


if __name__ == "__main__":
    main()
