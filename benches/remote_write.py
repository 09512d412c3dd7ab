"""Measures how many samples a second the service takes by Prometheus's remote write.

    python benches/remote_write.py [--binary target/release/kernelflow] [--workers 1]

The job is `density --window 64` with `--state`, and it writes its rows to /dev/null. Half of its 10,000
series are counters. As in Prometheus, each sender has a share of the series, and a request has one sample
of each of 2,000. The requests are made beforehand, and this client shares the machine. It needs Linux.
"""

import argparse
import http.client
import random
import struct
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
from speed import cpu_seconds

from service import Job

SERIES = 10_000
SERIES_IN_REQUEST = 2000
WINDOW = 64
HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    """A string or a nested message in Protocol Buffers."""
    return varint(number << 3 | 2) + varint(len(content)) + content


def labels(series: int) -> bytes:
    pairs = {
        "__name__": "node_network_receive_bytes_total" if series % 2 else "node_hwmon_temp_celsius",
        "device": f"device{series // 2 % 10}",
        "instance": f"host-{series // 20}.example.org:9100",
        "job": "node",
    }
    return b"".join(
        field(1, field(1, name.encode()) + field(2, text.encode())) for name, text in pairs.items()
    )


def requests(first: int, scrapes: int) -> list[bytes]:
    """One sender's request for each scrape, with the series from `first` on."""
    noise = random.Random(first)
    heads = []
    for series in range(first, first + SERIES_IN_REQUEST):
        # A sample is a double and six bytes of milliseconds, each after its tag.
        heads.append(field(1, labels(series) + field(2, bytes(16)))[:-16] + b"\x09")
    bodies = []
    for scrape in range(scrapes):
        stamp = b"\x10" + varint(1_767_225_600_000 + 15_000 * scrape)
        samples = (
            head + struct.pack("<d", index % 2 * 1000 * scrape + noise.random()) + stamp
            for index, head in enumerate(heads)
        )
        bodies.append(pa.compress(b"".join(samples), "snappy", asbytes=True))
    return bodies


def send(address: str, bodies: list[bytes]) -> None:
    connection = http.client.HTTPConnection(address)
    for body in bodies:
        connection.request("POST", "/api/v1/write", body, HEADERS)
        reply = connection.getresponse()
        text = reply.read()
        if reply.status != 204:
            raise SystemExit(f"{reply.status}: {text!r}")


def send_all(job: Job, shares: list[list[bytes]]) -> int:
    """Returns the number of samples that the job has accepted so far."""
    with ThreadPoolExecutor(len(shares)) as senders:
        list(senders.map(send, [job.address] * len(shares), shares))
    # The service closes a connection that has been idle.
    job.connection.close()
    return job.accepted()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/kernelflow")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--scrapes", type=int, default=500, help="after those that fill the windows")
    arguments = parser.parse_args()
    shares = [requests(first, WINDOW + arguments.scrapes) for first in range(0, SERIES, SERIES_IN_REQUEST)]
    with tempfile.TemporaryDirectory() as folder:
        command = [arguments.binary, "density", f"--window={WINDOW}", f"--state={folder}/state"]
        command += ["--serve=0", "--output=/dev/null", f"--workers={arguments.workers}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                job = Job(process)
                before = send_all(job, [share[:WINDOW] for share in shares])
                start, start_cpu = time.monotonic(), cpu_seconds(job.pid)
                samples = send_all(job, [share[WINDOW:] for share in shares]) - before
                seconds, cpu = time.monotonic() - start, cpu_seconds(job.pid) - start_cpu
            finally:
                process.kill()
    if samples != SERIES * arguments.scrapes:
        raise SystemExit("samples are missing")
    print(f"{samples:,} samples in {seconds:.1f} s: {samples / seconds:,.0f} a second")
    print(f"{cpu:.1f} CPU seconds: {samples / cpu:,.0f} for each")


if __name__ == "__main__":
    main()
