"""Small tables that differ by one privacy unit, made up from a schema.

Values lean towards the bounds, and a unit's rows towards being alike and over its limit, because
that is where sensitivities are reached.
"""

from typing import NamedTuple

import pandas as pd

MOST_UNITS = 12
WORDS = ("ash", "birch", "cedar", "elm")
TABLE = "in table"  # among linked tables, the field of a row that says where it belongs


class Neighbours(NamedTuple):
    smaller: list[dict]
    larger: list[dict]


def neighbours(case, random):
    """Two lists of rows. `larger` has one more unit, whose rows are scattered among the rest."""
    schema = case.parsed
    make = _linked if schema.tables else _graph if schema.unit.ends else _table
    smaller, added = make(case, random)
    larger = list(smaller)
    for row in added:
        larger.insert(random.randint(0, len(larger)), row)
    if schema.weight and not schema.unit.column and smaller and random.randint(0, 1):
        first = smaller[0]
        larger = [first | {schema.weight: first[schema.weight] + schema.max_rows}, *smaller[1:]]
    return Neighbours(smaller, larger)


def frame(schema, rows):
    """The rows as a curator would hand them over."""
    if schema.tables:
        return {name: _linked_frame(schema, name, rows) for name in schema.tables}
    names = [column.source or name for name, column in schema.columns.items()]
    names += [schema.unit.column, schema.weight, *(name for row in rows for name in row)]
    return pd.DataFrame(rows, columns=list(dict.fromkeys(filter(None, names))))


def made_up_row(case, random):
    columns = case.parsed.columns.items()
    row = {name: made_up_value(column, random) for name, column in columns if not column.source}
    return row | dict(case.row(random)) if case.row else row


def linked_unit(schema, unit, random, value=None, children=(0, 1, 3, 3)):
    """One unit's rows in every private table. Each parent has one of the numbers of `children`."""
    rows = {}
    for name, link in schema.links.items():
        columns, rows[name] = schema.tables[name].columns, []
        key = link.parent and schema.links[link.parent].key.column
        for parent in [row[key] for row in rows[link.parent]] if key else [unit]:
            for _ in range(1 if link.one_per_unit else random.choice(children)):
                row = {c: (value or made_up_value)(column, random) for c, column in columns.items()}
                own = f"{unit}{len(rows[name]):05}"
                row |= {i.column: own if i.domain else unit for i in link.identifiers}
                rows[name].append(row | {link.by.column: parent, TABLE: name})
    return [row for table in rows.values() for row in table]


def _linked(case, random):
    """The `background` holds the public tables."""
    units = [linked_unit(case.parsed, str(n + 1), random) for n in range(random.randint(1, 6))]
    added = units.pop(random.randrange(len(units)))
    return [*map(dict, case.background), *(row for rows in units for row in rows)], added


def _linked_frame(schema, name, rows):
    identifiers = schema.links[name].identifiers if name in schema.links else ()
    names = dict.fromkeys([*schema.tables[name].columns, *(one.column for one in identifiers)])
    return pd.DataFrame([r for r in rows if r[TABLE] == name], columns=list(names), dtype=object)


def _table(case, random):
    schema = case.parsed
    rows = [
        _bookkeeping(schema, 1000 + index, weight=1) | dict(row)
        for index, row in enumerate(case.background)
    ]
    # The new unit's id may sort before, among or after the others.
    ids = list(range(random.randint(0, MOST_UNITS) + 1))
    new = ids.pop(random.randrange(len(ids)))
    for unit in ids:
        rows += _unit(case, unit, random)
    return rows, _unit(case, new, random)


def _unit(case, number, random):
    schema, unit = case.parsed, case.parsed.unit
    most = min(schema.max_rows if unit.bounded else 3, 20) + (2 if unit.column else 0)
    left = most if _usually(random) else random.randint(1, most)
    first, alike = made_up_row(case, random), random.randint(0, 1) == 0
    shared = {name: first[name] for name in (*unit.constant, unit.time) if name}
    rows = []
    while left:
        weight = random.randint(1, left) if schema.weight else 1
        row = first if alike else made_up_row(case, random) | shared
        rows.append(row | _bookkeeping(schema, number, weight))
        left -= weight
    if schema.weight and not _usually(random):
        rows.append(made_up_row(case, random) | shared | _bookkeeping(schema, number, weight=0))
    return rows


def _bookkeeping(schema, number, weight):
    fields = {schema.unit.column: number, schema.weight: weight}
    return {name: value for name, value in fields.items() if name}


def _graph(case, random):
    schema = case.parsed
    ends = schema.unit.ends
    column = schema.column(ends[0])
    nodes = column.labels if column.type == "category" else range(column.low, column.high + 1)
    pairs = [(a, b) for index, b in enumerate(nodes[:MOST_UNITS]) for a in nodes[:index]]
    if schema.unit.node:
        node = random.choice(nodes[:MOST_UNITS])
        removed = [pair for pair in pairs if node in pair]
        added = removed if _usually(random) else removed[: random.randint(1, len(removed))]
    else:
        removed = added = random.sample(pairs, min(schema.max_rows, len(pairs)))
    density = random.choice([4, 0, 1, 2, 3])
    kept = [pair for pair in pairs if density == 4 or random.randint(0, 3) < density]
    kept += [(row[ends[0]], row[ends[1]]) for row in case.background]
    gone = set(map(frozenset, removed))
    if schema.unit.node:
        gone |= {frozenset((node, other)) for other in nodes}

    def rows(edges):
        return [made_up_row(case, random) | dict(zip(ends, edge, strict=True)) for edge in edges]

    return rows(edge for edge in kept if frozenset(edge) not in gone), rows(added)


def made_up_value(column, random):
    if column.nullable and random.randint(0, 5) == 5:
        return None
    if column.type == "text":
        return random.choice(WORDS)
    if column.type == "category":
        return random.choice(column.labels)
    low, high = (column.low, column.high) if column.bounded else _some_range(column)
    step = random.choice([16, 0, None, None])
    if column.type == "float":
        step = random.randint(0, 16) if step is None else step
        return low + (high - low) * step / 16
    value = random.randint(low, high) if step is None else high if step else low
    if column.type == "integer":
        return value
    moment = pd.Timestamp(value, unit="us", tz="UTC").tz_convert(column.timezone or "UTC")
    return (moment.date() if column.type == "date" else moment).isoformat()


def _some_range(column):
    low = min(max(column.low, -1000), column.high)
    return low, min(column.high, low + 2000)


def _usually(random):
    return random.randint(0, 2) < 2
