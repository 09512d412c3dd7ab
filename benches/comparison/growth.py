"""How a record's cost and the peak memory grow as one setting does."""

from dataclasses import dataclass, replace

from speed import BANDWIDTH, COMPONENTS, EXACT, ORDER, WINDOW, Job

from .bench import Bench, median, ratio, row, table

LOCAL = f"forecast --value x --bandwidth {BANDWIDTH} --shrink 0"
TOLERANT = "density --tolerance 1e-3 --bandwidth silverman"


@dataclass(frozen=True)
class Sweep:
    job: Job
    values: tuple[int, ...]


def one_key(flags: str, records: int, columns: str = "x") -> Job:
    """With one key, even a long window is full for most of a short input."""
    return Job(flags, "", keys=1, records=records, columns=columns)


WINDOWS = (256, 1024, 4096)
SWEEPS = {
    "window": [
        Sweep(one_key(f"{LOCAL} --order {ORDER}", 50_000), WINDOWS),
        Sweep(one_key("forecast --value x", 50_000), WINDOWS),
        Sweep(one_key("density --value x", 250_000), WINDOWS),
        Sweep(one_key(f"{TOLERANT} --value x", 500_000), (1024, 10_000, 100_000)),
        Sweep(one_key(f"{TOLERANT} --value x,y", 500_000, "xy"), (1024, 100_000)),
        Sweep(one_key(f"mixture --value x,y,z,w --components {COMPONENTS}", 100_000, "xyzw"), WINDOWS),
    ],
    "order": [Sweep(one_key(f"{LOCAL} --window {WINDOW}", 50_000), (2, 4, 8, 16))],
    "horizon": [Sweep(one_key(f"forecast --value x --window {WINDOW} --emit last", 50_000), (1, 48))],
    # The window is short so that it fills for every key.
    "keys": [Sweep(Job("density --value x --window 32", "", records=2_000_000), (1, 100, 10_000))],
    "records": [Sweep(Job(EXACT, ""), (500_000, 5_000_000))],
}


def with_setting(job: Job, setting: str, value: int) -> Job:
    if setting == "keys":
        return replace(job, keys=value)
    if setting == "records":
        return replace(job, records=value)
    return replace(job, flags=f"{job.flags} --{setting} {value}")


def report(bench: Bench) -> None:
    for setting, sweeps in SWEEPS.items():
        wanted = [sweep for sweep in sweeps if bench.wants(sweep.job)]
        if wanted:
            columns = "Job", "Keys", "Records", "CPU ns a record", "Times the first", "Peak MB"
            table(f"Growth with the {setting}", *columns)
        for sweep in wanted:
            jobs = [with_setting(sweep.job, setting, value) for value in sweep.values]
            runs = bench.interleave([bench.kernelflow(job) for job in jobs])
            for job, costs in zip(jobs, runs, strict=True):
                size = f"{job.keys:,}", f"{bench.shortened(job.records):,}"
                cost = median(costs)
                times = ratio(costs, runs[0])
                row(f"`{job.flags}`", *size, f"{cost.cpu:,.0f}", f"{times:.2f}", f"{cost.megabytes:.0f}")
