"""Particle marginal Metropolis-Hastings (Andrieu, Doucet and Holenstein, 2010).

It is Metropolis-Hastings with a filter's estimate in place of the likelihood. Provided that a
point keeps the estimate it was accepted with, the chain's target is the prior times the *mean*
of the estimate. The noise slows the chain, but does not bias it.
"""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._checkpoint import Checkpoint, PathLike
from .._types import Array, Floats, Seed, Theta
from ..exceptions import MixingWarning, NoiseWarning
from ..filters import AliveFilter
from ..mcmc.chains import as_dataset, check_lengths
from ..mcmc.diagnostics import warn_unless_mixed
from ..priors import Prior
from ..state_space import StateSpaceModel, check_model
from .automatic.selection import CHOICE, RECORDS, Selection, is_tuned
from .estimators import Estimator
from .likelihood import Run, Visit
from .noise_level import NoiseLevel, measure_noise, noise_complaint
from .noisy import add_noise
from .parameters import Parameters
from .pmmh_chain import Chain, Target
from .pmmh_result import PMMHResult
from .pmmh_sampling import Sampled, no_rows, sample
from .quitting import LazyRule
from .walk_or_leap import WalkOrLeap
from .warmup import Window, start_chains, warm_up

_MAX_NOISE_SD = 2.0
_MIN_SEARCHES = 4
_WARMUP, _TUNED_WARMUP = 500, 250


class Warmed(NamedTuple):
    """All that the warm-up hands on, but for the chains."""

    proposal: WalkOrLeap
    lazy: LazyRule | None
    points: Floats
    ends: list[Visit]  # of the searches
    noise: NoiseLevel
    n_simulations: int


# Checkpoints hold these by the names of their fields, so a change to one needs a migration.
_RECORDS = [Chain, Visit, Run, Window, Warmed, WalkOrLeap, LazyRule, NoiseLevel, Sampled]
_RECORDS += RECORDS


def pmmh(
    model: StateSpaceModel,
    prior: Mapping[str, Any],
    y: Any,
    *,
    estimator: Estimator | None = None,
    fixed: Theta | None = None,
    start: Theta | None = None,
    draws: int = 1000,
    warmup: int | None = None,
    chains: int = 4,
    n_jobs: int = 1,
    noisy: bool = False,
    quit_early: bool = True,
    lazy: bool | None = None,
    checkpoint: PathLike | None = None,
    rng: Seed = None,
) -> PMMHResult:
    """Sample the posterior of a state space model's parameters.

    At least four independent searches supply the starts. The warm-up then shapes a proposal, in
    coordinates that stretch each prior's support over the whole line. With an ABC or alive filter,
    the result is the ABC posterior: that of the model with kernel noise added to its observations.

    Parameters
    ----------
    model : StateSpaceModel
    prior : dict of name -> continuous SciPy distribution
        The model is never run outside its support.
    y : array_like, shape (T,) or (T, k)
    estimator : any filter, optional
        By default the best that the model allows: the Kalman filter, else a bootstrap filter, else
        `lu.tune`'s choice. The result's `report` says which, and why. Give a filter of your own
        enough particles that its log-likelihood has a standard deviation near 1.
    fixed : dict, optional
        The values of the other parameters.
    start : dict, optional
        Where the search for a start begins. By default, at the best of some draws from the prior.
    draws, warmup, chains : int
        How many iterations to keep, and to tune on before those, in each of the chains. The
        warm-up is 500 by default, or 250 if tuning has already found the posterior.
    n_jobs : int
        Worker processes, as in joblib. The draws do not depend on their number.
    noisy : bool
        Use noisy ABC: see `add_noise`. All chains share one draw of the noise.
    quit_early : bool
        Stop an ABC or alive filter once it is certain to be rejected. The draws are the same.
    lazy : bool, optional
        Usually stop a filter that falls behind the warm-up's, and weight up those that go on. The
        target is the same. It is the default for the alive filter, whose worst runs cost the most.
    checkpoint : path, optional
        A file in which to keep the run as it goes. The same call then resumes it, and one with
        more `draws` extends it, to exactly the draws of a run that never stopped.
    rng : seed or Generator

    Warns
    -----
    NoiseWarning
        After warm-up, if the estimate is so noisy that the chains will stick.
    MixingWarning
        If a chain is stuck, or the chains disagree.
    InterruptedWarning
        After Ctrl-C, when the result holds the draws so far. It says how to go on.

    Examples
    --------
    >>> import lecture_utils as lu
    >>> from scipy import stats
    >>> model, known = lu.models.gaussian_ar1, {"state_sd": 1.0, "obs_sd": 0.5}
    >>> _, y = model.simulate({"phi": 0.7} | known, 10, rng=1)
    >>> abc = lu.ABCFilter(epsilon=0.5, n_particles=500)
    >>> fit = pmmh(model, {"phi": stats.uniform(0, 1)}, y, estimator=abc, fixed=known,
    ...            draws=500, warmup=200, chains=2, rng=2)
    >>> fit.posterior["phi"].shape, fit.states(20, rng=3).shape
    ((2, 500), (20, 10))
    """
    check_model(model)
    if warmup is None:
        warmup = _TUNED_WARMUP if is_tuned(model, estimator) else _WARMUP
    check_lengths(draws, warmup, chains)
    priors, (y, index) = Prior(prior), model.read(y)
    parameters = Parameters.for_prior(priors, fixed, "pmmh")
    point = None if start is None else parameters.starting_point(start)
    lazy = isinstance(estimator, AliveFilter) if lazy is None else lazy
    settings = {"y": y, "prior": priors, "estimator": estimator, "fixed": parameters.fixed}
    settings |= {"start": point, "warmup": warmup, "chains": chains, "noisy": noisy, "lazy": lazy}
    settings |= {"covariates": model.covariates}
    saved = Checkpoint(checkpoint, "pmmh", settings, _RECORDS, rng)
    if noisy:
        estimator, y = add_noise(estimator, y, rng=saved.stream(0))
    stream = partial(saved.stream, 0)
    selection = Selection(model, y, parameters, priors, estimator, stream, n_jobs, saved)

    with saved.running():
        selection.choose(point)
        while True:
            target = Target(selection.likelihood, priors, quit_early)
            _check_same_model(saved, target)
            if "warmed" not in saved.work:
                _warm(
                    saved,
                    target,
                    selection.starts(point),
                    selection.cov(),
                    chains,
                    warmup,
                    lazy,
                    n_jobs,
                )
            warmed: Warmed = saved.work["warmed"]
            if complaint := noise_complaint(target.likelihood, warmed.noise, _MAX_NOISE_SD):
                warnings.warn(complaint, NoiseWarning, stacklevel=2)
            # 3. Sample, with nothing changing any more.
            sample(saved, replace(target, lazy=warmed.lazy), warmed.proposal, draws, n_jobs)
            # 4. If the density was learned, check it where the chains went.
            free = np.array([rows["free"][:draws] for _, rows in saved.work["chains"]])
            if selection.review(priors.constrain(free)):
                break

    draws = min(draws, min((len(rows) for _, rows in saved.work.get("chains", [])), default=0))
    if saved.interrupted:
        saved.report_interrupt(f"Each chain has {draws:,} draws" if draws else None)
    warmed = saved.work["warmed"]  # again, since an interrupt may have come before it was read
    likelihood = selection.likelihood
    target = Target(likelihood, priors, quit_early)
    rows = np.array([rows[:draws] for _, rows in saved.work["chains"]])
    records = {name: rows[name].copy() for name in rows.dtype.names or ()}
    free = records.pop("free")
    posterior = _by_name(priors, free)
    _check_other_modes(target, free, records["log_likelihood"], warmed.ends)
    _check_mixing(
        posterior, warmed.noise.sd, noise_complaint(likelihood, warmed.noise, _MAX_NOISE_SD)
    )
    spent = selection.n_simulations + warmed.n_simulations
    return PMMHResult(
        posterior=as_dataset(posterior),
        warmup=as_dataset(_by_name(priors, warmed.points)),
        acceptance_rate=records["accepted"].mean(axis=1),
        sample_stats=as_dataset(records),
        log_likelihood_sd=warmed.noise.sd,
        n_simulations=spent + int(records["n_simulations"].sum()),
        likelihood=likelihood,
        report=selection.report,
        index=index,
    )


