"""The manual's snippets run, page by page, and print what it shows.

An `sh`, `python` or `r` block that prints anything is followed by a `json` or `text` block that shows it.
Blocks marked `shell` install or deploy Cavity, so they are left to CI itself and to test_compose.py.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from tests.conftest import need
from tests.reference import ROOT
from worker.settings import Settings

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$(?:\s*```(json|text)\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
TOKEN = re.compile(rf"\.\.\.|{NUMBER.pattern}|\w+|\S")
# A page's snippets share one process, and a form feed parts their outputs.
PART = {"sh": "printf '\\f'\n", "python": "print(end='\\f')\n", "r": "cat('\\f')\n"}
# A failing request must fail its snippet.
STRICT = 'set -euo pipefail\ncurl() { command curl --silent --show-error --fail-with-body "$@"; }\n'


def blocks(page, language):
    """Each block's code, and the form and content of the output that follows it, which may be empty."""
    return [block for kind, *block in BLOCK.findall(page.read_text("utf-8")) if kind == language]


def json_agrees(real, shown):
    """What is shown may leave out fields and the ends of lists, and round its numbers."""
    if isinstance(shown, dict):
        return isinstance(real, dict) and all(name in real and json_agrees(real[name], shown[name]) for name in shown)
    if isinstance(shown, list):
        return isinstance(real, list) and len(real) >= len(shown) and all(map(json_agrees, real, shown))
    return real == (pytest.approx(shown, abs=0.011) if isinstance(shown, float) else shown)


def token_agrees(real, shown):
    """A fraction may be off by one in its last digit. Whole numbers and all else must be equal."""
    if NUMBER.fullmatch(real) and NUMBER.fullmatch(shown) and not shown.lstrip("-").isdigit():
        last_digit = Decimal(10) ** Decimal(shown).as_tuple().exponent
        return abs(Decimal(real) - Decimal(shown)) <= last_digit
    return real == shown


def text_agrees(real, shown):
    """Token by token, whatever the spacing. `...` stands for any run of tokens."""
    tokens = TOKEN.findall(real)
    places = {0}  # how many real tokens the shown ones so far can stand for
    for token in TOKEN.findall(shown):
        if token == "..." and places:
            places = set(range(min(places), len(tokens) + 1))
        else:
            places = {place + 1 for place in places if place < len(tokens) and token_agrees(tokens[place], token)}
    return len(tokens) in places


def agrees(real, form, shown):
    if not re.search(r"\w", shown):  # a bare `...` or `{}` shows nothing
        return real.split() == shown.split()
    if form == "text":
        return text_agrees(real, shown)
    try:
        printed = json.loads(real)
    except ValueError:
        return False
    return json_agrees(printed, json.loads(shown))


@pytest.fixture
def check(embedded, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def check(page, language, command, preamble=""):
        snippets = blocks(page, language)
        script = preamble + PART[language].join(code for code, _, _ in snippets)
        script = script.replace("localhost:8000", f"localhost:{embedded.port}")
        done = subprocess.run(command, input=script, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        for (code, form, shown), real in zip(snippets, done.stdout.split("\f"), strict=True):
            assert agrees(real, form, shown), f"{code}\nprints\n{real[:3000]}\nbut the page shows\n{shown or 'nothing'}"

    return check


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@pages_with("sh")
def test_commands(page, check):
    need(shutil.which("curl") and shutil.which("jq"), "curl or jq")
    check(page, "sh", ["bash"], STRICT)


@pages_with("python")
def test_python(page, check):
    check(page, "python", [sys.executable])


@pages_with("r")
def test_r(page, check):
    check(page, "r", [need(shutil.which("Rscript"), "R"), "-"])


def test_every_shown_output_follows_a_snippet():
    for page in PAGES:
        for kind, code, form, _ in BLOCK.findall(page.read_text("utf-8")):
            assert kind in PART or not (form or kind in ("json", "text")), f"{page.name}: {code}"


@pytest.mark.parametrize(
    ("real", "form", "right", "wrong"),
    [
        ("overlap 0.6628", "text", "overlap  0.66", "overlap 0.68"),
        ("overlap 0.6628", "text", "overlap 0.663", "overlap 0.660"),
        ("overlap 0.6628", "text", "overlap ...", "overlap"),
        ("-0.51 3.2e-06", "text", "-0.5 0.00", "0.5 0.00"),
        ("3.2e-06", "text", "3e-06", "3e-05"),
        ("3 groups", "text", "3 groups", "2 groups"),
        ("phase: easy", "text", "phase: easy", "phase: hard"),
        ("a b c b d", "text", "a ... b d", "a ... d b"),
        ("a b c", "text", "... c", "... b"),
        ("a b c", "text", "a b c", "a b c d"),
        ("a b c", "text", "a ...", "..."),
        ("a b c", "text", "a b c", ""),
        ("", "text", "", "a"),
        ("", "json", "", '{"a": 1}'),
        ('{"a": 0.894, "b": 2}', "json", '{"a": 0.89}', '{"a": 0.92}'),
        ('{"a": 0.894, "b": 2}', "json", '{"b": 2}', '{"c": 2}'),
        ('{"a": [1, 2]}', "json", '{"a": [1]}', '{"a": [1, 2, 3]}'),
        ('{"a": [1, 2]}', "json", '{"a": [1, 2]}', "{}"),
    ],
)
def test_the_comparison_rejects_a_wrong_output(real, form, right, wrong):
    assert agrees(real, form, right)
    assert not agrees(real, form, wrong)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_every_setting_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in Settings.model_fields if f"CAVITY_{name.upper()}" not in manual] == []
