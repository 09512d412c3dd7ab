"""Models keep their state: between batches, in pickles, and in a job's folder."""

import datetime as dt
import pickle
import shlex
import shutil

import kernelflow as kf
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, assert_same

MODELS = [
    (kf.Forecast, {"value": "temp", "horizon": 2, "holidays": ["2026-03-25"]}),
    (kf.Monitor, {}),
    (kf.Density, {"value": "temp", "lateness": "2h"}),
    (kf.Mixture, {"value": ["temp", "load"]}),
    (kf.Smooth, {"value": "load", "by": "temp"}),
    (kf.Rbf, {"value": "load", "by": "temp"}),
    (kf.Classify, {"label": "mode"}),
]


@pytest.fixture
def zoned(fleet):
    numbers = fleet["sensor"].map({"a": 1, "b": 2, "c": 3})
    return fleet.assign(
        time=fleet["time"].dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin"), sensor=numbers
    )


@pytest.mark.parametrize(("kind", "keywords"), MODELS)
def test_batches_and_pickles_change_no_bit(zoned, kind, keywords):
    model, parts = kind(**keywords), []
    for start, end in [(0, 40), (40, 41), (41, 905), (905, 1200)]:
        parts.append(model.update(zoned[start:end]))
        model.ask()
        model = pickle.loads(pickle.dumps(model))
    parts.append(model.finish())
    whole = getattr(kf, kind.__name__.lower())(zoned, **keywords)
    assert_same(pd.concat(parts), whole)
    assert parts[3].dtypes[:2].tolist() == whole.dtypes[:2].tolist()


@pytest.mark.parametrize(("kind", "keywords"), MODELS[:2] + MODELS[3:])
def test_single_records_give_the_rows_of_a_frame(zoned, kind, keywords):
    model = kind(**keywords)
    rows = [row for record in zoned.to_dict("records") for row in model.update_one(record)]
    assert_same(kind(**keywords).update(zoned), pd.DataFrame(rows))
    assert (type(rows[0]["key"]), str(rows[0]["time"].tzinfo)) == (int, "Europe/Berlin")


def test_odd_records():
    model = kf.Density(key="id", time="at", value="x")
    noon = dt.datetime(2026, 1, 1, 12)
    [row] = model.update_one(
        {"id": np.int8(4), "at": np.datetime64(noon, "ns"), "x": np.float32(0.1), "other": object()}
    )
    assert (row["key"], row["time"], row["x"]) == (4, noon, 0.1)
    assert model.update_one({"x": pd.NA, "at": noon, "id": 4}) == []
    for record, reason in [
        ({"x": 10**400, "at": noon}, "bad_value"),
        ({"x": 1, "at": dt.datetime.max}, "bad_time"),
    ]:
        with pytest.warns(kf.RejectedRowsWarning):
            assert model.update_one({"id": 4, **record}) == []
        assert model.rejects[0]["reason"] == reason
    with pytest.raises(ValueError, match='`value` "x" is not a column'):
        model.update_one({"id": 4, "at": noon})


def test_a_backtest_goes_on_after_a_pickle(fleet):
    model = kf.Backtest(value="temp")
    model.update(fleet[:700])
    model = pickle.loads(pickle.dumps(model))
    model.update(fleet[700:])
    assert_same(model.report(), kf.backtest(fleet, value="temp"))


def test_asking(zoned):
    forecast = kf.Forecast(value="temp", horizon=2)
    assert_same(forecast.update(zoned)[-6:], forecast.predict())
    far = forecast.predict(30, keys=[3, 1])
    assert (far["key"].tolist(), far["step"].max()) == ([3] * 30 + [1] * 30, 30)
    with pytest.raises(ValueError, match="no row has had this key"):
        forecast.predict(keys=9)

    mixture = kf.Mixture(value="temp", components=2)
    mixture.update(zoned)
    assert_same(
        mixture.parameters(),
        kf.mixture(zoned, value="temp", components=2, parameters=True)[mixture.parameters().columns],
    )

    density = kf.Density(value="temp", bandwidth=0.5, key="none")
    density.update(zoned[:40])
    offsets = (20 - zoned["temp"][:40]) / 0.5
    expected = np.log(np.mean(np.exp(-(offsets**2) / 2)) / (0.5 * np.sqrt(2 * np.pi)))
    assert density.ask([20.0])["log_density"][0] == pytest.approx(expected, abs=1e-10)


def test_keys_are_listed_and_dropped(zoned):
    model = kf.Monitor(max_keys=3)
    assert model.keys() == []
    model.update(zoned[:600])
    model.drop(2)
    assert model.keys() == [1, 3]
    assert model.update(zoned[600:603])["status"].tolist() == ["ok", "warming_up", "ok"]
    model.drop((1, 2))
    assert model.keys() == [3]


@pytest.mark.parametrize("keys", [[1.0, 2.0], np.float32([0.1, 0.2]), [True, False]])
def test_floats_and_booleans_are_listed_and_dropped_as_given(keys):
    model = kf.Density(key="id")
    model.update(pd.DataFrame({"id": keys, "y": [1.0, 2.0]}))
    model.drop([keys[1]])
    assert model.keys() == [pytest.approx(keys[0])]


