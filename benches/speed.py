"""Times the whole process, CSV to CSV, against a bare loop of the same arithmetic.

    python benches/speed.py --bare-loop PATH [--binary target/release/kernelflow]

The bare loop is a program that prints "forecast N ns" and "density N ns" for one record at
window 1,024. Runs are interleaved, and each figure is a median of CPU time for each record.
"""

import argparse
import math
import os
import random
import re
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

TEXTBOOK = "forecast --value x --order 8 --bandwidth 2 --shrink 0 --window 1024"
EXACT = "density --value x --window 1024"
QUICK = "density --tolerance 1e-3 --bandwidth silverman"


@dataclass(frozen=True)
class Job:
    flags: str
    baseline: str
    keys: int = 100
    records: int = 1_000_000
    columns: str = "x"


JOBS = [
    Job(TEXTBOOK, "forecast"),
    Job("forecast --value x --window 1024", "forecast", records=500_000),
    Job("forecast --value x --window 1024 --horizon 48 --emit last", "forecast", records=500_000),
    Job(EXACT, "density"),
    Job(EXACT, "density", records=10_000_000),
    Job("mixture --value x,y,z,w --components 3 --window 1024", "density", columns="xyzw"),
    *(
        Job(f"{QUICK} --value {','.join(columns)} --window {window}", "density", keys=2, columns=columns)
        for columns in ("x", "xy")
        for window in (1024, 100_000)
    ),
]


def write_input(path: Path, job: Job) -> None:
    """Interleaved keys, each a noisy cycle with its own phase, a record a second."""
    noise = random.Random(1)
    with path.open("w") as file:
        file.write(f"time,key,{','.join(job.columns)}\n")
        for index in range(job.records):
            step, key = divmod(index, job.keys)
            cycles = (math.sin(step * math.tau / 24 + key + axis) for axis in range(len(job.columns)))
            values = ",".join(f"{20 + 3 * cycle + noise.gauss(0, 0.4):.3f}" for cycle in cycles)
            file.write(f"{1_767_571_200 + step},sensor{key},{values}\n")


def measure(command: list[str]) -> tuple[float, float]:
    """A command's CPU seconds, over all its threads, and its peak memory in MB."""
    process = subprocess.Popen(command)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def bare_figures(path: str) -> dict[str, float]:
    printed = subprocess.run([path], capture_output=True, text=True, check=True).stdout
    return {name: float(nanos) for name, nanos in re.findall(r"(\w+) ([\d.]+) ns", printed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bare-loop", required=True)
    parser.add_argument("--binary", default="target/release/kernelflow")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", help="run the jobs whose flags hold this text")
    arguments = parser.parse_args()

    print("| Job | Keys | Records | ns a record | Times the bare loop | Peak MB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for job in (job for job in JOBS if arguments.only in job.flags):
            source = Path(folder, f"{job.keys}-{job.records}-{job.columns}.csv")
            if not source.exists():
                write_input(source, job)
            command = [arguments.binary, *job.flags.split(), str(source), "-q", "-o", f"{folder}/out.csv"]
            runs = []
            for _ in range(arguments.repeats):
                Path(folder, "out.csv").unlink(missing_ok=True)
                bare = bare_figures(arguments.bare_loop)[job.baseline]
                seconds, megabytes = measure(command)
                nanos = seconds * 1e9 / job.records
                runs.append((nanos, nanos / bare, megabytes))
            nanos, ratio, megabytes = (statistics.median(column) for column in zip(*runs, strict=True))
            cells = f"{job.keys} | {job.records:,} | {nanos:,.0f} | {ratio:.2f} × {job.baseline} | {megabytes:.0f}"
            print(f"| `{job.flags}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
