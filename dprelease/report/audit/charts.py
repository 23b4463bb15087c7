"""Coordinates for the report's charts, which the template draws as SVG."""

from datetime import timedelta
from typing import NamedTuple

from dprelease.disclosure.guarantees import advantage_at, true_positive_at
from dprelease.report.audit.account import Point
from dprelease.report.audit.wording import rough

Ticks = list[tuple[float, str]]
Line = list[tuple[float, float]]


class Chart(NamedTuple):
    """Every coordinate is from 0 to 1, upwards and to the right."""

    lines: dict[str, Line]  # by the class that styles each
    across: Ticks
    up: Ticks


def spend_chart(points: list[Point], *, shares: bool) -> Chart:
    """By the calendar; or, where all fell within a day or the clock went back, by entry.

    With `shares` it shows how much of the budget was used, as where that is not an epsilon.
    """
    if shares:
        points = [point._replace(spent=point.spent / point.limit, limit=1) for point in points]
    first, last = points[0], points[-1]
    span = last.when - first.when
    times = [point.when for point in points]
    if span >= timedelta(days=1) and times == sorted(times):
        places = [(point.when - first.when) / span for point in points]
        clock = "%Y-%m-%d" if span >= timedelta(days=4) else "%Y-%m-%d %H:%M"
        across = [(step / 2, f"{first.when + span * step / 2:{clock}}") for step in range(3)]
    else:
        places = [point.position / last.position for point in points]
        across = [(x, f"{point.when:%Y-%m-%d %H:%M}") for x, point in ((0, first), (1, last))]
    top = max(point.limit for point in points)
    lines: dict[str, Line] = {"limit": [], "spent": []}
    for before, point, x in zip([first, *points], points, places, strict=False):
        # Between points of a sample the path is not known, so only neighbours make a step.
        for shown in (before, point) if point.position == before.position + 1 else (point,):
            lines["limit"].append((x, shown.limit / top))
            lines["spent"].append((x, shown.spent / top))
    up = [(step / 4, f"{25 * step}%" if shares else rough(top * step / 4)) for step in range(5)]
    return Chart(lines, across, up)


def attack_chart(guarantees: dict[str, tuple[float, float]]) -> Chart:
    """The best membership test under each epsilon and delta, beside blind guessing."""
    lines = {"guess": [(0.0, 0.0), (1.0, 1.0)]}
    for name, (epsilon, delta) in guarantees.items():
        rates = 0, (1 - advantage_at(epsilon, delta)) / 2, 1 - delta, 1  # straight between these
        lines[name] = [(rate, true_positive_at(epsilon, rate, delta)) for rate in rates]
    ticks = [(step / 2, f"{step * 50}%") for step in range(3)]
    return Chart(lines, ticks, ticks)
