import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lecture_utils.learning import copula, mixture
from lecture_utils.learning.network import Derivatives, Network, _chain_rule, train

KINDS, MASSES = np.arange(6), np.array([0.25])
LAWS = [stats.norm(), stats.uniform(-(3**0.5), 12**0.5), stats.expon(-1), stats.weibull_max(1, 1)]
LAWS += [stats.t(2), stats.cauchy()]
seeds = st.integers(0, 10**6)


def outputs_from(seed, n=3):
    return np.random.default_rng(seed).normal(0, 0.7, (18, n))


def likelihood(outputs, lower, upper):
    values = np.empty(outputs.shape[1])
    mixture.fill_likelihood(*mixture.components(outputs, 1), KINDS, MASSES, lower, upper, values)
    return values


@pytest.mark.parametrize(("kind", "law"), list(enumerate(LAWS)))
def test_each_kind_is_scipys(kind, law):
    z = np.linspace(-6.01, 6.01, 200)
    assert mixture.standard_pdf(kind, z) == pytest.approx(law.pdf(z), rel=1e-8)
    assert mixture.standard_cdf(kind, z) == pytest.approx(law.cdf(z), abs=1e-7)


@given(seeds, st.lists(st.floats(-20, 20), min_size=1, max_size=6, unique=True))
def test_the_cells_of_any_partition_have_probabilities_that_sum_to_one(seed, edges):
    ends = [-np.inf, *sorted(edges), np.inf]
    cells = [likelihood(outputs_from(seed), *pair) for pair in itertools.pairwise(ends)]
    assert np.sum(cells, axis=0) == pytest.approx(1, abs=1e-6)


def test_the_density_is_the_slope_of_the_cdf():
    outputs = outputs_from(0)
    for y in np.linspace(-2, 2, 9):
        slope = likelihood(outputs, y - 1e-5, y + 1e-5) / 2e-5
        assert likelihood(outputs, y, y) == pytest.approx(slope, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_the_slopes_of_the_cdf_are_its_derivatives(seed):
    outputs, values = outputs_from(seed), np.random.default_rng(seed).normal(0, 2, (3, 5))

    def cdf(at):
        return mixture.cdf(at, KINDS, MASSES, values)

    slopes = mixture.cdf_slopes(outputs, KINDS, MASSES, values, cdf(outputs))
    for o, nudge in enumerate(1e-5 * np.eye(18)[:, :, None]):
        differences = (cdf(outputs + nudge) - cdf(outputs - nudge)) / 2e-5
        assert slopes[:, :, o] == pytest.approx(differences, abs=1e-4)


def squares(targets):
    def loss(outputs):
        gaps = (outputs - targets).T
        identity = np.broadcast_to(np.eye(gaps.shape[1]), (*gaps.shape, gaps.shape[1]))
        return 1e4 * np.sum(gaps**2) / 2, lambda: Derivatives(1e4 * gaps, 1e4 * identity)

    return loss


@given(seeds)
def test_the_chain_rule_is_the_jacobians(seed):
    rng = np.random.default_rng(seed)
    inputs, network = (
        rng.normal(size=(2, 7)),
        Network(rng.normal(size=(3, 3)), rng.normal(size=(2, 6))),
    )
    at_outputs = squares(rng.normal(size=(2, 7)))(network(inputs))[1]()
    changes = [
        network.with_weights(network.weights + nudge)(inputs) - network(inputs)
        for nudge in 1e-7 * np.eye(len(network.weights))
    ]
    jacobian = np.reshape(changes, (len(changes), -1)) / 1e-7
    gradient, information = _chain_rule(network, inputs, at_outputs)
    assert gradient == pytest.approx(jacobian @ at_outputs.gradient.T.ravel(), rel=1e-3, abs=1)
    assert information == pytest.approx(1e4 * jacobian @ jacobian.T, rel=1e-3, abs=1)


def test_shared_inputs_give_the_same_outputs():
    rng = np.random.default_rng(0)
    network, own = (
        Network(rng.normal(size=(5, 4)), rng.normal(size=(2, 9))),
        rng.normal(size=(1, 6)),
    )
    whole = np.vstack([own, np.full(6, 0.3), np.full(6, -1.0)])
    assert network(own, np.array([0.3, -1.0])) == pytest.approx(network(whole))


def test_training_finds_a_curve():
    x = np.linspace(-2, 2, 200)[None]
    start = Network.linear(np.zeros((1, 2))).with_units(np.random.default_rng(0), x, 8)
    network, _ = train(start, x, squares(np.sin(2 * x)), tolerance=0.01)
    assert np.sqrt(np.mean((network(x) - np.sin(2 * x)) ** 2)) < 0.01


COV = np.array([[1, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 1]])


def test_the_copula_is_the_normals_also_with_a_column_missing():
    rng, scores = np.random.default_rng(0), np.array([0.4, -1.0, 0.7])
    network = copula.fit_copula(rng, np.empty((0, 2)), np.array([COV, COV]), 10**6, 1.0)
    outputs = network(np.empty((0, 40_000)))
    for seen in [0, 1, 2], [0, 2], [1, 2]:
        missing = ~np.isin(range(3), seen)
        drawn = np.where(missing[:, None], rng.standard_normal((3, 40_000)), scores[:, None])
        estimates = np.exp(copula.whiten(outputs, drawn, missing)[1])
        joint = stats.multivariate_normal(cov=COV[np.ix_(seen, seen)]).pdf(scores[seen])
        exact = joint / stats.norm.pdf(scores[seen]).prod()
        assert abs(estimates.mean() - exact) < 4 * stats.sem(estimates) + 1e-4


def test_dependence_is_measured_even_without_correlation():
    rng = np.random.default_rng(0)
    plain = rng.standard_normal((2, 200_000))
    tilted = np.array([plain[0], 0.1 * plain[0] + 0.99**0.5 * plain[1]])
    shared_scale = stats.norm.ppf(stats.t(4).cdf(plain / np.sqrt(rng.chisquare(4, 200_000) / 4)))
    assert abs(copula.dependence(plain)) < 1e-4
    assert copula.dependence(tilted) == pytest.approx(-np.log(0.99) / 2, rel=0.2)
    assert copula.dependence(shared_scale) > 0.01
