"""Scores `kernelflow monitor`, with its default settings, on labelled and generated series.

    python benches/monitor_accuracy.py DATA [--binary target/release/kernelflow]

DATA holds nab/ (with windows.json) and skab/.
"""

import argparse
import io
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from monitor_labels import SKAB_BASELINE, Floats, NabScore, read_nab, read_skab, score_nab, score_skab

DAY = 86_400
RECORDS = 52_000
WARM = 2_000
SEEDS = 10
CYCLES = [(0, 288), (10, 24), (10, 288), (10, 1440)]
"""The amplitude in noise deviations, and the records in a day."""


def monitor(binary: str, *arguments: str, text: str | None = None) -> pd.DataFrame:
    command = [binary, "monitor", "-q", *arguments]
    output = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout
    return pd.read_csv(io.StringIO(output), dtype={"event": str, "reason": str})


def opens(results: pd.DataFrame, rows: int) -> list[int]:
    if len(results) != rows:
        raise SystemExit(f"{rows} rows gave {len(results)} results")
    return [int(row) for row in np.flatnonzero(results["event"] == "open")]


def daily_cycle(amplitude: float, per_day: int, seed: int) -> Floats:
    wave = amplitude * np.sin(2 * np.pi * np.arange(RECORDS) / per_day)
    return np.asarray(wave + np.random.default_rng(seed).normal(size=RECORDS))


def opens_of(binary: str, values: Floats, per_day: int, *flags: str) -> list[int]:
    table = pd.DataFrame({"time": 1_767_571_200 + np.arange(len(values)) * (DAY // per_day), "x": values})
    return opens(monitor(binary, "-", *flags, text=table.to_csv(index=False)), len(values))


def false_alarms(binary: str, amplitude: float, per_day: int, *flags: str) -> float:
    """Alerts in 10,000 records, once warm."""
    runs = (opens_of(binary, daily_cycle(amplitude, per_day, seed), per_day, *flags) for seed in range(SEEDS))
    return 1e4 * sum(row >= WARM for run in runs for row in run) / (SEEDS * (RECORDS - WARM))


def spikes_caught(binary: str, amplitude: float, per_day: int) -> str:
    """Spikes of 8 deviations toward the middle of the cycle, so that they stay in its range."""
    values = daily_cycle(amplitude, per_day, SEEDS)
    rows = np.arange(WARM, RECORDS, 251)
    values[rows] -= 8 * np.sign(values[rows])
    return f"{np.isin(rows, opens_of(binary, values, per_day)).sum()} of {len(rows)}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the monitor on NAB, SKAB and generated series.")
    parser.add_argument("data", type=Path, help="the folder that holds nab/ and skab/")
    parser.add_argument("--binary", default="target/release/kernelflow")
    arguments = parser.parse_args()
    binary = arguments.binary

    files = read_nab(arguments.data)
    outcomes = (score_nab(file, opens(monitor(binary, str(file.path)), len(file.values))) for file in files)
    print(f"NAB: {sum(outcomes, NabScore())}", flush=True)

    runs = read_skab(arguments.data)
    flags = ["--baseline", str(SKAB_BASELINE), "--value"]
    results = (monitor(binary, str(run.path), *flags, ",".join(run.columns)) for run in runs)
    print(f"SKAB: {score_skab(runs, [(table['state'] == 'alert').to_numpy() for table in results])}")

    for amplitude, per_day in CYCLES:
        line = f"{false_alarms(binary, amplitude, per_day):.2f} alerts in 10,000"
        if amplitude:
            line += f"; {spikes_caught(binary, amplitude, per_day)} spikes caught"
        print(f"Amplitude {amplitude}, {per_day} records a day: {line}", flush=True)
    for budget in ["1e-2", "1e-3", "1e-5"]:
        rate = false_alarms(binary, *CYCLES[0], "--false-alarms", budget)
        print(f"Noise with --false-alarms {budget}: {rate:.2f} alerts in 10,000", flush=True)


if __name__ == "__main__":
    main()
