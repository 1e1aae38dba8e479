"""Default fits from a simulator alone, against exact posteriors. Run by `make bench-accuracy`.

An argument such as "censored" or "T = 300" keeps the rows that contain it. "calibration" runs the
second study, over many data sets.
"""

import sys
import time
import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

import lecture_utils as lu

from .report import print_header, print_row
from .zoo import CASES, HELD_OUT, TRAPS, exact_posterior

ZOO = CASES | HELD_OUT | TRAPS
LENGTHS = (30, 300, 1000)
MAX_SHIFT, MAX_SPREAD = 0.3, 0.2
CALIBRATIONS = {
    "lognormal": (30, 60),
    "zero-inflated exponential": (40, 60),
    "censored": (100, 60),
}


def fit(name: str, y: np.ndarray, rng: int, **lengths: int) -> tuple[np.ndarray, str]:
    """Draws in shape (n, p), and a word on the filter."""
    lu.show_progress(False)
    case = ZOO[name]
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = lu.pmmh(case.model(len(y)), case.prior, y, rng=rng, **lengths)
    draws = np.column_stack([found.posterior[each].values.ravel() for each in case.prior])
    words = [type(found.estimator).__name__.removesuffix("Filter").lower()]
    return draws, ", ".join(words + sorted({each.category.__name__ for each in caught}))


def compare(name: str, length: int) -> list[str]:
    y, began = ZOO[name].data(length, rng=length), time.process_time()
    try:
        draws, method = fit(name, y, rng=1, **({} if length < 1000 else {"chains": 2}))
    except ValueError as error:
        return [name, f"{length:,}", f"refused: {error}", "", "", "", "**missed**"]
    seconds = time.process_time() - began
    mean, sd = exact_posterior(ZOO[name], y, n=1024).moments
    shift, spread = np.abs(draws.mean(axis=0) - mean) / sd, draws.std(axis=0) / sd - 1
    worst = spread[np.abs(spread).argmax()]
    verdict = "met" if shift.max() < MAX_SHIFT and abs(worst) < MAX_SPREAD else "**missed**"
    return [
        name,
        f"{length:,}",
        method,
        f"{shift.max():.2f}",
        f"{worst:+.0%}",
        f"{seconds:.0f} s",
        verdict,
    ]


def ranks(name: str, length: int, seed: int) -> np.ndarray:
    """Draw θ from the prior and data from θ. If the fit is right, θ's rank in it is uniform."""
    case, rng = ZOO[name], np.random.default_rng(seed)
    theta = {each: prior.rvs(random_state=rng) for each, prior in case.prior.items()}
    y = case.model(length).simulate(theta, length, rng=rng)[1]
    draws, _ = fit(name, y, rng=seed, chains=1, draws=600, warmup=200)
    return (draws < list(theta.values())).mean(axis=0)


def calibration() -> None:
    print_header(
        "Model", "T", "Data sets", "Parameter", "90% intervals held it", "Uniform ranks, p"
    )
    for name, (length, n) in CALIBRATIONS.items():
        found = np.array(Parallel(2)(delayed(ranks)(name, length, seed) for seed in range(n)))
        for parameter, column in zip(ZOO[name].prior, found.T, strict=True):
            held, p = np.mean(np.abs(column - 0.5) < 0.45), stats.kstest(column, "uniform").pvalue
            print_row(name, str(length), str(n), parameter, f"{held:.0%}", f"{p:.2f}")


def main(only: str = "") -> None:
    if only == "calibration":
        return calibration()
    jobs = [(name, n) for n in LENGTHS for name in ZOO if only in f"{name}, T = {n}."]
    print_header("Model", "T", "Filter", "Worst mean, in sds", "Worst sd", "Time", "Verdict")
    for row in Parallel(2, return_as="generator")(delayed(compare)(*job) for job in jobs):
        print_row(*row)


if __name__ == "__main__":
    main(*sys.argv[1:])
