"""From a NumPy simulator to a posterior, against the length of the series. Part of `make bench`.

The default fit is run whole. A fit with windows would take half an hour, so its cost is that of a
few runs of the filter, scaled up to PMMH's 6,000.
"""

import time
from dataclasses import replace

import arviz as az
import numpy as np

import lecture_utils as lu

from .report import duration, print_header, print_row
from .zoo import VOLATILITY

TITLE = "Simulator to posterior, against windows"
LENGTHS = (125, 250, 500, 1000)
RUNS_IN_A_FIT, RUNS_TIMED = 6000, 10


def compare(length: int) -> list[str]:
    y, plain = lu.datasets.sp500_returns()["2005":].iloc[:length], VOLATILITY.model(length)
    counts: list[int] = []

    def observe(rng, theta, x, t):
        counts.append(len(x))
        return plain.observe(rng, theta, x, t)

    model, began = replace(plain, observe=observe), time.process_time()
    fit = lu.pmmh(model, VOLATILITY.prior, y, rng=1)
    seconds, simulated = time.process_time() - began, sum(counts)

    theta = {name: float(draws.mean()) for name, draws in fit.posterior.items()}
    windows, began = lu.ABCFilter(epsilon=1.1, n_particles=10 * length), time.process_time()
    counts.clear()
    for seed in range(RUNS_TIMED):
        windows.run(model, theta, y, warn=False, rng=seed)
    scale = RUNS_IN_A_FIT / RUNS_TIMED
    their_seconds, theirs = scale * (time.process_time() - began), scale * sum(counts)
    return [
        f"{length:,}",
        *(duration(seconds), f"{simulated / 1e6:,.0f} million"),
        f"{np.min(az.ess(fit.posterior).to_array().values):.0f}",
        *(f"{their_seconds:,.0f} s", f"{theirs / 1e6:,.0f} million"),
        *(f"{their_seconds / seconds:.1f}x", f"{theirs / simulated:,.0f}x"),
    ]


def main() -> None:
    lu.show_progress(False)
    print_header(
        "T", "Ours", "Simulated", "Least ESS", "Windows", "Simulated", "Time", "Simulations"
    )
    for length in LENGTHS:
        print_row(*compare(length))
