"""Random schemas, awkward rows, and nested queries over them.

Every private table has the same columns, so any expression fits any table or subquery. Most
queries keep to one unit. Some do not, as a hurried curator's would not, and may be refused.
"""

import re
from itertools import count, pairwise
from typing import NamedTuple

import pandas as pd

from dprelease.schema import Schema
from tests.privacy.neighbours import TABLE, Neighbours, linked_unit, made_up_value

COLUMNS = {
    "code": {"type": "integer", "min": 0, "max": 3, "nullable": True},
    "big": {"type": "integer", "nullable": True},
    "cost": {"type": "float", "min": -2, "max": 5},
    "wild": {"type": "float", "nullable": True},
    "kind": {"type": "category", "values": ["a", "b", "c"], "nullable": True},
    "note": {"type": "text", "nullable": True},
    "seen": {"type": "date", "nullable": True},
}
AWKWARD = {
    "big": [0, 1, -1, 7, 2**31, 2**53, -(2**53), None],
    "wild": [0.0, -0.0, 0.1, 1e16, -1e16, 1e300, -1e300, 1e-300, 3.5, None],
    "note": [
        "a", "A", "12", "-0", "1e999", "nan", "infinity", "2024-02-30", "0001-01-01", "9999-12-31",
        "2024-02-29", "ß%", None,
    ],
    "seen": ["1678-01-01", "2261-12-31", "1970-01-01", "2024-02-29", None],
}  # fmt: skip
# A code matches none, one or three of these.
RATES = [{"code": c, "rate": r} for c, r in ((0, 0), (1, 2), (1, -3), (1, 2), (3, 9), (None, 1))]
PUBLIC = {"rates": pd.DataFrame(RATES), "bands": pd.DataFrame(RATES).drop_duplicates("code")}
HUGE = 200  # rows of one unit
TIED = 0.93  # the share of joins that are on the unit

# In a template, each of these stands for a random expression: Number, Text, Date, or Boolean.
PLACE = re.compile(r"\b[NTDB]\b")
TEMPLATES = {
    "N": [
        "N + N", "N - N", "N * N", "N / N", "N // N", "N % N", "-N", "ABS(N)", "LN(N)", "SQRT(N)",
        "EXP(N)", "POWER(N, N)", "ROUND(N, 1)", "FLOOR(N)", "CEIL(N)", "SIGN(N)", "CAST(N AS INT)",
        "CAST(T AS DOUBLE)", "COALESCE(N, N)", "GREATEST(N, N)", "NULLIF(N, N)", "LENGTH(T)",
        "CASE WHEN B THEN N ELSE N END", "YEAR(D)", "WEEK(D)", "DATE_DIFF('month', D, D)", "D - D",
        "N * 9223372036854775807", "WIDTH_BUCKET(N, 0, 4, 2)",
    ],
    "T": [
        "LOWER(T)", "T || T", "CAST(N AS TEXT)", "SUBSTRING(T, 2, 3)", "STRFTIME(D, '%Y %a')",
        "SPLIT_PART(T, '-', 2)", "COALESCE(T, 'x')", "REPLACE(T, 'a', '')",
    ],
    "D": [
        "CAST(T AS DATE)", "D + INTERVAL 1 YEAR", "D - INTERVAL 3 MONTH", "D + CAST(N AS INT)",
        "DATE_TRUNC('week', D)", "DATE_TRUNC('year', D)", "LEAST(D, D)",
    ],
    "B": [
        "N < N", "N <> N", "N >= 1", "N IS NULL", "T LIKE '%a%'", "T = T", "D <= D", "B OR B",
        "B AND B", "NOT B", "N NOT IN (0, 2)", "N IS DISTINCT FROM N",
    ],
}  # fmt: skip
LEAVES = {
    "N": ["@.code", "@.code", "@.cost", "@.cost", "@.big", "@.wild"],
    "T": ["@.note", "@.kind"],
    "D": ["@.seen"],
    "B": ["@.code > 0", "@.cost < 4", "@.kind <> 'a'", "@.big IS NOT NULL"],
}
SUMMARIES = [
    "SUM(N)",
    "AVG(N)",
    "MAX(N)",
    "COUNT(N)",
    "COUNT(DISTINCT T)",
    "MEDIAN(N)",
    "STDDEV(N)",
]
WINDOWS = [
    "ROW_NUMBER() OVER (# ORDER BY N)", "RANK() OVER (# ORDER BY T DESC)", "SUM(N) OVER (#)",
    "LAG(N) OVER (# ORDER BY @.code)", "FIRST_VALUE(N) OVER (#)", "NTILE(2) OVER (# ORDER BY D)",
    "AVG(N) OVER (# ORDER BY @.kind ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)",
]  # fmt: skip
FIGURES = [
    "COUNT(*)", "COUNT(*)", "SUM(N)", "SUM(@.cost)", "AVG(N)", "VAR(@.cost)", "MEDIAN(SIGN(N))",
    "COUNT(DISTINCT @.person)", "COUNT(*) FILTER (WHERE B)", "CORR(@.cost, @.code)",
]  # fmt: skip
SET_OPERATIONS = ["UNION", "INTERSECT", "EXCEPT"]
KEYS = ["@.kind", "CAST(@.code AS INT) % 4", "B", "T", "@.wild", "SIGN(N)"]


