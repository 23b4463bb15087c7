"""Users' text, made fit for a terminal or a picture."""

import re

# Control characters but the line feed, what XML cannot hold, and the two that reverse a line.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""Text that cannot steer a terminal or break a file: such characters are spelled, as \x1b."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
