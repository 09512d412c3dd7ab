"""OpenTelemetry's own exporter and InfluxDB's own client, writing to the service."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from influxdb_client import InfluxDBClient, Point, WritePrecision
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.sdk.metrics import Counter, MeterProvider
from opentelemetry.sdk.metrics.export import (
    AggregationTemporality,
    InMemoryMetricReader,
    MetricExportResult,
)
from opentelemetry.sdk.resources import Resource

TOKEN = "sesame"


class Job:
    def __init__(self, process):
        self.process = process
        self.url = re.search(r"http://[^/]+", process.stderr.readline())[0]

    def stop(self):
        """Each key's rows."""
        self.process.terminate()
        rows = {}
        for row in csv.DictReader(self.process.communicate()[0].splitlines()):
            rows.setdefault(row["key"], []).append(row)
        return rows


@pytest.fixture
def job(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    command = [Path(sys.executable).with_name("kernelflow"), "density", "--serve", "0"]
    environment = {**os.environ, "KERNELFLOW_TOKEN": TOKEN}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        yield Job(process)
        process.kill()


@pytest.mark.parametrize("temporality", [AggregationTemporality.CUMULATIVE, AggregationTemporality.DELTA])
@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
def test_opentelemetry_sends_gauges_as_they_are_and_counters_as_rates(job, temporality, compression):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    exporter = OTLPMetricExporter(f"{job.url}/v1/metrics", headers=headers, compression=compression)
    reader = InMemoryMetricReader(preferred_temporality={Counter: temporality})
    meter = MeterProvider([reader], Resource({"service.name": "shop"})).get_meter("till")
    orders, heat = meter.create_counter("orders"), meter.create_gauge("heat")
    queue, wait = meter.create_up_down_counter("queue"), meter.create_histogram("wait")
    times = []
    for step in (1, 2):
        orders.add(30 * step)
        heat.set(20.5 * step, {"room": "a", "floor": 2})
        queue.add(-step)
        wait.record(0.1)
        metrics = reader.get_metrics_data()
        assert exporter.export(metrics) == MetricExportResult.SUCCESS
        times.append(
            metrics.resource_metrics[0].scope_metrics[0].metrics[0].data.data_points[0].time_unix_nano
        )

    values = {key: [float(row["value"]) for row in rows] for key, rows in job.stop().items()}
    assert values.pop('orders{service.name="shop"}')[-1] == pytest.approx(60e9 / (times[1] - times[0]))
    assert values == {
        'heat{floor="2",room="a",service.name="shop"}': [20.5, 41.0],
        'queue{service.name="shop"}': [-1.0, -3.0],
    }


@pytest.mark.parametrize("gzip", [False, True])
def test_influxdb_client_writes_each_field_at_its_precision(job, gzip):
    with InfluxDBClient(job.url, token=TOKEN, org="plant", enable_gzip=gzip) as client:
        assert client.ping()
        writer = client.write_api(SYNCHRONOUS)
        pump = Point("pump").tag("hall", "north 1").field("rpm", 900).field("on", True).field("note", "new")
        writer.write("readings", record=pump.time(1_767_225_600, WritePrecision.S))
        tank = Point("tank").field("level", 1.5).time(1_767_225_600_250, WritePrecision.MS)
        writer.write("readings", record=tank)
        with pytest.raises(ApiException, match="partial write") as refusal:
            writer.write("readings", record="tank level")
        assert refusal.value.status == 400

    assert {key: (row["time"], row["value"]) for key, [row] in job.stop().items()} == {
        r"pump,hall=north\ 1/on": ("2026-01-01T00:00:00Z", "1.0"),
        r"pump,hall=north\ 1/rpm": ("2026-01-01T00:00:00Z", "900.0"),
        "tank/level": ("2026-01-01T00:00:00.25Z", "1.5"),
    }


def test_influxdb_client_is_refused_with_another_token(job):
    with (
        InfluxDBClient(job.url, token="wrong", org="plant") as client,
        pytest.raises(ApiException) as refusal,
    ):
        client.write_api(SYNCHRONOUS).write("readings", record="tank level=1")
    assert refusal.value.status == 401
