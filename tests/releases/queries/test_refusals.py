"""What is not on the allow-list is refused before the charge, with the reason."""

import random
import re

import pytest

import dprelease as dp
from dprelease.errors import InputError
from tests.releases.queries.test_answers import SAME_AS_DUCKDB

COUNT = "SELECT COUNT(*) FROM visits "
REFUSED = {
    "SELECT * FROM visits": "single rows",
    "SELECT age FROM visits": "single rows",
    "SELECT age, COUNT(*) FROM visits GROUP BY sex": "single rows",
    "SELECT MAX(age) FROM visits": "one unit's value",
    "SELECT COUNT(DISTINCT age) FROM visits": "privacy units",
    "SELECT SUM(DISTINCT age) FROM visits": "can only count",
    "SELECT SUM(age) OVER () FROM visits": "single rows",
    "SELECT SUM(COUNT(*)) FROM visits": "another",
    "SELECT SUM(sex) FROM visits": "not a number",
    "SELECT SUM(RANDOM()) FROM visits": "cannot call RANDOM",
    "SELECT QUANTILE(age, 1) FROM visits": "between 0 and 1",
    "SELECT COUNT(*), COUNT(*) FROM visits": "two columns",
    "SELECT COUNT(*) FROM others": "FROM visits",
    "SELECT COUNT(*) FROM read_csv('x')": "cannot call",
    "SELECT COUNT(*) FROM (SELECT 1)": "no private table",
    "DROP TABLE visits": "one SELECT",
    COUNT + "; " + COUNT: "one query",
    COUNT + "WHERE other.age > 1": "not in the FROM",
    COUNT + "WHERE age + 1": "true or false",
    COUNT + "WHERE sex LIKE '%_%_%_%_%'": "at most 4",
    COUNT + 'WHERE sex = "F"': "single quotes",
    COUNT + "WHERE " + "age / (" * 15 + "1" + " + age)" * 15 + " > 0": "parts",
    COUNT + "WHERE COUNT(*) > 1": "HAVING",
    COUNT + "GROUP BY person": "single rows or units",
    COUNT + "GROUP BY CASE WHEN sex = 'female' THEN 1 END": "not a value",
    COUNT + "GROUP BY age, date, hours-per-week": "groups",
    COUNT + "GROUP BY 7": "no column 7",
    COUNT + "GROUP BY sex HAVING age > 1": "single rows",
    COUNT + "LIMIT -1": "negative",
    COUNT + "JOIN visits w ON visits.age = w.age": "different units",
    COUNT + "RIGHT JOIN shops ON shop = id": "RIGHT",
    COUNT + " " * 100_000: "100,000 characters",
    COUNT + "WHERE " + "(" * 5000: "20 deep",
    COUNT + "GROUP BY " + "CASE WHEN " * 5000: "20 deep",
    COUNT + "WHERE " + "NOT " * 5000 + "age = 1": "20 deep",
    COUNT + "GROUP BY age" + " + 1" * 5000: "at most",
    COUNT + "".join(f"JOIN shops s{n} ON s{n}.id = shop " for n in range(32)): "at most 32 tables",
    " UNION ALL ".join([COUNT] * 17): "At most 16 SELECTs",
    " UNION ALL ".join([COUNT] * 33): "at most 32 SELECTs",
    COUNT + "GROUP BY CUBE (age, sex, shop, town, code, debt, cost)": "64",
    f"SELECT {', '.join(f'SUM(age + {n})' for n in range(51))} FROM visits": "at most 50",
    "SELECT COUNT(*) FROM (SELECT * FROM visits LIMIT 5)": "PARTITION BY",
    "SELECT AVG(r) FROM (SELECT RANK() OVER (ORDER BY age) r FROM visits)": "PARTITION BY",
    "SELECT COUNT(*) FROM (SELECT age FROM visits UNION SELECT shop FROM visits)": "both sides",
    "SELECT COUNT(*) FROM (SELECT DISTINCT ON (person) age FROM visits)": "QUALIFY",
    "SELECT COUNT(*) JOIN shops USING (shop)": "needs a FROM",
    COUNT + "NATURAL JOIN shops": "ON or USING",
    COUNT + "WHERE age IN (SELECT shop FROM visits)": "rows of other units",
}


@pytest.mark.parametrize("sql", REFUSED, ids=lambda sql: sql[:80])
def test_a_refusal_gives_its_reason_and_costs_nothing(visits, shops, sql):
    tables = {"shops": shops}
    before = visits.remaining()
    with pytest.raises(InputError, match=re.escape(REFUSED[sql])):
        dp.releases.query(visits, sql, tables=tables, epsilon=1)
    assert visits.remaining() == before


def test_text_keys_need_delta(register, frame):
    with pytest.raises(InputError, match="no delta"):
        dp.releases.query(register(frame), COUNT + "GROUP BY town", epsilon=1)


def mutants(count, seed):
    """Good queries with a few tokens dropped, added, replaced or swapped."""
    dice = random.Random(seed)
    good = [re.findall(r"'[^']*'|[\w.]+|//|::|\|\||<>|[<>]=|\S", sql) for sql in SAME_AS_DUCKDB]
    words = [token for tokens in good for token in tokens]
    words += re.findall(r"\S+", "NULL TRUE 1e999 1e-99 0 '' \"a b\" :: WITHIN GROUP USING MEDIAN")
    for _ in range(count):
        tokens = list(dice.choice(good))
        for _ in range(dice.choice([1, 1, 1, 2, 4])):
            at = dice.randrange(1, len(tokens))
            tokens[at : at + dice.choice([0, 1, 1, 2])] = dice.choices(words, k=dice.randrange(3))
        yield " ".join(tokens)


def test_a_mangled_query_is_refused_before_the_charge_or_else_runs(visits, shops):
    ran = 0
    for sql in mutants(300, seed=0):
        try:
            asked = dp.releases.query(visits, sql, tables={"shops": shops}, epsilon=1, dry_run=True)
        except InputError:
            continue
        order = asked.order
        table = order.plan.run(order.meter(order.allowance), order.rows()).table
        assert list(table) == list(asked.table), sql
        ran += 1
    assert ran > 10
