"""diffprivlib's models and tools, paid for from the ledger.

These are external spends. diffprivlib treats the number of rows and the classes as public and draws
floating-point noise, so the guarantee is diffprivlib's own, and the audit says so.
"""

from importlib.util import find_spec

from dprelease.errors import InputError

if find_spec("diffprivlib") is None:
    raise InputError("This needs an extra: pip install 'dprelease[models]'")

from dprelease.models.accountant import LedgerAccountant
from dprelease.models.request import train
from dprelease.models.result import Model

__all__ = ["LedgerAccountant", "Model", "train"]
