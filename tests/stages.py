"""The made-up files, data sets and Python names that each reference page takes for granted."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import dprelease as dp
from dprelease import disclosure, plans, releases, valuation
from dprelease.demo.clinic import clinic_tables
from dprelease.plans.made_up import made_up
from tests import tpch

AGE = {"type": "integer", "min": 17, "max": 90}
YEAR = {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}


def category(*values):
    return {"type": "category", "values": list(values)}


def number(least, most):
    return {"type": "integer", "min": least, "max": most}


ADULT = {"age": AGE, "sex": category("Female", "Male"), "income": category("low", "high")}
VISITS = {"day": YEAR, "ward": category("a", "b"), "cost": number(0, 100)}
PATIENT = {"column": "patient", "max_rows": 1}


class Names(dict):
    """What Python blocks see. A data set is opened at each use, since a feed updates it."""

    def __missing__(self, name):
        if name not in self["ledger"].datasets():
            raise KeyError(name)
        return self["ledger"].dataset(name)


class Stage:
    def __init__(self, blocks, database):
        self.database = database
        self.yaml = [block.code for block in blocks if block.language == "yaml"]
        self.ledger = dp.Ledger("dprelease.db")
        self.names = Names(dp=dp, releases=releases, ledger=self.ledger)

    def rows(self, path, schema, count=300):
        rows = made_up(schema, count)[0]
        rows.to_csv(path, index=False)
        return rows

    def dataset(self, name, columns, unit="row", delta=1e-6, **more):
        """Registers NAME.csv, under a budget that no page uses up."""
        schema = dp.Schema(unit=unit, columns=columns, **more)
        rows = self.rows(f"{name}.csv", schema)
        self.ledger.register(name, f"{name}.csv", schema, dp.Budget(99, delta))
        return rows

    def schema(self, path, data):
        """Saves the page's first YAML block, and rows that fit it."""
        Path(path).write_text(self.yaml[0])
        rows = self.rows(data, schema := dp.Schema.load(path))
        self.names["data"] = dp.Ledger("python.db").register("data", data, schema, dp.Budget(99))
        return rows


def prepare(page, blocks, database):
    stage = Stage(blocks, database)
    if setup := globals().get(f"_{page.replace('-', '_')}"):
        setup(stage)
    return stage.names


def _accounting(stage):
    stage.dataset("census", ADULT)


def _choosing_epsilon(stage):
    filled = disclosure.BLANK_QUESTIONNAIRE.replace("answer: ,", "answer: low,")
    Path("attacker.yaml").write_text(filled)


def _disclosure(stage):
    more = {"race": category("a", "b"), "occupation": category("a", "b", "c", "d")}
    stage.dataset("adult", ADULT | more)


def _engines(stage):
    rows = stage.dataset("other", VISITS, PATIENT)
    Path("visits").mkdir()
    rows.head(99).to_parquet("visits/part.parquet")
    stage.names["schema"] = stage.names["other"].schema


def _evaluating(stage):
    stage.dataset("people", ADULT)
    people = stage.names["people"]
    for name in ("a", "b", "public-copy"):
        releases.synthetic(people, epsilon=1, method="independent", name=name)


def _files(stage):
    schema = dp.Schema(unit="row", columns=ADULT)
    Path("clinic.yaml").write_text(json.dumps(schema.to_dict()))
    url = stage.database.replace("postgresql:", "postgresql+psycopg:")
    stage.rows("rows.csv", schema).to_sql("clinic", url, index=False)


def _graphs(stage):
    stage.yaml[0] = stage.yaml[0].replace("1489", "99")
    stage.schema("blogs.yaml", "polblogs.csv.gz")


def _histograms(stage):
    stage.dataset("adult", ADULT)


def _importing_schemas(stage):
    columns = {"age": {"type": "int", "lower": 0, "upper": 99}, "row_privacy": True}
    Path("metadata.yaml").write_text(yaml.safe_dump({"c": {"s": {"visits": columns}}}))
    fields = [{"name": "patient", "type": "string"}, {"name": "age", "type": "integer"}]
    resource = {"name": "visits", "path": "visits.csv", "schema": {"fields": fields}}
    Path("datapackage.json").write_text(json.dumps({"resources": [resource]}))


