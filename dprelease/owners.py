"""Which data sets a file or DataFrame belongs to."""

from typing import Any

from dprelease.curator import Ledger
from dprelease.runtime.recognition import private_owner, registered_as


def owners(ledger: Ledger, data: Any) -> list[str]:
    """Those registered at this path, or with this content in any of their versions."""
    with ledger._store.reading() as connection:
        return registered_as(connection, data)


def budget_holder(ledger: Ledger, data: Any) -> str | None:
    """The data set that `data` is, or a private one of which it is a copy or a part."""
    return next(iter(owners(ledger, data)), None) or private_owner(ledger._store, data)
