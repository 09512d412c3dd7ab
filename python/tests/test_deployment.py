"""The Kubernetes manifests fit their schemas, and their jobs start and answer the probes."""

import os
import re
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

MANIFESTS = Path(__file__).parents[2] / "examples" / "kubernetes"


def status(url):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).status
    except urllib.error.HTTPError as error:
        return error.code


@pytest.mark.parametrize("name", ["single.yaml", "cluster.yaml"])
def test_a_manifests_job_answers_its_probes(name, tmp_path):
    documents = list(yaml.safe_load_all((MANIFESTS / name).read_text()))
    for document in documents:
        kubernetes_validate.validate(document, "1.32", strict=True)
    replicas = documents[-1]["spec"]["replicas"]
    (container,) = documents[-1]["spec"]["template"]["spec"]["containers"]
    environment = {**os.environ, "KERNELFLOW_TOKEN": "token", "KERNELFLOW_SECRET": "secret"}
    jobs = []
    try:
        for process in range(replicas):
            # Only the places change: to loopback, and to a folder.
            line = (
                " ".join(container["args"]).replace("0.0.0.0:8080", "0").replace("$(PROCESS)", str(process))
            )
            line = re.sub(r"kernelflow-(\d)\.kernelflow-peers:7400", r"127.0.0.1:1174\1", line)
            line = re.sub(r"s3://\S+", "state", line).replace("alerts.csv", f"alerts-{process}.csv")
            command = ["kernelflow", *line.split()]
            jobs.append(
                subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True)
            )
        for job in jobs:
            origin = re.search(r"serving on (http://[^/]+)", job.stderr.readline())[1]
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                deadline = time.monotonic() + 60
                while status(origin + container[probe]["httpGet"]["path"]) >= 400:
                    assert time.monotonic() < deadline, probe
                    time.sleep(0.05)
    finally:
        for job in jobs:
            job.kill()
            job.communicate()
