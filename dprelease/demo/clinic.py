"""A made-up clinic of three linked tables, the same each time. Nobody in it exists."""

import numpy as np
import pandas as pd

PATIENTS = 10_000


def clinic_tables() -> dict[str, pd.DataFrame]:
    """Pressure rises by 0.5 a year of age and by 6 for a smoker, whose death rate is double."""
    random = np.random.default_rng(0)
    age, smokes = random.integers(18, 96, PATIENTS), random.random(PATIENTS) < 0.3
    life = random.exponential(1 / (0.002 * np.exp(0.05 * age) * (1 + smokes)))
    watched = random.uniform(5, 10, PATIENTS)
    patients = pd.DataFrame(
        {
            "patient": np.arange(PATIENTS),
            "age": age,
            "sex": random.choice(["F", "M"], PATIENTS),
            "smoker": np.where(smokes, "yes", "no"),
            "pressure": random.normal(100 + 0.5 * age + 6 * smokes, 12).round().astype(int),
            "years": np.minimum(life, watched).round(2),
            "died": (life < watched).astype(int),
        }
    )
    visitors = np.repeat(np.arange(PATIENTS), random.geometric(1 / (1 + age / 20)))
    wards = random.choice(3, len(visitors), p=[0.6, 0.25, 0.15])
    visits = pd.DataFrame(
        {
            "visit": np.arange(len(visitors)),
            "patient": visitors,
            "day": np.datetime64("2024-01-01") + random.integers(0, 366, len(visitors)),
            "ward": np.array(["general", "heart", "lungs"])[wards],
            "cost": random.gamma(4, np.array([25, 60, 40])[wards]).round(2),
        }
    )
    prescribed = np.repeat(np.arange(len(visitors)), random.poisson(0.7, len(visitors)))
    prescriptions = pd.DataFrame(
        {
            "visit": prescribed,
            "drug": random.choice(["aspirin", "insulin", "statin"], len(prescribed)),
            "packs": random.integers(1, 4, len(prescribed)),
        }
    )
    return {"patients": patients, "visits": visits, "prescriptions": prescriptions}
