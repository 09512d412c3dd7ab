"""Times smooth and rbf, CSV to CSV, beside a bare loop and statsmodels' KernelReg.

    python benches/regression.py [--binary target/release/kernelflow] [--only TEXT]

speed.py describes the bare loop. KernelReg makes the first job's fit: it is built on each record's
window and asked at that record. Runs are interleaved, and each figure is a median of CPU time.
"""

import argparse
import csv
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from speed import Job, bare_figures, build_bare_loop, measure, write_input
from statsmodels.nonparametric.kernel_regression import KernelReg

WINDOW = 1024
BANDWIDTH = 0.25
KEYS = 4
JOBS = {
    f"smooth --by x --bandwidth {BANDWIDTH}": 1_000_000,
    "smooth --bandwidth 3": 400_000,
    "smooth --by x --bandwidth scott": 400_000,
    "smooth --by x": 200_000,
    "smooth --bandwidth cv": 200_000,
    "smooth --by x --span 0.3": 100_000,
    "smooth --by x --span 0.3 --robust 3": 40_000,
    "smooth --by x,z --bandwidth 1 --degree 2": 40_000,
    "smooth --by x,z --bandwidth 1 --additive": 20_000,
    "smooth --by x --bandwidth 1 --family poisson": 40_000,
    "rbf --by x,z": 100_000,
    "rbf --by x,z --window 16384": 400_000,
}


def kernel_reg(rows: np.ndarray) -> tuple[float, list[float]]:
    """Nanoseconds for each of the rows after the first window, and their estimates."""
    estimates = []
    start = time.process_time()
    for end in range(WINDOW, len(rows)):
        x, y = rows[end - WINDOW : end].T
        estimates.append(KernelReg(y, x, "c", "ll", [BANDWIDTH]).fit(rows[end, :1])[0][0])
    return (time.process_time() - start) * 1e9 / len(estimates), estimates


def first_key(path: Path, *columns: str) -> np.ndarray:
    with path.open(newline="") as file:
        rows = [
            [row[name] or "nan" for name in columns]
            for row in csv.DictReader(file)
            if row["key"] == "sensor0"
        ]
    return np.array(rows[: 2 * WINDOW], dtype=float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bare-loop", help="a build of bare_loop.c to use")
    parser.add_argument("--binary", default="target/release/kernelflow")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", help="run the jobs whose flags hold this text")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)

    print("| Job | ns a record | Times the bare loop | KernelReg takes |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bare_loop = arguments.bare_loop or build_bare_loop(Path(folder))
        for index, (flags, records) in enumerate(JOBS.items()):
            if arguments.only not in flags:
                continue
            source = Path(folder, "in.csv")
            target = Path(folder, "out.csv")
            write_input(source, Job(flags, "density", KEYS, records, "xyz" if "z" in flags else "xy"))
            command = [arguments.binary, *flags.split(), "--value", "y", str(source), "-q", "-o", str(target)]
            command.append("--workers=1")
            rows = first_key(source, "x", "y")
            runs = []
            for _ in range(arguments.repeats):
                target.unlink(missing_ok=True)
                bare = bare_figures(bare_loop)["density"]
                peer, estimates = kernel_reg(rows)
                nanos = measure(command)[0] * 1e9 / records
                runs.append((nanos, nanos / bare, peer / nanos))
            if index == 0:
                np.testing.assert_allclose(first_key(target, "estimate")[WINDOW:, 0], estimates, atol=1e-6)
            nanos, ratio, gain = (statistics.median(column) for column in zip(*runs, strict=True))
            print(f"| `{flags}` | {nanos:,.0f} | {ratio:.2f} | {gain:.0f} × |", flush=True)


if __name__ == "__main__":
    main()
