"""Checkpoints and workers, for fits that choose their own filter."""

import shutil
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import lecture_utils as lu
from tests.long_runs.jobs import Counter, model, numbers

STORED = Path(__file__).parent / "stored" / "chosen"
LONG = np.round(np.sin(np.arange(120) ** 2) + np.cos(np.arange(120) / 3), 3)
SERIES = {"binned": LONG[:8], "learned": LONG}
each_series = pytest.mark.parametrize("name", SERIES)


def pmmh(name, own=None, **changes):
    arguments = {"fixed": {"phi": 0.5}, "draws": 60, "warmup": 30, "chains": 2, "rng": 0} | changes
    with warnings.catch_warnings(action="ignore", category=lu.MixingWarning):  # short, on purpose
        return lu.pmmh(own or model(), {"mu": stats.norm(0, 2)}, SERIES[name], **arguments)


@cache
def whole(name):
    fit = pmmh(name, model(counter := Counter()))
    assert name in type(fit.estimator).__name__.lower()
    return numbers(fit), counter.n


@each_series
def test_a_resumed_fit_does_not_tune_again_and_equals_one_that_never_stopped(name, tmp_path):
    expected, n_runs = whole(name)
    with pytest.raises(KeyboardInterrupt, match="no result yet"):
        pmmh(name, model(Counter(n_runs - 130)), checkpoint=tmp_path / "fit.npz")
    resumed = pmmh(name, model(counter := Counter()), checkpoint=tmp_path / "fit.npz")
    assert numbers(resumed) == expected
    assert counter.n < 300 < n_runs


@each_series
def test_workers_change_nothing(name):
    assert numbers(pmmh(name, n_jobs=2)) == whole(name)[0]


def test_an_edit_to_observe_is_refused_though_a_learned_filter_never_calls_it(tmp_path):
    pmmh("learned", checkpoint=tmp_path / "fit.npz")
    with pytest.raises(ValueError, match="a different model"):
        pmmh("learned", model(noise=1.1), checkpoint=tmp_path / "fit.npz")


def test_maximum_likelihood_resumes_with_its_learned_filter(tmp_path):
    def fit(own):
        options = {"fixed": {"phi": 0.5}, "checkpoint": tmp_path / "best.npz", "rng": 0}
        return lu.maximum_likelihood(own, {"mu": 1.0}, LONG, **options)

    first, again = fit(model()), fit(model(counter := Counter()))
    assert numbers(first) == numbers(again)
    assert counter.n < 50


def test_a_bootstrap_filter_is_kept_too(tmp_path):
    own = replace(model(), observation_logpdf=lambda th, x, y, t: -((y - th["mu"] - x) ** 2) / 2)
    first, again = (pmmh("binned", own, checkpoint=tmp_path / "fit.npz") for _ in range(2))
    assert numbers(first) == numbers(again)
    assert "bootstrap" in again.report


@each_series
def test_stored_files_of_format_2_give_back_their_draws(name, tmp_path):
    """Never regenerate these files."""
    shutil.copy(STORED / f"2-{name}.npz", tmp_path / "fit.npz")
    draws = pmmh(name, checkpoint=tmp_path / "fit.npz").posterior["mu"].values
    assert draws == pytest.approx(np.loadtxt(STORED / f"{name}.txt"))
