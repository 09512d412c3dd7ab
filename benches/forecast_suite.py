"""Scores `kernelflow forecast`, and Chronos if asked, on a suite of tasks, and prints Markdown.

    cargo build --release
    python benches/forecast_suite.py SUITE
    pip install chronos-forecasting
    python benches/forecast_suite.py SUITE --peers bolt chronos-2 chronos-2-known

docs/forecast-accuracy.md describes the folder SUITE, and defines the scores.
"""

import argparse
import csv
import gzip
import io
import itertools
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from forecast_accuracy import children_seconds
from forecast_splits import Floats, geometric_mean, print_header, print_row

MAX_HISTORY = 2048
LEVELS = [0.1, 0.5, 0.9]
PEERS = {
    "bolt": "amazon/chronos-bolt-small",
    "chronos-2": "amazon/chronos-2",
    "chronos-2-known": "amazon/chronos-2",
}


@dataclass(frozen=True)
class Task:
    """The cases of one file. Each has its history and then `horizon` more rows."""

    name: str
    horizon: int
    season: int
    known: list[str]
    times: list[list[str]]
    numbers: list[Floats]
    """For each case, a row for each time: the value, and then the known columns."""


Forecaster = Callable[[Task], tuple[Floats, float]]
"""Gives quantiles by case, step and level, and the CPU seconds that they took."""


def read_task(folder: Path, entry: dict[str, str]) -> Task:
    with gzip.open(folder / f"{entry['name']}.csv.gz", "rt", newline="") as file:
        header, *rows = csv.reader(file)
    task = Task(entry["name"], int(entry["horizon"]), int(entry["season"]), header[3:], [], [])
    for _, group in itertools.groupby(rows, lambda row: row[0]):
        series = list(group)
        for origin in range(int(entry["origins"])):
            end = len(series) - origin * int(entry["stride"])
            case = series[:end][-(MAX_HISTORY + task.horizon) :]
            task.times.append([row[1] for row in case])
            task.numbers.append(np.array([row[2:] for row in case], dtype=float))
    return task


def kernelflow(binary: str) -> Forecaster:
    def forecast(task: Task) -> tuple[Floats, float]:
        table = io.StringIO()
        writer = csv.writer(table)
        writer.writerow(["case", "time", "value", *task.known])
        for case, (times, numbers) in enumerate(zip(task.times, task.numbers, strict=True)):
            rows = [[case, when, *row] for when, row in zip(times, numbers.tolist(), strict=True)]
            writer.writerows(rows[: -task.horizon])
            if task.known:
                writer.writerows([*row[:2], "", *row[3:]] for row in rows[-task.horizon :])
        flags = f"--key case --time time --value value --horizon {task.horizon} --emit last --workers 1 -q"
        command = [binary, "forecast", *flags.split(), "--quantiles", ",".join(map(str, LEVELS))]
        if task.known:
            command += ["--known", ",".join(task.known)]
        started = children_seconds()
        printed = subprocess.check_output(command, input=table.getvalue(), text=True)
        seconds = children_seconds() - started
        quantiles = np.full((len(task.times), task.horizon, len(LEVELS)), np.nan)
        for row in csv.DictReader(printed.splitlines()):
            quantiles[int(row["key"]), int(row["step"]) - 1] = [
                float(row[f"q{level}"] or "nan") for level in LEVELS
            ]
        return quantiles, seconds

    return forecast


def chronos(peer: str) -> Forecaster:
    import torch
    from chronos import BaseChronosPipeline

    torch.set_num_threads(1)
    pipeline = BaseChronosPipeline.from_pretrained(PEERS[peer], device_map="cpu")

    def model_input(task: Task, numbers: Floats) -> object:
        past = torch.tensor(numbers[: -task.horizon].T, dtype=torch.float32)
        if peer != "chronos-2-known" or not task.known:
            return past[0]
        future = torch.tensor(numbers[-task.horizon :].T, dtype=torch.float32)
        return {
            "target": past[0],
            "past_covariates": dict(zip(task.known, past[1:], strict=True)),
            "future_covariates": dict(zip(task.known, future[1:], strict=True)),
        }

    def forecast(task: Task) -> tuple[Floats, float]:
        inputs = [model_input(task, numbers) for numbers in task.numbers]
        started = time.process_time()
        quantiles, _ = pipeline.predict_quantiles(
            inputs, prediction_length=task.horizon, quantile_levels=LEVELS
        )
        seconds = time.process_time() - started
        return np.array([case.numpy().reshape(task.horizon, len(LEVELS)) for case in quantiles]), seconds

    return forecast


def score(task: Task, quantiles: Floats) -> tuple[float, float, float]:
    """MASE and quantile loss, both over the seasonal naive forecast's MASE, and the outer levels' coverage."""
    naive = absolute = pinball = covered = 0.0
    for numbers, case in zip(task.numbers, quantiles, strict=True):
        past = numbers[: -task.horizon, 0]
        outcomes = numbers[-task.horizon :, 0]
        scale = np.abs(past[task.season :] - past[: -task.season]).mean()
        errors = outcomes[:, None] - np.where(np.isnan(case), past[-1], case)
        naive += np.abs(outcomes - np.resize(past[-task.season :], task.horizon)).mean() / scale
        absolute += np.abs(errors[:, LEVELS.index(0.5)]).mean() / scale
        pinball += (errors * (np.array(LEVELS) - (errors < 0))).mean() / scale
        covered += np.mean((errors[:, 0] >= 0) & (errors[:, -1] <= 0))
    return absolute / naive, 2 * pinball / naive, covered / len(quantiles)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="the folder that holds tasks.csv")
    parser.add_argument("--binary", default="target/release/kernelflow")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=[])
    arguments = parser.parse_args()
    forecasters = {"kernelflow": kernelflow(arguments.binary)}
    forecasters |= {peer: chronos(peer) for peer in arguments.peers}
    with (arguments.suite / "tasks.csv").open(newline="") as file:
        tasks = [read_task(arguments.suite, entry) for entry in csv.DictReader(file)]

    print_header("MASE / quantile loss", *forecasters)
    results: dict[str, list[tuple[float, ...]]] = {name: [] for name in forecasters}
    for task in tasks:
        for name, forecast in forecasters.items():
            quantiles, seconds = forecast(task)
            results[name].append((*score(task, quantiles), seconds))
        print_row(task.name, *(f"{own[-1][0]:.3f} / {own[-1][1]:.3f}" for own in results.values()))
    tables = [np.array(own).T.tolist() for own in results.values()]
    print_row(
        "Geometric mean",
        *(f"{geometric_mean(table[0]):.3f} / {geometric_mean(table[1]):.3f}" for table in tables),
    )
    print_row("Coverage of 80%", *(f"{np.mean(table[2]):.1%}" for table in tables))
    print_row("CPU s", *(f"{sum(table[3]):.0f}" for table in tables))


if __name__ == "__main__":
    main()