def random_schema(random):
    """A tree of linked tables; or one table, for which a query may claim a lower price."""
    unit = {"column": "person", "max_rows": random.choice([None, 3])}
    weight = {"w": {"type": "float", "min": 0, "max": 4}}
    table = {"columns": COLUMNS}
    surveyed = {"columns": COLUMNS | weight, "survey_weight": "w"}
    if random.random() < 0.3:
        return Schema.from_dict({"unit": unit} | random.choice([table, table, surveyed]))
    tables = {"people": random.choice([table, table, surveyed]) | {"key": "person"}}
    for name in ("visits", "orders", "items")[: random.randint(1, 3)]:
        parent = random.choice(list(tables))
        link = {} if parent == "people" else {"parent": {"table": parent, "by": "parent_id"}}
        tables[name] = table | {"key": "id"} | link
    rate = {"code": COLUMNS["code"], "rate": {"type": "integer"}}
    tables |= {name: {"public": True, "columns": rate} for name in PUBLIC}
    return Schema.from_dict({"unit": unit, "tables": tables})


def public_rows(schema):
    tables = PUBLIC if schema.tables else {}
    rows = {name: frame.astype("Int64").to_dict("records") for name, frame in tables.items()}
    return [row | {TABLE: name} for name in rows for row in rows[name]]


def random_neighbours(schema, random):
    """One unit is huge, and one has a name where the rest have numbers. Either may be removed."""

    def value(column, random):
        awkward = AWKWARD.get(column.name)
        return random.choice(awkward) if awkward else made_up_value(column, random)

    def unit(name, children):
        if schema.tables:
            return linked_unit(schema, name, random, value, children)
        rows = range(max(children) ** 2)
        return [
            {c.name: value(c, random) for c in schema.columns.values()} | {"person": name}
            for _ in rows
        ]

    depth = max(len(set(_ancestors(schema, name))) for name in schema.links) if schema.tables else 2
    names = random.sample(["1", "2", "3", "4", "5", "six"], 6)
    units = [unit(names[0], [round(HUGE ** (1 / depth))])]
    units += [unit(name, (0, 1, 2, 2)) for name in names[1:]]
    removed = units[random.choice([0, 0, 1])]
    larger = [row for rows in units for row in rows]
    random.shuffle(larger)
    gone = set(map(id, removed))
    smaller = [row for row in larger if id(row) not in gone]
    return Neighbours(public_rows(schema) + smaller, public_rows(schema) + larger)


def _ancestors(schema, name):
    while name := schema.links[name].parent:
        yield name


class Rows(NamedTuple):
    """A FROM clause, and the aliases in it of rows that have `person` and all of `COLUMNS`."""

    sql: str
    aliases: list[str]


