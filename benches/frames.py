"""Times the Python package beside the command and beside other libraries, and prints Markdown.

    pip install '.[pandas]' statsforecast river scikit-learn scipy
    python benches/frames.py

Each figure is the least CPU time of three interleaved runs, with one worker.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kernelflow as kf
import numpy as np
import pandas as pd
from forecast_accuracy import children_seconds
from forecast_splits import print_header, print_row

KEYS = 100
WINDOW = 1024
Work = Callable[[], object]


def fleet(steps: int, keys: int = KEYS) -> pd.DataFrame:
    step = np.repeat(np.arange(steps), keys)
    noise = np.random.default_rng(1).normal(0, 0.3, len(step))
    times = pd.Timestamp("2026-01-01") + pd.to_timedelta(step, unit="h")
    names = np.tile([f"s{key}" for key in range(keys)], steps)
    return pd.DataFrame({"unique_id": names, "ds": times, "y": (np.sin(step * np.pi / 12) + noise).round(3)})


def least_seconds(*works: Work) -> list[float]:
    least = [float("inf")] * len(works)
    for _ in range(3):
        for index, work in enumerate(works):
            start = time.process_time() + children_seconds()
            work()
            least[index] = min(least[index], time.process_time() + children_seconds() - start)
    return least


def time_formats(folder: Path, name: str, options: dict[str, Any], frame: pd.DataFrame) -> None:
    frame.to_csv(folder / "in.csv", index=False)
    frame.to_parquet(folder / "in.parquet")
    flags = [name, "--workers=1", *(f"--{option}={value}" for option, value in options.items())]
    program = Path(sys.executable).with_name("kernelflow")

    def command(*words: str | Path) -> Work:
        return lambda: subprocess.run([program, *words], check=True, stdout=subprocess.DEVNULL)

    start, csv, parquet, in_memory = least_seconds(
        command("--version"),
        command(*flags, "-q", folder / "in.csv", "-o", folder / "out.csv"),
        command(*flags, "-q", folder / "in.parquet", "-o", folder / "out.parquet"),
        lambda: getattr(kf, name)(frame, workers=1, **options),
    )
    csv, parquet = csv - start, parquet - start
    ratios = [f"{seconds / csv:.2f}" for seconds in (in_memory, parquet)]
    print_row(f"`{' '.join(flags)}`", f"{1e9 * csv / len(frame):,.0f}", *ratios)


def time_records(frame: pd.DataFrame) -> None:
    times = [stamp.to_pydatetime() for stamp in frame["ds"]]
    records = [{**record, "ds": when} for record, when in zip(frame.to_dict("records"), times, strict=True)]

    def one_by_one() -> None:
        model = kf.Density(window=16)
        for record in records:
            model.update_one(record)

    single, whole = least_seconds(one_by_one, lambda: kf.density(frame, window=16, workers=1))
    print(
        f"\nOne record at a time: {1e6 * single / len(frame):.2f} µs; in a frame: {1e6 * whole / len(frame):.2f} µs"
    )


def with_statsforecast(frame: pd.DataFrame) -> object:
    from statsforecast import StatsForecast
    from statsforecast.models import MSTL

    return StatsForecast([MSTL(season_length=24)], freq="h").forecast(df=frame, h=24)


def with_river(frame: pd.DataFrame) -> None:
    from river import anomaly, preprocessing

    for _, series in frame.groupby("unique_id"):
        model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=1)
        for value in series["y"]:
            model.score_one({"y": value})
            model.learn_one({"y": value})


def on_each_window(frame: pd.DataFrame, score: Callable[[Any, float], object]) -> None:
    for _, series in frame.groupby("unique_id"):
        values = series["y"].to_numpy()
        for end in range(3, len(values)):
            score(values[max(0, end - WINDOW) : end], values[end])


def time_peers(frame: pd.DataFrame) -> None:
    from scipy.stats import gaussian_kde
    from sklearn.neighbors import KernelDensity

    def scikit_learn(window: Any, value: float) -> object:
        return KernelDensity(bandwidth=0.3).fit(window[:, None]).score_samples([[value]])

    def scipy(window: Any, value: float) -> object:
        return gaussian_kde(window).logpdf(value)

    pairs: list[tuple[str, str, Work, Work]] = [
        (
            "The next 24 steps",
            "statsforecast, MSTL",
            lambda: kf.forecast(frame, horizon=24, emit="last", workers=1),
            lambda: with_statsforecast(frame),
        ),
        (
            "A score for each row",
            "river, HalfSpaceTrees",
            lambda: kf.monitor(frame, workers=1),
            lambda: with_river(frame),
        ),
        (
            "Each row's density",
            "SciPy, gaussian_kde",
            lambda: kf.density(frame, window=WINDOW, workers=1),
            lambda: on_each_window(frame, scipy),
        ),
        (
            "The same, at a fixed bandwidth",
            "scikit-learn, KernelDensity",
            lambda: kf.density(frame, window=WINDOW, bandwidth=0.3, workers=1),
            lambda: on_each_window(frame, scikit_learn),
        ),
    ]
    print_header("Job", "Peer", "kernelflow, µs a row", "The peer's time over that")
    for job, peer, our_work, their_work in pairs:
        ours, theirs = least_seconds(our_work, their_work)
        print_row(job, peer, f"{1e6 * ours / len(frame):.1f}", f"{theirs / ours:.1f}")


def main() -> None:
    print_header("Job", "CSV to CSV, ns a row", "A frame, over that", "Parquet to Parquet")
    with tempfile.TemporaryDirectory() as folder:
        time_formats(Path(folder), "density", {"window": 16}, fleet(20_000))
        time_formats(Path(folder), "density", {"window": WINDOW}, fleet(10_000))
        time_formats(Path(folder), "monitor", {}, fleet(10_000, keys=20))
        time_formats(Path(folder), "forecast", {"horizon": 6}, fleet(2000, keys=20))
    time_records(fleet(3000))
    time_peers(fleet(2000, keys=4))


if __name__ == "__main__":
    main()
