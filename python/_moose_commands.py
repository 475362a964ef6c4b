"""The `moose` and `moose-worker` commands of an installed package.

This is outside the package so that a command starts without importing NumPy.
"""

import os
import signal
import sys
from typing import NoReturn


def _become(program: str) -> NoReturn:
    # Python ignores these two, which a program would inherit.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "pymoose", "bin", program), sys.argv)


def moose() -> NoReturn:
    _become("moose")


def worker() -> NoReturn:
    _become("moose-worker")
