"""The series, splits and scores that kernelflow and its peers are compared on."""

import csv
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

RECORDS = 4000
"""One-step scores use each series up to this record."""
WARM = 1024
"""The first record that is scored, once a window of that size is full."""
SAMPLED = 13
"""A method that must be refitted at each origin is scored on every 13th."""
HELD_OUT = 48


@dataclass(frozen=True)
class Source:
    """Where a series is, the periods that peers are told, and the reference blend's score."""

    name: str
    file: str
    time: str | None
    value: str
    periods: tuple[int, ...]
    reference: float

    def read(self, data: Path, column: str = "") -> tuple[list[str], Floats]:
        """The times as they are written, or positions, and the values or another column."""
        with (data / self.file).open(newline="") as file:
            rows = list(islice(csv.DictReader(file), RECORDS))
        times = [row[self.time] if self.time else str(i) for i, row in enumerate(rows)]
        return times, np.array([float(row[column or self.value]) for row in rows])


SOURCES = (
    Source("laser", "forecast/santafe_laser.csv", None, "intensity", (), 0.073),
    Source("taylor", "forecast/taylor.csv", "timestamp", "demand_mw", (48, 336), 0.166),
    Source("vic_elec", "forecast/vic_elec.csv", "Time", "Demand", (48, 336), 0.229),
    Source("nyc_taxi", "nab/realKnownCause/nyc_taxi.csv", "timestamp", "value", (48, 336), 0.333),
    Source("ETTh1 HUFL", "forecast/ETTh1.csv", "date", "HUFL", (24, 168), 0.783),
    Source("ETTh1 OT", "forecast/ETTh1.csv", "date", "OT", (24, 168), 0.956),
    Source("sunspots", "forecast/sunspots_monthly.csv", "Month", "Sunspots", (132,), 0.939),
    Source("traffic 773869", "forecast/traffic_los_speed_wide.csv", None, "773869", (288,), 0.903),
)


def m4_hourly(data: Path) -> dict[str, Floats]:
    """Each series whole; its last HELD_OUT values are the test."""
    series: dict[str, list[float]] = {}
    with (data / "forecast/m4_hourly_train.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            series.setdefault(row["series"], []).append(float(row["value"]))
    return {name: np.array(values) for name, values in series.items()}


def m4_scores(series: dict[str, Floats], forecasts: dict[str, Floats]) -> tuple[float, float]:
    """MASE and sMAPE, each the mean over the series."""
    mase = []
    smape = []
    for name, values in series.items():
        train = values[:-HELD_OUT]
        test = values[-HELD_OUT:]
        forecast = forecasts[name]
        errors = np.abs(test - forecast)
        mase.append(errors.mean() / np.abs(train[24:] - train[:-24]).mean())
        smape.append((200 * errors / (np.abs(test) + np.abs(forecast))).mean())
    return float(np.mean(mase)), float(np.mean(smape))


def relative_error(
    values: Floats, forecasts: Floats, start: int = WARM, every: int = 1, step: int = 1
) -> float:
    """MAE at `step` over that of the last value. `forecasts[i]` is made after `values[i]`.

    NaN is no answer, and counts as a forecast of the last value.
    """
    answered = np.where(np.isnan(forecasts), values, forecasts)
    errors = np.abs(values[step:] - answered[:-step])[start - 1 :: every]
    return float(errors.mean() / np.abs(values[step:] - values[:-step])[start - 1 :: every].mean())


def geometric_mean(ratios: list[float]) -> float:
    return float(np.exp(np.log(ratios).mean()))


def print_row(*cells: str | float) -> None:
    """One row of a Markdown table."""
    texts = (cell if isinstance(cell, str) else f"{cell:.3f}" for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
