"""The cost of a trivial run in Optuna, stored in its journal file. Prints one JSON object."""

import argparse
import json
import tempfile
import time
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend


def loss(trial: optuna.Trial) -> float:
    x, y = trial.suggest_float("x", -10, 10), trial.suggest_float("y", -10, 10)
    return (x - 2) ** 2 + (y - 1) ** 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sampler", choices=["random", "tpe"])
    parser.add_argument("trials", type=int)
    parser.add_argument("folder", type=Path, help="where the journal goes")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    samplers = {"random": optuna.samplers.RandomSampler, "tpe": optuna.samplers.TPESampler}
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        storage = optuna.storages.JournalStorage(JournalFileBackend(f"{folder}/journal.log"))
        study = optuna.create_study(storage=storage, sampler=samplers[arguments.sampler](seed=0))
        start = time.perf_counter()
        study.optimize(loss, n_trials=arguments.trials)
        seconds = time.perf_counter() - start
        print(json.dumps({"seconds": seconds, "best": study.best_value}))


if __name__ == "__main__":
    main()
