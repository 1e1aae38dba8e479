"""The evidence of a state space model, by importance sampling with a filter inside.

A weight needs the likelihood only on average. So an unbiased estimate can stand in for it, and
the mean weight is still unbiased for the evidence (Tran, Scharth, Pitt and Kohn, 2013).
"""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._checks import check_count
from .._types import Floats, Seed, Theta
from ..bounds import Bounds
from ..exceptions import DegeneracyWarning
from ..filters.tuned import TunedFilter
from ..inference import PMMHResult
from ..inference.automatic.selection import Selection
from ..inference.estimators import Estimator
from ..inference.likelihood import Likelihood
from ..inference.noise_level import NoiseLevel, measure_noise, noise_complaint
from ..inference.parameters import Parameters
from ..monte_carlo import WeightedSample
from ..priors import Prior
from ..state_space import StateSpaceModel, check_model
from ..weights import normalise
from .footing import footing_of
from .pilot import Pilot, Start, adapt, first_guess, log_ratio
from .results import Evidence
from .runs import run_at

_FEW_DRAWS = 100
_MAX_NOISE_SD = 1.3  # the noise alone then wastes four draws in five
_MAX_TAIL_NOISE_SD = 2.5


def evidence(
    model: StateSpaceModel,
    prior: Mapping[str, Any],
    y: Any,
    *,
    estimator: Estimator | None = None,
    fixed: Theta | None = None,
    start: Start = None,
    draws: int = 2000,
    searches: int = 4,
    n_jobs: int = 1,
    rng: Seed = None,
) -> Evidence:
    """Estimate the evidence p(y): the likelihood, averaged over the prior.

    Searches and a pilot run shape a heavy-tailed candidate. Fresh draws from it then give an
    unbiased estimate, with a standard error. With an ABC or alive filter it is the evidence of the
    model with kernel noise added to its observations, so give every model the same kernel. For
    noisy ABC, call `lu.add_noise` once, and use its filter and data for all of them.

    The standard error cannot reveal what no draw has seen: a narrow mode that every search missed,
    or a part of the posterior in which the filter nearly always fails.

    Parameters
    ----------
    model : StateSpaceModel
    prior : dict of name -> continuous SciPy distribution
        Unlike a posterior, the evidence depends on its width however many data there are. The
        model must run everywhere in its support. `{}` means that every parameter is fixed.
    y : array_like, shape (T,) or (T, k)
    estimator : any filter, optional
        By default that of a fit in `start` to the same model and data, or else the best that the
        model allows, as for `lu.pmmh`. Give a filter of your own enough particles that its
        log-likelihood has a standard deviation near 1.
    fixed : dict, optional
        The values of the other parameters.
    start : dict, PMMHResult or Evidence, optional
        Where the searches begin. An earlier fit of the same parameters replaces them, and may be
        for another prior or filter.
    draws : int
        The runs of the filter behind the estimate. The error falls as their square root.
    searches : int
        Independent searches for the posterior's peaks. Raise it if there may be several.
    n_jobs : int
        Worker processes, as in joblib. The result does not depend on their number.
    rng : seed or Generator

    Warns
    -----
    DegeneracyWarning
        If the weights are so uneven that the draws are worth fewer than 100.

    Examples
    --------
    >>> import lecture_utils as lu
    >>> from scipy import stats
    >>> model, known = lu.models.gaussian_ar1, {"state_sd": 1.0, "obs_sd": 0.5}
    >>> y, prior = [0.3, 1.2, 1.9, 0.8, 1.1], {"phi": stats.uniform(0, 1)}
    >>> abc = lu.ABCFilter(epsilon=0.5, kernel="gaussian", n_particles=200)
    >>> found = evidence(model, prior, y, estimator=abc, fixed=known, rng=1)
    >>> round(found.log_evidence, 1), found.standard_error < 0.05
    (-7.3, True)
    """
    check_count("draws", draws, minimum=2)
    check_count("searches", searches)
    check_model(model)
    (y, _), rng = model.read(y), np.random.default_rng(rng)
    fixed = {} if fixed is None else fixed
    priors = None if isinstance(prior, Mapping) and not prior else Prior(prior)
    if priors is None:
        parameters = Parameters([], Bounds(np.empty(0), np.empty(0)), fixed)
    else:
        parameters = Parameters.for_prior(priors, fixed, "evidence")
    earlier = start.likelihood if isinstance(start, PMMHResult | Evidence) else None
    if estimator is None and earlier and isinstance(earlier.estimator, TunedFilter):
        estimator = earlier.estimator if earlier.model is model else None
    selection = Selection(model, y, parameters, priors, estimator, lambda _: rng, n_jobs)
    point = None if start is None or earlier else parameters.starting_point(start)  # type: ignore[arg-type]
    selection.choose(point)
    while True:
        likelihood = selection.likelihood
        footing = footing_of(likelihood.estimator, y)
        if priors is None:
            centre, spent = np.empty(0), 0
            sample, n_simulations = _repeat(rng, likelihood, draws, n_jobs)
        else:
            # 1. Find the posterior, and shape a candidate to it.
            starts: Any = start if earlier else selection.starts(point)
            pilot = first_guess(rng, likelihood, priors, starts, searches, n_jobs)
            pilot = adapt(rng, likelihood, pilot, n_jobs)
            centre, spent = _centre(pilot), pilot.n_simulations
            sample, n_simulations = weigh_draws(rng, likelihood, pilot, draws, n_jobs)
        if not selection.is_learned or selection.review(sample.resample(1000, rng=rng)[None]):
            break
    noise = measure_noise(rng, likelihood, centre, n_jobs)
    spent += noise.n_simulations + _check_weights(rng, sample, likelihood, noise, n_jobs)
    return Evidence(
        sample,
        noise.sd,
        n_simulations + spent + selection.n_simulations,
        likelihood,
        footing,
        selection.report,
    )


