"""Exact numbers, and rounding in a stated direction.

Logarithms and exponentials come from `decimal`, which rounds them correctly, so that every machine
gets the same digits.
"""

import numbers
import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal, Inexact
from fractions import Fraction
from math import floor, isqrt
from typing import TypeAlias

from dprelease.mechanisms.errors import InputError

Number: TypeAlias = int | float | str | Fraction | Decimal

_NUMERAL = re.compile(r"[+-]?(?:\d+/\d+|(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?)", re.ASCII)
_MOST_BITS = 3000  # about 900 digits, above and below the line
_UPWARD = Context(prec=50, rounding=ROUND_CEILING)
_KEPT_DIGITS = 12


def exact(value: Number) -> Fraction:
    """The number as it was written: 0.1 is 1/10, and "1/3" is a third."""
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        number = Fraction(int(value.numerator), int(value.denominator))
    else:
        text = str(value).strip() if isinstance(value, str | Decimal | numbers.Real) else ""
        if len(text) > _MOST_BITS or not _NUMERAL.fullmatch(text) or re.search("/0+$", text):
            raise InputError(f"{value!r:.60} is not a usable number. Write it as 0.1, 1e-6 or 1/3.")
        number = Fraction(text)
    if max(abs(number.numerator), number.denominator).bit_length() > _MOST_BITS:
        raise InputError("A number is too large, too small or too long: keep it under 900 digits.")
    return number


def exact_text(value: Fraction) -> str:
    """Text that `exact` reads back as the same number: a decimal where one exists, else "1/3"."""
    if value.denominator == 1:
        return str(value)
    try:
        decimal = to_decimal(value, Context(prec=60, traps=[Inexact]))
    except Inexact:
        return str(value)
    return str(decimal).lower()


def round_up(value: Fraction, digits: int = _KEPT_DIGITS) -> Fraction:
    """The smallest number of `digits` significant digits that is not below `value`."""
    return Fraction(to_decimal(value, Context(prec=digits, rounding=ROUND_CEILING)))


def round_down(value: Fraction, digits: int = _KEPT_DIGITS) -> Fraction:
    """The largest number of `digits` significant digits that is not above `value`."""
    return Fraction(to_decimal(value, Context(prec=digits, rounding=ROUND_FLOOR)))


def root_below(square: Fraction) -> Fraction:
    """A square root, rounded down."""
    scale = 10**40
    return round_down(Fraction(isqrt(floor(square * scale**2)), scale))


def ln_above(value: Fraction) -> Fraction:
    """An upper bound on the natural logarithm, good to 48 digits."""
    logarithm = _UPWARD.ln(to_decimal(value, _UPWARD))
    return Fraction(_UPWARD.next_plus(logarithm) if logarithm else 0)


def exp_above(value: Fraction) -> Fraction:
    """An upper bound on e to the `value`, good to 48 digits."""
    return Fraction(_UPWARD.next_plus(_UPWARD.exp(to_decimal(value, _UPWARD))))


def to_decimal(value: Fraction, context: Context) -> Decimal:
    """The value at the context's precision and rounding."""
    return context.divide(Decimal(value.numerator), Decimal(value.denominator))


def positive(name: str, value: Number) -> Fraction:
    """The exact value of an argument that must be above 0."""
    number = exact(value)
    if number <= 0:
        raise InputError(f"{name} must be above 0, not {exact_text(number)}.")
    return number


def checked_delta(value: Number, *, gaussian: bool = False) -> Fraction:
    """The exact value of a delta."""
    number = exact(value)
    if not 0 <= number < 1:
        raise InputError(f"delta must be at least 0 and below 1, not {exact_text(number)}.")
    if gaussian and not number:
        raise InputError("Gaussian noise needs a delta above 0, such as 1e-6.")
    return number
