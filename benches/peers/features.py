"""Yardstick: a fixed subset of the pixels of scikit-learn's digits, with an RBF SVM.

Writes the digits with one stratified 60/20/20 split as a CSV file, picks pixels greedily on the
training rows, tunes the SVM on the validation rows, and prints its test accuracy as JSON.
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
BANDWIDTH = 3.0  # In grey levels, of which there are 17.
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


def select(pixels: Rows, labels: Rows, budget: int) -> list[int]:
    """Forward selection by a kernel classifier's leave-one-out log-likelihood.

    The SVM's own validation accuracy is too noisy a guide: its subsets score five points less.
    """
    levels, rows = np.arange(17), np.arange(len(labels))
    near = np.exp(-0.5 * ((levels[:, None] - levels) / BANDWIDTH) ** 2)
    kernel = 1.0 - np.eye(len(labels))

    def likelihood(pixel: int) -> float:
        values = pixels[:, pixel]
        by_level = (kernel @ np.eye(170)[17 * labels + values]).reshape(-1, 10, 17)
        masses = np.einsum("rcl,rl->rc", by_level, near[values])
        return float(np.log(masses[rows, labels] / masses.sum(axis=1) + 0.01).sum())

    chosen: list[int] = []
    for _ in range(budget):
        chosen.append(max((k for k in range(pixels.shape[1]) if k not in chosen), key=likelihood))
        kernel *= near[np.ix_(pixels[:, chosen[-1]], pixels[:, chosen[-1]])]
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=Path, required=True, help="the CSV file to write")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--budget", type=int, default=8)
    options = parser.parse_args()

    pixels, labels = load_digits(return_X_y=True)
    parts = split(labels, options.seed)
    export(options.table, pixels, labels, parts)

    def accuracy(chosen: list[int], part: str, penalty: float, gamma: float) -> float:
        values, train, rows = pixels[:, chosen] / 16.0, parts["train"], parts[part]
        model = SVC(C=penalty, gamma=gamma).fit(values[train], labels[train])
        return float(model.score(values[rows], labels[rows]))

    chosen = select(pixels[parts["train"]].astype(int), labels[parts["train"]], options.budget)
    grid = [(penalty, gamma) for penalty in PENALTIES for gamma in GAMMAS]
    best = max(grid, key=lambda pair: accuracy(chosen, "validation", *pair))
    print(json.dumps({"test_accuracy": accuracy(chosen, "test", *best), "pixels": chosen}))


if __name__ == "__main__":
    main()
