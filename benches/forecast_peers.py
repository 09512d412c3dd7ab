"""Runs statsforecast and river on the splits of forecast_accuracy.py, and prints Markdown.

    pip install statsforecast river
    python benches/forecast_peers.py DATA

Unlike kernelflow, each peer is told the seasonal periods. Times are CPU time inside the
library, without reading files.
"""

import argparse
import importlib
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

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

# Loaded by name, so that this file type-checks alike whether or not the peers are installed.
models = importlib.import_module("statsforecast.models")
linear_model = importlib.import_module("river.linear_model")
optim = importlib.import_module("river.optim")
time_series = importlib.import_module("river.time_series")

Periods = tuple[int, ...]


def mstl(periods: Periods) -> Any:
    return models.MSTL(season_length=list(periods)) if periods else models.AutoETS(model="ZZN")


def auto_ets(periods: Periods) -> Any:
    """A state for each phase makes seasons of more than a day of half-hours impractical."""
    return models.AutoETS(season_length=periods[0] if periods and periods[0] <= 48 else 1)


def snarimax(periods: Periods) -> Any:
    """River's default regressor diverges on some of these series; smaller steps do not."""
    regressor = linear_model.LinearRegression(optim.SGD(0.002), intercept_lr=0.002)
    if not periods:
        return time_series.SNARIMAX(p=8, d=0, q=0, regressor=regressor)
    return time_series.SNARIMAX(p=3, d=0, q=1, m=periods[0], sp=1, sd=1, sq=1, regressor=regressor)


def holt_winters(periods: Periods) -> Any:
    if not periods:
        return time_series.HoltWinters(alpha=0.3, beta=0.01)
    return time_series.HoltWinters(alpha=0.3, beta=0.01, gamma=0.3, seasonality=periods[0])


def batch_path(model: Any, train: Floats, steps: int) -> Floats:
    return np.asarray(model.forecast(y=train, h=steps)["mean"], dtype=np.float64)


def online_path(model: Any, train: Floats, steps: int) -> Floats:
    """River's gradient steps assume values of about unit size, so they are standardised."""
    mean = float(train.mean())
    deviation = float(train.std())
    for value in ((train - mean) / deviation).tolist():
        model.learn_one(value)
    return np.array(model.forecast(horizon=steps), dtype=np.float64) * deviation + mean


def refitted_steps(model: Any, values: Floats) -> Floats:
    """A decomposition looks both ways, so it is fitted afresh at each sampled origin."""
    forecasts = np.full(len(values), np.nan)
    for end in range(WARM, len(values), SAMPLED):
        forecasts[end - 1] = batch_path(model, values[end - WARM : end], 1)[0]
    return forecasts


def filtered_steps(model: Any, values: Floats) -> Floats:
    """The parameters are fitted on the first WARM records, and the states follow all."""
    fitted = model.fit(values[:WARM]).forward(y=values, h=1, fitted=True)["fitted"]
    return np.append(np.asarray(fitted, dtype=np.float64)[1:], np.nan)


def online_steps(model: Any, values: Floats) -> Floats:
    mean = float(values[:WARM].mean())
    deviation = float(values[:WARM].std())
    forecasts = np.full(len(values), np.nan)
    for index, value in enumerate(((values - mean) / deviation).tolist()):
        model.learn_one(value)
        if index >= WARM - 1:
            forecasts[index] = model.forecast(horizon=1)[0] * deviation + mean
    return forecasts


Peer = tuple[
    str, Callable[[Periods], Any], Callable[[Any, Floats, int], Floats], Callable[[Any, Floats], Floats]
]
PEERS: tuple[Peer, ...] = (
    ("river SNARIMAX", snarimax, online_path, online_steps),
    ("river Holt-Winters", holt_winters, online_path, online_steps),
    ("statsforecast MSTL", mstl, batch_path, refitted_steps),
    ("statsforecast AutoETS", auto_ets, batch_path, filtered_steps),
)


def one_step(data: Path, peers: list[Peer]) -> None:
    print_header("One step", *(source.name for source in SOURCES), "Geometric mean", "CPU µs a forecast")
    series = [source.read(data)[1] for source in SOURCES]
    for name, build, _, steps in peers:
        every = SAMPLED if steps is refitted_steps else 1
        started = time.process_time()
        forecasts = [
            steps(build(source.periods), values) for source, values in zip(SOURCES, series, strict=True)
        ]
        seconds = time.process_time() - started
        errors = [relative_error(*pair, every=every) for pair in zip(series, forecasts, strict=True)]
        count = sum(int(np.isfinite(made).sum()) for made in forecasts)
        print_row(name, *errors, geometric_mean(errors), f"{1e6 * seconds / count:.0f}")


def m4(data: Path, peers: list[Peer]) -> None:
    print_header("M4 Hourly", "MASE", "sMAPE", "CPU s")
    series = m4_hourly(data)
    for name, build, path, _ in peers:
        started = time.process_time()
        forecasts = {
            key: path(build((24, 168)), values[:-HELD_OUT], HELD_OUT) for key, values in series.items()
        }
        print_row(name, *m4_scores(series, forecasts), f"{time.process_time() - started:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds forecast/ and nab/")
    parser.add_argument("--only", default="", help="run the peers whose names hold this text")
    arguments = parser.parse_args()
    peers = [peer for peer in PEERS if arguments.only in peer[0]]
    warnings.simplefilter("ignore")
    m4(arguments.data, peers)
    one_step(arguments.data, peers)


if __name__ == "__main__":
    main()
