"""The virtual environment that holds the pinned peers."""

import os
import platform
import re
import subprocess
import sys
import venv
from pathlib import Path

TARGET = Path(__file__).resolve().parents[2] / "target"
REQUIREMENTS = Path(__file__).with_name("requirements.txt")
# numpy's pin needs 3.11, and bytewax has no wheel beyond 3.12.
PYTHONS = ["3.11", "3.12"]
# Idle BLAS and OpenMP threads spin, which would count as the peers' CPU time.
ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL")}


def enter() -> None:
    """Starts this program again inside the environment, which is made if need be."""
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    if version not in PYTHONS:
        raise SystemExit(f"The pinned peers need Python {' or '.join(PYTHONS)}, and this is {version}.")
    home = TARGET / f"peers-{version}"
    if Path(sys.prefix).resolve() == home.resolve() and ONE_THREAD.items() <= os.environ.items():
        return
    python = home / "bin/python"
    installed = home / REQUIREMENTS.name
    if not (python.exists() and installed.exists() and installed.read_text() == REQUIREMENTS.read_text()):
        print(f"Installing the peers in {home}", file=sys.stderr)
        venv.create(home, clear=True, symlinks=True, with_pip=True)
        install = "-m pip install --quiet --disable-pip-version-check --only-binary :all: --requirement"
        if subprocess.call([python, *install.split(), REQUIREMENTS], stdout=sys.stderr) != 0:
            raise SystemExit("The peers could not be installed.")
        installed.write_text(REQUIREMENTS.read_text())
    os.execve(python, [str(python), *sys.argv], os.environ | ONE_THREAD)


def describe() -> str:
    """The machine and the versions that a run's figures belong to."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    machine = f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores"
    pins = ", ".join(pin.replace("==", " ") for pin in REQUIREMENTS.read_text().split())
    return f"{machine}, load {os.getloadavg()[0]:.1f}. Python {platform.python_version()}, {pins}."
