"""Yardstick: a fixed subset of the pixels of scikit-learn's digits, with an RBF SVM.

Writes the digits with one stratified 60/20/20 split as a CSV file, picks pixels greedily by
validation accuracy, tunes the SVM on the same rows, and prints its test accuracy as JSON.
Needs scikit-learn.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

Rows = NDArray[np.int64]
PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0)
GAMMAS = (0.25, 0.5, 1.0, 2.0, 4.0)  # For pixels from 0 to 1.


def split(labels: Rows, seed: int) -> dict[str, Rows]:
    rows = np.arange(len(labels))
    train, rest = train_test_split(rows, test_size=0.4, stratify=labels, random_state=seed)
    validation, test = train_test_split(
        rest, test_size=0.5, stratify=labels[rest], random_state=seed
    )
    return {"train": train, "validation": validation, "test": test}


def export(path: Path, pixels: NDArray[np.float64], labels: Rows, parts: dict[str, Rows]) -> None:
    part_of = {row: name for name, rows in parts.items() for row in rows}
    lines = [",".join([*(f"pixel{k}" for k in range(pixels.shape[1])), "label", "split"])]
    for row, (values, label) in enumerate(zip(pixels.astype(int), labels, strict=True)):
        lines.append(",".join([*map(str, values), str(label), part_of[row]]))
    path.write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=Path, required=True, help="the CSV file to write")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--budget", type=int, default=8)
    options = parser.parse_args()

    pixels, labels = load_digits(return_X_y=True)
    parts = split(labels, options.seed)
    export(options.table, pixels, labels, parts)

    def accuracy(chosen: list[int], part: str, penalty: float = 10.0, gamma: float = 1.0) -> float:
        values, train, rows = pixels[:, chosen] / 16.0, parts["train"], parts[part]
        model = SVC(C=penalty, gamma=gamma).fit(values[train], labels[train])
        return float(model.score(values[rows], labels[rows]))

    # A pixel that is nearly always blank cannot win, and is the slowest to fit.
    useful = [k for k in range(pixels.shape[1]) if (pixels[parts["train"], k] > 0).mean() > 0.1]
    chosen: list[int] = []
    for _ in range(options.budget):
        left = (k for k in useful if k not in chosen)
        chosen.append(max(left, key=lambda k: accuracy([*chosen, k], "validation")))
    grid = [(penalty, gamma) for penalty in PENALTIES for gamma in GAMMAS]
    best = max(grid, key=lambda pair: accuracy(chosen, "validation", *pair))
    print(json.dumps({"test_accuracy": accuracy(chosen, "test", *best), "pixels": chosen}))


if __name__ == "__main__":
    main()
