"""A peer as a bytewax dataflow on one worker, CSV to CSV, with a window for each key.

`by_record` is the usual way to write it, with `stateful_map`. `in_batches` is the quickest found: it
calls the kernel once for all of a key's records in a batch. Both split lines at commas and check
nothing, and neither answers until a key's window is full.
"""

import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from bytewax import operators
from bytewax.connectors.files import FileSink, FileSource
from bytewax.dataflow import Dataflow
from bytewax.testing import run_main
from speed import WINDOW

from . import Array, Peer, Scorer

BATCH = 10_000
# The sink writes a line at a time, and takes a key to choose a file by.
ONE_FILE = "all"


class Key(operators.StatefulBatchLogic):
    """A key's latest records, contiguous in a buffer that slides when it is full."""

    def __init__(self, peer: Peer, columns: int) -> None:
        self.peer, self.buffer, self.end = peer, np.empty((WINDOW + BATCH, columns)), 0
        self.scorer: Scorer | None = None

    def make_room(self, records: int) -> None:
        if self.end + records > 2 * WINDOW and self.end > WINDOW:
            self.buffer[:WINDOW] = self.buffer[self.end - WINDOW : self.end]
            self.end = WINDOW

    def score(self, start: int) -> Array:
        self.scorer = self.scorer or self.peer(self.buffer[:WINDOW])
        return self.scorer(self.buffer[start - WINDOW : self.end])

    def on_line(self, line: str) -> str:
        self.make_room(1)
        self.buffer[self.end] = line.split(",")[2:]
        self.end += 1
        return f"{line},{self.score(self.end - 1).item()},ok" if self.end > WINDOW else f"{line},,warming_up"

    def on_batch(self, lines: list[str]) -> tuple[list[str], bool]:
        self.make_room(len(lines))
        start, self.end = self.end, self.end + len(lines)
        cells, columns = ",".join(lines).split(","), self.buffer.shape[1]
        for column in range(columns):
            self.buffer[start : self.end, column] = list(map(float, cells[2 + column :: 2 + columns]))
        early = max(WINDOW - start, 0)
        rows = [f"{line},,warming_up" for line in lines[:early]]
        if self.end > WINDOW:
            answers = self.score(start + early).tolist()
            rows += [f"{line},{answer},ok" for line, answer in zip(lines[early:], answers, strict=True)]
        return ["\n".join(rows)], self.RETAIN

    def snapshot(self) -> Array:
        return self.buffer[max(self.end - WINDOW, 0) : self.end].copy()


def run(source: Path, target: Path, column: str, score: Callable[[Any, int], Any]) -> None:
    with source.open() as file:
        header = file.readline().rstrip()
    unwritten = [f"{header},{column},status"]

    def by_key(lines: list[str]) -> list[tuple[str, str]]:
        return [(line.split(",", 2)[1], line) for line in lines if line != header]

    def to_text(rows: list[tuple[str, str]]) -> list[tuple[str, str]]:
        text = "\n".join(unwritten + [row for _, row in rows])
        unwritten.clear()
        return [(ONE_FILE, text)] if text else []

    flow = Dataflow("comparison")
    lines = operators.input("read", flow, FileSource(source, batch_size=BATCH))
    rows = score(operators.flat_map_batch("key", lines, by_key), header.count(",") - 1)
    operators.output("write", operators.flat_map_batch("join", rows, to_text), FileSink(target))
    # The collector would keep walking the other peers' objects, at bytewax's expense.
    gc.disable()
    run_main(flow)
    gc.enable()


def by_record(peer: Peer, source: Path, target: Path, column: str) -> None:
    def score(lines: Any, columns: int) -> Any:
        def step(key: Key | None, line: str) -> tuple[Key, str]:
            key = key or Key(peer, columns)
            return key, key.on_line(line)

        return operators.stateful_map("score", lines, step)

    run(source, target, column, score)


def in_batches(peer: Peer, source: Path, target: Path, column: str) -> None:
    def score(lines: Any, columns: int) -> Any:
        return operators.stateful_batch("score", lines, lambda _: Key(peer, columns))

    run(source, target, column, score)
