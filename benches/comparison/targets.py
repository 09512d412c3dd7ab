"""The speed targets, each beside what this run measures."""

from dataclasses import replace

from speed import EXACT, MIXTURE, TEXTBOOK, WINDOW, Job

from . import rivals
from .bench import Bench, Cost, median, ratio, row, table

# About what Silverman's rule chooses on this input at window 1,024.
FIXED = "--bandwidth 0.5"
TOLERANT = [
    f"density --value x --tolerance 1e-3 {bandwidth}" for bandwidth in (FIXED, "--bandwidth silverman")
]
LONG_WINDOW = 1_000_000
LONG_WINDOW_MAX_RATIO = 1.5
BYTEWAX_MIN_RATIO = 10

# The most that a job may cost, as a multiple of the bare loop's figure.
BARE_LOOP_LIMITS = [
    (Job(TEXTBOOK, "forecast"), 0.9),
    (Job(f"forecast --value x --window {WINDOW}", "forecast", records=500_000), 5),
    (Job(EXACT, "density"), 1.3),
    (Job(f"{EXACT} {FIXED}", "density"), 1.2),
    *((Job(f"{flags} --window {WINDOW}", "density"), 0.7) for flags in TOLERANT),
    (Job(MIXTURE, "density", columns="xyzw"), 2),
]
# The least that a second worker must multiply the rate by.
WORKER_SPEEDUPS = [(Job(TEXTBOOK, "forecast"), 1.85), (Job(EXACT, "density"), 1.85)]


def line(bench: Bench, job: Job, cost: Cost, *verdict: str) -> None:
    size = f"{job.keys}", f"{bench.shortened(job.records):,}"
    row(f"`{job.flags}`", *size, f"{cost.cpu:,.0f}", f"{cost.megabytes:.0f}", *verdict)


def at_most(limit: float, measured: float, unit: str) -> tuple[str, str, str]:
    return f"{measured:.2f} × {unit}", f"at most {limit:g}", "yes" if measured <= limit else "no"


def at_least(limit: float, measured: float, unit: str) -> tuple[str, str, str]:
    return f"{measured:.2f} × {unit}", f"at least {limit:g}", "yes" if measured >= limit else "no"


def against_bare_loop(bench: Bench, job: Job, limit: float) -> None:
    ours, bare = bench.interleave([bench.kernelflow(job), bench.bare(job.baseline)])
    unit = f"the bare {job.baseline} ({median(bare).cpu:,.0f} ns)"
    line(bench, job, median(ours), *at_most(limit, ratio(ours, bare), unit))


def against_bytewax(bench: Bench) -> None:
    ours, results = rivals.race(bench, rivals.DENSITY)
    for result in results:
        if result.name.startswith("bytewax"):
            verdict = at_least(BYTEWAX_MIN_RATIO, ratio(result.costs, ours), f"the rate of {result.name}")
            line(bench, rivals.DENSITY.job, median(ours), *verdict)


def against_short_window(bench: Bench, job: Job) -> None:
    short = replace(job, flags=job.flags.replace(f"--window {LONG_WINDOW}", f"--window {WINDOW}"))
    ours, base = bench.interleave([bench.kernelflow(job), bench.kernelflow(short)])
    unit = f"its cost at {WINDOW:,} ({median(base).cpu:,.0f} ns)"
    line(bench, job, median(ours), *at_most(LONG_WINDOW_MAX_RATIO, ratio(ours, base), unit))


def against_one_worker(bench: Bench, job: Job, limit: float) -> None:
    both = replace(job, flags=f"{job.flags} --workers 2")
    one, two = bench.interleave([bench.kernelflow(job), bench.kernelflow(both)])
    line(bench, both, median(two), *at_least(limit, ratio(one, two, "wall"), "one worker's wall-clock rate"))


def report(bench: Bench) -> None:
    table("Targets", "Job", "Keys", "Records", "CPU ns a record", "Peak MB", "Measured", "Target", "Met")
    for job, limit in BARE_LOOP_LIMITS:
        if bench.wants(job):
            against_bare_loop(bench, job, limit)
    if bench.wants(rivals.DENSITY.job):
        against_bytewax(bench)
    for flags in TOLERANT:
        # Each key's window fills, and then turns over one and a half times.
        job = Job(f"{flags} --window {LONG_WINDOW}", "density", keys=2, records=5 * LONG_WINDOW)
        if bench.wants(job):
            against_short_window(bench, job)
    for job, limit in WORKER_SPEEDUPS:
        if bench.wants(job):
            against_one_worker(bench, job, limit)
