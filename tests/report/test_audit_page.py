"""The auditor's page, as a browser shows it."""

import re
from contextlib import suppress

import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.report.audit import audit_page
from tests import browser
from tests.samples import COLUMNS, SCHEMA, people, register, stepwise

MARKUP = "</td><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


def page(ledger):
    return audit_page(ledger.evidence()).decode()


def rows_of(table):
    cells = "[...row.cells].map(cell => cell.innerText.trim())"
    return f"[...document.querySelectorAll('{table} tbody tr:not([hidden])')].map(row => {cells})"


def test_the_page_shows_how_releases_add_up_and_what_the_total_means(ledger, monkeypatch):
    data = register(ledger)
    ledger.allocate("people", "team", 0.5)
    for who, sex in (("ann", "F"), ("bo", "M")):
        monkeypatch.setenv("DPRELEASE_USER", who)
        selected = data.where(f"sex = '{sex}'")
        releases.histogram(selected, "age", epsilon=0.25, method="flat", allocation="team")
    releases.histogram(data, "sex", epsilon=0.1, purpose="totals")
    tables = ["#summary", ".composition", ".attack", ".standing", ".by-person", ".releases"]
    script = f"return [{', '.join(map(rows_of, tables))}]"
    shown = browser.evaluate(page(ledger), script)
    summary, composition, attack, allocations, persons, listed = shown
    assert summary[0][1:6] == ["epsilon 1", "epsilon 0.35", "35%", "epsilon 0.65", "3"]
    assert [row[1] for row in composition] == ["0.1", "+ 0.5", "− 0.25", "0.35", "1"]
    assert attack[1][1:] == ["50%", "58.7%", "73.2%"]  # e^ε / (1 + e^ε), rounded up
    assert allocations[1] == ["people/team", "epsilon 0.5", "epsilon 0.25", "50%", "epsilon 0.25"]
    assert [row[:3] for row in persons] == [["bo", "2", "0.35"], ["ann", "1", "0.25"]]
    assert sorted(row[3] for row in listed) == ["no", "yes", "yes"]
    assert "Laplace" in listed[0][11]
    assert "12" in listed[0][12]


def test_the_page_and_the_budget_command_say_the_same(ledger, cli):
    data = register(ledger, delta=1e-6)
    ledger.allocate("people", "idle", 0.4)
    for _ in range(40):
        ledger.record_release("people", "a count", epsilon=0.02)
    with suppress(ZeroDivisionError, dp.Error):
        data.release(stepwise(after_step=lambda *_: 1 / 0), epsilon=0.01, name="cut")
    _, table, sentences = cli("budget", "people").out.strip().split("\n\n")
    header, *rows = (re.split("  +", line) for line in table.splitlines())
    script = f"""const texts = found => [...document.querySelectorAll(found)].map(e => e.innerText);
        return [texts('.standing th'), {rows_of(".standing")}, {rows_of("#summary")},
            texts('.advice li'), texts('.unfinished'), {rows_of(".composition")}]"""
    headings, standing, summary, advice, unfinished, sums = browser.evaluate(page(ledger), script)
    assert ([heading.lower() for heading in headings], standing) == (header, rows)
    assert (summary[0][:5], advice) == (rows[0], sentences.splitlines())
    assert rows[0][2] == f"rho {sums[-2][2]} of {sums[-1][2]}"
    assert rows[1][2:4] == ["epsilon 0", "0%"]
    assert "(cut). `dprelease resume`" in unfinished[0]
    assert unfinished[0] in cli("audit").err


@pytest.fixture
def busy(ledger):
    """Two data sets, whose releases differ in purpose and cost."""
    data = register(ledger, epsilon=9)
    ledger.register("others", people(41), SCHEMA, dp.Budget(9))
    name = "a_rather_long_name_for_one_release_of_2024"
    releases.query(data, "SELECT MEDIAN(age) FROM people", epsilon=0.5, name=name)
    releases.histogram(data, "sex", epsilon=0.5, method="flat")
    for number in range(1, 31):
        purpose = "research" if number % 3 == 0 else "market research"
        dataset = "people" if number % 2 else "others"
        ledger.record_release(dataset, "research", epsilon=number / 1000, purpose=purpose)
    return page(ledger)


def test_releases_are_sorted_and_filtered_by_column_across_data_sets(busy):
    script = f"""
        const heading = title => [...document.querySelectorAll('.releases th')].find(
            th => th.firstChild.textContent === title);
        const costs = () => {rows_of(".releases")}.map(row => Number(row[2]) * 1000);
        const filter = (title, value) => {{
            heading(title).lastChild.value = value;
            heading(title).lastChild.dispatchEvent(new Event('input'));
            return costs();
        }};
        const found = [costs().length, filter('Purpose', 'research')];
        heading('Epsilon').firstChild.click();
        heading('Epsilon').firstChild.click();
        found.push(costs(), filter('Epsilon', '< 0.01'), filter('Data set', 'others'));
        document.querySelector('#summary a[data-filter]').click();
        found.push(costs().length, filter('Release', 'name_for_one'));
        filter('Release', ''), filter('Data set', '');
        dispatchEvent(new Event('beforeprint'));
        return [...found, costs().length, document.querySelector('main').innerText]"""
    *found, text = browser.evaluate(busy, script)
    research = list(range(3, 31, 3))
    assert found == [20, research, research[::-1], [9, 6, 3], [6], 17, [500], 32]
    assert "Method flat, for a histogram" in text
    assert "permute-and-flip\nPicks" in text


