"""By group the values are the release. By row the summary is, and the values stay private."""

from functools import partial

import pandas as pd

from dprelease import valuation
from tests.privacy.case import table_cases

COLUMNS = {
    "x": {"type": "float", "min": 0, "max": 4},
    "colour": {"type": "category", "values": ["red", "blue"], "nullable": True},
    "source": {"type": "category", "values": ["a", "b"]},
    "label": {"type": "category", "values": ["no", "yes"]},
    "amount": {"type": "integer", "min": 0, "max": 9, "nullable": True},
}
VALIDATION = pd.DataFrame(
    {"x": [0.5, 3.5], "colour": ["red", "blue"], "label": ["no", "yes"], "amount": [1, 7]}
)
# Rows that vary within their cells, so that a model's summary also buys the total pull.
VARIED = pd.DataFrame(
    [
        {"x": step / 10, "colour": ["red", "blue"][step % 2], "label": label, "amount": step // 5}
        for step in range(40)
        for label in ["yes" if step + step % 3 * 8 > 28 else "no"]
    ]
)
# Labels that only a forest can predict.
CROSSED = pd.DataFrame(
    {
        "x": step / 15,
        "colour": ["red", "blue"][step % 2],
        "label": ["no", "yes"][(step + step // 30) % 2],
    }
    for step in range(60)
)


def release(data, *, method, by, target="label", validation=VALIDATION, **terms):
    few = {"permutations": 2, "learning_rate": 0.1} if valuation.METHODS[method].sampled else {}
    result = valuation.value(
        data, target=target, validation=validation, by=by, method=method, **few, **terms
    )
    return getattr(result, "release", result)


def cases(name, method, **arguments):
    return table_cases(
        f"valuation/{name}",
        COLUMNS,
        partial(release, method=method, **arguments),
        where="x < 3",
        covers=(valuation.METHODS, method),
    )


CASES = [
    *(case for method in ("loo", "tknn") for case in cases(method, method, by="source")),
    # The others buy the same summary, and differ only in what they compute from it.
    *(cases(m, m, by="source")[0] for m in valuation.METHODS if m not in ("loo", "tknn")),
    cases("forest", "tknn", by="source", validation=CROSSED)[1],
    *cases("by-row", "tknn", by=None),
    *cases("by-row-regression", "knn", by=None, target="amount"),
    *cases("by-row-tilted", "loo", by=None, validation=VARIED),
    *cases("by-row-tilted-regression", "loo", by=None, target="amount", validation=VARIED),
]
