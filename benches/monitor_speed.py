"""Times the whole `kernelflow monitor` process, CSV to CSV, beside krcf on the same values.

    python benches/monitor_speed.py [--binary target/release/kernelflow]

Runs are interleaved, and each figure is a median of records for each second of CPU time. krcf is
timed on values already in memory, with its default forest and a shingle of 4.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from krcf import RandomCutForest
from speed import Job, measure, write_input

JOBS = [
    Job("monitor", "krcf", keys=1, records=500_000),
    Job("monitor", "krcf", keys=100, records=1_000_000),
    Job("monitor", "krcf", keys=1, records=200_000, columns="xyzw"),
]
FOREST_RECORDS = 20_000


def forest_rate(rows: list[list[float]]) -> float:
    forest = RandomCutForest({"dimensions": len(rows[0]), "shingle_size": 4, "random_seed": 1})
    start = time.process_time()
    for row in rows:
        forest.score(row)
        forest.update(row)
    return len(rows) / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the monitor beside krcf.")
    parser.add_argument("--binary", default="target/release/kernelflow")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    print("| Columns | Keys | monitor | krcf | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "in.csv")
        output = Path(folder, "out.csv")
        for job in JOBS:
            write_input(source, job)
            lines = source.read_text().splitlines()[1 :: job.keys][:FOREST_RECORDS]
            rows = [[float(cell) for cell in line.split(",")[2:]] for line in lines]
            runs = []
            for _ in range(arguments.repeats):
                output.unlink(missing_ok=True)
                seconds, _ = measure(
                    [arguments.binary, job.flags, str(source), "-q", "--workers=1", "-o", str(output)]
                )
                runs.append((job.records / seconds, forest_rate(rows)))
            ours, theirs = (statistics.median(column) for column in zip(*runs, strict=True))
            cells = f"{ours:,.0f} | {theirs:,.0f} | {ours / theirs:.0f}"
            print(f"| {len(job.columns)} | {job.keys} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
