"""Races the peers against kernelflow, and checks the answers of every timed run."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from speed import EXACT, MIXTURE, TEXTBOOK, WINDOW, Job

from .agreement import Agreement, read_columns
from .bench import Bench, Cost, Trial, median, ratio, row, table
from .peers import Array, Peer, lanes, with_bytewax, with_libraries, with_numba, with_numpy, without_state

# A peer in memory answers at least this many records in all, and this many of each key that it takes.
MIN_RECORDS = 1000
MIN_PER_KEY = 200


@dataclass(frozen=True)
class InMemory:
    """A peer that is timed on arrays, over enough records for a steady figure."""

    name: str
    peer: Peer
    records: int


@dataclass(frozen=True)
class Dataflow:
    """A peer that bytewax runs on the whole input, CSV to CSV."""

    name: str
    peer: Peer
    run: Callable[[Peer, Path, Path, str], None]


@dataclass(frozen=True)
class Contest:
    title: str
    job: Job
    agreement: Agreement
    entrants: tuple[InMemory | Dataflow, ...]


@dataclass(frozen=True)
class Result:
    name: str
    costs: list[Cost]
    checked: int
    difference: float


FORECAST = Contest(
    "Textbook forecast",
    Job(TEXTBOOK, "forecast"),
    Agreement("forecast", 1e-8),
    (
        InMemory("numba", without_state(with_numba.forecasts), 100_000),
        InMemory("numpy", without_state(with_numpy.forecasts), 10_000),
        InMemory("statsmodels `KernelReg`", without_state(with_libraries.kernel_reg), 1000),
        InMemory("scikit-learn `LinearRegression`", without_state(with_libraries.linear_regression), 1000),
        Dataflow("bytewax in batches", without_state(with_numba.forecasts), with_bytewax.in_batches),
    ),
)
DENSITY = Contest(
    "Exact density",
    Job(EXACT, "density"),
    Agreement("log_density", 1e-10),
    (
        InMemory("numba", without_state(with_numba.densities), 800_000),
        InMemory("numpy", without_state(with_numpy.densities), 50_000),
        InMemory("SciPy `gaussian_kde`", without_state(with_libraries.gaussian_kde), 3000),
        InMemory("statsmodels `KDEMultivariate`", without_state(with_libraries.kde_multivariate), 5000),
        InMemory("scikit-learn `KernelDensity`", without_state(with_libraries.kernel_density), 1000),
        Dataflow("bytewax by record", without_state(with_numba.densities), with_bytewax.by_record),
        Dataflow("bytewax in batches", without_state(with_numba.densities), with_bytewax.in_batches),
    ),
)
ONLINE_EM = Contest(
    "Mixture",
    Job(MIXTURE, "density", columns="xyzw"),
    # On this input, a component more or fewer moves the mean by over 0.25.
    Agreement("log_density", 0.1, on_average=True),
    (
        InMemory("numba, stepwise EM", with_numba.mixture, 900_000),
        InMemory("numpy, stepwise EM", with_numpy.mixture, 20_000),
        InMemory("scikit-learn `GaussianMixture`, refitted", with_libraries.gaussian_mixture, 1000),
        Dataflow("bytewax in batches", with_numba.mixture, with_bytewax.in_batches),
    ),
)


def in_memory(bench: Bench, entrant: InMemory, series: Array) -> tuple[Cost, Array]:
    """Only answers from full windows are timed: no parsing, no first fit and no output."""
    records = max(bench.shortened(entrant.records), MIN_RECORDS)
    per_key = max(records // len(series), MIN_PER_KEY)
    parts = series[: records // per_key, : WINDOW + per_key]
    scorers = [entrant.peer(part[:WINDOW]) for part in parts]
    start = time.process_time()
    answers = np.array([scorer(part) for scorer, part in zip(scorers, parts, strict=True)])
    return Cost((time.process_time() - start) * 1e9 / answers.size), answers


def csv_to_csv(bench: Bench, entrant: Dataflow, job: Job, column: str) -> tuple[Cost, Array]:
    """The whole dataflow is timed, but not Python's start, its imports or numba's compiling."""
    source = bench.source(job)
    target = bench.folder / "bytewax.csv"
    start = time.process_time()
    entrant.run(entrant.peer, source, target, column)
    cost = Cost((time.process_time() - start) * 1e9 / bench.shortened(job.records))
    return cost, read_columns(target, [column])[:, WINDOW:, 0]


@functools.cache
def race(bench: Bench, contest: Contest) -> tuple[list[Cost], list[Result]]:
    """kernelflow's costs and each peer's result. The sections of a run share one race."""
    job = contest.job
    column = contest.agreement.column
    series = read_columns(bench.source(job), list(job.columns))
    kernelflow = bench.kernelflow(job)
    kernelflow()
    expected = read_columns(bench.output, [column])[:, WINDOW:, 0]
    checks: dict[str, tuple[int, float]] = {}

    def checked(entrant: InMemory | Dataflow) -> Trial:
        # The first call compiles, and fills caches.
        entrant.peer(series[0, :WINDOW])(series[0, : WINDOW + 1])

        def trial() -> Cost:
            if isinstance(entrant, InMemory):
                cost, answers = in_memory(bench, entrant, series)
                ours = expected[: answers.shape[0], : answers.shape[1]]
            else:
                cost, answers = csv_to_csv(bench, entrant, job, column)
                ours = expected
            checks[entrant.name] = answers.size, contest.agreement.check(entrant.name, answers, ours)
            return cost

        return trial

    ours, *theirs = bench.interleave([kernelflow, *map(checked, contest.entrants)])
    names = (entrant.name for entrant in contest.entrants)
    return ours, [Result(name, costs, *checks[name]) for name, costs in zip(names, theirs, strict=True)]


def report(bench: Bench) -> None:
    for contest in (FORECAST, DENSITY, ONLINE_EM):
        if not bench.wants(contest.job):
            continue
        ours, results = race(bench, contest)
        columns = "Program", "Timed", "CPU ns a record", "Times kernelflow's", "Answers checked"
        table(f"{contest.title}: `{contest.job.flags}`", *columns, str(contest.agreement))
        row("kernelflow", "CSV to CSV", f"{median(ours).cpu:,.0f}", "1", "", "")
        for entrant, result in zip(contest.entrants, results, strict=True):
            timed = "in memory" if isinstance(entrant, InMemory) else "CSV to CSV"
            figures = f"{median(result.costs).cpu:,.0f}", f"{ratio(result.costs, ours):,.2f}"
            row(result.name, timed, *figures, f"{result.checked:,}", f"{result.difference:.2g}")
    for kernel in (with_numba.forecasts, with_numba.densities):
        if kernel.signatures:
            print(f"\nThe assembly of numba's `{kernel.__name__}` has {lanes.vector_code(kernel)}.")
