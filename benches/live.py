"""Times jobs with --state that read MQTT and Kafka.

    cargo build --release --features kafka
    python benches/live.py [--binary target/release/kernelflow] [--only mqtt|kafka]

It needs mosquitto, its clients and kcat. The Kafka cluster is the mock in the librdkafka that kcat uses.
Times are wall-clock, until the last result is in the output file. Each figure is a median.
"""

import argparse
import ctypes
import os
import random
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

OPERATORS = ["density --window 64", "monitor"]
# Fewer than there are message ids.
MESSAGES = 60_000
# The mock keeps 5 MB of each partition.
PARTITIONS = 64
RECORDS = 2_000_000
KEYS = 1_000
# In seconds.
STALL_TIMEOUT = 600


@contextmanager
def running(command: list[str], stdout: Path | None = None) -> Iterator[subprocess.Popen[bytes]]:
    with open(stdout or os.devnull, "wb") as file:
        process = subprocess.Popen(command, stdout=file, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def await_lines(path: Path, lines: int, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + STALL_TIMEOUT
    offset = 0
    while lines > 0:
        if process.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"{process.args!r} ended or stalled with {lines} lines to go")
        time.sleep(0.01)
        if path.exists():
            with path.open("rb") as file:
                file.seek(offset)
                text = file.read()
            lines -= text.count(b"\n")
            offset += len(text)


def job(binary: str, operator: str, url: str, folder: Path) -> list[str]:
    return [binary, *operator.split(), url, "--state", f"{folder}/state", "-o", f"{folder}/out"]


def mqtt_rates(binary: str, operator: str, version: str) -> tuple[float, float]:
    """Messages a second for a job and for mosquitto_sub, side by side, so that both meet the same load."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    client = ["-h", "127.0.0.1", "-p", port, "-q", "1", "-t", "temp"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        noise = random.Random(1)
        values = "".join(f"{noise.gauss(20, 1):.3f}\n" for _ in range(MESSAGES))
        settings = f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n"
        (folder / "conf").write_text(settings)
        url = f"mqtt://127.0.0.1:{port}/temp?version={version}"
        with running([shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", f"{folder}/conf"]):
            time.sleep(1)
            with (
                running(job(binary, operator, url, folder)) as ours,
                running(["mosquitto_sub", *client, "-V", version.replace(".", "")], folder / "peer") as peer,
                ThreadPoolExecutor() as pool,
            ):
                time.sleep(1.5)
                start = time.monotonic()

                def rate(file: str, lines: int, process: subprocess.Popen[bytes]) -> float:
                    await_lines(folder / file, lines, process)
                    return MESSAGES / (time.monotonic() - start)

                own = pool.submit(rate, "out", MESSAGES + 1, ours)
                other = pool.submit(rate, "peer", MESSAGES, peer)
                subprocess.run(["mosquitto_pub", *client, "-l"], input=values, text=True, check=True)
                return own.result(), other.result()


def mqtt(binary: str, repeats: int) -> None:
    print("| MQTT job | Version | Messages a second | Of mosquitto_sub's |\n|---|---|---|---|")
    for version in ("5", "3.1.1"):
        runs = [mqtt_rates(binary, "monitor", version) for _ in range(repeats)]
        rate = statistics.median(own for own, _ in runs)
        share = statistics.median(own / other for own, other in runs)
        print(f"| `monitor` | {version} | {rate:,.0f} | {share:.0%} |", flush=True)


def mock_cluster() -> str:
    """The address of a broker in this process, with the topic t."""
    library = ctypes.CDLL("librdkafka.so.1")
    pointer = ctypes.c_void_p
    library.rd_kafka_new.restype = library.rd_kafka_mock_cluster_new.restype = pointer
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    client = pointer(library.rd_kafka_new(0, None, None, ctypes.c_size_t(0)))
    cluster = pointer(library.rd_kafka_mock_cluster_new(client, 1))
    library.rd_kafka_mock_topic_create(cluster, b"t", PARTITIONS, 1)
    return str(library.rd_kafka_mock_cluster_bootstraps(cluster).decode())


def kafka_run(binary: str, operator: str, url: str) -> tuple[float, float]:
    """Records a second from the start of the process, and its CPU nanoseconds for each."""
    with tempfile.TemporaryDirectory() as name:
        before = os.times()
        start = time.monotonic()
        with running(job(binary, operator, url, Path(name))) as process:
            await_lines(Path(name, "out"), RECORDS + 1, process)
            seconds = time.monotonic() - start
        after = os.times()
    busy = after.children_user + after.children_system - before.children_user - before.children_system
    return RECORDS / seconds, busy * 1e9 / RECORDS


def kafka(binary: str, repeats: int) -> None:
    print("| Kafka job | Message | Records a second | CPU ns a record |\n|---|---|---|---|")
    for form, template in [("A bare number", "{1:.3f}"), ("JSON", '{{"time":{0},"temp":{1:.3f}}}')]:
        address = mock_cluster()
        noise = random.Random(1)
        lines = (
            f"sensor{index % KEYS}|{template.format(1_767_571_200 + index // KEYS, noise.gauss(20, 1))}\n"
            for index in range(RECORDS)
        )
        produce = ["kcat", "-P", "-b", address, "-t", "t", "-K", "|"]
        subprocess.run(produce, input="".join(lines), text=True, check=True)
        for operator in OPERATORS:
            runs = [kafka_run(binary, operator, f"kafka://{address}/t") for _ in range(repeats)]
            rate, nanos = (statistics.median(column) for column in zip(*runs, strict=True))
            print(f"| `{operator}` | {form} | {rate:,.0f} | {nanos:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/kernelflow")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["mqtt", "kafka"])
    arguments = parser.parse_args()
    for bench in (mqtt, kafka):
        if arguments.only in (None, bench.__name__):
            bench(arguments.binary, arguments.repeats)


if __name__ == "__main__":
    main()
