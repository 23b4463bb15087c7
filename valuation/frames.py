"""Which models take the columns as the user knows them, in place of a matrix of numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder


def takes_named_columns(model: Any) -> bool:
    """Whether some step picks columns by name or type, or encodes categories for itself."""
    for part in model.get_params().values():
        if isinstance(part, OneHotEncoder | OrdinalEncoder | TargetEncoder):
            return True
        if isinstance(part, ColumnTransformer) and any(_by_name(t[2]) for t in part.transformers):
            return True
    return False


def may_take_named_columns(model: Any) -> bool:
    return any(isinstance(part, Pipeline) for part in (model, *model.get_params().values()))


def tolerant_of_new_categories(model: Any) -> dict[str, Any]:
    """Parameters for encoders that would refuse a category which a small coalition lacks."""
    changes: dict[str, Any] = {}
    for name, part in model.get_params().items():
        if isinstance(part, OneHotEncoder) and part.handle_unknown == "error":
            changes[f"{name}__handle_unknown"] = "ignore"
        elif isinstance(part, OrdinalEncoder) and part.handle_unknown == "error":
            changes[f"{name}__handle_unknown"] = "use_encoded_value"
            changes[f"{name}__unknown_value"] = np.nan if part.encoded_missing_value == -1 else -1
    return changes


def _by_name(columns: Any) -> bool:
    ends = [columns.start, columns.stop] if isinstance(columns, slice) else columns
    return callable(columns) or any(isinstance(each, str) for each in pd.Series(ends))