def _linked(stage):
    Path("clinic").mkdir()
    tables = {name: table.head(300) for name, table in clinic_tables().items()}
    tables["prescriptions"] = tables["prescriptions"].query("visit < 300").assign(cost=1.5)
    tables["prescriptions"] = tables["prescriptions"].rename(columns={"visit": "visit_id"})
    tables["drugs"] = pd.DataFrame({"drug": ["aspirin", "insulin", "statin"]})
    for name, table in tables.items():
        table.to_csv(f"clinic/{name}.csv", index=False)
    Path("drugs.txt").write_text("\n".join(tables["drugs"].drug))
    Path("clinic.yaml").write_text("".join(stage.yaml[:2]))


def _local(stage):
    schema = dp.Schema(unit="row", columns={"age": AGE, "smoker": category("no", "yes")})
    Path("survey.yaml").write_text(json.dumps(schema.to_dict()))
    stage.names |= {"rows": stage.rows("answers.csv", schema), "schema": schema}


def _models(stage):
    rows = stage.dataset("people", ADULT)
    features = rows[["age"]].to_numpy() / 100
    stage.names |= {"new_rows": rows, "ages": rows.age, "X": features, "y": rows.age % 2}


def _patterns(stage):
    Path("products.txt").write_text("milk\nbread\ntea\n")
    stage.schema("shop.yaml", "groceries.csv.gz")


def _plans(stage):
    Path("monthly.yaml").write_text(stage.yaml[0])
    stage.dataset("visits", VISITS, PATIENT | {"per": "month", "time": "day"})


def _queries(stage):
    shop = tpch.generate(Path("shop"), 0.001)
    stage.ledger.register("shop", shop, dp.Schema.load(tpch.SCHEMA), dp.Budget(99, 1e-6))
    columns = {"origin": category("EWR", "JFK"), "carrier": category("AA", "UA")}
    columns |= {name: number(0, 99) for name in ("air_time", "hour", "arr_delay")}
    stage.dataset("flights", columns)
    stage.dataset("visits", VISITS)
    stage.dataset("people", ADULT)
    Path("airlines.csv").write_text("carrier,alliance\nAA,one\nUA,star\n")
    stage.names["sql_on"] = "shop"


def _reference(stage):
    import diffprivlib

    from dprelease.models import train

    answers = category("no", "yes")
    columns = ADULT | {"age": number(0, 99), "married": answers, "wage": number(1, 9)}
    columns |= {"education": category("a", "b")}
    rows = stage.dataset("people", columns | {"race": category("a", "b"), "source": answers})
    stage.dataset("visits", VISITS | {"clinic": category("a", "b")})
    stage.dataset("friends", dict.fromkeys("ab", number(0, 29)), {"edge": ["a", "b"]})
    stage.dataset("receipts", {"product": category("a", "b")}, {"column": "id", "max_rows": 2})
    place = {"type": "float", "min": -99, "max": 99}
    stage.dataset("trips", {"lon": place, "lat": place})
    stage.dataset("patients", {"days": number(0, 999), "died": number(0, 1), "arm": answers})
    people, visits = stage.names["people"], stage.names["visits"]
    for path in ("public.csv", "mine.csv"):
        stage.rows(path, people.schema, 41)
    stage.rows("first-day.csv", visits.schema).assign(day="2024-01-01").to_csv("first-day.csv")
    releases.histogram(people, ["age:10", "sex"], epsilon=0.2, name="ages")
    releases.open_stream(visits, "day", epsilon=1, name="live").feed("2024-01-01")
    valuation.value(people, target="income", validation="public.csv", epsilon=1, name="summary")
    stage.dataset("monthly", VISITS, PATIENT | {"per": "month", "time": "day"})
    Path("monthly.yaml").write_text(
        "{dataset: monthly, epsilon: 1, steps: [{release: histogram, by: ward}]}"
    )
    x, y = rows[["age"]].to_numpy()[:40], rows.age.to_numpy()[:40] % 2
    stage.names |= {name: getattr(valuation, name) for name in valuation.__all__}
    stage.names |= {"x": x, "y": y, "x_held": x, "y_held": y, "values": x[:, 0], "rows": rows}
    stage.names |= {"plans": plans, "valuation": valuation, "diffprivlib": diffprivlib}
    stage.names["train"] = train


