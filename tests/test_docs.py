"""The manual's snippets run, page by page, and the JSON that it shows is what they print.

Blocks marked `shell` install or deploy Cavity, so they are left to CI itself and to test_compose.py.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import need
from tests.reference import ROOT
from worker.settings import Settings

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$(?:\s*```json\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
# A failing request must fail its snippet.
STRICT = 'set -euo pipefail\ncurl() { command curl --silent --show-error --fail-with-body "$@"; }\n'


def blocks(page, language):
    return [(code, shown) for kind, code, shown in BLOCK.findall(page.read_text("utf-8")) if kind == language]


def agrees(real, shown):
    """What is shown may leave out fields and the ends of lists, and round its numbers."""
    if isinstance(shown, dict):
        return all(agrees(real[name], value) for name, value in shown.items())
    if isinstance(shown, list):
        return len(real) >= len(shown) and all(map(agrees, real, shown))
    return real == (pytest.approx(shown, abs=0.011) if isinstance(shown, float) else shown)


@pytest.fixture
def run(embedded, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(command, code):
        code = code.replace("localhost:8000", f"localhost:{embedded.port}")
        done = subprocess.run(command, input=code, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return done.stdout

    return run


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@pages_with("sh")
def test_commands(page, run):
    need(shutil.which("curl") and shutil.which("jq"), "curl or jq")
    printed = run(["bash"], STRICT + "printf '\\0'\n".join(code for code, _ in blocks(page, "sh")))
    for (_, shown), real in zip(blocks(page, "sh"), printed.split("\0"), strict=True):
        assert not shown or agrees(json.loads(real), json.loads(shown)), real[:3000]


@pages_with("python")
def test_python(page, run):
    assert run([sys.executable], "\n".join(code for code, _ in blocks(page, "python")))


@pages_with("r")
def test_r(page, run):
    assert run([need(shutil.which("Rscript"), "R"), "-"], "\n".join(code for code, _ in blocks(page, "r")))


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_every_setting_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in Settings.model_fields if f"CAVITY_{name.upper()}" not in manual] == []
