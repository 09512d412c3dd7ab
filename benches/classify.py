"""Test-then-train accuracy and speed of classify, beside river and beside repeating the last label.

    python benches/classify.py FILE... [--binary target/release/kernelflow] [--records N] [--only TEXT]

A file has numeric features and then a label. kernelflow's time is that of its whole process, CSV to
CSV. river's is that of predicting and learning alone. No prediction counts as a wrong one.
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from river import dummy, naive_bayes, neighbors, preprocessing
from speed import measure

WINDOW = 1024
OURS = [
    *(f"--method {method}" for method in ("kde", "naive-bayes", "knn", "mixture", "logistic")),
    "--method knn --neighbors 5",
    "--method kde --bandwidth likelihood",
    "--method naive-bayes --bandwidth sheather-jones",
    "--method logistic --window 64",
]

Result = tuple[str, list[str], float]
"""A classifier's name, its predictions, and its CPU seconds."""


def exact_neighbors() -> Any:
    model = neighbors.KNNClassifier(n_neighbors=5, engine=neighbors.LazySearch(window_size=WINDOW))
    return preprocessing.StandardScaler() | model


PEERS: dict[str, Callable[[], Any]] = {
    "river, exact 5 nearest neighbours": exact_neighbors,
    "river, Gaussian naive Bayes": naive_bayes.GaussianNB,
    "The last label": dummy.NoChangeClassifier,
}


def peers(rows: list[list[str]], only: str) -> Iterator[Result]:
    records = [(dict(enumerate(map(float, row[:-1]))), row[-1]) for row in rows]
    for name in (name for name in PEERS if only in name):
        model = PEERS[name]()
        predictions = []
        start = time.process_time()
        for features, label in records:
            predictions.append(model.predict_one(features))
            model.learn_one(features, label)
        yield name, predictions, time.process_time() - start


def ours(binary: str, header: list[str], rows: list[list[str]], only: str) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "in.csv")
        with source.open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        command = [
            binary,
            "classify",
            str(source),
            "--workers=1",
            "--label",
            header[-1],
            "--value",
            ",".join(header[:-1]),
        ]
        for index, flags in enumerate(flags for flags in OURS if only in flags):
            target = Path(folder, f"{index}.csv")
            seconds, _ = measure([*command, *flags.split(), "-q", "-o", str(target)])
            with target.open(newline="") as file:
                yield f"`{flags}`", [row["predicted"] for row in csv.DictReader(file)], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--binary", default="target/release/kernelflow")
    parser.add_argument("--records", type=int, help="read only so many of each file")
    parser.add_argument("--only", default="", help="run the classifiers whose names hold this text")
    arguments = parser.parse_args()

    print(f"river {version('river')}\n\n| File | Classifier | Accuracy | µs a record |\n|---|---|---|---|")
    for path in arguments.files:
        with path.open(newline="") as file:
            header, *rows = csv.reader(file)
        rows = rows[: arguments.records]
        for results in ours(arguments.binary, header, rows, arguments.only), peers(rows, arguments.only):
            for name, predictions, seconds in results:
                right = sum(guess == row[-1] for guess, row in zip(predictions, rows, strict=True))
                cells = f"{right / len(rows):.1%} | {1e6 * seconds / len(rows):,.1f}"
                print(f"| {path.stem} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
