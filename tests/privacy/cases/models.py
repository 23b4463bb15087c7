"""Every model that `train` offers."""

from functools import partial

from diffprivlib import models
from sklearn.base import is_classifier

from dprelease.models import train
from dprelease.models.request import METHODS
from tests.privacy.case import table_cases

COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 6, "nullable": True},
    "sex": {"type": "category", "values": ["F", "M"]},
    "kind": {"type": "category", "values": ["b", "a"]},
}


def cases(model):
    name, target = type(model).__name__, "kind" if is_classifier(model) else None
    release = partial(train, estimator=model, features=["age", "sex"], target=target)
    return table_cases(f"models/{name}", COLUMNS, release, where=None, covers=(METHODS, name))


CASES = [
    cases(models.DecisionTreeClassifier(2))[0],
    *cases(models.GaussianNB()),
    cases(models.KMeans(3))[0],
    cases(models.LogisticRegression())[0],
    cases(models.PCA(2))[1],
    cases(models.RandomForestClassifier(3, max_depth=2))[1],
    cases(models.StandardScaler())[0],
]
