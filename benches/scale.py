"""Measures how a job scales over processes, and what its checkpoints cost.

    python benches/scale.py [--binary target/release/kernelflow] [--only parallel|checkpoints|costs]

It needs two idle cores and 5 GB in the temporary folder. Runs are interleaved, and each figure is
a median of wall-clock time over the whole process.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from speed import TEXTBOOK, Job, cpu_seconds, write_input
from speed import measure as measure_one

HOSTS = "--hosts 127.0.0.1:7400,127.0.0.1:7401"
KEYS = 100_000
WINDOW = 256
LATER_STEPS = 300


def measure(binary: Path, folder: str, *jobs: str) -> tuple[float, float]:
    """The seconds until all the jobs have ended, and the peak memory of the largest in MB."""
    for old in Path(folder).glob("out*"):
        old.unlink()
    start = time.monotonic()
    megabytes = 0.0
    commands = [[str(binary), *job.split(), "-q", "--workers=1"] for job in jobs]
    for process in [subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL) for command in commands]:
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"{process.args!r} failed")
        megabytes = max(megabytes, usage.ru_maxrss * 1024 / 1e6)
    return time.monotonic() - start, megabytes


def parallel(binary: Path, folder: str, repeats: int) -> None:
    job = Job("", "", records=600_000)
    write_input(Path(folder, "all.csv"), job)
    header, *rows = Path(folder, "all.csv").read_text().splitlines(keepends=True)
    for half in range(2):
        Path(folder, f"{half}.csv").write_text(header + "".join(rows[half::2]))
    print("| Forecast, 100 keys | One process | Two processes |\n|---|---|---|")
    for name, flags in (("Textbook", TEXTBOOK), ("Self-tuning", "forecast --window 1024")):
        setups = [
            [f"{flags} all.csv -o out.csv"],
            [f"{flags} {half}.csv -o out{half}.csv {HOSTS} --process {half}" for half in range(2)],
        ]
        runs = [[measure(binary, folder, *jobs)[0] for jobs in setups] for _ in range(repeats)]
        rate = job.records / statistics.median(run[0] for run in runs)
        gain = statistics.median(one / two for one, two in runs)
        print(f"| {name} | {rate:,.0f} records a second | {gain:.2f} × |", flush=True)


def write_fleet(path: Path, steps: range) -> None:
    noise = random.Random(steps.start)
    rounds = [["", *(f"sensor{key},{noise.gauss(20, 3):.3f}\n" for key in range(KEYS))] for _ in range(17)]
    with path.open("w") as file:
        file.write("time,key,x\n")
        for step in steps:
            file.write(f"{1_767_571_200 + step},".join(rounds[step % len(rounds)]))


def checkpoints(binary: Path, folder: str, repeats: int) -> None:
    write_fleet(Path(folder, "history.csv"), range(WINDOW))
    write_fleet(Path(folder, "later.csv"), range(WINDOW, WINDOW + LATER_STEPS))
    job = f"density --key key --window {WINDOW}"
    measure(binary, folder, f"{job} history.csv --state warm -o {os.devnull}")

    def resumed(flags: str) -> tuple[float, float]:
        shutil.rmtree(Path(folder, "state"), ignore_errors=True)
        shutil.copytree(Path(folder, "warm"), Path(folder, "state"), copy_function=os.link)
        return measure(binary, folder, f"{job} --state state {flags}")

    later = "later.csv -o out.csv --checkpoint-every"
    runs = [
        (resumed(f"-o {os.devnull}"), resumed(f"{later} 1h"), resumed(f"{later} 10s")) for _ in range(repeats)
    ]
    restore, never, often = (statistics.median(run[setup][0] for run in runs) for setup in range(3))
    loss = statistics.median(1 - run[1][0] / run[2][0] for run in runs)
    print(f"\n| Exact density, {KEYS:,} keys with full windows of {WINDOW} | |\n|---|---|")
    print(f"| Peak memory | {max(run[2][1] for run in runs):.0f} MB |")
    print(f"| Start, restore and exit | {restore:.1f} s |")
    print(f"| {KEYS * LATER_STEPS:,} more records | {never:.1f} s |")
    print(f"| The same with a checkpoint every 10 s | {often:.1f} s, or {loss:.1%} less throughput |")


def costs(binary: Path, folder: str, repeats: int) -> None:
    """What sizes a cluster: the cost of an epoch, of a byte between processes, and of a key."""
    epochs = 5000
    job = "density --key key --value x --bandwidth 1 --window 2"
    commands = [[str(binary), *f"{job} {HOSTS} --process {part} -q".split()] for part in range(2)]
    with (
        subprocess.Popen(
            [*commands[0], "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0
        ) as first,
        subprocess.Popen(commands[1], stdout=subprocess.DEVNULL) as second,
    ):
        assert first.stdin is not None
        first.stdin.write(b"key,x\na,1\n")
        time.sleep(2)
        before = cpu_seconds(first.pid) + cpu_seconds(second.pid)
        for _ in range(epochs):
            first.stdin.write(b"a,1\n")
            time.sleep(0.001)
        seconds = cpu_seconds(first.pid) + cpu_seconds(second.pid) - before
        first.stdin.close()
    print(
        f"\n| Cost | |\n|---|---|\n| An epoch of one record, in each of two processes | {seconds / epochs / 2 * 1e6:.0f} µs |"
    )

    records = 5_000_000
    write_input(Path(folder, "all.csv"), Job("", "", records=records))

    def spent(*jobs: str) -> tuple[float, int]:
        """The CPU seconds of the jobs, and the bytes that went over loopback meanwhile."""
        sent = Path("/sys/class/net/lo/statistics/tx_bytes")
        before = (sum(os.times()[2:4]), int(sent.read_text()))
        measure(binary, folder, *(f"{job} {flags} -o {os.devnull}" for flags in jobs))
        return sum(os.times()[2:4]) - before[0], int(sent.read_text()) - before[1]

    pair = [f"all.csv {HOSTS} --process 0", f"{HOSTS} --process 1"]
    runs = [(spent("all.csv")[0], *spent(*pair)) for _ in range(repeats)]
    per_byte = statistics.median((two - one) / sent for one, two, sent in runs)
    print(f"| A record that moves to another process | about {runs[0][2] / (records / 2):.0f} bytes |")
    print(f"| A byte that does, at both ends together | {per_byte * 1e9:.1f} ns |")

    for flags, steps in (("density", 1024), ("monitor", 4096), ("forecast --window 1024", 1024)):
        keys = 2_000_000 // steps
        write_input(Path(folder, "keys.csv"), Job("", "", keys=keys, records=keys * (steps + steps // 2)))
        shutil.rmtree(Path(folder, "state"), ignore_errors=True)
        command = (
            f"{flags} {folder}/keys.csv --key key --state {folder}/state --checkpoint-every 1h -q --workers 1"
        )
        seconds, megabytes = measure_one([str(binary), *command.split(), "-o", os.devnull])
        saved = sum(file.stat().st_size for file in max(Path(folder, "state").glob("checkpoint-*")).iterdir())
        cells = f"{seconds / keys / steps / 1.5 * 1e6:.1f} µs a record; a key takes {megabytes / keys * 1e3:.0f} kB"
        print(
            f"| `{flags}`, {keys:,} keys | {cells}, and {saved / keys / 1e3:.0f} kB in a checkpoint |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/kernelflow"))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["parallel", "checkpoints", "costs"])
    arguments = parser.parse_args()
    for benchmark in (parallel, checkpoints, costs):
        if arguments.only in (None, benchmark.__name__):
            with tempfile.TemporaryDirectory() as folder:
                benchmark(arguments.binary.resolve(), folder, arguments.repeats)


if __name__ == "__main__":
    main()
