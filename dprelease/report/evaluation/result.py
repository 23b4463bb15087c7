"""An evaluation as the curator holds it: figures, tables, and the page that shows them."""

import base64
import html
import warnings
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from dprelease.evaluation.comparison import Comparison, readable_column
from dprelease.files import check_target, write_whole
from dprelease.release import Release, pictures
from dprelease.release.wording import noun_of
from dprelease.report.pages import render_page
from dprelease.runtime.order import plain

PRIVATE = "NOT FOR PUBLICATION: these figures come from the exact rows, and no budget covers them."
PAGE_FORMATS = (".html", ".htm")
# The browser sets the text, so labels in any script show, whatever fonts matplotlib has.
_SVG = {"svg.fonttype": "none"}


@dataclass(frozen=True, repr=False)
class Evaluation:
    """PRIVATE, for the curator only."""

    release: Release
    comparison: Comparison
    noted_as: int  # the ledger's entry that says that this was done

    @property
    def measures(self) -> dict[str, float]:
        return {measure.key: measure.value for measure in self.comparison.measures}

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        sections = self.comparison.sections
        return {section.key: section.table for section in sections if section.table is not None}

    @property
    def fit_for(self) -> list[str]:
        return [finding.text for finding in self.comparison.findings if finding.fit]

    @property
    def not_fit_for(self) -> list[str]:
        return [finding.text for finding in self.comparison.findings if not finding.fit]

    def to_json(self) -> dict[str, Any]:
        record = self.release.record
        about = {key: record[key] for key in ("entry", "name", "dataset", "family", "method")}
        found = {
            "noted_as": self.noted_as,
            "fit_for": self.fit_for,
            "not_fit_for": self.not_fit_for,
            "measures": self.measures,
            "tables": {key: table.to_dict("records") for key, table in self.tables.items()},
            "notes": self.comparison.notes,
        }
        return {"private": PRIVATE, **about, **plain(found)}

    def to_html(self) -> str:
        """One self-contained page."""
        record = self.release.record
        return render_page(
            "evaluation.html",
            title=f"Not for publication: {noun_of(record['family'])} "
            f"{record['name'] or record['entry']!r} beside the real data",
            warning=PRIVATE,
            summary=self.release.summary(),
            where=record["where"],
            noted_as=self.noted_as,
            comparison=self.comparison,
            fit_for=self.fit_for,
            not_fit_for=self.not_fit_for,
            tones={
                key: "good" if finding.fit else "bad"
                for finding in sorted(self.comparison.findings, key=lambda each: not each.fit)
                for key in finding.measures
            },
            lines=_lines,
            picture=_picture,
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page, readable by its owner alone."""
        check_target(Path(path), PAGE_FORMATS)
        write_whole(Path(path), self.to_html().encode(), private=True)

    def __repr__(self) -> str:
        measures = self.comparison.measures
        width = max(len(measure.label) for measure in measures)
        figures = [f"  {measure.label:{width}}  {measure.text}" for measure in measures]
        notes = [f"Note: {note}" for note in self.comparison.notes]
        reading = [
            line
            for title, texts in (("Fit for:", self.fit_for), ("Not fit for:", self.not_fit_for))
            if texts
            for line in (title, *(f"  - {text}" for text in texts))
        ]
        about = f"Evaluated: {self.release.summary()}."
        return "\n".join([PRIVATE, about, *reading, "Figures:", *figures, *notes])

    def _repr_html_(self) -> str:
        """In a frame, so that the page's styles stay out of the notebook's."""
        page = html.escape(self.to_html())
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 45rem; border: 0"></iframe>'


def _lines(table: pd.DataFrame) -> list[tuple[str, ...]]:
    return list(zip(*(readable_column(table[name]) for name in table), strict=True))


def _picture(chart: pictures.Drawing) -> str:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s)Glyph .* missing|Matplotlib currently does not")
        svg = pictures.encoded(pictures.drawn(chart), "svg", _SVG)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
