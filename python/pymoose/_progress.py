"""The line that a long run keeps up to date."""

import sys
import time
from collections.abc import Callable

# How far a run has come, from 0 to 1, if that is known.
Gauge = Callable[[], float | None]

_QUIET_SECONDS = 2.0
_REDRAW_SECONDS = 0.5


class Progress:
    """With `shown` None, it appears only in a terminal or a notebook."""

    def __init__(self, name: str, shown: bool | None, gauge: Gauge) -> None:
        self._gauge = gauge
        self._name = name
        self._shown = shown
        self._start = time.monotonic()
        self._due = self._start + (0 if shown else _QUIET_SECONDS)
        self._width = 0

    def tick(self) -> None:
        now = time.monotonic()
        if now < self._due or not self._is_wanted():
            return
        self._due = now + _REDRAW_SECONDS
        done = self._gauge()
        share = "" if done is None else f", {done:.0%} done"
        self._draw(f"{self._name}: running for {now - self._start:.0f} s{share}")

    def close(self) -> None:
        if self._width:
            self._draw("")

    def _is_wanted(self) -> bool:
        if self._shown is not None:
            return self._shown
        return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)

    def _draw(self, text: str) -> None:
        print(f"\r{text:{self._width}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self._width = len(text)
