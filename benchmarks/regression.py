"""Regression and survival curves, beside diffprivlib and the fit without noise.

python -m benchmarks.regression DIR [noise] [coverage] [accuracy] [survival] [scale]
"""

import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import dprelease as dp
from dprelease import releases

DELTA = 1e-6
FOLDER = Path(tempfile.mkdtemp())


def register(rows: Any, columns: dict[str, Any]) -> Any:
    ledger = dp.Ledger(Path(tempfile.mkdtemp(dir=FOLDER)) / "ledger.db")
    schema = dp.Schema.from_dict({"unit": "row", "columns": columns})
    return ledger.register("data", rows, schema, dp.Budget(10**4, 0.01), public=True)


def number(low: float, high: float) -> dict[str, Any]:
    return {"type": "float", "min": low, "max": high}


def category(values: Any) -> dict[str, Any]:
    return {"type": "category", "values": sorted(set(values))}


def census(folder: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    rows = pd.read_csv(folder / "tables/acs_national2019.csv.gz", na_values="N")
    rows = rows[["AGEP", "SEX", "EDU", "MSP", "PINCP", "NOC"]].fillna({"NOC": 0}).dropna()
    rows = rows[rows["PINCP"] > 0].astype({"EDU": int, "MSP": int})
    rows = rows.assign(SEX=rows["SEX"].astype(str), MSP=rows["MSP"].astype(str))
    columns = {"AGEP": number(0, 99), "PINCP": number(-9000, 1_500_000), "NOC": number(0, 19)}
    columns["EDU"] = {"type": "integer", "min": 1, "max": 12}
    rows["RICH"], columns["RICH"] = (rows["PINCP"] > 50_000) * 1, number(0, 1)
    return rows, columns | {name: category(rows[name]) for name in ("SEX", "MSP")}


def reference(formula: str, family: str, rows: pd.DataFrame) -> Any:
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    kinds = {"linear": "Gaussian", "logistic": "Binomial", "poisson": "Poisson"}
    return smf.glm(formula, rows, family=getattr(sm.families, kinds[family])()).fit(cov_type="HC0")


def noise(folder: Path, runs: int = 40) -> None:
    """The median over terms of the RMS distance from the exact fit, in its standard errors."""
    from diffprivlib.models import LinearRegression

    rows, columns = census(folder)
    data = register(rows, columns)
    for education in ("EDU", "C(EDU)"):
        formula = f"np.log(PINCP) ~ AGEP + SEX + {education} + MSP"
        exact = reference(formula, "linear", rows)
        X, y = exact.model.exog[:, 1:], exact.model.endog
        peer = LinearRegression(epsilon=1, bounds_X=(X.min(0), X.max(0)), bounds_y=(0, 14.3))
        fits = {
            f"delta {delta:g}": [
                releases.regression(data, formula, epsilon=1, delta=delta, seed=seed).params[
                    exact.params.index
                ]
                for seed in range(runs)
            ]
            for delta in (DELTA, 0)
        } | {"diffprivlib": [np.append(peer.fit(X, y).intercept_, peer.coef_) for _ in range(runs)]}
        for name, found in fits.items():
            errors = np.sqrt(((np.array(found) - exact.params.values) ** 2).mean(0)) / exact.bse
            print(
                f"noise, {len(errors)} terms, {name}: {errors.median():.3g}, "
                f"worst {errors.max():.3g}"
            )


def coverage(folder: Path, runs: int = 50) -> None:
    """Samples with replacement from the excerpt, whose own fit is then the truth."""
    rows, columns = census(folder)
    models = {"linear": "np.log(PINCP)", "logistic": "RICH", "poisson": "NOC"}
    formulas = {family: f"{left} ~ AGEP + SEX + EDU + MSP" for family, left in models.items()}
    formulas |= {f"{family} few": text.removesuffix(" + MSP") for family, text in formulas.items()}
    truths = {key: reference(text, key.split()[0], rows) for key, text in formulas.items()}
    for size in (2000, 20_000):
        found: dict[Any, list[Any]] = {}
        for seed in range(runs):
            data = register(rows.sample(size, replace=True, random_state=seed), columns)
            for key, formula in formulas.items():
                delta, truth = 0 if " " in key else DELTA, truths[key]
                fit = releases.regression(
                    data, formula, family=key.split()[0], epsilon=1, delta=delta, seed=seed
                )
                table = fit.table.set_index("term").loc[truth.params.index]
                held = (table["low"] <= truth.params) & (truth.params <= table["high"])
                width = table["std_error"] / truth.bse * (size / len(rows)) ** 0.5
                lost = table.index.isin(fit.record["undetermined"])
                found.setdefault((key, delta), []).append([held, width, lost])
        for (key, delta), results in found.items():
            held, width, lost = np.array(results).transpose(1, 0, 2)
            print(
                f"coverage, {size} rows, {key}, delta {delta:g}: {held.mean():.1%}, worst term "
                f"{held.mean(0).min():.0%}, errors {np.median(width):.2f} of those without noise, "
                f"{lost.mean():.0%} undetermined, the rest hold {held[lost == 0].mean():.1%}"
            )


def accuracy(folder: Path, runs: int = 8) -> None:
    """Adult's own split, with every column but the weight and the repeat of education."""
    from diffprivlib import models
    from sklearn.linear_model import LogisticRegression

    from dprelease.models import train

    rows = pd.read_csv(folder / "tables/adult.csv.gz").fillna("unknown")
    rows = rows.drop(columns=["fnlwgt", "education"]).rename(columns=lambda c: c.replace("-", "_"))
    highs = {"age": 100, "education_num": 16, "capital_gain": 10**5, "capital_loss": 5000}
    highs["hours_per_week"] = 100
    columns = {c: number(0, highs[c]) if c in highs else category(rows[c]) for c in rows}
    known, test, features = rows[:32561], rows[32561:], list(rows.columns[:-1])
    data, formula = register(known, columns), f"income ~ {' + '.join(features)}"
    scores: dict[str, list[float]] = {}
    for seed in range(runs):
        for delta in (DELTA, 0):
            fit = releases.regression(
                data, formula, family="logistic", epsilon=1, delta=delta, seed=seed
            )
            right = (fit.predict(test) > 0.5) == (test["income"] == ">50K")
            scores.setdefault(f"regression, delta {delta:g}", []).append(right.mean())
        model = train(
            data,
            models.LogisticRegression(),
            features=features,
            target="income",
            epsilon=1,
            seed=seed,
        )
        scores.setdefault("train", []).append((model.predict(test) == test["income"]).mean())
        X, unseen = model.encode(known), model.encode(test)
        peer = models.LogisticRegression(epsilon=1, data_norm=len(features) ** 0.5)
        scores.setdefault("diffprivlib", []).append(
            peer.fit(X, known["income"]).score(unseen, test["income"])
        )
    exact = LogisticRegression(C=100, solver="newton-cholesky").fit(X, known["income"])
    for name, found in (scores | {"without noise": [exact.score(unseen, test["income"])]}).items():
        print(f"accuracy, {name}: {np.mean(found):.2%}, least {min(found):.2%}")


def kaplan_meier(rows: pd.DataFrame, days: Any) -> tuple[Any, Any]:
    """Survival and the share still at risk, on every day."""
    leaving = np.bincount(rows["futime"], minlength=len(days))
    at_risk = leaving[::-1].cumsum()[::-1]
    events = np.bincount(rows["futime"], rows["status"], len(days))
    return np.cumprod(1 - events / at_risk.clip(1)), at_risk / len(rows)


def survival(folder: Path, runs: int = 100) -> None:
    days, random = np.arange(7501), np.random.default_rng(0)
    death, exit = random.weibull(0.8, 10**5) * 1500, random.uniform(0, 7500, 10**5)
    made_up = {"futime": np.minimum(death, exit).astype(int), "status": (death < exit) * 1}
    studies = {
        "liver study": pd.read_csv(folder / "linked/patients.csv.gz")[["futime", "status"]],
        "Weibull": pd.DataFrame(made_up),
    }
    columns = {"futime": {"type": "integer", "min": 0, "max": 7500}, "status": number(0, 1)}
    for name, rows in studies.items():
        truth, errors, held = kaplan_meier(rows, days)[0], [], []
        for seed in range(runs):
            sample = rows.sample(5000, replace=True, random_state=seed)
            curve = releases.survival(
                register(sample, columns), "futime", "status", epsilon=1, seed=seed
            ).at(days)
            exact, at_risk = kaplan_meier(sample, days)
            errors.append(np.abs(curve["survival"] - exact)[at_risk >= 0.1].max())
            held.append(((curve["low"] <= truth) & (truth <= curve["high"]))[at_risk >= 0.1].mean())
        print(
            f"survival, {name}: largest error {np.median(errors):.4f} in the median run, within "
            f"0.01 in {np.mean(np.array(errors) <= 0.01):.0%}, band holds {np.mean(held):.1%}"
        )


def scale(folder: Path, size: int = 10**7) -> None:
    """Run this part alone, since it reports the process's peak memory."""
    random, path = np.random.default_rng(0), FOLDER / "rows.parquet"
    numbers, levels = [f"x{i}" for i in range(13)], [f"c{i}" for i in range(4)]
    fields = [(name, pa.float32()) for name in [*numbers, "y"]] + [(c, pa.int8()) for c in levels]
    with pq.ParquetWriter(path, pa.schema(fields)) as writer:
        for _ in range(size // 250_000):
            x = random.standard_normal((13, 250_000), np.float32)
            c = random.integers(10, size=(4, 250_000), dtype=np.int8)
            y = x.sum(0) / 10 + c[0] / np.float32(10) + random.standard_normal(250_000, np.float32)
            writer.write_table(pa.table([*x, y, *c], schema=writer.schema))
    columns = {name: number(-20, 20) for name in [*numbers, "y"]} | {
        c: category(range(10)) for c in levels
    }
    formula, start = f"y ~ {' + '.join(numbers + levels)}", time.process_time()
    data = register(path, columns)
    loaded = time.process_time()
    fit = releases.regression(data, formula, epsilon=1, delta=DELTA)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"scale, {len(fit.table)} terms: {loaded - start:.0f} s to register, "
        f"{time.process_time() - loaded:.0f} s to fit, {memory:.2f} GB"
    )

    def batches() -> Any:
        for batch in pq.ParquetFile(path).iter_batches(8192):
            dummies = [batch[c].to_numpy() == np.arange(1, 10)[:, None] for c in levels]
            yield (
                np.vstack([np.ones(len(batch)), *(batch[x].to_numpy() for x in numbers), *dummies]),
                batch["y"].to_numpy(),
            )

    start = time.process_time()
    products = sum(np.column_stack([X @ X.T, X @ y]) for X, y in batches())
    exact = np.linalg.solve(products[:, :-1], products[:, -1])
    sum(scores @ scores.T for X, y in batches() for scores in [X * (y - exact @ X)])
    print(f"scale, two streamed passes of numpy: {time.process_time() - start:.0f} s")
    part = next(pq.ParquetFile(path).iter_batches(size // 20)).to_pandas()
    import statsmodels.formula.api as smf

    start = time.process_time()
    smf.ols(formula, part.astype(dict.fromkeys(levels, "category"))).fit(cov_type="HC0")
    print(f"scale, statsmodels, 20 times a twentieth: {20 * (time.process_time() - start):.0f} s")
    path.unlink()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[2:] or ["noise", "coverage", "accuracy", "survival"]:
        globals()[part](Path(sys.argv[1]))
