"""Models that a fit knows only as simulators, each with an exact likelihood found another way."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from scipy import optimize, special, stats

import lecture_utils as lu

PERSISTENCE, SD = stats.uniform(0, 0.99), stats.lognorm(0.7)


@dataclass(frozen=True)
class Case:
    """`log_likelihood(theta, y)` is exact. `covariates(T)` makes any table of them."""

    functions: dict[str, Any]
    log_likelihood: Callable[[dict[str, float], np.ndarray], float]
    prior: dict[str, Any]
    truth: dict[str, float]
    covariates: Callable[[int], Any] = field(default=lambda length: None)

    def model(self, length: int) -> lu.StateSpaceModel:
        return lu.StateSpaceModel(**self.functions, covariates=self.covariates(length))

    def data(self, length: int, rng: Any) -> np.ndarray:
        return self.model(length).simulate(self.truth, length, rng=rng)[1].astype(float)


def independent(draw: Any, logpdf: Any, prior: dict[str, Any], **truth: float) -> Case:
    functions = {
        "initial": lambda rng, theta, n: np.zeros(n),
        "transition": lambda rng, theta, x, t: x,
        "observe": lambda rng, theta, x, t: draw(rng, theta, len(x)),
    }
    return Case(functions, lambda theta, y: float(np.nansum(logpdf(theta, y))), prior, truth)


def autoregression(
    observe: Any, logpdf: Any, prior: dict[str, Any], points: int = 100, **truth: float
) -> Case:
    """`logpdf(theta, x, y, t)` takes a row of states, and a column of observations and times."""

    def spread(theta):
        return theta.get("state_sd", 0.5) / np.sqrt(1 - theta["phi"] ** 2)

    def log_likelihood(theta, y):
        """The forward algorithm, on a grid that is never coarser than a step of the state."""
        sd = theta.get("state_sd", 0.5)
        x = np.linspace(-6, 6, int(np.clip(14 * spread(theta) / sd, points, 600))) * spread(theta)
        moves = np.exp(-(((x - theta["phi"] * x[:, None]) / sd) ** 2) / 2)
        moves /= moves.sum(axis=1, keepdims=True)
        with np.errstate(all="ignore"):
            logs = logpdf(theta, x, y[:, None], np.arange(len(y))[:, None])
        logs = np.where(np.isnan(y).reshape(len(y), -1).all(axis=1)[:, None], 0, logs)
        tops = logs.max(axis=1)
        belief = special.softmax(-((x / spread(theta)) ** 2) / 2)
        total = tops.sum()
        for row in np.exp(logs - tops[:, None]):
            joint = belief * row
            mass = joint.sum() + 1e-300
            total, belief = total + np.log(mass), joint @ moves / mass
        return float(total)

    functions = {
        "initial": lambda rng, theta, n: spread(theta) * rng.standard_normal(n),
        "transition": lambda rng, theta, x, t: (
            theta["phi"] * x + theta.get("state_sd", 0.5) * rng.standard_normal(len(x))
        ),
        "observe": observe,
    }
    return Case(functions, log_likelihood, {"phi": PERSISTENCE} | prior, {"phi": 0.8} | truth)


def system(*matrices: Any) -> lu.LinearGaussian:
    """From the means and covariances of the start, the transition and the observation."""
    names = [each.name for each in fields(lu.LinearGaussian)]
    return lu.LinearGaussian(**dict(zip(names, matrices, strict=False)))


def linear(system: Callable[[Any], lu.LinearGaussian], prior: Any, **truth: float) -> Case:
    exact = lu.models.linear_gaussian(system)

    def matrices(theta, cache={}):  # noqa: B006
        key = tuple(theta.values())
        if key not in cache:
            cache.clear()
            s = system(theta)
            roots = [np.linalg.cholesky(c).T for c in (s.transition_cov, s.observation_cov)]
            cache[key] = s.transition_matrix.T, s.observation_matrix.T, *roots
        return cache[key]

    def noisy(rng, x, matrix, root):
        return x @ matrix + rng.standard_normal((len(x), len(root))) @ root

    functions = {
        "initial": lambda rng, theta, n: exact.initial(rng, theta, n).reshape(n, -1),
        "transition": lambda rng, theta, x, t: noisy(rng, x, *matrices(theta)[::2]),
        "observe": lambda rng, theta, x, t: noisy(rng, x, *matrices(theta)[1::2]),
    }
    return Case(
        functions,
        lambda theta, y: lu.KalmanFilter().run(exact, theta, y).log_likelihood,
        prior,
        truth,
    )


def noise(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    return rng.standard_normal(len(x))


def normal(y: Any, mean: Any, sd: Any) -> Any:
    return -(((y - mean) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))


def sensors(theta: dict[str, float]) -> lu.LinearGaussian:
    rho, units = theta.get("rho", 0.0), np.geomspace(0.1, 100, 10)
    cov = theta["sd"] ** 2 * (rho + (1 - rho) * np.eye(10)) * np.outer(units, units)
    loadings = (np.linspace(0.3, 1, 10) * units)[:, None]
    return system(0, 1, theta["phi"], 0.25, loadings, cov)


def forcing(length: int) -> np.ndarray:
    return np.random.default_rng(0).gamma(2, 1, length) - 2


def stable_logpdf(theta: dict[str, float], x: Any, y: Any, t: Any) -> Any:
    """Interpolated in asinh(z), since a grid filter asks for 100,000 values."""
    nodes, scales = np.linspace(0, 16, 3200), theta["scale"] * np.exp(x / 2)
    table = lu.stable.logpdf(np.sinh(nodes), theta["alpha"])
    return np.interp(np.arcsinh(np.abs(y) / scales), nodes, table, right=-np.inf) - np.log(scales)


VOLATILITY = autoregression(
    lambda rng, theta, x, t: (
        theta["scale"] * np.exp(x / 2) * lu.stable.rvs(theta["alpha"], size=len(x), rng=rng)
    ),
    stable_logpdf,
    {
        "phi": stats.uniform(0.8, 0.195),
        "state_sd": stats.gamma(4, scale=0.05),
        "scale": stats.lognorm(0.5, scale=0.7),
        "alpha": stats.uniform(1, 1),
    },
    phi=0.95,
    state_sd=0.2,
    scale=0.7,
    alpha=1.7,
)

# The method was developed on these.
CASES = {
    "stable volatility": VOLATILITY,
    "lognormal": independent(
        lambda rng, theta, n: rng.lognormal(theta["mu"], theta["s"], n),
        lambda theta, y: normal(np.log(y), theta["mu"], theta["s"]) - np.log(y),
        {"mu": stats.norm(0, 2), "s": stats.uniform(0.1, 5)},
        mu=0.0,
        s=2.0,
    ),
    "zero-inflated exponential": independent(
        lambda rng, theta, n: rng.exponential(theta["mean"], n) * (rng.random(n) > theta["p"]),
        lambda theta, y: np.where(
            y == 0, np.log(theta["p"]), np.log((1 - theta["p"]) / theta["mean"]) - y / theta["mean"]
        ),
        {"p": stats.uniform(0, 1), "mean": stats.lognorm(1)},
        p=0.3,
        mean=2.0,
    ),
    "censored": autoregression(
        lambda rng, theta, x, t: np.maximum(x + theta["sd"] * noise(rng, x), 0),
        lambda theta, x, y, t: np.where(
            y == 0, special.log_ndtr(-x / theta["sd"]), normal(y, x, theta["sd"])
        ),
        {"sd": SD},
        sd=0.7,
    ),
    "rounded": autoregression(
        lambda rng, theta, x, t: np.round(2 * (x + theta["sd"] * noise(rng, x))) / 2,
        lambda theta, x, y, t: np.log(
            special.ndtr((0.25 - abs(y - x)) / theta["sd"])
            - special.ndtr((-0.25 - abs(y - x)) / theta["sd"])
        ),
        {"sd": SD},
        sd=0.7,
    ),
    "Poisson counts": autoregression(
        lambda rng, theta, x, t: rng.poisson(theta["rate"] * np.exp(x)),
        lambda theta, x, y, t: stats.poisson.logpmf(y, theta["rate"] * np.exp(x)),
        {"rate": stats.lognorm(1, scale=3)},
        points=150,
        rate=4.0,
    ),
    "covariate": Case(
        **vars(
            autoregression(
                lambda rng, theta, x, t: rng.gumbel(x + theta["b"] * theta["u"], theta["sd"]),
                lambda theta, x, y, t: stats.gumbel_r.logpdf(
                    y, x + theta["b"] * forcing(len(y))[t], theta["sd"]
                ),
                {"b": stats.norm(0, 2), "sd": SD},
                b=1.0,
                sd=0.7,
            )
        )
        | {"covariates": lambda length: {"u": forcing(length)}}
    ),
    "two components": linear(
        lambda theta: system(
            [0, 0],
            np.eye(2),
            [[theta["phi"], 0.3], [-0.3, 0.5]],
            np.diag([0.3, 0.2]),
            [[1, 1]],
            theta["sd"] ** 2,
        ),
        {"phi": PERSISTENCE, "sd": SD},
        phi=0.8,
        sd=1.0,
    ),
    "ten columns": linear(sensors, {"phi": PERSISTENCE, "sd": SD}, phi=0.8, sd=1.5),
    "ten dependent columns": linear(
        sensors,
        {"phi": PERSISTENCE, "sd": SD, "rho": stats.uniform(0, 0.9)},
        phi=0.8,
        sd=1.0,
        rho=0.5,
    ),
}

# These were first run after the method was settled.
HELD_OUT = {
    "negative binomial": autoregression(
        lambda rng, theta, x, t: rng.negative_binomial(
            theta["k"], theta["k"] / (theta["k"] + 20 * np.exp(x))
        ),
        lambda theta, x, y, t: stats.nbinom.logpmf(
            y, theta["k"], theta["k"] / (theta["k"] + 20 * np.exp(x))
        ),
        {"k": stats.lognorm(1, scale=3)},
        k=3.0,
    ),
    "proportions": autoregression(
        lambda rng, theta, x, t: rng.beta(
            theta["k"] * (0.1 + 0.8 * special.expit(x)), theta["k"] * (0.9 - 0.8 * special.expit(x))
        ),
        lambda theta, x, y, t: stats.beta.logpdf(
            y,
            theta["k"] * (0.1 + 0.8 * special.expit(x)),
            theta["k"] * (0.9 - 0.8 * special.expit(x)),
        ),
        {"k": stats.lognorm(0.5, scale=10)},
        k=10.0,
    ),
    "rainfall": autoregression(
        lambda rng, theta, x, t: (
            (rng.random(len(x)) < special.expit(x)) * rng.gamma(theta["k"], 1e-3 * np.exp(x / 2))
        ),
        lambda theta, x, y, t: np.where(
            y == 0,
            special.log_expit(-x),
            special.log_expit(x) + stats.gamma.logpdf(y, theta["k"], scale=1e-3 * np.exp(x / 2)),
        ),
        {"k": stats.lognorm(0.5)},
        k=0.8,
    ),
    "saturating sensor": autoregression(
        lambda rng, theta, x, t: np.clip(rng.laplace(x, theta["sd"]), -1, 1.5),
        lambda theta, x, y, t: np.select(
            [y == -1, y == 1.5],
            [stats.laplace.logcdf(y, x, theta["sd"]), stats.laplace.logsf(y, x, theta["sd"])],
            stats.laplace.logpdf(y, x, theta["sd"]),
        ),
        {"sd": SD},
        points=200,
        sd=0.6,
    ),
}

# Each tries to fool the learning.
TRAPS = {
    "jump": autoregression(
        lambda rng, theta, x, t: x + 2 * (x > 0) + theta["sd"] * noise(rng, x),
        lambda theta, x, y, t: normal(y, x + 2 * (x > 0), theta["sd"]),
        {"sd": SD},
        points=200,
        sd=0.7,
    ),
    "day of the week": autoregression(
        lambda rng, theta, x, t: x + theta["b"] * (t % 7 > 4) + theta["sd"] * noise(rng, x),
        lambda theta, x, y, t: normal(y, x + theta["b"] * (t % 7 > 4), theta["sd"]),
        {"b": stats.norm(0, 3), "sd": SD},
        b=2.0,
        sd=0.7,
    ),
    "wide prior": autoregression(
        lambda rng, theta, x, t: theta["mu"] + x + theta["sd"] * noise(rng, x),
        lambda theta, x, y, t: normal(y, theta["mu"] + x, theta["sd"]),
        {"mu": stats.norm(0, 500), "sd": stats.uniform(0, 200)},
        mu=3.0,
        sd=0.7,
    ),
}


@dataclass(frozen=True)
class Posterior:
    """Weighted draws, with a column for each parameter in the prior's order."""

    draws: np.ndarray
    weights: np.ndarray
    log_evidence: float

    @property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return lu.weights.weighted_moments(self.draws, self.weights)


