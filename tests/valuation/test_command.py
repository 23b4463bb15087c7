import io
import json
from pathlib import Path

import pandas as pd
import pytest
import yaml


@pytest.fixture
def value(cli, columns, train, validation):
    train[:90].to_csv("train.csv", index=False)
    validation.to_csv("public.csv", index=False)
    Path("schema.yaml").write_text(yaml.safe_dump({"unit": "row", "columns": columns}))
    cli("init", "rows", "train.csv", "--schema", "schema.yaml", "--epsilon", 2)
    common = ("value", "rows", "--target", "Label", "--validation", "public.csv")
    return lambda *arguments: cli(*common, *arguments)


def table(finished):
    assert finished.status == 0, finished.err
    return pd.read_csv(io.StringIO(finished.out))


def spent(cli):
    return json.loads(cli("budget", "rows", "--json").out)["spent"]["epsilon"]


def test_by_group_is_published_drawn_and_shown_again(cli, value):
    finished = value("--by", "source", "--epsilon", 1, "--name", "paid", "--plot", "now.png")
    assert list(table(finished)) == ["source", "value", "low", "high", "model_low", "model_high"]
    assert "guarantee: differential privacy" in finished.err
    assert cli("show", "paid", "--plot", "later.png").out == finished.out
    assert Path("now.png").exists()
    assert Path("later.png").exists()
    assert value("--by", "source", "--epsilon", 1.5).status == 3


def test_the_default_says_what_it_values_before_the_charge(value):
    refused = value("--by", "source", "--epsilon", 3)
    assert refused.status == 3
    assert "own vote of neighbours" in refused.err


def test_an_owner_gets_their_values_from_the_same_summary(cli, value, train):
    everyone = value("--epsilon", 1, "--name", "paid")
    assert list(table(everyone)) == ["row", "value"]
    assert "joint differential privacy" in everyone.err
    train[5:7].to_csv("mine.csv", index=False)
    own = table(value("--epsilon", 1, "--name", "paid", "--owner-rows", "mine.csv"))
    assert "row" not in own
    assert list(own["value"]) == pytest.approx(list(table(everyone)["value"][5:7]))
    assert spent(cli) == 1


def test_exact_values_must_be_asked_for_and_reach_the_audit(cli, value):
    assert value().status == 2
    assert "NOT PRIVATE" in value("--not-private").err
    assert "not private" in cli("audit").out
    assert spent(cli) == 0


def test_the_validation_file_may_be_saved_another_way(value, validation):
    clean = table(value("--not-private"))
    shouted = validation.rename(columns=str.upper).assign(LABEL=validation["label"].str.upper())
    Path("public.csv").write_text("Held out\n\n" + shouted.to_csv(sep="\t", index=False))
    pd.testing.assert_frame_equal(table(value("--not-private")), clean)


def test_an_estimator_is_named_with_its_parameters(cli, value):
    tree = ("--by", "source", "--not-private", "--model", "decisiontreeclassifier")
    values = table(value(*tree, "--param", "max_depth=1", "--param", "criterion=entropy"))["value"]
    assert values[0] > values[2]
    assert value(*tree, "--param", "depth=1").status == 2
    failed = value("--epsilon", 1, "--model", "KNeighborsClassifier", "--param", "n_neighbors=999")
    assert (failed.status, spent(cli)) == (1, 0)
    assert "n_neighbors" in failed.err
