"""Scores river's HalfSpaceTrees and krcf on the files of monitor_accuracy.py.

    python benches/monitor_peers.py DATA

Neither library decides when to alert, so each gets the threshold that scores best on the labels.
"""

import argparse
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
from krcf import RandomCutForest
from monitor_labels import (
    SKAB_BASELINE,
    Floats,
    NabFile,
    NabScore,
    SkabRun,
    SkabScore,
    read_nab,
    read_skab,
    score_nab,
    score_skab,
)
from river import anomaly, preprocessing

Detector = Callable[[Floats, int], Floats]
"""Scores each row of a matrix before learning it, and learns only so many leading rows."""

QUIET_RECORDS = (1, 30, 100)
"""A detection needs one of these numbers of rows since the last one above the threshold."""


def half_space_trees(rows: Floats, learned: int) -> Floats:
    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=1)
    scores = np.zeros(len(rows))
    for index, row in enumerate(rows.tolist()):
        features = dict(enumerate(row))
        scores[index] = model.score_one(features)
        if index < learned:
            model.learn_one(features)
    return scores


def random_cut_forest(rows: Floats, learned: int) -> Floats:
    # A forest advances its shingle only when it learns, so a frozen one has none.
    shingle = 4 if learned == len(rows) else 1
    forest = RandomCutForest({"dimensions": rows.shape[1], "shingle_size": shingle, "random_seed": 1})
    scores = np.zeros(len(rows))
    for index, row in enumerate(rows.tolist()):
        scores[index] = forest.score(row)
        if index < learned:
            forest.update(row)
    return scores


def onsets(scores: Floats, threshold: float, quiet: int) -> list[int]:
    above = np.flatnonzero(scores > threshold)
    return [int(row) for row in above[np.diff(above, prepend=-quiet - 1) > quiet]]


def best_on_nab(detector: Detector, files: Sequence[NabFile]) -> NabScore:
    scores = [detector(file.values[:, None], len(file.values)) for file in files]
    thresholds = np.quantile(np.concatenate(scores), 1 - np.geomspace(1e-4, 0.1, 60))
    outcomes = (
        sum(
            (score_nab(f, onsets(s, threshold, quiet)) for f, s in zip(files, scores, strict=True)),
            NabScore(),
        )
        for threshold in thresholds
        for quiet in QUIET_RECORDS
    )
    return max(outcomes, key=lambda outcome: outcome.score)


def best_on_skab(detector: Detector, runs: Sequence[SkabRun]) -> SkabScore:
    """The best F1 with at most a quarter of the normal rows in alert."""
    scores = [detector(run.values, SKAB_BASELINE) for run in runs]
    thresholds = np.quantile(np.concatenate(scores), np.linspace(0, 1, 201))
    outcomes = (score_skab(runs, [run > threshold for run in scores]) for threshold in thresholds)
    return max(
        (outcome for outcome in outcomes if outcome.normal_in_alert <= 0.25), key=lambda outcome: outcome.f1
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Score two other streaming detectors on NAB and SKAB.")
    parser.add_argument("data", type=Path, help="the folder that holds nab/ and skab/")
    data = parser.parse_args().data
    for package, detector in [("river", half_space_trees), ("krcf", random_cut_forest)]:
        print(f"{package} {version(package)}, NAB: {best_on_nab(detector, read_nab(data))}", flush=True)
        print(f"{package} {version(package)}, SKAB: {best_on_skab(detector, read_skab(data))}", flush=True)


if __name__ == "__main__":
    main()