def _warm(
    saved: Checkpoint,
    target: Target,
    starts: list[Floats | None],
    cov: Floats | None,
    chains: int,
    warmup: int,
    lazy: bool,
    n_jobs: int,
) -> None:
    """Leave "warmed" and "chains" in the checkpoint, in place of the steps that led to them."""
    _, check_rng, *streams = saved.streams(2 + max(chains, _MIN_SEARCHES))
    # 1. Find a start for each chain.
    running, widths, ends = start_chains(saved, streams, target, starts, chains, n_jobs)
    # 2. Warm up, and learn the posterior's shape from all the chains together.
    cov = np.diag(widths**2) if cov is None else cov
    running, target, proposal, early = warm_up(saved, target, running, cov, warmup, lazy, n_jobs)
    centre = proposal.most_central(np.vstack([*early, running[0].current.free]))
    noise = measure_noise(check_rng, target.likelihood, target.prior.constrain(centre), n_jobs)
    spent = noise.n_simulations + sum(chain.n_simulations for chain in running)
    saved.replace_all(
        {name: work for name, work in saved.work.items() if name == CHOICE}
        | {
            "warmed": Warmed(proposal, target.lazy, early, ends, noise, spent),
            "chains": [Sampled(chain, no_rows(len(centre))) for chain in running],
        }
    )


def _check_same_model(saved: Checkpoint, target: Target) -> None:
    if steps := [work for name, work in saved.work.items() if name != CHOICE]:
        pieces = saved.work.get("chains") or steps
        visit = pieces[0][0].current  # a search, a window and a Sampled each begin with a chain
        again = target.likelihood.run(target.prior.constrain(visit.free), visit.seed)
        saved.check_repeats(visit.run.totals, again.totals)


def _by_name(prior: Prior, free: Floats) -> dict[str, Array]:
    return prior.named(np.moveaxis(prior.constrain(free), -1, 0))


def _check_mixing(posterior: dict[str, Array], noise_sd: float, complaint: str | None) -> None:
    particles = ", or n_particles" if noise_sd > 1 else ""
    remedy = f"Raise draws and warmup{particles}. If that fails, look for a second mode."
    warn_unless_mixed(posterior, complaint or remedy)


def _check_other_modes(target: Target, free: Floats, logs: Floats, ends: list[Visit]) -> None:
    """Warn if a search found ground as high as a typical draw's, far from all of the draws."""
    lowest, highest = free.min(axis=(0, 1)), free.max(axis=(0, 1))
    typical = np.median(logs) + target.log_prior(free[0, -1])
    for end in ends:
        far = np.maximum(lowest - end.free, end.free - highest) > highest - lowest
        if far.any() and (highest > lowest).all() and end.log_target > typical - 2:
            where = target.likelihood.parameters.describe(target.prior.constrain(end.free))
            message = f"No chain came near {where}, which may be a second mode. Run more chains."
            warnings.warn(message, MixingWarning, stacklevel=3)
            return
