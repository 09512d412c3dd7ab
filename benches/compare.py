"""Times kernelflow beside its Python peers and a bare loop, and prints Markdown tables.

    cargo build --release
    python benches/compare.py

It needs Python 3.11 or 3.12, two idle cores and 1 GB in the temporary folder. The first run installs
the peers under target/. A peer whose answers differ from kernelflow's ends the run with an error; a
missed target does not. The bare loop, bare_loop.c, needs a C compiler.
"""

import argparse
import importlib
import shutil
import tempfile
from pathlib import Path

from comparison import environment
from speed import build_bare_loop

SECTIONS = ["targets", "rivals", "growth"]


def program(path: str) -> str:
    if shutil.which(path) is None:
        raise argparse.ArgumentTypeError(f"{path} is not a program that can be run")
    return path


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--binary", type=program, default=str(environment.TARGET / "release/kernelflow"))
    parser.add_argument("--bare-loop", type=program, help="a build of bare_loop.c to use")
    parser.add_argument("--only", choices=SECTIONS, help="print one section")
    parser.add_argument("--match", default="", metavar="TEXT", help="keep the jobs whose flags hold this")
    parser.add_argument("--repeats", type=count, help="3, or 1 with --quick")
    parser.add_argument("--quick", action="store_true", help="a smoke run on short inputs")
    arguments = parser.parse_args()

    environment.enter()
    # The rest is imported late, as it needs the environment's Python and its peers.
    from comparison.bench import Bench

    repeats = arguments.repeats or (1 if arguments.quick else 3)
    print(f"{environment.describe()} Repeats: {repeats}.")
    if arguments.quick:
        print("This is a smoke run: long windows never fill, so its figures are not for quoting.")
    with tempfile.TemporaryDirectory() as folder:
        bare_loop = arguments.bare_loop or build_bare_loop(Path(folder))
        bench = Bench(arguments.binary, bare_loop, Path(folder), repeats, arguments.quick, arguments.match)
        for section in [arguments.only] if arguments.only else SECTIONS:
            importlib.import_module(f"comparison.{section}").report(bench)


if __name__ == "__main__":
    main()
