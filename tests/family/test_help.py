"""`help()` tells the truth of every public function, and the reference is made from it."""

import ast
import doctest
import inspect

import pytest

from docs import generate

FUNCTIONS = dict(generate.public_functions())


@pytest.fixture(params=FUNCTIONS)
def function(request):
    return FUNCTIONS[request.param]


def test_its_docstring_describes_exactly_its_parameters(function):
    described = generate.described_parameters(function)
    assert described.keys() == inspect.signature(function).parameters.keys()


def test_its_terms_are_spelled_out_in_its_signature(function):
    assert "terms" not in inspect.signature(function).parameters


def test_its_example_calls_it_with_arguments_that_it_takes(function):
    examples = doctest.DocTestParser().get_examples(generate.sections(function)["Examples"])
    calls = [
        node
        for example in examples
        for node in ast.walk(ast.parse(example.source))
        if isinstance(node, ast.Call)
        if ast.unparse(node.func).rpartition(".")[2] == function.__name__
    ]
    assert calls
    for call in calls:
        keywords = {keyword.arg: None for keyword in call.keywords}
        inspect.signature(function).bind(*call.args, **keywords)


def test_the_generated_pages_are_up_to_date():
    stale = [
        path.name for path, text in generate.pages().items() if path.read_text("utf-8") != text
    ]
    assert stale == [], "Run `make docs`."
