"""A checklist of how well placed an attacker is, turned into a prior belief.

The three factors are those of Muturi, Kahonge and Chepken. No weights have been fitted to real
attacks, so they are the user's own, and the result is a judgement and not a measurement.
"""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from dprelease.documents import explain, read_yaml
from dprelease.errors import InputError

BLANK_QUESTIONNAIRE = """\
# Picture the best placed attacker who could plausibly try, for one region and period.
# Answer none, low, medium, high or full, or a number from 0 to 1. Weights are yours to set,
# and you may add or remove questions.

lowest_prior: 0.001   # the attacker's belief about a person if every answer is none
highest_prior: 0.5    # and if every answer is full

distinguishing_power:
  quasi_identifiers: {answer: , weight: 1}   # How well do the columns single a person out?
  familiarity: {answer: , weight: 1}         # How well does the attacker know these people?

linkable_data:
  availability: {answer: , weight: 1}        # How much other data on these people exists?
  accessibility: {answer: , weight: 1}       # How easily can the attacker get it?
  usability: {answer: , weight: 1}           # How easily does it join to yours?

analyst_skill:
  databases: {answer: , weight: 1}
  programming: {answer: , weight: 1}
  statistics: {answer: , weight: 1}
  data_mining: {answer: , weight: 1}
  analytics: {answer: , weight: 1}

# How much each factor counts. A question's weight counts only within its factor.
weights: {distinguishing_power: 1, linkable_data: 1, analyst_skill: 1}
"""

_WORDS = {"none": 0, "low": 0.25, "medium": 0.5, "high": 0.75, "full": 1}


def _score(answer: Any) -> float:
    try:
        return float(_WORDS.get(str(answer).strip().lower(), answer))
    except (TypeError, ValueError):
        raise ValueError(f"answer {', '.join(_WORDS)}, or a number from 0 to 1") from None


_Weight = Annotated[float, Field(ge=0, le=1e9)]


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Question(_Form):
    answer: Annotated[float, Field(ge=0, le=1), BeforeValidator(_score)]
    weight: _Weight = 1


class _Weights(_Form):
    distinguishing_power: _Weight = 1
    linkable_data: _Weight = 1
    analyst_skill: _Weight = 1


class _Questionnaire(_Form):
    lowest_prior: Annotated[float, Field(gt=0, lt=1)] = 0.001
    highest_prior: Annotated[float, Field(gt=0, lt=1)] = 0.5
    distinguishing_power: dict[str, _Question]
    linkable_data: dict[str, _Question]
    analyst_skill: dict[str, _Question]
    weights: _Weights = _Weights()


def questionnaire_prior(answers: Mapping[str, Any] | str | PathLike[str]) -> float:
    """The prior for `epsilon_for_belief`, from a questionnaire about the attacker.

    The weighted mean of the answers places it between `lowest_prior` and `highest_prior`.

    Parameters
    ----------
    answers : mapping or path
        A filled-in `BLANK_QUESTIONNAIRE`, or its YAML file.

    Examples
    --------
    >>> import yaml
    >>> from dprelease import disclosure
    >>> filled = disclosure.BLANK_QUESTIONNAIRE.replace("answer: ,", "answer: full,")
    >>> round(disclosure.questionnaire_prior(yaml.safe_load(filled)), 3)
    0.5
    """
    document = answers if isinstance(answers, Mapping) else read_yaml(Path(answers))
    try:
        form = _Questionnaire.model_validate(document)
    except ValidationError as error:
        raise InputError(f"The questionnaire cannot be used yet:\n{explain(error)}") from None
    if form.lowest_prior > form.highest_prior:
        raise InputError("lowest_prior is above highest_prior. Swap them.")
    factors = [
        (_mean(name, [(q.answer, q.weight) for q in getattr(form, name).values()]), weight)
        for name, weight in form.weights
        if weight
    ]
    return form.lowest_prior + _mean("weights", factors) * (form.highest_prior - form.lowest_prior)


def _mean(name: str, weighted: list[tuple[float, float]]) -> float:
    total = sum(weight for _, weight in weighted)
    if not total:
        raise InputError(f"{name} needs at least one weight above 0.")
    return sum(value * weight for value, weight in weighted) / total
