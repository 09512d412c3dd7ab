"""Scores `kernelflow forecast`, with default settings, on real series, and prints Markdown.

    cargo build --release
    python benches/forecast_accuracy.py DATA

docs/forecast-accuracy.md lists the files that DATA must hold, and defines the scores.
"""

import argparse
import csv
import resource
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from forecast_splits import (
    HELD_OUT,
    SAMPLED,
    SOURCES,
    WARM,
    Floats,
    geometric_mean,
    m4_hourly,
    m4_scores,
    print_header,
    print_row,
    relative_error,
)

LEVEL = 0.9
"""The command's default."""
REMOVED = 0.02
SEEDS = range(5)


@dataclass(frozen=True)
class Run:
    """The forecasts and their bounds, a row for each answer and a column for each step."""

    forecast: Floats
    lower: Floats
    upper: Floats
    seconds: float


@dataclass(frozen=True)
class Evaluation:
    binary: str
    data: Path

    def run(self, rows: Iterable[Sequence[object]], horizon: int = 1, flags: str = "") -> Run:
        """Rows are a key, a time and a value, and perhaps a column called `other`."""
        table = list(rows)
        with tempfile.NamedTemporaryFile("w", suffix=".csv", newline="") as file:
            csv.writer(file).writerows([("key", "time", "x", "other")[: len(table[0])], *table])
            file.flush()
            options = f"--key key --time time --value x --workers 1 -q --horizon {horizon} {flags}"
            command = [self.binary, "forecast", file.name, *options.split()]
            started = children_seconds()
            printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        results = csv.DictReader(printed.splitlines())
        cells = np.array(
            [[float(row[name] or "nan") for name in ("forecast", "lower", "upper")] for row in results]
        )
        forecast, lower, upper = cells.T.reshape(3, -1, horizon)
        return Run(forecast, lower, upper, children_seconds() - started)

    def series(self, times: Sequence[str], values: Floats, horizon: int = 1, flags: str = "") -> Run:
        return self.run((("a", *row) for row in zip(times, values.tolist(), strict=True)), horizon, flags)

    def m4(self) -> None:
        print_header("M4 Hourly", "MASE", "sMAPE", "Coverage", "CPU s")
        series = m4_hourly(self.data)
        random = np.random.default_rng(0)
        tests = np.array([values[-HELD_OUT:] for values in series.values()])
        for name, removed in (("kernelflow", 0.0), ("kernelflow, 2% removed", REMOVED)):
            # The last training record stays, so that the steps are those of the test.
            rows = (
                (key, hour, value)
                for key, values in series.items()
                for hour, value in enumerate(values[:-HELD_OUT].tolist())
                if random.random() >= removed or hour == len(values) - HELD_OUT - 1
            )
            run = self.run(rows, HELD_OUT, "--emit last")
            lasts = np.array([[values[-HELD_OUT - 1]] for values in series.values()])
            forecasts = dict(zip(series, np.where(np.isnan(run.forecast), lasts, run.forecast), strict=True))
            covered = float(((run.lower <= tests) & (tests <= run.upper)).mean())
            print_row(name, *m4_scores(series, forecasts), f"{covered:.1%}", f"{run.seconds:.1f}")
        naive = {
            key: np.resize(values[-HELD_OUT - 24 : -HELD_OUT], HELD_OUT) for key, values in series.items()
        }
        print_row("seasonal naive", *m4_scores(series, naive), "", "")

    def one_step(self) -> None:
        print_header("One step", *(source.name for source in SOURCES), "Geometric mean", "CPU µs a forecast")
        references = [source.reference for source in SOURCES]
        print_row("reference blend", *references, geometric_mean(references), "")
        series = [source.read(self.data) for source in SOURCES]
        for name, flags, start, every in (
            ("kernelflow", "", WARM, 1),
            ("kernelflow, MSTL's origins", "", WARM, SAMPLED),
            ("kernelflow, from the first record", "", 1, 1),
            ("`--window 1024`", "--window 1024", WARM, 1),
            ("`--global`", "--global", WARM, 1),
        ):
            runs = [(values, self.series(times, values, flags=flags)) for times, values in series]
            errors = [relative_error(values, run.forecast[:, 0], start, every) for values, run in runs]
            cost = 1e6 * sum(run.seconds for _, run in runs) / sum(len(values) for values, _ in runs)
            print_row(name, *errors, geometric_mean(errors), f"{cost:.0f}")

    def intervals(self) -> None:
        print_header(
            "90% intervals", "Coverage, step 1", "Winkler, step 1", "Coverage, step 24", "Winkler, step 24"
        )
        for source in SOURCES:
            times, values = source.read(self.data)
            run = self.series(times, values, 24)
            print_row(source.name, *interval_scores(values, run, 1), *interval_scores(values, run, 24))

    def gaps(self) -> None:
        print_header("2% removed", *(source.name for source in SOURCES))
        rises = np.array([self.rises(*source.read(self.data)) for source in SOURCES])
        print_row(f"Mean of {len(SEEDS)} draws", *(f"{rise:+.1%}" for rise in rises.mean(axis=1)))
        print_row("Worst draw", *(f"{rise:+.1%}" for rise in rises.max(axis=1)))

    def rises(self, times: list[str], values: Floats) -> list[float]:
        """For each draw, the rise in one-step MAE from the records that remain."""
        whole = self.series(times, values).forecast[:, 0]
        rises = []
        for seed in SEEDS:
            kept = np.flatnonzero(np.random.default_rng(seed).random(len(values) - 1) >= REMOVED)
            gappy = self.series([times[index] for index in kept], values[kept]).forecast[:, 0]
            before, after = (
                np.abs(values[kept + 1] - np.where(np.isnan(made), values[kept], made))[
                    kept >= WARM - 1
                ].mean()
                for made in (whole[kept], gappy)
            )
            rises.append(float(after / before - 1))
        return rises

    def covariate(self) -> None:
        print_header("vic_elec, MAE over the last value's", "Step 1", "Step 6")
        source = next(source for source in SOURCES if source.name == "vic_elec")
        times, values = source.read(self.data)
        temperatures = source.read(self.data, "Temperature")[1]
        rows = [("a", *row) for row in zip(times, values.tolist(), temperatures.tolist(), strict=True)]
        for name, flags in (("Demand alone", ""), ("`--with Temperature`", "--with other")):
            forecasts = self.run(rows, 6, flags).forecast
            print_row(name, *(relative_error(values, forecasts[:, step - 1], step=step) for step in (1, 6)))


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def interval_scores(values: Floats, run: Run, step: int) -> tuple[str, float]:
    """Coverage, and the Winkler score over that of the last value ± a quantile of its recent errors."""
    origins = np.arange(WARM - 1, len(values) - step)
    errors = np.abs(values[step:] - values[:-step])
    outcomes = values[origins + step]
    reach = np.array([np.quantile(errors[: origin + 1 - step][-WARM:], LEVEL) for origin in origins])

    def winkler(lower: Floats, upper: Floats) -> float:
        outside = np.maximum(lower - outcomes, 0) + np.maximum(outcomes - upper, 0)
        return float((upper - lower + 2 / (1 - LEVEL) * outside).mean())

    lower = run.lower[origins, step - 1]
    upper = run.upper[origins, step - 1]
    covered = float(((lower <= outcomes) & (outcomes <= upper)).mean())
    return f"{covered:.1%}", winkler(lower, upper) / winkler(values[origins] - reach, values[origins] + reach)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds forecast/ and nab/")
    parser.add_argument("--binary", default="target/release/kernelflow")
    arguments = parser.parse_args()
    evaluation = Evaluation(arguments.binary, arguments.data)
    evaluation.m4()
    evaluation.one_step()
    evaluation.intervals()
    evaluation.gaps()
    evaluation.covariate()


if __name__ == "__main__":
    main()
