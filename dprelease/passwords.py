"""Refusing a database's URL whose password would be taken for a part that messages show."""

import re
from urllib.parse import unquote

from dprelease.errors import InputError

_STRAY = re.compile(r"(password|pwd)\s*=", re.IGNORECASE)
_PORT_AND_QUERY = re.compile(r"\d+/.*\?.*=")


def check_hidden(shown: str, password: str | None) -> None:
    """`shown` is the URL less its secrets, and `password` what was read as the one before @."""
    # In host:5432/name?password=a@b, all from the port to the @ is read as that password.
    if _PORT_AND_QUERY.match(password or ""):
        raise InputError("In a database's URL, write any @ but the one before the host as %40.")
    if _STRAY.search(unquote(shown)):
        raise InputError("Give a database's password as in postgresql://user:password@host/name.")
