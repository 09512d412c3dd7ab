"""Each library's frames and types go in, and the same kind comes back."""

import datetime as dt
import decimal
import subprocess
import sys

import kernelflow as kf
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest


def scores(result):
    return np.asarray(result["log_density"], dtype=float)


@pytest.mark.parametrize(
    ("convert", "kind"),
    [
        (pl.from_pandas, pl.DataFrame),
        (lambda frame: pl.from_pandas(frame).lazy(), pl.DataFrame),
        (lambda frame: pa.Table.from_batches(pa.table(frame).to_batches(100)), pa.Table),
        (lambda frame: frame.set_index(["sensor", "time"]), pd.DataFrame),
        (lambda frame: frame.set_index(frame["time"].to_numpy()).drop(columns="time"), pd.DataFrame),
        (lambda frame: frame.convert_dtypes(), pd.DataFrame),
        (lambda frame: frame.assign(time=frame["time"].dt.to_period("h")), pd.DataFrame),
        (lambda frame: frame.assign(time=frame["time"].astype(str), junk=[[1], "x"] * 600), pd.DataFrame),
        (lambda frame: frame.to_records(index=False), np.ndarray),
        (lambda frame: frame.to_dict("list"), np.ndarray),
    ],
)
def test_a_kind_of_frame(fleet, convert, kind):
    result = kf.density(convert(fleet), value="temp")
    assert type(result) is kind
    np.testing.assert_array_equal(scores(result), scores(kf.density(fleet, value="temp")))


@pytest.mark.parametrize(
    "make", [np.array, list, pd.Series, pl.Series, pa.array, lambda cells: np.array(cells, "f4")]
)
def test_one_series(make):
    result = kf.density(make([0.1, 0.4, float("nan"), 0.2, 0.3]))
    assert list(np.asarray(result["time"])) == [0, 1, 2, 3]
    assert list(np.asarray(result["value"])) == [0.1, 0.4, 0.2, 0.3]


@pytest.mark.parametrize(
    "keys",
    [
        pd.Series([7, -3] * 3, dtype="int16"),
        pd.Series([7, 3] * 3, dtype="Int64"),
        pd.Series([2**64 - 1, 3] * 3, dtype="uint64"),
        pd.Series(["NA", "007"] * 3, dtype=object),
        pd.Series([True, False] * 3),
        pd.Series(pd.Categorical(["y", "x"] * 3, ["z", "y", "x"], ordered=True)),
        pd.Series(pd.Categorical([10, 2] * 3)),
    ],
)
def test_keys_keep_their_type(keys):
    frame = pd.DataFrame({"unique_id": keys, "ds": [1, 1, 2, 2, 3, 3], "y": np.arange(6.0)})
    result = kf.forecast(frame, key="unique_id")
    pd.testing.assert_series_equal(result["key"], keys, check_names=False)
    assert list(result["time"]) == list(frame["ds"])


def test_an_unnamed_index_of_dates_is_the_time():
    days = [dt.date(2026, 3, day) for day in range(1, 11)]
    result = kf.forecast(pd.Series(np.arange(10.0), days), emit="last")
    assert list(result["target_time"]) == [dt.date(2026, 3, 11)]


def test_polars_keeps_enums_and_dates_and_passes_over_odd_columns():
    frame = pl.DataFrame(
        {
            "unique_id": pl.Series(["y"] * 9, dtype=pl.Enum(["z", "y"])),
            "ds": [dt.date(2026, month, 1) for month in range(1, 10)],
            "y": [decimal.Decimal(month) for month in range(1, 10)],
            "nothing": [None] * 9,
            "lists": [[1]] * 9,
            "objects": pl.Series([object()] * 9, dtype=pl.Object),
        }
    )
    result = kf.forecast(frame, emit="last")
    assert result.schema["key"] == frame.schema["unique_id"]
    assert result["target_time"].to_list() == [dt.date(2026, 10, 1)]


def test_bad_rows_are_warned_of_and_can_be_fetched(fleet):
    fleet.loc[3, "time"] = pd.NaT
    fleet.loc[7, "sensor"] = None
    fleet.loc[9, "temp"] = np.inf
    with pytest.warns(kf.RejectedRowsWarning, match="3 rows were rejected") as caught:
        result = kf.density(fleet, value="temp")
    assert caught[0].filename == __file__
    assert kf.rejects(result)[["row", "reason"]].values.tolist() == [
        [3, "bad_time"],
        [7, "bad_key"],
        [9, "bad_value"],
    ]
    assert len(result) == len(fleet) - 4
    with pytest.raises(ValueError, match="`strict`"):
        kf.density(fleet, value="temp", strict=True)
    with pytest.raises(ValueError, match="most rows were unusable"):
        kf.density(fleet, value="mode")


def test_late_rows_are_warned_of(fleet):
    with pytest.warns(kf.DataWarning, match="came late"):
        kf.density(pd.concat([fleet[600:], fleet[590:600]]), value="temp")


def test_an_empty_frame_gives_an_empty_result(fleet):
    assert list(kf.monitor(fleet[:0], value="temp").columns) == list(kf.monitor(fleet, value="temp").columns)
    model = kf.Monitor()
    assert len(model.update(fleet[:0])) == 0
    assert len(model.update(fleet)) == len(fleet)


class BadStream:
    def __arrow_c_stream__(self, requested_schema=None):
        return pa.array([1]).__arrow_c_array__()[0]


def broken_text():
    offsets, text = np.array([0, 2], "i4").tobytes(), b"\xff\xfe"
    return pa.table(
        {
            "key": pa.Array.from_buffers(pa.string(), 1, [None, pa.py_buffer(offsets), pa.py_buffer(text)]),
            "x": [1.0],
        }
    )


@pytest.mark.parametrize(
    "data",
    [
        None,
        "a.csv",
        3,
        np.zeros((2, 2, 2)),
        {"a": [1, 2], "b": [1]},
        pa.table({"x": [[1]]}),
        BadStream(),
        broken_text(),
        [{"x": 1}],
    ],
    ids=lambda data: type(data).__name__,
)
def test_what_is_no_frame_raises(data):
    with pytest.raises((TypeError, ValueError)):
        kf.density(data)


def test_records_need_no_other_library():
    script = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "polars", "pyarrow", "numpy"]))
import kernelflow as kf
print(kf.Density().update_one(1.5)[0]["status"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "warming_up\n"
