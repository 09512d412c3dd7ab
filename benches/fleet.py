"""Measures what a large fleet costs: the memory of a key, the bytes written, and the pause of a checkpoint.

    python benches/fleet.py [--binary target/release/kernelflow] [--only memory|writes|pause] [--seconds N]

It needs Linux, 3 GB of memory and 3 GB in the temporary folder. By default, writes are watched
for long enough to take in the checkpoints that a quiet job puts off, which is an hour.
"""

import argparse
import contextlib
import http.client
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from scale import KEYS, WINDOW, write_fleet
from speed import Job, write_input

START = 1_767_571_200
# Enough records to fill a default window and let it slide. A monitor's longest shape takes four times as many.
FULL_STEPS = 5000
SHAPE_STEPS = 18_000
POSTS_PER_SECOND = 15


class Served:
    """A job that has restored its state, and one connection to it."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stderr is not None
        self.pid = process.pid
        address = next(found[1] for line in process.stderr if (found := re.search(r"http://([^/]+)", line)))
        self.connection = http.client.HTTPConnection(address)
        while self.call("GET", "/healthz") != 200:
            time.sleep(0.02)

    def call(self, method: str, path: str, body: str | None = None) -> int:
        self.connection.request(method, path, body)
        reply = self.connection.getresponse()
        reply.read()
        return reply.status

    def post(self, rows: str) -> None:
        if self.call("POST", "/v1/records", f"time,key,x\n{rows}") != 200:
            raise SystemExit("a post was refused")

    def figure(self, file: str, name: str) -> int:
        text = Path(f"/proc/{self.pid}/{file}").read_text()
        return int(text.split(f"\n{name}:")[1].split()[0])


@contextlib.contextmanager
def serve(binary: Path, folder: str, flags: str) -> Iterator[Served]:
    command = [str(binary), *flags.split(), "--serve", "0", "--workers", "1", "-o", "out.csv"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Served(process)
        finally:
            process.kill()


def warm(binary: Path, folder: str, job: str) -> None:
    command = [str(binary), *job.split(), "history.csv", "-q", "-o", os.devnull]
    subprocess.run([*command, "--checkpoint-every", "1h"], cwd=folder, check=True)


def memory(binary: Path, folder: str, _: int) -> None:
    """The difference between two fleets, so that the process's own memory cancels."""
    for operator, steps in [("monitor", FULL_STEPS), ("monitor", SHAPE_STEPS), ("forecast", FULL_STEPS)]:
        kilobytes = []
        for keys in (100, 400):
            write_input(Path(folder, "history.csv"), Job("", "", keys=keys, records=keys * steps))
            with serve(binary, folder, f"{operator} --key key --emit last history.csv") as job:
                job.call("GET", "/v1/keys")
                kilobytes.append(job.figure("status", "VmRSS") * 1.024)
        each = (kilobytes[1] - kilobytes[0]) / 300
        print(f"| A default key of `{operator}` after {steps:,} records, resident | {each:.0f} kB |")


def writes(binary: Path, folder: str, seconds: int) -> None:
    keys = 1000
    write_input(Path(folder, "history.csv"), Job("", "", keys=keys, records=keys * FULL_STEPS))
    flags = "monitor --key key --state state"
    warm(binary, folder, flags)
    with serve(binary, folder, flags) as job:
        before = job.figure("io", "write_bytes")
        start = time.monotonic()
        for index in range(seconds * POSTS_PER_SECOND):
            time.sleep(max(0.0, start + index / POSTS_PER_SECOND - time.monotonic()))
            job.post(f"{START + FULL_STEPS + index // keys},sensor{index % keys},{20 + index % 7 / 3:.3f}\n")
        written = job.figure("io", "write_bytes") - before
    print(f"| Written in 10 s, on average over {seconds} s | {written / seconds / 1e5:.1f} MB |")
    start = time.monotonic()
    with serve(binary, folder, flags) as job:
        job.call("GET", "/v1/keys/sensor0")
        print(f"| The restart after a kill at the end of that | {time.monotonic() - start:.1f} s |")


def pause(binary: Path, folder: str, _: int) -> None:
    """Each post of 100 records is followed by a read of its last key, which waits for the worker."""
    write_fleet(Path(folder, "history.csv"), range(WINDOW))
    flags = f"density --key key --window {WINDOW} --state state"
    warm(binary, folder, flags)
    for name, every in (("With no checkpoint", "1h"), ("With a checkpoint every 10 s", "10s")):
        with serve(binary, folder, f"{flags} --checkpoint-every {every}") as job:
            waits: list[float] = []
            end = time.monotonic() + 35
            while (start := time.monotonic()) < end:
                step, first = divmod(len(waits) * 100, KEYS)
                now = START + WINDOW + step + (1000 if every == "10s" else 0)
                job.post("".join(f"{now},sensor{key},20\n" for key in range(first, first + 100)))
                job.call("GET", f"/v1/keys/sensor{first + 99}")
                waits.append(time.monotonic() - start)
                time.sleep(0.005)
        print(
            f"| {name}, the longest wait for a post and a read, {KEYS:,} keys | {max(waits) * 1e3:.0f} ms |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/kernelflow"))
    parser.add_argument("--only", choices=["memory", "writes", "pause"])
    parser.add_argument("--seconds", type=int, default=3600, help="how long to watch the writes")
    arguments = parser.parse_args()
    print("| | |\n|---|---|")
    for benchmark in (memory, pause, writes):
        if arguments.only in (None, benchmark.__name__):
            with tempfile.TemporaryDirectory() as folder:
                benchmark(arguments.binary.resolve(), folder, arguments.seconds)


if __name__ == "__main__":
    main()
