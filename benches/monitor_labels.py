"""The labelled NAB and SKAB files, and the scores that their authors define."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

SKAB_BASELINE = 400
FALSE_ALARM_COST = 0.11


@dataclass(frozen=True)
class NabFile:
    path: Path
    values: Floats
    windows: list[tuple[int, int]]
    """The first and last row of each labelled window."""

    @property
    def probation(self) -> int:
        """The leading rows that are not scored."""
        return min(int(0.15 * len(self.values)), 750)


@dataclass(frozen=True)
class NabScore:
    total: float = 0.0
    windows: int = 0
    caught: int = 0
    false_alarms: int = 0

    def __add__(self, other: "NabScore") -> "NabScore":
        return NabScore(
            self.total + other.total,
            self.windows + other.windows,
            self.caught + other.caught,
            self.false_alarms + other.false_alarms,
        )

    @property
    def score(self) -> float:
        """The standard profile: 0 for no detection, 100 for a perfect detector."""
        return 100 * (self.total + self.windows) / (2 * self.windows)

    def __str__(self) -> str:
        return f"{self.score:.1f} ({self.caught} of {self.windows} windows, {self.false_alarms} false alarms)"


@dataclass(frozen=True)
class SkabRun:
    path: Path
    columns: list[str]
    values: Floats
    anomalous: Flags


@dataclass(frozen=True)
class SkabScore:
    f1: float
    normal_in_alert: float

    def __str__(self) -> str:
        return f"F1 {self.f1:.3f}, {self.normal_in_alert:.1%} of normal rows in alert"


def read_nab(data: Path) -> list[NabFile]:
    files = []
    for name, labels in json.loads((data / "nab" / "windows.json").read_text()).items():
        path = data / "nab" / name
        table = pd.read_csv(path, parse_dates=["timestamp"])
        inside = [np.flatnonzero(table["timestamp"].between(start, end)) for start, end in labels]
        windows = [(int(rows[0]), int(rows[-1])) for rows in inside]
        files.append(NabFile(path, table["value"].to_numpy(np.float64), windows))
    return files


def read_skab(data: Path) -> list[SkabRun]:
    runs = []
    for path in sorted((data / "skab").glob("*.csv")):
        table = pd.read_csv(path, sep=";")
        columns = [name for name in table.columns if name not in ("datetime", "anomaly", "changepoint")]
        runs.append(
            SkabRun(path, columns, table[columns].to_numpy(np.float64), table["anomaly"].to_numpy() > 0)
        )
    return runs


def sigmoid(position: float) -> float:
    return -1.0 if position > 3 else 2 / (1 + math.exp(5 * position)) - 1


def score_nab(file: NabFile, detections: Sequence[int]) -> NabScore:
    """Scores detections at these rows, which are in increasing order."""
    rows = [row for row in detections if row >= file.probation]
    windows = [(first, last) for first, last in file.windows if last >= file.probation]
    total = 0.0
    caught = 0
    false_alarms = 0
    for first, last in windows:
        earliest = next((row for row in rows if first <= row <= last), None)
        if earliest is None:
            total -= 1
        else:
            total += sigmoid(-(last - earliest + 1) / (last - first + 1)) / sigmoid(-1)
            caught += 1
    for row in rows:
        first, last = max((window for window in windows if window[0] <= row), default=(-1, -1))
        if row > last:
            total += FALSE_ALARM_COST * (-1 if first < 0 else sigmoid((row - last) / (last - first)))
            false_alarms += 1
    return NabScore(total, len(windows), caught, false_alarms)


def score_skab(runs: Sequence[SkabRun], alerts: Sequence[Flags]) -> SkabScore:
    """Pools the rows of all runs that follow the baseline."""
    truth = np.concatenate([run.anomalous[SKAB_BASELINE:] for run in runs])
    alert = np.concatenate([flags[SKAB_BASELINE:] for flags in alerts])
    return SkabScore(
        float(2 * (truth & alert).sum() / (truth.sum() + alert.sum())), float(alert[~truth].mean())
    )
