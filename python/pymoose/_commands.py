"""The programs that come with the package."""

import json
import pathlib
import subprocess
from collections.abc import Mapping

MOOSE = pathlib.Path(__file__).with_name("bin") / "moose"
WORKER = MOOSE.with_name("moose-worker")


def moose(*arguments: str, folder: str | pathlib.Path) -> str:
    """Runs the command in that folder, and returns what it printed."""
    finished = subprocess.run(
        [MOOSE, *arguments],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    if finished.returncode != 0:
        raise RuntimeError(finished.stderr.strip().removeprefix("error: "))
    return finished.stdout


def write_session(path: pathlib.Path, endpoints: Mapping[str, str]) -> None:
    """A session file in which each role is played by the identity of its own name."""
    quote = json.JSONEncoder(ensure_ascii=False).encode  # A JSON string is one in TOML too.
    tables = (
        f"[[roles]]\nname = {quote(role)}\nidentity = {quote(role)}\nendpoint = {quote(endpoint)}\n"
        for role, endpoint in endpoints.items()
    )
    path.write_text("".join(tables), encoding="utf-8")
