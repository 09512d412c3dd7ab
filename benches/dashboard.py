"""Times the dashboard in Chromium, on a job with 10,000 keys.

    python benches/dashboard.py [--binary target/release/kernelflow] [--records 256]

It needs Linux, chromium and chromedriver. The page's own clock times each action, from the event
to the frame that shows its result. The job's CPU time is taken while the page is merely open.
"""

import argparse
import json
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from speed import cpu_seconds

KEYS = 10_000
REPEATS = 15
WATCHED_SECONDS = 20
JOBS = [["monitor", "forecast", "mixture"], ["density"]]
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# Runs an action, and gives the milliseconds until a frame in which the selector shows the text,
# and some element matches the selector `drawn`.
TIMED = """
const [selector, text, drawn, done] = arguments;
let start = performance.now();
%s;
(function look() {
  const isShown = document.querySelector(selector)?.textContent === text && document.querySelector(drawn);
  requestAnimationFrame(isShown ? () => done(performance.now() - start) : look);
})();
"""
SEARCH = "search.value = text; search.dispatchEvent(new Event('input'))"
CHOOSE = "location.hash = `key=${text}`"
# A new key's name shows at once, over an empty chart.
CHART = "#series .line.records"


def call(url: str, body: object = None, method: str | None = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    with LOOPBACK.open(urllib.request.Request(url, data, method=method)) as response:
        return json.load(response)


@contextmanager
def server(command: list[str], ready: str) -> Iterator[tuple[str, int]]:
    """The address and process id of a command, whose last word takes a free port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = subprocess.Popen([*command[:-1], f"{command[-1]}={port}"], stdout=subprocess.DEVNULL)
    try:
        while True:
            try:
                call(f"http://127.0.0.1:{port}/{ready}")
                break
            except OSError:
                if process.poll() is not None:
                    raise
                time.sleep(0.2)
        yield f"http://127.0.0.1:{port}", process.pid
    finally:
        process.kill()
        process.wait()


@contextmanager
def browser() -> Iterator[str]:
    """The address of a WebDriver session."""
    with server(["chromedriver", "--port"], "status") as (driver, _):
        options = {"args": ["--headless", "--no-sandbox", "--no-proxy-server", "--window-size=1440,1000"]}
        created = call(
            f"{driver}/session", {"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}}
        )
        session = f"{driver}/session/{created['value']['sessionId']}"
        try:
            yield session
        finally:
            call(session, method="DELETE")


def measure(session: str, page: str, pid: int) -> list[str]:
    def timed(action: str, selector: str, text: str, drawn: str = "body") -> float:
        script = {"script": TIMED % action, "args": [selector, text, drawn]}
        return float(call(f"{session}/execute/async", script)["value"])

    def load() -> float:
        call(f"{session}/url", {"url": "about:blank"})
        call(f"{session}/url", {"url": page})
        return timed("start = 0", "#shown", f"100 of {KEYS:,} keys")

    loads = [load() for _ in range(REPEATS)]
    before = cpu_seconds(pid)
    time.sleep(WATCHED_SECONDS)
    share = (cpu_seconds(pid) - before) / WATCHED_SECONDS
    keys = [f"meter-{key * 601:04}" for key in range(1, REPEATS + 1)]
    searches = [timed(SEARCH, "#keys .name", key) for key in keys]
    choices = [timed(CHOOSE, "#key", key, CHART) for key in keys]
    return [*(f"{statistics.median(times):.0f} ms" for times in (loads, searches, choices)), f"{share:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the dashboard with 10,000 keys.")
    parser.add_argument("--binary", default="target/release/kernelflow")
    parser.add_argument("--records", type=int, default=256, help="for each key")
    arguments = parser.parse_args()

    print("| Operators | First list | Search | Another key | The job's CPU |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        noise = np.random.default_rng(1)
        pipeline = Path(folder, "job.toml")
        with Path(folder, "in.csv").open("w") as file:
            file.write("key,time,value\n")
            for step in range(arguments.records):
                values = np.sin(step / 4) + 0.2 * noise.standard_normal(KEYS)
                file.writelines(f"meter-{key:04},{step},{value:.3f}\n" for key, value in enumerate(values))
        for kinds in JOBS:
            tables = [f"operator.{kind}.kind = '{kind}'" for kind in kinds]
            pipeline.write_text("\n".join(["source.meters.input = 'in.csv'", *tables]))
            command = [arguments.binary, "run", str(pipeline), "--quiet", "--serve"]
            with server(command, "healthz") as (page, pid), browser() as session:
                print("|", " | ".join([", ".join(kinds), *measure(session, page, pid)]), "|", flush=True)


if __name__ == "__main__":
    main()
