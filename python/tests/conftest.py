import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def fleet():
    """Hourly readings of three sensors, with a label, and one value missing."""
    rng = np.random.default_rng(1)
    steps = np.repeat(np.arange(400), 3)
    temp = 20 + 3 * np.sin(steps * np.pi / 12) + rng.normal(0, 0.3, len(steps))
    frame = pd.DataFrame(
        {
            "time": pd.Timestamp("2026-03-16") + pd.to_timedelta(steps, unit="h"),
            "sensor": np.tile(["a", "b", "c"], 400),
            "temp": temp,
            "load": 2 * temp + rng.normal(0, 1, len(steps)),
            "mode": np.where(temp > 20, "warm", "cool"),
        }
    )
    frame.loc[50, "temp"] = np.nan
    frame.loc[900, "temp"] = 45.0
    return frame


@pytest.fixture
def command(tmp_path):
    """Runs the installed command on a frame as CSV, and reads its results."""

    def run(words, frame):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        frame.to_csv(path, index=False)
        program = Path(sys.executable).with_name("kernelflow")
        printed = subprocess.check_output([program, *words, path, "--format=csv", "-q"], text=True)
        return pd.read_csv(io.StringIO(printed))

    return run


def assert_same(ours, theirs):
    """The same columns and the same bits, whatever types hold them."""
    assert list(ours.columns) == list(theirs.columns)
    assert len(ours) == len(theirs) > 0
    for name in ours:
        own, other = ours[name], theirs[name]
        if name in ("time", "target_time") and own.dtype.kind == "M":
            own, other = pd.to_datetime(own, utc=True), pd.to_datetime(other, utc=True)
        cells = [
            [None if pd.isna(cell) or cell == "" else cell for cell in column] for column in (own, other)
        ]
        assert cells[0] == cells[1], name