class Queries:
    def __init__(self, schema, random):
        self._schema, self._random = schema, random
        self._aliases = (f"t{number}" for number in count())

    def query(self):
        random, rows = self._random, self._rows(self._random.choice([0, 1, 1, 2]))
        keys = [self._filled(key, rows) for key in random.sample(KEYS, random.choice([0, 1, 1, 2]))]
        figures = [self._filled(f, rows) for f in random.sample(FIGURES, random.randint(1, 2))]
        items = ", ".join(f"{item} AS c{at}" for at, item in enumerate(keys + figures))
        group = f" GROUP BY {', '.join(keys)}" if keys else ""
        return f"SELECT {items} FROM {rows.sql}{self._where(rows, 1)}{group}"

    def expression(self, kind, rows, depth=2):
        if depth <= 0 or self._random.random() < 0.3:
            return f"({self._filled(self._random.choice(LEAVES[kind]), rows)})"
        return f"({self._filled(self._random.choice(TEMPLATES[kind]), rows, depth - 1)})"

    def _filled(self, template, rows, depth=2):
        filled = PLACE.sub(lambda m: self.expression(m[0], rows, depth), template)
        return filled.replace("@", self._random.choice(rows.aliases))

    def _rows(self, depth):
        random, first = self._random, self._source(depth)
        sql, aliases = first.sql, list(first.aliases)
        for _ in range(random.choice([0, 0, 1, 1, 2])):
            mine = random.choice(aliases)
            if len(aliases) > 1 or random.random() < 0.5:
                sql += self._public_join(mine)
                continue
            other = self._source(depth - 1)
            aliases += other.aliases
            more = self._filled(random.choice(["", " AND B"]), Rows(sql, aliases), 1)
            kind = random.choice(["", "", "LEFT", "LEFT", "RIGHT", "FULL"])
            sql += f" {kind} JOIN {other.sql} ON {self._tie(mine, aliases[-1])}{more}"
        return Rows(sql, aliases)

    def _public_join(self, mine):
        one, other = next(self._aliases), next(self._aliases)
        table = self._random.choice(list(PUBLIC))
        return self._random.choice(
            [
                f" JOIN {table} {one} ON {one}.code = {mine}.code",
                f" LEFT JOIN {table} {one} ON {one}.code = {mine}.code",
                f" JOIN {table} {one} ON {one}.rate < {mine}.cost",
                f" CROSS JOIN {table} {one} LEFT JOIN bands {other} ON {one}.code = {mine}.code"
                f" AND {other}.code = {mine}.code",
            ]
        )

    def _tie(self, one, other):
        column = "person" if self._random.random() < TIED else "code"
        return f"{one}.{column} = {other}.{column}"

    def _where(self, rows, depth):
        random, mine = self._random, self._random.choice(rows.aliases)
        if depth < 0 or random.random() < 0.65:
            return self._filled(random.choice(["", " WHERE B"]), rows, 1)
        inner = self._source(depth - 1)
        both, own = Rows("", rows.aliases + inner.aliases), inner.aliases[0]
        tied = f"FROM {inner.sql} WHERE {self._tie(mine, own)} AND {self.expression('B', both, 1)}"
        summary = self._filled(random.choice(SUMMARIES), inner, 1)
        return " WHERE " + random.choice(
            [
                f"EXISTS (SELECT 1 {tied})",
                f"NOT EXISTS (SELECT 1 {tied})",
                f"{mine}.person NOT IN (SELECT {own}.person FROM {inner.sql} WHERE {own}.cost > 4)",
                f"{mine}.code NOT IN (SELECT {own}.code {tied})",
                f"{mine}.cost < (SELECT {summary} {tied})",
                f"{mine}.cost < (SELECT AVG({own}.cost) FROM {inner.sql})",
            ]
        )

    def _source(self, depth):
        alias = next(self._aliases)
        return Rows(f"{self._select(depth) if depth > 0 else self._table()} {alias}", [alias])

    def _table(self):
        """With its unit's column, which may have to come through a chain of parents."""
        if not self._schema.tables:
            return "data"
        name = self._random.choice(list(self._schema.links))
        chain = [name, *_ancestors(self._schema, name)][:-1]
        if len(chain) < 2:
            return name
        joins = "".join(f" JOIN {b} ON {a}.parent_id = {b}.id" for a, b in pairwise(chain))
        return f"(SELECT person, {', '.join(f'{name}.{c}' for c in COLUMNS)} FROM {name}{joins})"

    def _select(self, depth):
        random, rows = self._random, self._rows(depth - 1)
        mine, shape = random.choice(rows.aliases), random.choice("ppggwwdus")
        items = {name: f"{mine}.{name}" for name in ("person", *COLUMNS)}
        changed, rest = random.choice(["code", "cost", "wild"]), ""
        if shape == "g":
            items = {name: f"MIN({item})" for name, item in items.items()}
            items |= {"person": f"{mine}.person", "kind": f"{mine}.kind"}
            items[changed] = self._filled(random.choice(SUMMARIES), rows, 1)
            rest = f" GROUP BY {mine}.person, {mine}.kind" + random.choice(
                ["", " HAVING COUNT(*) > 1"]
            )
        elif shape == "w":
            window = self._filled(random.choice(WINDOWS), rows, 1)
            items[changed] = window.replace("#", f"PARTITION BY {mine}.person")
        else:
            items[changed] = self.expression("N", rows)
        listed = ", ".join(f"{item} AS {name}" for name, item in items.items())
        if shape == "u":
            rest = f" UNION ALL SELECT {', '.join(items)} FROM {self._source(0).sql}"
        elif shape == "s":
            # The same rows with another filter, or the sides would seldom share one.
            other = f"SELECT {listed} FROM {rows.sql} WHERE {self.expression('B', rows, 1)}"
            rest = f" {random.choice(SET_OPERATIONS)} {other}"
        where = self._where(rows, depth - 2)
        return f"(SELECT {'DISTINCT ' * (shape == 'd')}{listed} FROM {rows.sql}{where}{rest})"
