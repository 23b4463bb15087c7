"""Runs the code blocks of a page of the docs, in order, in one shell.

The shell is real, but `dprelease` and `python` call back into this process, which spares each
command its imports.
"""

import base64
import doctest
import io
import os
import re
import runpy
import shlex
import subprocess
import sys
import tempfile
import textwrap
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import yaml

from dprelease.cli import main

_BLOCK = re.compile(
    r'^```(?P<language>\w*)(?: title="(?P<file>[^"]+)")?\n(?P<code>(?s:.*?))^```$'
    r"|(?<=\n\n)(?P<indented>    dprelease .*\n(?:    .*\n)*)",
    re.MULTILINE,
)
_NOT_CODE = ("text", "csv")
_SHELL = """
call() {{
    printf '%s\\0' "$PWD" "${{DPRELEASE_LEDGER-}}" "$@" | base64 | tr -d '\\n' >&{asks}
    echo >&{asks}
    read -r status <&{answers}
    cat {output}
    return "$status"
}}
dprelease() {{ call dprelease "$@"; }}
python() {{ call python "$@"; }}
"""


class Block(NamedTuple):
    language: str
    file: str | None  # a block with a title is saved under that name
    code: str


def blocks_in(text):
    return [
        Block("sh", None, textwrap.dedent(found["indented"]))
        if found["indented"]
        else Block(found["language"], found["file"], found["code"])
        for found in _BLOCK.finditer(text)
    ]


def prose_of(text):
    return _BLOCK.sub("", text)


def run_blocks(blocks, folder, names=None):
    """Python blocks share `names`. A SQL block is priced on the data set `names["sql_on"]`."""
    names = {} if names is None else names
    script = "\n".join(_as_shell(block, names) for block in blocks)
    (asked, asks), (answers, answer) = os.pipe(), os.pipe()
    with tempfile.NamedTemporaryFile() as output, open(asked) as lines, open(answer, "w") as reply:
        start = _SHELL.format(asks=asks, answers=answers, output=output.name)
        environment = {k: v for k, v in os.environ.items() if k != "DPRELEASE_LEDGER"}
        with subprocess.Popen(
            ["bash", "-euc", start + script],
            cwd=folder,
            env=environment,
            pass_fds=(asks, answers),
            stdin=subprocess.DEVNULL,
        ) as shell:
            os.close(asks)
            os.close(answers)
            try:
                for request in lines:
                    status, printed = _serve(base64.b64decode(request).decode(), names)
                    Path(output.name).write_bytes(printed)
                    print(status, file=reply, flush=True)
            finally:
                reply.close()
    assert shell.returncode == 0, "A command failed: see the last one in the captured output."


def _as_shell(block, names):
    language, file, code = block
    if file:
        return f"mkdir -p $(dirname {file}); printf %s {shlex.quote(code)} > {file}"
    if language == "console" and code.startswith("$ "):
        return "\n".join(_typed(code))
    if language in ("sh", "console"):
        return code
    if code.startswith(">>> "):
        language, code = "python", doctest.script_from_examples(code)
    if language == "python":
        return f"python -c {shlex.quote(code)}"
    if language == "sql":
        return f"dprelease query {names['sql_on']} {shlex.quote(code)} --epsilon 1 --dry-run"
    if language == "yaml":
        assert yaml.safe_load(code)
    else:
        assert language in _NOT_CODE, f"Give this block a language that is known here:\n{code}"
    return ""


def _typed(session):
    """The lines after a prompt, with those that continue them, and without their output."""
    command = ""
    for line in session.splitlines():
        if command or line.startswith("$ "):
            command += line.removeprefix("$ ") + "\n"
            if not line.endswith("\\") and command.count('"') % 2 == 0:
                yield command
                command = ""


def _serve(request, names):
    folder, ledger, program, *arguments = request.split("\0")[:-1]
    print("$", program, *arguments, file=sys.stderr)
    printed, status = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), 0
    environment = mock.patch.dict(os.environ, DPRELEASE_LEDGER=ledger)
    with chdir(folder), environment, redirect_stdout(printed):
        if program == "dprelease":
            status = main(arguments)
        elif arguments[0] == "-c":
            exec(arguments[1], names)
        else:
            with mock.patch.object(sys, "argv", arguments):
                runpy.run_path(arguments[0], run_name="__main__")
    return status, printed.buffer.getvalue()
