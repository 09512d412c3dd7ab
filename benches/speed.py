"""What the speed benchmarks share: generated input, and the timing of a whole process.

The bare loop, bare_loop.c, prints "forecast N ns" and "density N ns": the CPU time of one
record's arithmetic at window 1,024, with nothing around it.
"""

import math
import random
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

WINDOW = 1024
ORDER = 8
BANDWIDTH = 2
COMPONENTS = 3
TEXTBOOK = f"forecast --value x --order {ORDER} --bandwidth {BANDWIDTH} --shrink 0 --window {WINDOW}"
EXACT = f"density --value x --window {WINDOW}"
MIXTURE = f"mixture --value x,y,z,w --components {COMPONENTS} --window {WINDOW}"


@dataclass(frozen=True)
class Job:
    flags: str
    baseline: str
    keys: int = 100
    records: int = 1_000_000
    columns: str = "x"


class Usage(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    megabytes: float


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


def usage(command: list[str]) -> Usage:
    """Runs a command through rusage.py, which says why."""
    launcher = [sys.executable, "-S", str(Path(__file__).with_name("rusage.py"))]
    done = subprocess.run([*launcher, *command], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return Usage(*map(float, done.stdout.split()[-3:]))


def measure(command: list[str]) -> tuple[float, float]:
    """A command's CPU seconds, over all its threads, and its peak memory in MB."""
    used = usage(command)
    return used.cpu_seconds, used.megabytes


def build_bare_loop(folder: Path) -> str:
    source, program = Path(__file__).with_name("bare_loop.c"), str(folder / "bare_loop")
    subprocess.run(
        ["cc", "-O3", "-march=native", "-ffp-contract=fast", source, "-o", program, "-lm"], check=True
    )
    return program


def bare_figures(path: str) -> dict[str, float]:
    printed = subprocess.run([path], capture_output=True, text=True, check=True).stdout
    return {name: float(nanos) for name, nanos in re.findall(r"(\w+) ([\d.]+) ns", printed)}


def cpu_seconds(pid: int) -> float:
    """The CPU seconds that a running process's threads have used so far."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9
