"""One run of the comparison: its inputs, its interleaved repeats and its tables."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from speed import Job, bare_figures, usage, write_input

QUICK_SHARE = 0.2
QUICK_MAX_RECORDS = 200_000


class Cost(NamedTuple):
    """Nanoseconds for each record, and the peak memory. Only a whole process has the last two."""

    cpu: float
    wall: float = 0
    megabytes: float = 0


Trial = Callable[[], Cost]


@dataclass(frozen=True)
class Bench:
    binary: str
    bare_loop: str
    folder: Path
    repeats: int
    quick: bool
    match: str

    @property
    def output(self) -> Path:
        """The rows of the latest kernelflow trial."""
        return self.folder / "out.csv"

    def wants(self, *jobs: Job) -> bool:
        return any(self.match in job.flags for job in jobs)

    def shortened(self, records: int) -> int:
        return min(round(records * QUICK_SHARE), QUICK_MAX_RECORDS) if self.quick else records

    def source(self, job: Job) -> Path:
        records = self.shortened(job.records)
        path = self.folder / f"{job.keys}-{records}-{job.columns}.csv"
        if not path.exists():
            write_input(path, Job("", "", job.keys, records, job.columns))
        return path

    def kernelflow(self, job: Job) -> Trial:
        """The whole process, CSV to CSV."""
        command = [self.binary, *job.flags.split(), str(self.source(job)), "-q", "-o", str(self.output)]
        if "--workers" not in command:
            command.append("--workers=1")
        scale = 1e9 / self.shortened(job.records)

        def trial() -> Cost:
            self.output.unlink(missing_ok=True)
            used = usage(command)
            return Cost(used.cpu_seconds * scale, used.wall_seconds * scale, used.megabytes)

        return trial

    def bare(self, figure: str) -> Trial:
        def trial() -> Cost:
            figures = bare_figures(self.bare_loop)
            if figure not in figures:
                raise SystemExit(f'{self.bare_loop} did not print "{figure} N ns"')
            return Cost(figures[figure])

        return trial

    def interleave(self, trials: Sequence[Trial]) -> list[list[Cost]]:
        """Each trial's costs. A repeat runs every trial in turn, so drift in the machine reaches all."""
        repeats = [[trial() for trial in trials] for _ in range(self.repeats)]
        return [list(costs) for costs in zip(*repeats, strict=True)]


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def ratio(costs: list[Cost], others: list[Cost], clock: str = "cpu") -> float:
    """The median of the ratios within each repeat."""
    pairs = zip(costs, others, strict=True)
    return float(statistics.median(getattr(cost, clock) / getattr(other, clock) for cost, other in pairs))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")
