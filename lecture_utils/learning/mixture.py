"""A mixture of normal distributions and point masses, as a network's outputs describe it.

With a column for each point, the rows of `outputs` are: the mean and the log standard deviation of
the first normal component; the log odds of each point mass against it; and for each further
component its log odds, its offset and the log of its width, both in units of the first. A law that
only shifts and stretches thus keeps all but two outputs constant.
"""

import math

import numpy as np

from .._types import Floats, compiled, compiled_roughly

_ROOT_2_PI = math.sqrt(2 * math.pi)
_FAR = 28.0  # standard deviations, beyond which a normal density is as good as 0
# A Cauchy tail of this weight keeps every observation possible, and says which way is nearer.
_CAUCHY_WEIGHT = 1e-10


@compiled_roughly
def fast_exp(x: float) -> float:
    """e^x, to 10 digits where |x| < 30. Unlike math.exp, Numba can do several at once."""
    small, value = min(max(x, -400.0), 400.0) / 512, 1.0
    for k in range(6, 0, -1):
        value = 1 + value * small * (1 / k)
    for _ in range(9):
        value *= value
    return value


@compiled_roughly
def _normal_cdf(z: float) -> float:
    """To within 1e-7, by formula 26.2.17 of Abramowitz and Stegun, and again several at once."""
    size = min(abs(z), _FAR)
    u = 1 / (1 + 0.2316419 * size)
    series = 0.319381530 + u * (
        -0.356563782 + u * (1.781477937 + u * (-1.821255978 + u * 1.330274429))
    )
    tail = fast_exp(-size * size / 2) * u * series / _ROOT_2_PI
    return tail if z < 0 else 1 - tail


@compiled_roughly
def components(outputs: Floats, n_masses: int) -> tuple[Floats, Floats, Floats]:
    """The normal components' weights, then the point masses'; their means; and their sds."""
    n_normals, n = 1 + (len(outputs) - 2 - n_masses) // 3, outputs.shape[1]
    weights, total = np.ones((n_normals + n_masses, n)), np.ones(n)
    means, sds = np.empty((n_normals, n)), np.empty((n_normals, n))
    for i in range(n):
        means[0, i], sds[0, i] = outputs[0, i], fast_exp(min(max(outputs[1, i], -60), 60))
    for c in range(1, n_normals):
        offsets, widths = outputs[n_masses + 3 * c], outputs[n_masses + 3 * c + 1]
        for i in range(n):
            means[c, i] = outputs[0, i] + sds[0, i] * offsets[i]
        for i in range(n):
            sds[c, i] = sds[0, i] * fast_exp(min(max(widths[i], -60), 60))
    for c in range(1, len(weights)):
        log_odds = outputs[n_masses + 3 * c - 1 if c < n_normals else 2 + c - n_normals]
        for i in range(n):
            weights[c, i] = fast_exp(log_odds[i])
        for i in range(n):
            total[i] += weights[c, i]
    for i in range(n):
        weights[0, i] = 1 / total[i]
    for c in range(1, len(weights)):
        for i in range(n):
            weights[c, i] *= weights[0, i]
    return weights, means, sds


@compiled_roughly
def likelihood(outputs: Floats, masses: Floats, lower: float, upper: float) -> Floats:
    """The probability of (lower, upper] at each point; or, if they are equal, the density."""
    weights, means, sds = components(outputs, len(masses))
    values = np.zeros(outputs.shape[1])
    if lower == upper:
        for c in range(len(means)):
            for i in range(len(values)):
                precision = 1 / sds[c, i]
                z = min(abs(upper - means[c, i]) * precision, _FAR)
                values[i] += weights[c, i] * fast_exp(-z * z / 2) * precision / _ROOT_2_PI
    else:
        for c in range(len(means)):
            for i in range(len(values)):
                high = _normal_cdf((upper - means[c, i]) / sds[c, i])
                low = _normal_cdf((lower - means[c, i]) / sds[c, i])
                values[i] += weights[c, i] * max(high - low, 0.0)
        for s in range(len(masses)):
            if lower < masses[s] <= upper:
                values += weights[len(means) + s]
    nearest = upper if abs(upper) < abs(lower) else lower
    for i in range(len(values)):
        z = min(abs(nearest - means[0, i]) / sds[0, i], 1e50)
        values[i] += _CAUCHY_WEIGHT / (math.pi * (1 + z * z) * (sds[0, i] if lower == upper else 1))
    return values


@compiled_roughly
def cdf(outputs: Floats, masses: Floats, values: Floats) -> Floats:
    """At values of shape (n, m): a row for each point."""
    weights, means, sds = components(outputs, len(masses))
    shares, m = np.zeros(values.shape), values.shape[1]
    for i in range(len(values)):
        for c in range(len(means)):
            weight, mean, sd = weights[c, i], means[c, i], sds[c, i]
            for k in range(m):
                shares[i, k] += weight * _normal_cdf((values[i, k] - mean) / sd)
        for s in range(len(masses)):
            for k in range(m):
                shares[i, k] += weights[len(means) + s, i] * (masses[s] <= values[i, k])
    return shares


@compiled
def cdf_slopes(outputs: Floats, masses: Floats, values: Floats, shares: Floats) -> Floats:
    """The derivatives, in shape (n, m, o), of `shares = cdf(outputs, masses, values)`."""
    weights, means, sds = components(outputs, len(masses))
    slopes = np.zeros((*values.shape, len(outputs)))
    for i in range(len(values)):
        for k in range(values.shape[1]):
            at, slope = values[i, k], slopes[i, k]
            for c in range(len(means)):
                z = min(max((at - means[c, i]) / sds[c, i], -_FAR), _FAR)
                height = weights[c, i] * math.exp(-z * z / 2) / _ROOT_2_PI
                slope[0] -= height / sds[c, i]
                slope[1] -= height * (z + (means[c, i] - means[0, i]) / sds[c, i])
                if c:
                    row = len(masses) + 3 * c - 1
                    slope[row] = weights[c, i] * (_normal_cdf(z) - shares[i, k])
                    slope[row + 1], slope[row + 2] = -height * sds[0, i] / sds[c, i], -height * z
            for s in range(len(masses)):
                slope[2 + s] = weights[len(means) + s, i] * ((masses[s] <= at) - shares[i, k])
    return slopes
