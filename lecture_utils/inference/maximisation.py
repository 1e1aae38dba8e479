"""Maximum likelihood from a noisy filter, by stochastic gradient ascent."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._checkpoint import Checkpoint, PathLike, ResumeError
from .._checks import check_choice, check_count, check_positive
from .._progress import progress_bar
from .._types import Floats, Seed, Theta
from ..exceptions import ConvergenceWarning, NoiseWarning
from ..state_space import StateSpaceModel
from .ascent import Round, Survey
from .automatic.selection import RECORDS, Selection
from .convergence import ascend, uncertainty
from .estimators import Estimator
from .journal import Journal, JournalledLikelihood
from .likelihood import Likelihood
from .noise_level import NoiseLevel, noise_complaint
from .noisy import add_noise
from .parameters import Parameters
from .probes import Probe
from .score import why_no_score
from .scouting import Start, scout_from
from .walker import WIDEST

_MAX_NOISE_SD = 1.4


@dataclass(frozen=True, repr=False, eq=False)
class MaximumLikelihoodResult:
    """The output of `maximum_likelihood`.

    Attributes
    ----------
    theta : dict
        The estimates, and the fixed parameters too, so that it can be given to a filter.
    standard_errors : dict
        How much each estimate would vary with new data, from the curvature at the peak. NaN for
        a parameter that has no peak, as at a bound. `cov`, shape (p, p), is the whole matrix.
    monte_carlo_errors : dict
        How much each would vary with a new seed, and the same data and ABC noise.
    converged : bool
        If not, `message` says why.
    path : dict of name -> array
        The start, the point that a rough search reached, and then every iterate.
    log_likelihood, log_likelihood_sd : float
        At the estimate: the log of the mean of 30 runs, and the noise of one.
    gradient : {"score", "perturbation"}
    estimator
        The filter that was used, with any particles that were added.
    n_simulations : int
    report : str
        Which filter was used, and why.
    """

    theta: dict[str, Any]
    standard_errors: dict[str, float]
    cov: Floats
    monte_carlo_errors: dict[str, float]
    converged: bool
    message: str
    path: dict[str, Floats]
    log_likelihood: float
    log_likelihood_sd: float
    gradient: str
    estimator: Estimator
    n_simulations: int
    report: str

    def __repr__(self) -> str:
        estimates = describe(self.theta, self.standard_errors, self.converged)
        return f"MaximumLikelihoodResult({estimates})"


def describe(theta: Theta, standard_errors: Mapping[str, float], converged: bool) -> str:
    parts = [f"{name}={theta[name]:.4g} ± {error:.2g}" for name, error in standard_errors.items()]
    return f"{', '.join(parts)}; {'converged' if converged else 'NOT converged'}"


def maximum_likelihood(
    model: StateSpaceModel,
    start: Theta,
    y: Any,
    *,
    estimator: Estimator | None = None,
    fixed: Theta | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    noisy: bool = False,
    noise_draws: int = 1,
    gradient: str | None = None,
    tolerance: float = 0.1,
    max_iterations: int = 3000,
    checkpoint: PathLike | None = None,
    rng: Seed = None,
) -> MaximumLikelihoodResult:
    """Find the theta that maximises a filter's likelihood, and its standard errors.

    A rough search leaves a poor start behind. Gradient steps follow, and the estimate is the
    average of the later ones. Like any such method, it finds a local maximum.

    Parameters
    ----------
    model : StateSpaceModel
    start : dict
        A first guess for each parameter that is to be estimated. They must be continuous.
    y : array_like, shape (T,) or (T, k)
    estimator : any filter, optional
        By default the best that the model allows, as for `pmmh`. The result's `report` says which.
        Noise in its log-likelihood biases the estimate. If the standard deviation is above 1, its
        particles are multiplied, by up to 20, to bring it below.
    fixed : dict, optional
        The values of the other parameters.
    bounds : dict of name -> (lower, upper), optional
        Open intervals, with None for no limit. The model's own `bounds` apply as well.
    noisy : bool
        Use noisy ABC: see `add_noise`.
    noise_draws : int
        With `noisy`, maximise the mean log-likelihood over this many draws of the noise. That wins
        back some of the variance that the noise adds. The standard errors stay those of one draw,
        and so are upper limits; the `log_likelihood` and `estimator` are those of the first.
    gradient : {"score", "perturbation"}, optional
        "perturbation" compares the likelihood at nearby points, and works for any simulator.
        "score" reads the gradient from one filter. It is the default where it is possible: for a
        `differentiable` model with state densities, and the bootstrap filter or Gaussian kernel.
    tolerance : float
        The Monte Carlo error to reach, as a share of a standard error. A filter without noise
        goes a hundred times further.
    max_iterations : int
        An iteration is two runs of the filter for the score, and four for perturbation.
    checkpoint : path, optional
        A file in which to keep the run as it goes. The same call then resumes it, and one with a
        lower `tolerance` or more `max_iterations` extends it, as if it had never stopped.
    rng : seed or Generator

    Warns
    -----
    ConvergenceWarning
        If the iterations run out, or the likelihood has no peak inside the bounds.
    NoiseWarning
        If the filter is still so noisy at the estimate that it biases it.
    InterruptedWarning
        After Ctrl-C, when the result is that of the ascent so far. It says how to go on.

    Examples
    --------
    >>> import lecture_utils as lu
    >>> start = {"state_sd": 1.0, "obs_sd": 1.0}
    >>> best = maximum_likelihood(
    ...     lu.models.local_level, start, lu.datasets.nile(), estimator=lu.KalmanFilter(),
    ...     fixed={"initial_mean": 0, "initial_sd": 1e7**0.5}, rng=1,
    ... )
    >>> best.converged, round(best.theta["state_sd"]), round(best.theta["obs_sd"])
    (True, 38, 123)
    """
    check_positive("tolerance", tolerance)
    check_count("max_iterations", max_iterations)
    parameters, (y, _) = Parameters.for_search(model, start, fixed, bounds), model.read(y)
    first, limits = parameters.starting_point(start), parameters.bounds
    if estimator is not None:  # it is part of the settings, where it can be known now
        gradient = _choose_gradient(Likelihood(model, y, estimator, parameters), gradient)
    check_count("noise_draws", noise_draws)
    if noise_draws > 1 and not noisy:
        raise ValueError("noise_draws counts draws of noisy ABC's noise, so it needs noisy=True.")
    settings = {"y": y, "estimator": estimator, "fixed": parameters.fixed, "bounds": limits}
    settings |= {"names": " ".join(start), "start": first, "gradient": gradient, "noisy": noisy}
    settings |= {"noise_draws": noise_draws, "covariates": model.covariates}
    saved = Checkpoint(checkpoint, "maximum_likelihood", settings, RECORDS, rng)
    noise_rng = saved.stream(0)
    noisy_versions = [add_noise(estimator, y, rng=noise_rng) for _ in range(noise_draws * noisy)]
    selection = Selection(model, y, parameters, None, estimator, partial(saved.stream, 0), 1, saved)

    latest = None
    with saved.running():
        selection.choose(first)
        while True:
            rng, method = saved.stream(1), _choose_gradient(selection.likelihood, gradient)
            versions = noisy_versions or [(selection.choice.estimator, y)]
            likelihoods = [Likelihood(model, data, each, parameters) for each, data in versions]
            effort = method, tolerance, max_iterations
            for state in _climb(rng, saved, likelihoods, selection.starts(first)[0], *effort):
                latest = state  # an interrupt leaves this one
            assert latest is not None
            # 3. If the density was learned, check it around the peak.
            if selection.review(limits.constrain(latest.nearby(rng))[None]):
                break
    if saved.interrupted:
        saved.report_interrupt("The estimate is that of the ascent so far" if latest else None)
    assert latest is not None
    probe, found, damping, rounds, seen, settled, noise = latest
    free, complaint = latest.free, noise_complaint(probe.likelihood, noise, _MAX_NOISE_SD)
    if saved.interrupted:
        complaint = "The ascent was interrupted."
        noise = noise._replace(log_likelihood=np.nan, sd=np.nan)  # they were measured elsewhere

    point = limits.constrain(free)
    flat, cov, jitter = uncertainty(seen, damping, limits.slopes(point))
    flat_names = [name for name, is_flat in zip(parameters.names, flat, strict=True) if is_flat]
    message, converged = complaint or _verdict(settled, flat_names), settled and not flat.any()
    if (complaint or not converged) and not saved.interrupted:
        warnings.warn(message, NoiseWarning if complaint else ConvergenceWarning, stacklevel=2)
    steps = limits.constrain(np.vstack([found.free, *(each.path for each in rounds)]))
    return MaximumLikelihoodResult(
        theta=parameters.theta(point),
        standard_errors=parameters.named(np.sqrt(cov.diagonal())),
        cov=cov,
        monte_carlo_errors=parameters.named(jitter),
        converged=converged and not complaint,
        message=message,
        path=dict(zip(parameters.names, np.vstack([first, steps]).T, strict=True)),
        log_likelihood=noise.log_likelihood,
        log_likelihood_sd=noise.sd,
        gradient=method,
        estimator=probe.likelihood.estimator,
        n_simulations=selection.n_simulations + probe.n_simulations,
        report=selection.report,
    )


class _Ascent(NamedTuple):
    """Where the ascent stands."""

    probe: Probe
    found: Start
    damping: Floats
    rounds: list[Round]
    seen: Survey | None
    settled: bool
    noise: NoiseLevel

    @property
    def free(self) -> Floats:
        return self.found.highest.free if self.seen is None else self.seen.average

    def nearby(self, rng: np.random.Generator) -> Floats:
        """Points that scatter around the estimate by about a standard error."""
        root = np.diag(self.found.widths) if self.seen is None else self.seen.root
        return self.free + rng.standard_normal((200, len(root))) @ root.T


def _climb(
    rng: np.random.Generator,
    saved: Checkpoint,
    likelihoods: list[Likelihood],
    start: Floats,
    gradient: str,
    tolerance: float,
    max_iterations: int,
) -> Iterator[_Ascent]:
    """The state after each round, and again whenever the noise has been measured."""
    parameters = likelihoods[0].parameters
    with progress_bar("Runs of the filter") as advance:
        runs = Journal(saved, "runs", advance)
        noted = [
            JournalledLikelihood(e.model, e.y, e.estimator, parameters, runs) for e in likelihoods
        ]
        # 1. Leave a poor start behind.
        found = scout_from(rng, noted[0], start)
        probe = Probe(rng, noted, Journal(saved, "scores", advance), found.n_simulations)
        read = probe.by_score if gradient == "score" else probe.by_perturbation
        # Where there is no curvature, this stands in for it, and keeps the steps finite.
        damping = np.diag(np.where(parameters.bounds.limited, WIDEST, 1e3 * found.widths) ** -2.0)
        free, rounds = found.free, []
        with _suggesting_bounds(parameters):
            probe.add_particles(noise := probe.measure_noise(free))
            # 2. Ascend, and once more with more particles if the filter is noisy at the peak.
            for last_try in False, True:
                steps = ascend(
                    probe, read, (free, found.widths), damping, tolerance, max_iterations
                )
                for each_round, seen, settled in steps:
                    rounds.append(each_round)
                    yield (state := _Ascent(probe, found, damping, rounds, seen, settled, noise))
                free = state.free
                yield state._replace(noise=(noise := probe.measure_noise(free)))
                is_noisy = noise_complaint(probe.likelihood, noise, _MAX_NOISE_SD)
                if last_try or not (is_noisy and probe.add_particles(noise)):
                    return


@contextmanager
def _suggesting_bounds(parameters: Parameters) -> Iterator[None]:
    try:
        yield
    except ResumeError:
        raise
    except ValueError as error:
        raise ValueError(
            f"{error} The ascent tries any real value within the bounds. If one of "
            f"{parameters.names} has a limited range, pass bounds={{name: (lower, upper)}}."
        ) from error


def _choose_gradient(likelihood: Likelihood, gradient: str | None) -> str:
    obstacle = why_no_score(likelihood.model, likelihood.estimator)
    if gradient is None:
        return "perturbation" if obstacle else "score"
    check_choice("gradient", gradient, ["score", "perturbation"])
    if gradient == "score" and obstacle:
        raise ValueError(f'gradient="score" needs {obstacle}. Or use gradient="perturbation".')
    return gradient


def _verdict(settled: bool, flat: list[str]) -> str:
    if not settled:
        return "The ascent had not settled when it ended. Raise n_particles, or max_iterations."
    if flat:
        return (
            f"The likelihood has no peak in {', '.join(flat)}: the maximum is at a bound, or the "
            "data do not determine it. Move it to `fixed`, or use lu.pmmh."
        )
    return "The ascent settled on a peak."
