"""Survival curves beside statsmodels' Kaplan–Meier, and their bands beside the truth."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.survfunc import SurvfuncRight

import dprelease as dp
from dprelease import releases
from tests.samples import charges

COLUMNS = {
    "days": {"type": "integer", "min": 0, "max": 3000, "nullable": True},
    "years": {"type": "float", "min": 0, "max": 10},
    "died": {"type": "integer", "min": 0, "max": 1},
    "outcome": {"type": "category", "values": ["left", "relapse"]},
    "arm": {"type": "category", "values": ["old", "new", "empty"]},
}
SCHEMA = dp.Schema.from_dict({"unit": "row", "columns": COLUMNS})


def trial(size=2000, seed=0):
    random = np.random.default_rng(seed)
    death, exit = random.exponential(800, size), random.uniform(0, 2500, size)
    days, died = np.ceil(np.minimum(death, exit)), (death < exit) * 1
    arm, outcome = random.choice(["old", "new"], size), np.where(died, "relapse", "left")
    years = (days / 365).round(1)
    return pd.DataFrame(
        {"days": days, "years": years, "died": died, "outcome": outcome, "arm": arm}
    )


def register(ledger, rows, name="d"):
    return ledger.register(name, rows, SCHEMA, dp.Budget(10**6), public=True)


@pytest.mark.parametrize("time", ["days", "years"])
def test_without_noise_it_is_kaplan_meier(ledger, time):
    rows = trial()
    rows.loc[::40, "days"] = np.nan
    curves = releases.survival(register(ledger, rows), time, "died", by="arm", epsilon=1e6, seed=0)
    assert list(curves.table) == ["arm", "time", "survival", "low", "high"]
    for arm, group in rows.dropna(subset=time).groupby("arm"):
        exact = SurvfuncRight(group[time], group["died"])
        found = curves.at(exact.surv_times).query("arm == @arm")
        np.testing.assert_allclose(found["survival"], exact.surv_prob, atol=1e-5)
        middle = (exact.surv_prob > 0.3) & (exact.surv_prob < 0.8)
        widths = (found["high"] - found["low"]) / (2 * 1.96 * exact.surv_prob_se)
        assert widths[middle].between(0.95, 1.1).all()
        assert curves.medians.set_index("arm").loc[arm, "median"] == exact.quantile(0.5)
    assert curves.at(100).iloc[-1].tolist() == ["empty", 100, 1, 0, 1]


def test_curves_are_close_and_bands_hold(ledger):
    days, held, errors = np.arange(0, 2400, 20), [], []
    for seed in range(12):
        rows = trial(5000 if seed % 2 else 300, seed)
        data = register(ledger, rows, f"d{seed}")
        curve = releases.survival(data, "days", "died", epsilon=1, seed=seed).at(days)
        assert (curve[["survival", "low", "high"]].diff().iloc[1:] <= 0).all(axis=None)
        truth, exact = np.exp(-days / 800), SurvfuncRight(rows["days"], rows["died"])
        held.append((curve["low"] <= truth) & (truth <= curve["high"]))
        real = np.append(1, exact.surv_prob)[np.searchsorted(exact.surv_times, days, "right")]
        errors.append(np.abs(curve["survival"] - real)[days < 1200].max())
    assert np.mean(held) >= 0.95
    assert max(errors[1::2]) < 0.01


def test_a_peak_of_events_stays_inside_the_band(ledger):
    rows = trial(5000).assign(days=[365] * 2000 + [2000] * 3000, died=[1] * 2000 + [0] * 3000)
    curve = releases.survival(register(ledger, rows), "days", "died", epsilon=1, seed=0)
    found, truth = curve.at([300, 364, 365, 430]), [1, 1, 0.6, 0.6]
    assert ((found["low"] <= truth) & (truth <= found["high"] + 0.002)).all()
    assert found["survival"][[0, 3]].tolist() == pytest.approx([1, 0.6], abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "arm"}, "length of follow-up"),
        ({"event": "outcome"}, "which value"),
        ({"event": "outcome", "event_value": "dead"}, "no value 'dead'"),
        ({"by": "years"}, "`by` takes"),
    ],
)
def test_a_bad_request_costs_nothing(ledger, options, message):
    asked = {"time": "days", "event": "died", "epsilon": 1} | options
    with pytest.raises(dp.InputError, match=message):
        releases.survival(register(ledger, trial(9)), **asked)
    assert charges(ledger) == []


def test_the_command_and_its_evaluation(ledger, cli, tmp_path):
    trial().to_csv("d.csv", index=False)
    register(ledger, tmp_path / "d.csv")
    typed = "release survival d --time days --event outcome --event-value Relapse --by arm"
    done = cli(*typed.split(), "--epsilon", 1, "--name", "s", "--out", "s.csv", "--plot", "s.png")
    assert done.status == 0, done.err
    assert "Median survival where arm is old" in done.out + done.err
    assert pd.read_csv("s.csv")["arm"].unique().tolist() == ["old", "new", "empty"]
    assert (done := cli("evaluate", "s")).status == 0, done.err
