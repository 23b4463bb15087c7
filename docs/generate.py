"""Writes the parts of the manual that come from the code: `python -m docs.generate`."""

import ast
import importlib
import inspect
import io
import re
import tokenize
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]

PUBLIC_MODULES = (
    "dprelease",
    "dprelease.releases",
    "dprelease.valuation",
    "dprelease.plans",
    "dprelease.models",
    "dprelease.local",
    "dprelease.disclosure",
    "dprelease.importing",
)
PUBLIC_CLASSES = ("Ledger", "Dataset", "Release")

_TRUSTED_SQL = (
    "aggregates binder clock expressions joins listing running selects steps tables terms values "
    "views"
)
# What a reviewer of the guarantee must read, besides the readers.
TRUSTED_CODE = {
    "Noise and its cost": ["mechanisms/*.py"],
    "The admission rule": ["dprelease/accounting/*.py", "dprelease/ledger/accounts.py"],
    "Handles and the meter": ["dprelease/metering/*.py"],
    "Contribution bounding and sums": ["dprelease/engines/*.py"],
    "Unit-local SQL": [
        *(f"dprelease/sql/{name}.py" for name in _TRUSTED_SQL.split()),
        "releases/queries/design.py",
    ],
    "Charging and journalling": [
        "dprelease/runtime/carrying_out.py",
        "dprelease/runtime/journal.py",
        "dprelease/runtime/order.py",
        "dprelease/runtime/origins.py",
        "dprelease/runtime/scope.py",
        "dprelease/runtime/selections.py",
        "dprelease/runtime/spending.py",
        "dprelease/streams.py",
    ],
    "Each family's statistics": [
        "releases/*/trusted.py",
        "releases/*/trusted/*.py",
        "valuation/trusted/*.py",
        "dprelease/glm/trusted.py",
        "dprelease/models/trusted.py",
    ],
    "A model's terms, row by row": [
        "dprelease/glm/design.py",
        "dprelease/models/features.py",
        "releases/regression/expressions.py",
        "releases/regression/formula.py",
    ],
}
READERS = {
    "The readers, and the columns' bounds": [
        "dprelease/reading/*.py",
        "dprelease/schema/columns.py",
    ]
}


def files_of(patterns: list[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in ROOT.glob(pattern))


def code_lines(path: Path) -> int:
    """Lines that are not blank, a comment or a docstring."""
    text = path.read_text(encoding="utf-8")
    prose = {
        line
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        for line in range(node.lineno, (node.end_lineno or 0) + 1)
    }
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    written = {
        line
        for token in tokens
        if token.string.strip() and token.type != tokenize.COMMENT
        for line in range(token.start[0], token.end[0] + 1)
    }
    return len(written - prose)


def trusted_table() -> str:
    def row(part: str, patterns: list[str], listed: bool = True) -> str:
        files = files_of(patterns)
        lines = sum(len(path.read_text(encoding="utf-8").splitlines()) for path in files)
        where = ", ".join(f"`{pattern}`" for pattern in patterns) * listed
        code = sum(map(code_lines, files))
        return f"| {part} | {where} | {round(lines, -2):,} | {round(code, -2):,} |"

    everything = [pattern for patterns in TRUSTED_CODE.values() for pattern in patterns]
    return "\n".join(
        [
            "| Part | Files | Lines | Without blanks, comments and docstrings |",
            "|---|---|--:|--:|",
            *(row(*item) for item in TRUSTED_CODE.items()),
            row("**All of the above**", everything, listed=False),
            *(row(*item) for item in READERS.items()),
        ]
    )


def public_functions() -> Iterator[tuple[str, Callable[..., Any]]]:
    for name in PUBLIC_MODULES:
        module = importlib.import_module(name)
        for key in sorted(module.__all__):
            if inspect.isfunction(found := getattr(module, key)):
                yield f"{name}.{key}", found


def sections(function: Callable[..., Any]) -> dict[str, str]:
    """A docstring by its underlined headings. The opening text is under ""."""
    opening, *rest = re.split(r"^(\w+)\n-{3,}\n", inspect.getdoc(function) or "", flags=re.M)
    return {"": opening.strip()} | dict(zip(rest[::2], map(str.strip, rest[1::2]), strict=True))


def described_parameters(function: Callable[..., Any]) -> dict[str, str]:
    entries = re.findall(
        r"^(\S.*)\n((?:[ ]+.*\n?)+)", sections(function).get("Parameters", ""), re.M
    )
    return {
        name.strip(" *"): " ".join(text.split())
        for names, text in entries
        for name in names.partition(":")[0].split(",")
    }


def _call(name: str, function: Callable[..., Any], hidden: dict[str, str]) -> str:
    given = inspect.signature(function).parameters.values()
    shown = [p.replace(annotation=p.empty) for p in given if p.name not in (*hidden, "self")]
    terms = [inspect.Parameter("terms", inspect.Parameter.VAR_KEYWORD)] * bool(hidden)
    return f"{name}{inspect.Signature([*shown, *terms])}"


def _table(parameters: dict[str, str]) -> str:
    rows = (
        f"| `{name}` | {text.replace('|', chr(92) + '|')} |" for name, text in parameters.items()
    )
    return "\n".join(["| Parameter | Meaning |", "|---|---|", *rows])


def reference() -> str:
    import dprelease
    from dprelease.family import Request

    terms = {key: str(f.description) for key, f in Request.model_fields.items() if key != "data"}
    parts = [
        "# Reference",
        "`make docs` writes this page from the docstrings, which `help()` shows too.",
        "## The terms of a spend",
        "Every function that shows `**terms` here has these as keywords.",
        _table(terms),
    ]
    for name in PUBLIC_CLASSES:
        kind = getattr(dprelease, name)
        parts += [f"## {name}", inspect.getdoc(kind) or ""]
        parts.append(
            "\n".join(
                f"- `{_call(key, member, {})}`: {' '.join(sections(member)[''].split())}"
                for key, member in vars(kind).items()
                if inspect.isfunction(member) and not key.startswith("_")
            )
        )
    for name, function in public_functions():
        text, described = sections(function), described_parameters(function)
        hidden = terms if terms.items() <= described.items() else {}
        parts += [
            f"## {name.removeprefix('dprelease.')}",
            f"`{_call(function.__name__, function, hidden)}`",
            text[""],
            _table({key: said for key, said in described.items() if key not in hidden}),
            f"```pycon\n{text.get('Examples', '')}\n```",
        ]
    return "\n\n".join(parts) + "\n"


def pages() -> dict[Path, str]:
    architecture = ROOT / "docs/architecture.md"
    marked = re.compile(r"(?<=<!-- trusted -->\n).*(?=<!-- /trusted -->)", re.DOTALL)
    text = marked.sub(lambda _: trusted_table() + "\n", architecture.read_text(encoding="utf-8"))
    return {architecture: text, ROOT / "docs/reference.md": reference()}


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content, encoding="utf-8")
