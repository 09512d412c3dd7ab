"""Threads, signals, progress and pictures."""

import contextlib
import os
import pickle
import signal
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import kernelflow as kf
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

ROWS = 2_000_000


@pytest.fixture(scope="module")
def large():
    steps = np.arange(ROWS)
    return pl.DataFrame({"key": steps % 8, "t": steps // 8, "x": np.random.default_rng(1).normal(size=ROWS)})


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_from_another_thread_stops_a_call_and_loses_no_row(large, workers):
    model = kf.Monitor(workers=workers)
    started = threading.Event()

    def interrupt():
        started.wait()
        os.kill(os.getpid(), signal.SIGINT)

    thread = threading.Thread(target=interrupt)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        model.update(large, progress=lambda rows, total: started.set())
    thread.join()
    read = model.finish()
    assert 0 < len(read) < ROWS
    assert read["x"].equals(large["x"][: len(read)])
    assert model.update(large[len(read) :][:8])["status"].to_list() == [read["status"][-1]] * 8


def test_the_gil_is_free_while_it_works(large):
    # With the GIL held, the other thread could only run while a report does.
    ticks, seen, done = [], [], threading.Event()

    def tick():
        while not done.wait(0.001):
            ticks.append(1)

    thread = threading.Thread(target=tick)
    thread.start()
    kf.monitor(large[:300_000], workers=1, progress=lambda rows, total: seen.append((rows, total)))
    done.set()
    thread.join()
    assert seen == sorted(seen) and {total for _, total in seen} == {300_000}
    assert len(ticks) > 5 * len(seen)


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="threads are counted in /proc")
def test_no_thread_outlasts_a_call_even_one_that_fails(large):
    def workers():
        names = []
        for task in os.listdir("/proc/self/task"):
            with contextlib.suppress(OSError):
                names.append(Path(f"/proc/self/task/{task}/comm").read_text())
        return sum(name.startswith("timely") for name in names)

    during = []
    kf.monitor(large[:300_000], workers=3, progress=lambda rows, total: during.append(workers()))
    assert set(during) == {3}
    with pytest.raises(ValueError, match="`max_keys`"):
        kf.density(large, workers=3, max_keys=2)
    # A thread that has been joined may be listed for a moment more.
    deadline = time.monotonic() + 30
    while workers() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert workers() == 0


def test_threads_may_share_a_model(large):
    model = kf.Density(window=16)
    parts = large[:40_000].partition_by("key")
    threads = [threading.Thread(target=model.update, args=[part]) for part in parts]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(model.keys()) == list(range(8))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table, pd.DataFrame.to_records])
def test_a_result_draws_itself_and_a_key_stays_text(fleet, convert):
    result = kf.monitor(convert(fleet.assign(sensor="<b>&" + fleet["sensor"])), value="temp", key="sensor")
    svg = kf.plot(result).svg
    assert "<b>&a" in "".join(ElementTree.fromstring(svg).itertext())
    if hasattr(result, "_repr_html_"):
        assert svg in result._repr_html_() and "<table" in result._repr_html_()
        assert pickle.loads(pickle.dumps(result)).equals(result)
