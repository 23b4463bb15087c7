"""Numbers as people write them. Each cell is read by itself, or refused as ambiguous."""

import re
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from dprelease.reading.cells import BadCell

_TO_ASCII = {ord("−"): "-"} | {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}  # full width
_DECORATION = re.compile(r"^([-+]?)\s*[$€£¥₹]\s*|\s*[$€£¥₹]$")
_SPECIAL = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(\d+|[1-9]\d{{0,2}}(?P<group>[{other}'’_\s])(\d{{2,3}}(?P=group))*\d{{3}}"
        rf"|(?=[{mark}]\d))([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in ((".", ","), (",", "."))
}


@dataclass(frozen=True)
class NumberStyle:
    decimal: str | None = None  # the schema's `file.decimal`
    semicolons: bool = False  # such a file most often has decimal commas
    percent: str | None = None  # what 100% is: "1" or "100"

    @property
    def point_is_decimal(self) -> bool:
        return self.decimal == "." or (self.decimal is None and not self.semicolons)

    def read(self, text: str, *, whole: bool) -> Decimal:
        text = _DECORATION.sub(lambda match: match[1] or "", text.translate(_TO_ASCII))
        if text.endswith(("%", "%)")) and text.count("%") == 1:
            return self._percentage(re.sub(r"\s*%", "", text), whole)
        if text.startswith("(") and text.endswith(")"):
            text = "-" + _DECORATION.sub("", text[1:-1])
        if _SPECIAL.fullmatch(text):
            return Decimal(text)
        if whole and text.lower() in ("true", "false"):
            return Decimal(text.lower() == "true")
        for mark in self._marks(text, whole):
            if match := _SPELLINGS[mark].fullmatch(text):
                digits = text.replace(match["group"], "") if match["group"] else text
                try:
                    return Decimal(digits.replace(",", "."))
                except InvalidOperation:
                    break
        under = f" with `file.decimal` as {self.decimal!r}" if self.decimal else ""
        raise BadCell(
            f"is not a number{under}. Correct it, or list it under the column's `missing`, "
            "which is published."
        )

    def _percentage(self, text: str, whole: bool) -> Decimal:
        number = self.read(text, whole=whole)
        if self.percent is None:
            raise BadCell(
                "is a percentage, and the column's bounds do not show its scale. Say what 100% is "
                "in the schema: `file: {percent: 100}` or `{percent: 1}`."
            )
        return Decimal(repr(float(number))).scaleb(-2) if self.percent == "1" else number

    def _marks(self, text: str, whole: bool) -> str:
        """The decimal marks to try."""
        if self.decimal or not _EITHER.fullmatch(text):
            return self.decimal or ".,"
        comma = "," in text
        if not self.semicolons and comma == whole:
            return "."
        if whole and not text.endswith("000") and comma != self.semicolons:
            return ","
        raise BadCell(
            "could have a decimal mark or a thousands separator. Say which mark is the decimal "
            'one with `file.decimal` in the schema: `file: {decimal: "."}` or `{decimal: ","}`.'
        )
