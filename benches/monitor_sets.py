"""Scores `kernelflow monitor`, with its default settings, on sets of labelled series, and prints Markdown.

    python benches/monitor_sets.py SETS [--binary target/release/kernelflow]

docs/monitor-accuracy.md describes the folder SETS, and defines the scores.
"""

import argparse
import gzip
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from forecast_splits import print_header, print_row
from monitor_accuracy import monitor
from monitor_labels import Floats

GRACE = 100
"""The rows after an anomaly in which an alert still counts for it."""
THRESHOLDS = 250
Spans = list[tuple[int, int]]


@dataclass(frozen=True)
class Outcome:
    is_top_hit: bool
    vus_pr: float
    anomalies: int
    caught: int
    false_alerts: int
    normal_rows: int


def longest_buffer(values: Floats) -> int:
    """TSB-AD's choice: the lag of the highest peak in the autocorrelation, if that is from 6 to 303."""
    centred = values[:20_000] - values[:20_000].mean()
    correlations = [centred[lag:] @ centred[:-lag] for lag in range(3, min(401, len(centred)))]
    peaks = [
        (correlations[index], index + 3)
        for index in range(1, len(correlations) - 1)
        if correlations[index] > max(correlations[index - 1], correlations[index + 1])
    ]
    lag = max(peaks)[1] if peaks else 0
    return lag if 6 <= lag <= 303 else 125


def merged(spans: Spans) -> Spans:
    """Spans that overlap become one."""
    result: Spans = []
    for start, end in sorted(spans):
        if result and start < result[-1][1]:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        else:
            result.append((start, end))
    return result


def volume_under_surface(scores: Floats, spans: Spans, longest: int) -> float:
    """The area under the precision-recall curve, averaged over the lengths of a buffer around each anomaly."""
    rows = len(scores)
    order = np.argsort(-scores)
    thresholds = scores[order][np.linspace(0, rows - 1, THRESHOLDS).astype(int)]
    flagged = np.searchsorted(-scores[order], -thresholds, side="right")
    hard = np.zeros(rows)
    for start, end in spans:
        hard[start:end] = 1
    hard_hits = hard[order].cumsum()[flagged - 1]

    areas = []
    for length in range(longest + 1):
        half = length // 2
        fading = np.sqrt(1 - np.arange(1, half + 1) / max(length, 1))
        soft = hard.copy()
        for start, end in spans:
            soft[end : end + half] += fading[: rows - end]
            soft[max(start - half, 0) : start] += fading[:start][::-1]
        hits = np.minimum(soft, 1)[order].cumsum()[flagged - 1]
        widened = merged([(max(start - half, 0), end + half) for start, end in spans])
        peaks = np.array([scores[start:end].max() for start, end in widened])
        found = (peaks >= thresholds[:, None]).mean(axis=1)
        recall = found * np.minimum(hits / (hard.sum() + (hits - hard_hits) / 2), 1)
        areas.append((np.diff(recall, prepend=0) * hits / flagged).sum())
    return float(np.mean(areas))


def judge(binary: str, path: Path, first: int, anomalies: Spans) -> Outcome:
    """Only the rows from `first` on are scored."""
    text = gzip.decompress(path.read_bytes()).decode()
    header = text.partition("\n")[0].split(",")
    columns = [name for name in header if name != "time"]
    time = "--time time --time-format s" if "time" in header else "--time none"
    results = monitor(binary, "--key", "none", "--value", ",".join(columns), *time.split(), text=text)
    scores = results["score"].fillna(0).to_numpy()[first:]
    opens = np.flatnonzero(results["event"][first:] == "open")
    spans = [(max(start - first, 0), end - first) for start, end in anomalies if end > first]

    # A row that two anomalies could claim goes to the later.
    owner = np.full(len(scores), -1)
    for index, (start, end) in enumerate(spans):
        owner[start : end + GRACE] = index
    values = results.iloc[:, 2].to_numpy()
    return Outcome(
        is_top_hit=any(start - GRACE <= scores.argmax() < end + GRACE for start, end in spans),
        vus_pr=volume_under_surface(scores, spans, longest_buffer(values)),
        anomalies=len(spans),
        caught=len({index for index in owner[opens] if index >= 0}),
        false_alerts=int((owner[opens] < 0).sum()),
        normal_rows=int((owner < 0).sum()),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, help="the folder that holds labels.json")
    parser.add_argument("--binary", default="target/release/kernelflow")
    arguments = parser.parse_args()
    outcomes = defaultdict(list)
    for name, labels in json.loads((arguments.sets / "labels.json").read_text()).items():
        outcome = judge(arguments.binary, arguments.sets / name, labels["scored_from"], labels["anomalies"])
        outcomes[Path(name).parts[0]].append(outcome)

    print_header("Set", "Series", "Top-1", "VUS-PR", "Recall", "False alerts in 10,000")
    for name, own in outcomes.items():
        top = np.mean([outcome.is_top_hit for outcome in own])
        vus_pr = np.mean([outcome.vus_pr for outcome in own])
        recall = sum(outcome.caught for outcome in own) / sum(outcome.anomalies for outcome in own)
        false = sum(outcome.false_alerts for outcome in own) / sum(outcome.normal_rows for outcome in own)
        print_row(name, str(len(own)), float(top), float(vus_pr), recall, f"{1e4 * false:.1f}")


if __name__ == "__main__":
    main()
