"""Yardstick for approximate value iteration: vectorised NumPy and SciPy, with HiGHS.

    python approximate.py replacement --samples K --successors M [OPTIONS]
    python approximate.py chain-walk --size N [--samples K --successors M] [OPTIONS]
    python approximate.py GARNET.npz --size N [--samples K --successors M] [OPTIONS]

The flags are those of `essai approximate`, and the features are Chebyshev polynomials.
Without `--samples`, every state is backed up exactly. The last line printed is JSON:
the median time of the fastest variant, and for each seed the last function's largest
distance from V*. Imports, the model and V* are not timed; the features are.

Needs: numpy scipy threadpoolctl.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog
from threadpoolctl import threadpool_limits

Array = NDArray[Any]
Fit = Callable[[Array], Array]  # from targets to weights
Fitter = Callable[[Array], Fit]  # from features, a row for each, to their fit

THRESHOLD = 4.866497  # the wear at which to replace, at discount 0.6
WEAR = np.linspace(0, 10, 2001)
BATCH = 32_768  # draws handled at a time, so that they stay in the cache


def squared(features: Array) -> Fit:
    """The normal equations, which Chebyshev polynomials keep well conditioned."""
    inverse = np.linalg.inv(features @ features.T)
    return lambda targets: inverse @ (features @ targets)


def absolute(method: str, features: Array) -> Fit:
    """The dual program, which has one row for each feature."""
    zeros, options = np.zeros(len(features)), {"presolve": False}
    solve = partial(linprog, A_eq=features, b_eq=zeros, bounds=(-1, 1), options=options)
    return lambda targets: -solve(-targets, method=method).eqlin.marginals


def minimax(method: str, features: Array) -> Fit:
    """The dual program, which has one row for each feature and one more."""
    rows = np.vstack([np.hstack([features, -features]), np.ones(2 * features.shape[1])])
    right = np.append(np.zeros(len(features)), 1)
    solve = partial(linprog, A_eq=rows, b_eq=right, options={"presolve": False})
    return lambda y: -solve(np.append(-y, y), method=method).eqlin.marginals[:-1]


FITTERS: dict[str, dict[str, Fitter]] = {
    "squared": {"normal equations": squared},
    "absolute": {m: partial(absolute, m) for m in ("highs-ds", "highs-ipm")},
    "minimax": {m: partial(minimax, m) for m in ("highs-ds", "highs-ipm")},
}


def replacement(args: argparse.Namespace, fitter: Fitter, rng: np.random.Generator) -> Array:
    """Works in u = wear / 5 - 1, and evaluates the function by Horner's rule, in place."""
    size, draws = args.degree + 1, args.successors
    to_powers = np.zeros((size, size))
    for k in range(size):
        to_powers[: k + 1, k] = chebyshev.cheb2poly(np.eye(size)[k])
    powers, width = np.zeros(size), max(1, BATCH // draws)
    q = np.empty((2, args.samples))
    for _ in range(args.iterations):
        u = np.minimum(rng.random(args.samples) * 2.4 - 1, 1)
        for first in range(0, args.samples, width):
            part = slice(first, first + width)
            after = rng.standard_exponential((2, draws, len(u[part])))
            after *= 0.4
            after[0] += u[part]
            after[1] -= 1
            np.minimum(after, 1, out=after)
            values = after * powers[-1]
            for power in powers[-2:0:-1]:
                values += power
                values *= after
            values.sum(axis=1, out=q[:, part])
        q *= 0.6 / draws
        targets = np.maximum(q[0] - 20 * (u + 1), q[1] - 30) + 0.6 * powers[0]
        weights = fitter(chebyshev.chebvander(u, args.degree).T)(targets)
        powers = to_powers @ weights
    return chebyshev.chebval(WEAR / 5 - 1, weights)


class Finite:
    """A sparse model, from successors and their chances of shape (actions, states, entries)."""

    def __init__(self, successors: Array, chances: Array, rewards: Array) -> None:
        _, states, entries = successors.shape
        starts = np.arange(states + 1, dtype=np.int32) * entries
        self.matrices = [
            sparse.csr_array((p.ravel(), y.ravel().astype(np.int32), starts), (states, states))
            for p, y in zip(chances, successors, strict=True)
        ]
        self.rewards = rewards
        # For sampling, all that belongs to a state lies together.
        self.successors = successors.transpose(1, 2, 0).copy()
        self.below = chances.cumsum(axis=2).transpose(1, 2, 0)[:, :-1].astype(np.float32, order="C")

    def back_up(self, values: Array) -> Array:
        ahead, best = 0.9 * values, None
        for matrix, reward in zip(self.matrices, self.rewards, strict=True):
            q = matrix @ ahead
            q += reward
            best = q if best is None else np.maximum(best, q, out=best)
        return np.asarray(best)

    def optimum(self) -> Array:
        values = np.zeros(self.rewards.shape[1])
        for _ in range(220):
            values = self.back_up(values)
        return values

    def sample(self, values: Array, states: Array, draws: int, rng: np.random.Generator) -> Array:
        """Counts the draws below each boundary, so that each successor is looked up once."""
        below = self.below.take(states, axis=0).transpose(1, 2, 0).copy()
        ahead = values.take(self.successors.take(states, axis=0).transpose(1, 2, 0))
        uniform = rng.random((draws, *below.shape[1:]), dtype=np.float32)
        q, counter = ahead[-1] * draws, np.min_scalar_type(draws)
        for k, boundary in enumerate(below):
            within = (uniform < boundary).view(np.uint8).sum(axis=0, dtype=counter)
            q += within * (ahead[k] - ahead[k + 1])
        return (self.rewards.take(states, axis=1) + 0.9 / draws * q).max(axis=0)


def chain_walk(states: int) -> Finite:
    at = np.arange(states)
    around = np.stack([np.maximum(at - 1, 0), np.minimum(at + 1, states - 1)], axis=1)
    chances = np.tile([[[0.9, 0.1]], [[0.1, 0.9]]], (1, states, 1))
    paying = np.minimum(at, at[::-1]) == -(-states // 5) - 1
    return Finite(np.stack([around, around]), chances, np.stack([paying, paying]).astype(float))


def garnet(states: int, path: str) -> Finite:
    """8 actions with 10 random successors each, also saved for essai to read."""
    rng = np.random.default_rng(0)
    successors = np.sort(rng.integers(states, size=(8, states, 10)))
    chances, rewards = rng.dirichlet(np.ones(10), (8, states)), rng.random((8, states))
    indices, data = successors.swapaxes(0, 1).ravel(), chances.swapaxes(0, 1).ravel()
    starts = np.arange(8 * states + 1) * 10
    np.savez(path, indptr=starts, indices=indices, data=data, reward=rewards.T.copy(), discount=0.9)
    return Finite(successors, chances, rewards)


def finite(model: Finite, args: argparse.Namespace, fitter: Fitter, rng: Any) -> Array:
    features = chebyshev.chebvander(np.linspace(-1, 1, args.size), args.degree).T
    values = np.zeros(args.size)
    if args.samples is None:
        fit = fitter(features)
        for _ in range(args.iterations):
            values = fit(model.back_up(values)) @ features
        return values
    for _ in range(args.iterations):
        states = rng.integers(args.size, size=args.samples)
        targets = model.sample(values, states, args.successors, rng)
        values = fitter(features.take(states, axis=1))(targets) @ features
    return values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="replacement, chain-walk, or a .npz to write a garnet to")
    parser.add_argument("--method", help="ignored: --samples decides")
    parser.add_argument("--fit", choices=list(FITTERS), default="squared")
    numbers = {"size": 50, "samples": None, "successors": 10, "degree": 4, "iterations": 20}
    for name, default in {**numbers, "seeds": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()

    solve: Callable[..., Array] = replacement
    if args.model == "replacement":
        capped = np.minimum(WEAR, THRESHOLD)
        optimum = -10 * capped + 30 * np.expm1((capped - THRESHOLD) / 5)
    else:
        made = args.model.endswith(".npz")
        model = garnet(args.size, args.model) if made else chain_walk(args.size)
        solve, optimum = partial(finite, model), model.optimum()

    def run(fitter: Fitter, seed: int) -> tuple[float, float]:
        rng, start = np.random.Generator(np.random.SFC64(seed)), time.perf_counter()
        values = solve(args, fitter, rng)
        return time.perf_counter() - start, float(np.abs(values - optimum).max())

    # Once glibc has freed a large block, it keeps NumPy's temporaries instead of mapping them anew.
    np.ones(4_000_000)
    with threadpool_limits(1):
        # This first run of each variant also warms it up.
        variant, fitter = min(FITTERS[args.fit].items(), key=lambda item: run(item[1], 0)[0])
        seconds, errors = zip(*(run(fitter, seed) for seed in range(args.seeds)), strict=True)
    result = {"variant": variant, "seconds": np.median(seconds), "value_errors": errors}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
