"""Runs the Python blocks of each page that uses the package, and then its `moose` commands."""

import os
import pathlib
import re
import shutil
import subprocess
import sys

import pytest

import pymoose as pm
from pymoose import _commands

ROOT = pathlib.Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.M | re.S)
COMMANDS = re.compile(r"^```sh\n(moose .*?)^```", re.M | re.S)
PAGES = [*ROOT.glob("README.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]


@pytest.mark.parametrize(
    "page",
    sorted(page for page in PAGES if "import pymoose" in page.read_text()),
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_code_blocks(page, tmp_path):
    text, script = page.read_text(), ""
    for block in BLOCK.finditer(text):  # Errors then have the page's own line numbers.
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n")) + block[1]
    (tmp_path / "page.py").write_text(script)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = {**os.environ, "PYTHONPATH": os.path.dirname(os.path.abspath(pm.__path__[0]))}
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=environment, check=True)
    environment["PATH"] = f"{_commands.MOOSE.parent}:{environment['PATH']}"
    for commands in COMMANDS.findall(text):
        subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=environment, check=True)


def test_the_reference_names_everything():
    reference = (ROOT / "docs/python-api.md").read_text()
    assert [name for name in pm.edsl.base.__all__ if not re.search(rf"`{name}\b", reference)] == []


def test_the_screening_example(tmp_path):
    folder = shutil.copytree(ROOT / "examples/screening", tmp_path / "screening")
    subprocess.run([sys.executable, folder / "score.py", folder], check=True)
    subprocess.run([sys.executable, folder / "check.py", folder, folder / "stats.json"], check=True)
