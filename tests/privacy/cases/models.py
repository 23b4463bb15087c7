"""Every model that `train` offers."""

from functools import partial

import numpy as np
import pandas as pd
from diffprivlib import models
from sklearn.base import is_classifier

from dprelease.metering.scanning import row_blocks
from dprelease.models import Model, arrays, train
from dprelease.models.features import LABEL
from dprelease.models.request import METHODS
from dprelease.release import Output, Procedure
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


def choose_classes(data, **terms):
    """The step that only a caller's own arrays reach, on rows that the tester can vary."""

    def run(meter, rows):
        lists = np.array([[True, False], [True, True]])
        chosen = arrays._choose(meter, row_blocks(rows, [LABEL]), lists, [0, 1])
        return Output(pd.DataFrame({"list": [chosen]}))

    plan = Procedure(result=Model, method="classes", parameters={}, columns=["list"], run=run)
    return data.release(plan, **terms)


CASES = [
    table_cases("models/classes", {LABEL: COLUMNS["kind"]}, choose_classes, where=None)[0],
    cases(models.DecisionTreeClassifier(2))[0],
    *cases(models.GaussianNB()),
    cases(models.KMeans(3))[0],
    cases(models.LogisticRegression())[0],
    cases(models.PCA(2))[1],
    cases(models.RandomForestClassifier(3, max_depth=2))[1],
    cases(models.StandardScaler())[0],
]