def exact_posterior(case: Case, y: np.ndarray, n: int = 2048, fixed: Any = None) -> Posterior:
    """Quasi-Monte Carlo importance sampling, in the normal scores of the priors."""
    priors, p = list(case.prior.values()), len(case.prior)

    def values(scores):
        shares = special.ndtr(np.atleast_2d(scores)).clip(1e-12, 1 - 1e-12)
        return np.column_stack([prior.ppf(u) for prior, u in zip(priors, shares.T, strict=True)])

    def log_posterior(scores):
        thetas = [dict(zip(case.prior, row, strict=True)) | (fixed or {}) for row in values(scores)]
        logs = np.array([case.log_likelihood(theta, y) for theta in thetas])
        return np.nan_to_num(logs, nan=-np.inf) + normal(np.atleast_2d(scores), 0, 1).sum(axis=1)

    start = special.ndtri([prior.cdf(case.truth[name]) for name, prior in case.prior.items()])
    peak = optimize.minimize(
        lambda scores: -log_posterior(scores)[0], start, options={"gtol": 0.01}
    )
    # The optimiser's own Hessian is too rough, so take second differences.
    steps = 0.1 * np.sqrt(peak.hess_inv.diagonal().clip(1e-8, 1)) * np.eye(p)
    corners = [[peak.x + np.array([a + b, a - b, b - a, -a - b]) for b in steps] for a in steps]
    bends = log_posterior(np.reshape(corners, (-1, p))).reshape(p, p, 4) @ [-1, 1, 1, -1]
    curvatures, axes = np.linalg.eigh(bends / (4 * np.outer(steps.diagonal(), steps.diagonal())))
    mean, cov = peak.x, (axes / curvatures.clip(min=1)) @ axes.T
    for size in n // 8, n // 4, n:
        uniforms = stats.qmc.Sobol(p + 1, rng=0).random(size)
        stretch = np.sqrt(5 / stats.chi2.ppf(uniforms[:, :1], 5))
        scores = mean + stretch * special.ndtri(uniforms[:, 1:]) @ np.linalg.cholesky(cov).T
        logs = log_posterior(scores) - stats.multivariate_t(mean, cov, df=5).logpdf(scores)
        weights, log_evidence = lu.weights.normalise(logs)
        mean, cov = weights @ scores, np.atleast_2d(np.cov(scores.T, aweights=weights))
    assert lu.weights.effective_sample_size(weights) > n / 5
    return Posterior(values(scores), weights, log_evidence)