def test_on_a_phone_nothing_is_off_screen_and_a_name_is_beside_its_cost(busy):
    script = """
        const wider = [document.documentElement, ...document.querySelectorAll('.scroll')].filter(
            box => box.scrollWidth > box.clientWidth);
        const [, name, cost] = [...document.querySelector('.releases tbody tr').cells];
        return [innerWidth, wider.map(box => box.innerText.slice(0, 40)),
            cost.getBoundingClientRect().bottom - name.getBoundingClientRect().top,
            getComputedStyle(cost, '::before').content]"""
    width, too_wide, distance, label = browser.evaluate(busy, script, width=375)
    assert (width, too_wide, label) == (375, [], '"Epsilon"')
    assert 0 < distance < 200


def test_users_text_stays_text_and_nothing_is_fetched(ledger, monkeypatch):
    monkeypatch.setenv("DPRELEASE_USER", MARKUP)
    schema = dp.Schema(unit="row", columns={MARKUP: {"type": "category", "values": [MARKUP]}})
    data = ledger.register("set", pd.DataFrame({MARKUP: [MARKUP]}), schema, dp.Budget(1))
    releases.histogram(data, [MARKUP], epsilon=0.5, purpose=MARKUP)
    ledger.record_exact("set", MARKUP, purpose=MARKUP)
    script = """return [
        window.ran ?? 0,
        document.querySelectorAll('[src], link, [href]:not([href^="#"])').length,
        ...['.releases', '.notes', '.schema', '.by-person', '.by-purpose'].map(
            table => document.querySelector(table).textContent),
    ]"""
    ran, fetched, *texts = browser.evaluate(page(ledger), script)
    assert (ran, fetched) == (0, 0)
    assert all(MARKUP in text for text in texts)


def test_a_long_history_is_paged_and_searched(ledger):
    register(ledger)
    for number in range(120):
        ledger.record_exact("people", f"figure {number}")
    script = f"""
        const before = {rows_of(".notes")}.length, search = document.querySelector('.pager input');
        search.value = 'FIGURE 119';
        search.dispatchEvent(new Event('input'));
        return [before, {rows_of(".notes")}]"""
    before, (found,) = browser.evaluate(page(ledger), script)
    assert 0 < before < 120
    assert found[3].endswith("figure 119")


def flagged(ledger):
    parts = page(ledger).split('data-hazard="')
    return {part.partition('"')[0] for part in parts[1:]}


PERSON = {"column": "who", "max_rows": 1}
DRAFTED = {"age": COLUMNS["age"] | {"from_data": "confirmed"}}


@pytest.mark.parametrize(
    ("schema", "budget", "expected"),
    [
        ({}, (1, 0), set()),
        ({}, (20, 0), {"large-epsilon"}),
        ({}, (1, 1e-9), {"delta"}),
        ({}, (1, 0.01), {"large-delta"}),
        ({"unit": "row"}, (1, 0), {"row-unit"}),
        ({"unit": "row", "columns": {"patientId": COLUMNS["age"]}}, (1, 0), {"repeated-people"}),
        ({"unit": {"max_rows": 3}}, (1, 0), {"unenforced-limit"}),
        ({"columns": DRAFTED}, (1, 0), {"drafted-schema"}),
    ],
)
def test_hazards_of_a_registration(ledger, schema, budget, expected):
    fields = {"unit": PERSON, "columns": COLUMNS} | schema
    rows = people().assign(who=range(40), patientId=7)
    ledger.register("people", rows, dp.Schema.from_dict(fields), dp.Budget(*budget))
    assert flagged(ledger) == expected


def test_hazards_appear_as_the_history_earns_them(ledger):
    data = register(ledger, epsilon=0.5)

    def interrupted():
        with suppress(ZeroDivisionError, dp.Error):
            data.release(stepwise(after_step=lambda *_: 1 / 0), epsilon=0.1)

    steps = {
        "exact-published": lambda: ledger.record_exact("people", "the total"),
        "exact-use": lambda: data.note("looked at the rows"),
        "external": lambda: ledger.record_release("people", "a mean", epsilon=0.1),
        "unfinished": interrupted,
        "raised-limit": lambda: ledger.update("people", budget=dp.Budget(1)),
    }
    for kind, step in steps.items():
        before = flagged(ledger)
        step()
        assert flagged(ledger) - before == {kind}
