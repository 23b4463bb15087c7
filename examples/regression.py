"""A logistic regression on the Adult census data, and survival curves of a made-up trial."""

import numpy as np
import pandas as pd

import dprelease as dp
from dprelease import releases
from dprelease.demo import ADULT, ADULT_SCHEMA

ledger = dp.Ledger("regression.db")
adult = ledger.register("adult", ADULT, dp.Schema.load(ADULT_SCHEMA), dp.Budget(1, 1e-6))

formula = "income ~ age + I((age - 45) ** 2) + sex + race"
fit = releases.regression(adult, formula, family="logistic", epsilon=1, name="income")
print(fit)
fit.plot("income.png")
print(fit.predict(pd.DataFrame({"age": [25, 50], "sex": "Female", "race": "White"})))

random = np.random.default_rng(0)
arm = random.choice(["placebo", "drug"], 4000)
death, last_seen = (
    random.exponential(np.where(arm == "drug", 900, 600)),
    random.uniform(0, 2000, 4000),
)
rows = pd.DataFrame(
    {"arm": arm, "days": np.ceil(np.minimum(death, last_seen)), "died": 1 * (death < last_seen)}
)
columns = {
    "arm": {"type": "category", "values": ["placebo", "drug"]},
    "days": {"type": "integer", "min": 0, "max": 2000, "label": "Days since entry"},
    "died": {"type": "integer", "min": 0, "max": 1, "label": "death"},
}
trial = ledger.register("trial", rows, dp.Schema(unit="row", columns=columns), dp.Budget(1))

curves = releases.survival(trial, "days", "died", by="arm", epsilon=1, name="curves")
print(curves.medians)
print(curves.at([365, 730]))
curves.plot("curves.png")
