"""Every family keeps one contract, and all its ways in come from one declaration."""

import importlib.util
import inspect
import pickle

import pandas as pd
import pytest
import typer

import dprelease as dp
from dprelease import releases
from dprelease.cli.families import command_of
from dprelease.cli.spending import spending
from dprelease.family import Method, Request
from dprelease.family.options import Option
from dprelease.metering import TRUSTED
from dprelease.registry import FAMILIES
from dprelease.release import Terms
from dprelease.report import catalogue

MODULES = ("request", "methods", "trusted", "result", "plot", "evaluation")
OWN_METER = [family for family in FAMILIES.values() if family.name != "model"]


@pytest.fixture
def people(ledger, tmp_path):
    pd.DataFrame({"age": range(60)}).to_csv(tmp_path / "people.csv", index=False)
    schema = dp.Schema(unit="row", columns={"age": {"type": "integer", "min": 0, "max": 99}})
    return ledger.register("people", tmp_path / "people.csv", schema, dp.Budget(1))


@pytest.mark.parametrize("package", sorted({family.package for family in OWN_METER}))
def test_every_family_has_the_same_modules(package):
    assert [name for name in MODULES if not importlib.util.find_spec(f"{package}.{name}")] == []


@pytest.mark.parametrize("family", FAMILIES.values(), ids=lambda family: family.name)
def test_a_family_is_one_request_with_one_kind_of_method(family):
    request = family.request
    assert issubclass(request, Request)
    assert request.result.family == family.name
    assert bool(request.methods) or not family.has_methods
    assert all(type(method) is Method for method in request.methods.values())
    if request.evaluation:
        assert callable(getattr(family.module("evaluation"), request.evaluation))


@pytest.mark.parametrize("family", [f for f in FAMILIES.values() if f.command], ids=str)
def test_every_option_has_its_flag(family):
    flags = inspect.signature(command_of(family.request.for_command())).parameters
    declared = family.request.model_fields
    assert [key for key in declared if Option.of(declared[key]).flag and key not in flags] == []


def test_the_request_has_exactly_the_terms_that_are_priced():
    assert Request.model_fields.keys() - {"data", "max_rows"} == Terms.__optional_keys__ - {"call"}


def test_only_trusted_modules_declare_trusted_functions():
    catalogue.trusted_functions()
    homes = {entry.function.__module__ for entry in TRUSTED.values()}
    ours = [home.split(".") for home in homes if home.startswith("dprelease.")]
    assert len(ours) > 10
    assert [parts for parts in ours if not {"trusted", "metering"} & set(parts)] == []


def test_an_option_is_in_the_fingerprint_only_when_it_is_used(people):
    def asked(**options):
        return releases.histogram(people, "age", epsilon=0.1, dry_run=True, **options).record

    assert asked(whole=False, round_to=None)["parameters"] == {"by": ["age"], "workload": "cells"}
    assert asked(round_to="5")["parameters"]["round_to"] == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilonn": 1}, "takes no option 'epsilonn'"),
        ({"epsilon": 1, "round_to": True}, "round_to must be a whole number"),
        ({"epsilon": 1, "whole": "perhaps"}, "`whole`"),
    ],
)
def test_a_bad_option_is_named_and_costs_nothing(people, options, message):
    with pytest.raises(dp.InputError, match=message):
        releases.histogram(people, "age", **options)
    assert people.remaining() == 1


def test_a_release_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(releases.histogram)) is releases.histogram


@pytest.mark.parametrize("words", [[], ["release"], ["stream"]])
def test_help_lists_every_command(cli, words):
    listed = cli(*words, "--help").out
    commands = [family.command.split() for family in FAMILIES.values() if family.command]
    expected = [command[-1] for command in commands if command[:-1] == words]
    assert expected
    assert [name for name in expected if f" {name} " not in listed] == []


def test_a_plain_function_still_becomes_a_spending_command(people, ledger, tmp_path):
    app = typer.Typer()

    @app.command()
    @spending()
    def ages(data, terms, bins: int = 2):
        return releases.histogram(data, f"age:{bins}", **terms)

    out = tmp_path / "ages.csv"
    typed = [
        "people",
        "--bins",
        "4",
        "--epsilon",
        "0.25",
        "--out",
        out,
        "--ledger",
        ledger.location,
    ]
    app(list(map(str, typed)), standalone_mode=False)
    assert len(pd.read_csv(out)) == 4
    assert people.remaining() == 0.75
