"""Each function gives the command's columns and bits."""

import datetime as dt
import shlex

import kernelflow as kf
import pandas as pd
import pytest
from conftest import assert_same

CASES = [
    (
        "forecast --value temp --horizon 3 --quantiles 0.1,0.9",
        {"value": "temp", "horizon": 3, "quantiles": [0.1, 0.9]},
    ),
    (
        "forecast --value temp --with load --global --emit last",
        {"value": "temp", "with_": "load", "global_": True, "emit": "last"},
    ),
    ("monitor --explain --limits temp=:40", {"explain": True, "limits": {"temp": (None, 40)}}),
    (
        "monitor --wide --sensor 'key=a/* limits=0:21'",
        {"wide": True, "sensor": [{"key": "a/*", "limits": (0, 21)}]},
    ),
    (
        "density --value temp --window 36h --resample 2h",
        {"value": "temp", "window": dt.timedelta(hours=36), "resample": "2h"},
    ),
    (
        "density --value temp --key sensor,mode --lateness 3h",
        {"value": "temp", "key": ["sensor", "mode"], "lateness": pd.Timedelta("3h")},
    ),
    ("mixture --value temp,load --components 2", {"value": ["temp", "load"], "components": 2}),
    (
        "mixture --value temp,load --components 2 --parameters",
        {"value": ["temp", "load"], "components": 2, "parameters": True},
    ),
    ("smooth --value load --by temp", {"value": "load", "by": "temp"}),
    ("rbf --value load --by temp", {"value": "load", "by": ["temp"]}),
    ("classify --label mode", {"label": "mode"}),
    ("backtest --value temp --horizon 2", {"value": "temp", "horizon": 2}),
    ("backtest --value temp --rows", {"value": "temp", "rows": True}),
    ("backtest classify --label mode --folds 5", {"operator": "classify", "label": "mode", "folds": 5}),
]


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(("flags", "keywords"), CASES)
def test_operator(fleet, command, flags, keywords, workers):
    words = shlex.split(flags)
    assert_same(getattr(kf, words[0])(fleet, workers=workers, **keywords), command(words, fleet))


def test_rows_that_are_newest_first_or_shuffled(fleet, command):
    assert_same(kf.density(fleet[::-1], value="temp"), command(["density", "--value=temp"], fleet[::-1]))
    shuffled = fleet.sample(frac=1, random_state=1)
    assert_same(
        kf.density(shuffled, value="temp", sort=True),
        command(["density", "--value=temp", "--sort"], shuffled),
    )


def test_points(fleet, command, tmp_path):
    (tmp_path / "at.csv").write_text("temp\n18.5\n21\n")
    expected = command(["density", "--value=temp", f"--at={tmp_path / 'at.csv'}"], fleet)
    assert_same(kf.density(fleet, value="temp", at=[18.5, 21]), expected)
    assert_same(kf.density(fleet, value="temp", at=pd.DataFrame({"temp": [18.5, 21]})), expected)


def test_the_future_and_holidays(fleet, command, tmp_path):
    (tmp_path / "days.txt").write_text("2026-03-20\n2026-04-01\n")
    past, future = fleet[:-18], fleet[-18:][["time", "sensor", "temp"]]
    flags = f"forecast --value load --known temp --horizon 6 --emit last --holidays {tmp_path / 'days.txt'}"
    expected = command(flags.split(), pd.concat([past, future]))
    keywords = {
        "value": "load",
        "known": "temp",
        "horizon": 6,
        "holidays": [dt.date(2026, 3, 20), "2026-04-01"],
    }
    assert set(expected["status"]) == {"ok"}
    assert_same(kf.forecast(past, future=future, emit="last", **keywords), expected)
    model = kf.Forecast(**keywords)
    model.update(past)
    assert_same(model.predict(future=future), expected)


def test_labels(fleet, command, tmp_path):
    labels = pd.DataFrame({"key": ["a"], "start": [fleet["time"][897]], "end": [fleet["time"][906]]})
    labels.to_csv(tmp_path / "labels.csv", index=False)
    expected = command(["backtest", "monitor", "--value=temp", f"--labels={tmp_path / 'labels.csv'}"], fleet)
    assert_same(kf.backtest(fleet, "monitor", value="temp", labels=labels), expected)


def test_a_frames_zone_is_its_calendar(fleet, command):
    zoned = fleet.assign(time=fleet["time"].dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin"))
    ours = kf.forecast(zoned, value="temp", resample="1d")
    assert ours["time"].dtype == ours["target_time"].dtype == zoned["time"].dtype
    assert set(ours["target_time"].dropna().dt.hour) == {0}
    assert_same(
        ours, command(["forecast", "--value=temp", "--resample=1d", "--timezone=Europe/Berlin"], zoned)
    )
