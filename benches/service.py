"""Measures the service: its ingest rate, the delay of answers, its memory over time, and its idle cost.

    python benches/service.py [--binary target/release/kernelflow] [--only ingest|delay|memory|idle]

The job is the exact `density` with its default window, and it writes its rows to
/dev/null. This client shares the machine with it. It needs Linux.
"""

import argparse
import bisect
import contextlib
import http.client
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from speed import cpu_seconds

Query = dict[str, Any]
KEYS = 1000
WINDOW = 1024
POOLED: Query = {"kind": "density", "pool": True, "at": [16, 18, 20, 22, 24]}


class Job:
    """A running job, and one connection to it."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stderr is not None
        found = re.search(r"serving on http://([^/]+)", process.stderr.readline())
        if found is None:
            raise SystemExit("the job does not serve")
        self.pid = process.pid
        self.address = found[1]
        self.connection = http.client.HTTPConnection(self.address)
        noise = random.Random(1)
        self.readings = [f"{noise.gauss(20, 2):.3f}" for _ in range(10_007)]
        self.sent = 0

    def call(self, method: str, path: str, body: bytes | None = None) -> Any:
        self.connection.request(method, path, body)
        reply = self.connection.getresponse()
        text = reply.read()
        if reply.status >= 300:
            raise SystemExit(f"{method} {path}: {text!r}")
        return json.loads(text or "null")

    def add(self, query: Query) -> str:
        return str(self.call("POST", "/v1/queries", json.dumps(query).encode())["id"])

    def batch(self, records: int) -> bytes:
        """The next records of the keys in turn."""
        numbers = range(self.sent, self.sent + records)
        self.sent += records
        rows = (
            f"{1_767_571_200 + n // KEYS},sensor{n % KEYS},{self.readings[n % 10_007]}\n" for n in numbers
        )
        return ("time,key,x\n" + "".join(rows)).encode()

    def post(self, batch: bytes) -> None:
        self.call("POST", "/v1/records", batch)

    def accepted(self) -> int:
        """It waits for the workers."""
        return int(self.call("GET", "/v1/status")["rows"]["accepted"])

    def stand_queries(self) -> list[str]:
        """One on each key, and last a pooled one."""
        keys: list[Query] = [
            {"kind": "density", "key": f"sensor{key}", "at": [19.5, 20]} for key in range(KEYS)
        ]
        return [self.add(query) for query in [*keys, POOLED]]

    def megabytes(self) -> float:
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextlib.contextmanager
def serve(binary: str, workers: int, durable: bool) -> Iterator[Job]:
    """A job whose windows are full."""
    with tempfile.TemporaryDirectory() as folder:
        state = ["--state", f"{folder}/state"] if durable else []
        command = [binary, "density", "--serve", "0", "-o", "/dev/null", f"--workers={workers}", *state]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                job = Job(process)
                for _ in range(WINDOW // 8):
                    job.post(job.batch(8 * KEYS))
                job.accepted()
                yield job
            finally:
                process.kill()


def ingest(job: Job) -> str:
    batches = [job.batch(5000) for _ in range(1000)]
    start = time.monotonic()
    for batch in batches:
        job.post(batch)
    if job.accepted() != job.sent:
        raise SystemExit("records are missing")
    return f"{5000 * len(batches) / (time.monotonic() - start):,.0f} records a second"


def follow(job: Job, query: str) -> list[tuple[int, float]]:
    """A list that gains the epoch and the moment of each revision."""
    connection = http.client.HTTPConnection(job.address)
    events = []
    connection.request("GET", f"/v1/queries/{query}/changes")
    stream = connection.getresponse()
    stream.readline()

    def read() -> None:
        with contextlib.suppress(http.client.IncompleteRead, OSError):
            for line in stream:
                if line.startswith(b"data: "):
                    events.append((json.loads(line[6:])["time"], time.monotonic()))

    threading.Thread(target=read, daemon=True).start()
    return events


def delay(job: Job) -> str:
    """From when a post is due until the changes of its first key and of the pool have both arrived."""
    records = 500
    period = 0.01
    posts = 3000
    queries = job.stand_queries()
    firsts = [follow(job, query) for query in queries[:KEYS:records]]
    pooled = follow(job, queries[-1])
    batches = [job.batch(records) for _ in range(posts)]
    start = time.monotonic() + 0.1
    for index, batch in enumerate(batches):
        time.sleep(max(0.0, start + index * period - time.monotonic()))
        job.post(batch)
    job.accepted()
    time.sleep(0.5)
    revisions = sorted(event for events in firsts for event in events)
    if len(revisions) != posts:
        raise SystemExit(f"{posts} posts gave {len(revisions)} revisions")
    delays = [
        1e3 * (max(moment, pooled[bisect.bisect_left(pooled, (epoch, 0.0))][1]) - start - index * period)
        for index, (epoch, moment) in enumerate(revisions)
    ]
    cuts = statistics.quantiles(delays, n=100)
    return f"median {cuts[49]:.1f} ms, 99th percentile {cuts[98]:.1f} ms"


def memory(job: Job) -> str:
    """Under all kinds of query, with some replaced after each post."""
    job.stand_queries()
    kinds: list[Query] = [
        POOLED,
        {"kind": "anomalies"},
        {"kind": "outliers"},
        {"kind": "mixture", "pool": True},
    ]
    passing = [job.add(query) for query in kinds]
    sizes = []
    for index in range(10_000):
        job.post(job.batch(200))
        job.call("DELETE", f"/v1/queries/{job.add({'kind': 'density', 'key': f'sensor{index}', 'grid': 20})}")
        if index % 50 == 0:
            job.call("DELETE", f"/v1/queries/{passing.pop(0)}")
            passing.append(job.add(kinds[index // 50 % len(kinds)]))
        if index % 2000 == 1999:
            sizes.append(f"{job.megabytes():.0f}")
    return f"{', '.join(sizes)} MB"


def idle(job: Job) -> str:
    job.stand_queries()
    time.sleep(12)
    before = cpu_seconds(job.pid)
    time.sleep(20)
    return f"{(cpu_seconds(job.pid) - before) / 20:.2%} of a core"


def main() -> None:
    measures = {measure.__name__: measure for measure in (ingest, delay, memory, idle)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/kernelflow")
    parser.add_argument("--only", choices=measures)
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    print("| | Without `--state` | With it |\n|---|---|---|")
    for name in [arguments.only] if arguments.only else measures:
        cells = []
        for durable in (False, True):
            with serve(arguments.binary, arguments.workers, durable) as job:
                cells.append(measures[name](job))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
