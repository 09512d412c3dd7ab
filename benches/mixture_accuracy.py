"""Compares online EM with scikit-learn's batch fit, by mean log density on unseen records.

    python benches/mixture_accuracy.py [--binary target/release/kernelflow]

Each seed draws three overlapping, correlated components. The fit is scored after two windows of
them, and again two windows after they have been replaced by three others.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.mixture import GaussianMixture

WINDOW = 1024
SEEDS = 20
COMPONENTS = 3
Points = NDArray[np.float64]


def regime(random: np.random.Generator, dimensions: int, count: int) -> Points:
    means = random.normal(0, 1.5, (COMPONENTS, dimensions)) + random.normal(0, 3, dimensions)
    roots = random.normal(0, 0.5, (COMPONENTS, dimensions, dimensions)) + 0.7 * np.eye(dimensions)
    labels = random.choice(COMPONENTS, count, p=[0.5, 0.3, 0.2])
    noise = random.standard_normal((count, dimensions))
    points: Points = means[labels] + np.einsum("nij,nj->ni", roots[labels], noise)
    return points


def online_score(binary: str, components: str, seen: Points, unseen: Points) -> float:
    names = ",".join(f"x{column}" for column in range(seen.shape[1]))
    with tempfile.TemporaryDirectory() as folder:
        for name, points in (("seen.csv", seen), ("unseen.csv", unseen)):
            np.savetxt(Path(folder, name), points, delimiter=",", header=names, comments="")
        flags = (
            f"mixture seen.csv --at unseen.csv --value {names} --components {components} --window {WINDOW}"
        )
        rows = subprocess.check_output([Path(binary).resolve(), *flags.split(), "-q"], cwd=folder, text=True)
    return float(np.mean([float(row.split(",")[-2]) for row in rows.splitlines()[1:]]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/kernelflow")
    binary = parser.parse_args().binary
    print("| Columns | `--components` | When | Mean shortfall | Worst seed |\n|---|---|---|---|---|")
    for dimensions in (2, 4):
        shortfalls: dict[tuple[str, str], list[float]] = {}
        for seed in range(SEEDS):
            random = np.random.default_rng(seed)
            seen = np.empty((0, dimensions))
            for when in ("stationary", "two windows after a change"):
                points = regime(random, dimensions, 2 * WINDOW + 5000)
                seen = np.vstack([seen, points[: 2 * WINDOW]])
                unseen = points[2 * WINDOW :]
                batch = GaussianMixture(COMPONENTS, n_init=5, tol=1e-5, max_iter=1000, random_state=seed)
                best = batch.fit(seen[-WINDOW:]).score(unseen)
                for components in (str(COMPONENTS), "auto"):
                    ours = online_score(binary, components, seen, unseen)
                    shortfalls.setdefault((components, when), []).append(best - ours)
        for (components, when), values in sorted(shortfalls.items()):
            print(f"| {dimensions} | {components} | {when} | {np.mean(values):.4f} | {max(values):.4f} |")


if __name__ == "__main__":
    main()
