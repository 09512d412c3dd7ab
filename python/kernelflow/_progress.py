"""A line on standard error that shows how far a long call has come."""

import sys
import time
from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = bool | Callable[[int, int], object] | None
"""Whether the line is shown, or a function that gets the rows read and all the rows. None shows it to people."""

QUIET_SECONDS = 1.0


class ProgressLine:
    def __init__(self, progress: Progress, total: int) -> None:
        if progress is None:
            progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._progress = progress
        self._total = total
        self._start = time.monotonic()
        self._width = 0

    def __call__(self, rows: int) -> None:
        seconds = time.monotonic() - self._start
        if callable(self._progress):
            self._progress(rows, self._total)
        elif self._progress and seconds > QUIET_SECONDS:
            left = seconds * (self._total - rows) / max(rows, 1)
            line = f"kernelflow: {rows:,} of {self._total:,} rows, {left:.0f} s left"
            self._width = max(self._width, len(line))
            print("\r" + line.ljust(self._width), end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._width:
            print("\r" + " " * self._width + "\r", end="", file=sys.stderr, flush=True)
