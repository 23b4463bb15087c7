"""A PostgreSQL address, in any form that `psql` takes, as SQLAlchemy's URL."""

import os
import re

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError

from dprelease.errors import InputError
from dprelease.passwords import check_hidden

NEEDS_EXTRA = "This needs an extra: pip install 'dprelease[postgres]'"
NOT_VALID = "The ledger's address is not a valid postgresql:// URL or connection string."

_KEYWORDS = re.compile(r"(^|\s)(host|hostaddr|port|dbname|user|password|service)\s*=")
_SEVERAL_HOSTS = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://((?:[^/@]*@)?[^/?@]*,[^/?@]*([/?][^@]*)?)"
)


def is_keywords(address: str) -> bool:
    """Such as `host=db dbname=budgets`, which must never be taken for the name of a file."""
    return bool(re.match(r"\s*\w+\s*=", address) and _KEYWORDS.search(address))


def url_of(address: str) -> sa.URL:
    if several := _SEVERAL_HOSTS.fullmatch(address):
        return _parsed_by_libpq(f"postgresql://{several[1]}")
    if is_keywords(address):
        if os.path.isfile(address):  # opening the server instead would start a second budget
            raise InputError(
                "Version 0.1.0 took this connection string for the name of a file, and kept the "
                "ledger in it. Rename that file, and open it or `move-ledger` it to the server."
            )
        return _parsed_by_libpq(address)
    try:
        url = sa.make_url(address)
    except (ArgumentError, ValueError):
        raise InputError(NOT_VALID) from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError("A ledger is the path of a file, or a postgresql:// URL.")
    if "@" in (url.host or "") + (url.database or ""):
        raise InputError("Write an @ in the ledger's password as %40.")
    check_hidden(shown(url), url.password)
    return url


def shown(url: sa.URL) -> str:
    """Without secrets. The query stays: its host or search path can lead to another ledger."""
    hidden = [key for key in url.query if re.search("password|secret|scram_", key)]
    return url.difference_update_query(hidden).render_as_string(hide_password=True)


def _parsed_by_libpq(address: str) -> sa.URL:
    try:
        from psycopg import ProgrammingError
        from psycopg.conninfo import conninfo_to_dict
    except ImportError:
        raise InputError(NEEDS_EXTRA) from None
    try:
        parts = {key: str(value) for key, value in conninfo_to_dict(address).items()}
    except ProgrammingError:  # whose words may quote the password
        raise InputError(NOT_VALID) from None
    if "port" in parts and "," not in parts["port"]:  # one port serves every host
        parts["port"] = ",".join([parts["port"]] * (parts.get("host", "").count(",") + 1))
    user, password, database = (parts.pop(key, None) for key in ("user", "password", "dbname"))
    return sa.URL.create("postgresql", user, password, database=database, query=parts)
