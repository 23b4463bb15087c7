"""Open a page in headless Chromium. Tests skip where it is absent, except in CI."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from html import escape
from pathlib import Path
from urllib.parse import unquote

import pytest

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def evaluate(html, script, *, width=1280):
    """Load the page, run `script` as a function body, and return what it returns, through JSON."""
    probe = f"""<script>addEventListener("load", () => {{
        let result;
        try {{ result = {{value: (() => {{ {script} }})()}}; }}
        catch (error) {{ result = {{error: String(error)}}; }}
        top.document.documentElement.dataset.probe = encodeURIComponent(JSON.stringify(result));
    }})</script>"""
    dom = _run(_framed(html + probe, width, 1000), "--dump-dom")
    result = json.loads(unquote(re.search(r'data-probe="([^"]*)"', dom)[1]))
    if "error" in result:
        pytest.fail(f"The script failed in the browser: {result['error']}")
    return result.get("value")


def screenshot(html, path, *, width=1280, height=1000):
    """Save a picture of the page as a PNG file."""
    flags = f"--screenshot={Path(path).resolve()}", f"--window-size={width},{height}"
    _run(_framed(html, width, height), *flags)


def print_to_pdf(html, path):
    _run(html, f"--print-to-pdf={Path(path).resolve()}", "--no-pdf-header-footer")


def _framed(html, width, height):
    """Chromium's window cannot be as narrow as a phone, but a frame can."""
    size = f"width: {width}px; height: {height}px; border: 0; display: block"
    frame = f'<iframe style="{size}" srcdoc="{escape(html)}"></iframe>'
    return f'<!doctype html><meta charset="utf-8"><body style="margin: 0">{frame}'


def _run(html, *flags):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags = (*flags, "--no-sandbox")  # Chromium will not start as root without it
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Path(folder, "page.html")
        page.write_text(html, encoding="utf-8")
        command = [chromium, *_FLAGS, *flags, f"--user-data-dir={folder}/profile", page.as_uri()]
        return subprocess.run(
            command, capture_output=True, encoding="utf-8", timeout=120, check=True
        ).stdout
