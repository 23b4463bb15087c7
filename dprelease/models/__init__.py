"""diffprivlib's models, fitted under dprelease's meter, and its tools, paid for from the ledger.

The tools are external spends. They treat the number of rows as public and draw floating-point
noise, so their guarantee is diffprivlib's own, and the audit says so.
"""

from importlib.util import find_spec

from dprelease.errors import InputError

if find_spec("diffprivlib") is None:
    raise InputError("This needs an extra: pip install 'dprelease[models]'")

from dprelease.models.accountant import LedgerAccountant
from dprelease.models.request import train
from dprelease.models.result import Model

__all__ = ["LedgerAccountant", "Model", "train"]
