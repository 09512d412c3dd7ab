"""Whether a peer's answers are kernelflow's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from .peers import Array


def read_columns(path: Path, columns: list[str]) -> Array:
    """A CSV's numbers by key, time and column, in whatever order its rows are. An empty cell is NaN."""
    rows = pd.read_csv(path, usecols=["key", "time", *columns], float_precision="round_trip")
    numbers = rows.sort_values(["key", "time"])[columns].to_numpy(float)
    return np.ascontiguousarray(numbers).reshape(rows["key"].nunique(), -1, len(columns))


@dataclass(frozen=True)
class Agreement:
    """Exact methods must agree on every record. Fits that only estimate the same thing must on average."""

    column: str
    tolerance: float
    on_average: bool = False

    def __str__(self) -> str:
        measure = "Difference in mean" if self.on_average else "Largest difference in"
        return f"{measure} `{self.column}` (limit {self.tolerance:g})"

    def check(self, peer: str, theirs: Array, ours: Array) -> float:
        """The difference, which ends the run if it is over the limit or an answer is missing."""
        if theirs.shape != ours.shape or theirs.size == 0:
            raise SystemExit(
                f"{peer} gave {theirs.shape} answers by key and time, and kernelflow {ours.shape}"
            )
        difference = float(np.mean(theirs - ours) if self.on_average else np.max(np.abs(theirs - ours)))
        if not abs(difference) <= self.tolerance:
            raise SystemExit(f"{peer} disagrees with kernelflow. {self}: {difference:.3g}")
        return difference
