"""The programs that come with the package."""

import pathlib
import subprocess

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