def weigh_draws(
    rng: np.random.Generator, likelihood: Likelihood, pilot: Pilot, n: int, n_jobs: int
) -> tuple[WeightedSample, int]:
    """n weighted draws, and the number of particles that were simulated for them."""
    # 2. Draw afresh from the candidate, which no longer changes.
    free = pilot.candidate.sample(rng, n)
    points, log_priors = pilot.screen(rng, free)
    # 3. Run the filter once at each draw.
    runs = run_at(rng, likelihood, points, pilot.lazy, n_jobs)
    # 4. Weight by prior times estimated likelihood, over candidate.
    log_weights = log_ratio(log_priors + runs.log_likelihoods, pilot.candidate.logpdf(free))
    # 5. The mean weight estimates the evidence.
    sample = WeightedSample(pilot.candidate.prior.constrain(free), *normalise(log_weights))
    return sample, runs.n_simulations


def _repeat(
    rng: np.random.Generator, likelihood: Likelihood, n: int, n_jobs: int
) -> tuple[WeightedSample, int]:
    """With nothing to average over, the evidence is the likelihood."""
    points = np.empty((n, 0))
    runs = run_at(rng, likelihood, points[: 1 if likelihood.is_exact else n], None, n_jobs)
    sample = WeightedSample(points, *normalise(np.resize(runs.log_likelihoods, n)))
    return sample, runs.n_simulations


def _centre(pilot: Pilot) -> Floats:
    """The posterior mean itself may be far from any good point."""
    candidate, typical = pilot.candidate, pilot.typical
    return candidate.prior.constrain(typical[candidate.logpdf(typical).argmax()])


def _check_weights(
    rng: np.random.Generator,
    sample: WeightedSample,
    likelihood: Likelihood,
    noise: NoiseLevel,
    n_jobs: int,
) -> int:
    """Raise or warn, with the cause. Returns the simulations that were spent on finding it."""
    n, remedy, spent = len(sample.weights), noise_complaint(likelihood, noise, _MAX_NOISE_SD), 0
    if sample.log_evidence == -math.inf:
        remedy = remedy or "Check that the model can produce these data."
        raise ValueError(f"The likelihood was zero at all {n:,} draws. {remedy}")
    if sample.ess >= _FEW_DRAWS:
        return spent
    # A filter that is steady at the centre may be wild in a tail, and lucky there once.
    if remedy is None and not likelihood.is_exact and likelihood.parameters.names:
        heaviest = sample.draws[sample.weights.argmax()]
        there = measure_noise(rng, likelihood, heaviest, n_jobs)
        spent = there.n_simulations
        if noise_complaint(likelihood, there, _MAX_TAIL_NOISE_SD):
            where = likelihood.parameters.describe(heaviest)
            remedy = f"The filter is far noisier at {where} than at the centre. Raise n_particles."
    warnings.warn(
        f"{n:,} draws are worth only {sample.ess:.0f}, so neither the evidence nor its standard "
        f"error can be trusted. {remedy or 'Raise draws, or pass a fit from lu.pmmh as start.'}",
        DegeneracyWarning,
        stacklevel=3,
    )
    return spent