def test_a_record_continues_a_key_of_64_bits():
    keys = [2**63 + 1, 2**63 + 2]
    model = kf.Density(key="id")
    model.update(pd.DataFrame({"id": np.uint64(keys), "y": [1.0, 2.0]}))
    rows = [model.update_one({"id": key, "y": 3.0})[0] for key in keys]
    assert [(row["key"], row["time"]) for row in rows] == [(key, 1) for key in keys]


def test_float_keys_that_a_job_spells_otherwise_draw_a_warning(tmp_path):
    floats = pd.DataFrame({"id": [1.0, 2.0], "y": [1.0, 2.0]})
    model = kf.Density(key="id")
    model.update(floats)
    with pytest.warns(kf.DataWarning, match="saved as 7"):
        model.save_state(tmp_path / "floats")

    model = kf.Density(key="id")
    model.update(floats.astype({"id": str}))
    model.save_state(tmp_path / "texts")
    with pytest.warns(kf.DataWarning, match="such as '1.0'"):
        kf.open_state(tmp_path / "texts").update(floats)


@pytest.mark.parametrize(("frequency", "span"), [("D", "1d"), ("2D", "2d"), ("h", "1h"), ("MS", "1mo")])
def test_a_frequency_of_pandas_is_a_span(frequency, span):
    rows = hourly(1500)
    assert kf.density(rows, value="y", resample=frequency).equals(kf.density(rows, value="y", resample=span))


@pytest.mark.parametrize(("kind", "keywords"), MODELS[:2])
def test_a_job_resumes_from_a_model_and_a_model_from_the_job(zoned, command, tmp_path, kind, keywords):
    twin = kind(**keywords)
    expected = [twin.update(zoned[start:end]) for start, end in [(0, 903), (903, 1000), (1000, 1200)]]
    model = kind(**keywords)
    model.update(zoned[:903])
    words = shlex.split(model.save_state(tmp_path / "state"))
    assert_same(expected[1], command(words[1:], zoned[903:1000]))

    opened = kf.open_state(tmp_path / "state")
    assert type(opened) is kind
    ours = opened.update(zoned[1000:])
    assert_same(ours.assign(key=ours["key"].astype(int)), expected[2])
    with pytest.raises(ValueError, match="already holds"):
        model.save_state(tmp_path / "state")


@pytest.mark.parametrize("name", ["forecast", "monitor", "classify"])
def test_a_folder_of_the_first_release_opens(tmp_path, name):
    shutil.copytree(ROOT / f"tests/fixtures/checkpoints/{name}-1/state", tmp_path / "job")
    model = kf.open_state(tmp_path / "job")
    assert len(model.ask()) >= len(model.keys()) > 0
    assert "<svg" in model.plot().svg


def test_a_damaged_or_later_pickle_is_refused(fleet):
    model = kf.Monitor()
    model.update(fleet)
    saved = model.__getstate__()
    for change, why in [({"state": saved["state"][:-1]}, "damaged"), ({"version": 99}, "later version")]:
        with pytest.raises(ValueError, match=why):
            kf.Monitor().__setstate__(saved | change)


def hourly(rows):
    noise = np.random.default_rng(3).normal(size=(2, rows))
    times = pd.date_range("2026-01-01", periods=rows, freq="h")
    return pd.DataFrame({"unique_id": 7, "ds": times, "price": noise[0], "y": noise.sum(axis=0)})


def test_the_values_in_a_frame_of_the_future_are_not_learned():
    rows = hourly(300)
    model = kf.Forecast(known="price", value="y")
    model.update(rows[:290])
    with_values = model.predict(4, future=rows[290:])
    assert with_values["target_time"].tolist() == rows["ds"][290:294].tolist()
    assert with_values.equals(model.predict(4, future=rows[290:].drop(columns="y")))


def test_a_key_that_pandas_made_a_float_is_the_same_key():
    rows = hourly(100).drop(columns="price")
    model = kf.Density()
    model.update(rows[:50])
    model.update(rows[50:].astype({"unique_id": float}))
    assert model.keys() == [7]
    assert kf.density(rows.astype({"unique_id": float}))["key"].eq(7).all()


def test_a_strict_model_learns_nothing_after_the_bad_row():
    rows = hourly(100).drop(columns="price")
    model = kf.Density(strict=True)
    with pytest.raises(ValueError, match="row 5: "):
        model.update(rows.assign(y=rows["y"].where(rows.index != 5, np.inf)))
    assert model.ask()["time"].tolist() == [rows["ds"][4]]


def test_an_index_of_durations_is_the_time_and_an_empty_result_shows():
    series = pd.Series(np.arange(100.0), index=pd.to_timedelta(range(0, 1000, 10), unit="s"), name="y")
    assert kf.forecast(series, emit="last")["target_time"].tolist() == [1000]
    assert "<table" in kf.density(hourly(0).drop(columns="price"))._repr_html_()
