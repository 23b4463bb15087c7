"""Every error that dprelease raises. All derive from `Error`."""

from dprelease.accounting.errors import BudgetExceeded
from dprelease.mechanisms.errors import Error, InputError

__all__ = [
    "BudgetExceeded",
    "DataChanged",
    "Error",
    "InputError",
    "LedgerError",
    "MeterError",
    "NameTaken",
    "OutOfRoom",
    "PrivacyWarning",
    "ReleaseLost",
    "SchemaError",
    "SourceUnavailable",
    "VerificationFailed",
]


class SchemaError(InputError):
    """A schema is incomplete or contradicts itself."""


class DataChanged(InputError):
    """The rows are not the ones that the ledger knows. Nothing was spent."""


class SourceUnavailable(InputError):
    """The data's server, or the library that reads it, is out of reach. Nothing was spent."""


class NameTaken(InputError):
    """A release's name already stands for another request. Nothing was spent."""


class LedgerError(Error):
    """The ledger cannot be opened, read or written."""


class VerificationFailed(LedgerError):
    """The ledger's entries, totals or stored outputs are not what was written."""


class OutOfRoom(Error):
    """There is not enough memory or temporary disk space to hold the rows."""


class ReleaseLost(Error):
    """A paid release was interrupted and can no longer be finished. The charge stands."""


class MeterError(Error):
    """A method asked for more than its charge covers, and was stopped: a bug in that method."""


class PrivacyWarning(UserWarning):
    """What was asked is allowed, but protects less than one might assume."""