def _regression(stage):
    from sklearn.model_selection import cross_val_score

    stage.dataset("census", ADULT | {"income": number(1, 99), "degree": category("no", "yes")})
    rows = stage.dataset("people", {"age": AGE, "sex": ADULT["sex"], "rich": number(0, 1)})
    columns = {"futime": number(0, 3000), "status": number(0, 1), "male": number(0, 1)}
    Path("study").mkdir()
    stage.rows("study/patients.csv", dp.Schema(unit=PATIENT, columns=columns))
    schema = dp.Schema(unit=PATIENT, tables={"patients": {"columns": columns}})
    study = stage.ledger.register("study", "study", schema, dp.Budget(99))
    stage.names |= {"rows": rows, "patients": study.table("patients")}
    stage.names["cross_val_score"] = cross_val_score


def _schema(stage):
    stage.rows("visits.csv", dp.Schema(unit=PATIENT, columns=VISITS))


def _series(stage):
    rows = stage.schema("flights.yaml", "flights.csv")
    rows.to_csv("history.csv", index=False)
    flights = stage.names["data"]
    stage.names |= {"flights": flights, "ledger": dp.Ledger("python.db"), "history": "flights.csv"}


def _spatial(stage):
    stage.schema("places.yaml", "places.csv")


def _synthetic(stage):
    stage.dataset("people", ADULT | {"age": number(0, 99)})
    schema = dp.Schema(unit="row", columns=ADULT)
    Path("adult.yaml").write_text(json.dumps(schema.to_dict()))
    stage.rows("adult.csv", schema, 299)


def _synthetic_linked(stage):
    stage.dataset("visits", {"ward": VISITS["ward"]}, PATIENT | {"max_rows": 3})
    Path("clinic").mkdir()
    for name, table in clinic_tables().items():
        table.head(300).to_csv(f"clinic/{name}.csv", index=False)
    patients = {"key": "patient", "columns": {"sex": category("F", "M")}}
    schema = dp.Schema(unit={"column": "patient"}, tables={"patients": patients, "visits": {}})
    stage.ledger.register("clinic", "clinic", schema, dp.Budget(99))


def _tables(stage):
    Path("pumas.txt").write_text("01-1\n01-2\n02-1\n")
    Path("states.txt").write_text("01\n02\n")
    Path("acs.yaml").write_text(stage.yaml[0])
    Path("tables.yaml").write_text(stage.yaml[1])
    row = {"PUMA": "01-1", "AGEP": np.arange(15, 99), "SEX": 1, "MSP": 1, "PWGTP": 9}
    pd.DataFrame(row).to_csv("national2019.csv", index=False)


def _valuation(stage):
    columns = ADULT | {"source": category("a", "b")}
    stage.dataset("adult", columns)
    cures = {"patient": {"type": "text"}, "age": AGE, "cured": category("no", "yes")}
    stage.rows("visits.csv", schema := dp.Schema(unit=PATIENT, columns=cures))
    rows = pd.read_csv("visits.csv").assign(patient=[f"P{n:04}" for n in range(300)])
    rows.to_csv("visits.csv", index=False)
    stage.ledger.register("visits", "visits.csv", schema, dp.Budget(99))
    public = made_up(dp.Schema(unit="row", columns=columns | {"cured": cures["cured"]}), 41)[0]
    public.to_csv("public.csv", index=False)
    public.head(3).to_csv("theirs.csv", index=False)
    stage.names |= {"data": stage.names["adult"], "public": public}
