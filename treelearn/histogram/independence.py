"""The likelihood-ratio test of independence in a contingency table, given its row and column totals.

The chi-square distribution of the statistic G is a poor approximation where expected counts are small, as they are
with rare classes or many categories. G is therefore compared with a chi-square distribution that is shifted and scaled
to match its first three moments under permutation. Probabilities are natural logarithms, because they underflow.
"""

import math

import numpy as np

from treelearn.histogram.criteria import xlogx
from treelearn.histogram.reductions import sum_counts
from treelearn.runtime.jit import i64, jit_internal, jit_internal_alloc, jit_kernel, jit_no_alloc

_TOLERANCE = 1e-14
_BITS_TO_G = 2 * np.log(2)
MAX_ENUMERATED_VARIANCE = 10.0  # A cell whose count has a larger variance is treated as normally distributed.


@jit_no_alloc
def compute_log_chi_square_tail(statistic: float, degrees_of_freedom: float) -> float:
    """Return the logarithm of the probability that a chi-square variable exceeds ``statistic``."""
    x, shape = statistic / 2, degrees_of_freedom / 2
    if not x > 0:
        return 0.0
    log_factor = shape * math.log(x) - x - math.lgamma(shape)
    if x < shape + 1:  # The power series of the lower incomplete gamma function.
        term = total = 1 / shape
        while term > _TOLERANCE * total:
            shape += 1
            term *= x / shape
            total += term
        return math.log1p(-total * math.exp(log_factor))
    # The continued fraction of the upper incomplete gamma function, evaluated by Lentz's method.
    denominator = x + 1 - shape
    c, d = np.inf, 1 / denominator
    fraction, step, index = d, 0.0, 0.0
    while abs(step - 1) > _TOLERANCE:
        index += 1
        numerator = index * (shape - index)
        denominator += 2
        c, d = denominator + numerator / c, 1 / (denominator + numerator * d)
        step = c * d
        fraction *= step
    return log_factor + math.log(fraction)


@jit_kernel
def compute_g_test(counts: np.ndarray, column_scales: np.ndarray) -> tuple[float, float, float]:
    """Test the independence of the rows and columns of ``counts * column_scales``, ignoring the empty ones.

    Return the statistic G, its degrees of freedom, and the logarithm of its p-value.
    """
    table = _copy_nonempty_cells(counts, column_scales)
    n_columns, n_rows = table.shape
    if n_columns < 2:
        return 0.0, 0.0, 0.0
    row_totals = np.zeros(n_rows)
    bits = log_probability = mean = variance = third_moment = 0.0
    # G is a sum over the columns: each is compared with the sum of those before it, in a table of two columns.
    for column in range(n_columns):
        for row in range(n_rows):
            row_totals[row] += table[column, row]
            bits += xlogx(table[column, row])
            log_probability -= math.lgamma(table[column, row] + 1)
        column_total = sum_counts(table[column])
        bits -= xlogx(column_total)
        log_probability += math.lgamma(column_total + 1)
        if column and n_rows > 2:
            moments = _compute_two_column_moments(row_totals, column_total)
            mean, variance, third_moment = mean + moments[0], variance + moments[1], third_moment + moments[2]
    total = sum_counts(row_totals)
    for row in range(n_rows):
        bits -= xlogx(row_totals[row])
        log_probability += math.lgamma(row_totals[row] + 1)
    log_probability -= math.lgamma(total + 1)
    statistic = max(_BITS_TO_G * (bits + xlogx(total)), 0.0)
    degrees_of_freedom = (n_rows - 1.0) * (n_columns - 1.0)
    if n_rows == 2:
        log_tail = compute_log_chi_square_tail(statistic, degrees_of_freedom)
    else:
        scale = max(third_moment / (4 * variance), 1.0) if variance > 1e-9 else 1.0
        fitted_degrees = max(variance / (2 * scale * scale), 1.0)
        log_tail = compute_log_chi_square_tail((statistic - mean) / scale + fitted_degrees, fitted_degrees)
        # A scale above 1 overstates the far tail, which decays as exp(-G / 2). Twice the degrees of freedom bound it.
        log_tail = min(log_tail, compute_log_chi_square_tail(statistic, 2 * degrees_of_freedom + 2))
    # The continuous distribution approximates a mid-p-value. Adding the probability of the table itself brings it
    # close to Fisher's exact test.
    log_p = max(log_tail, log_probability) + math.log1p(math.exp(-abs(log_tail - log_probability)))
    if n_rows == 2 and _compute_opposite_statistic(table) < statistic * (1 - 1e-9):
        log_p = max(log_p - math.log(2.0), log_probability)  # Only one of the two tails exists.
    return statistic, degrees_of_freedom, min(log_p, 0.0)


@jit_internal
def _compute_opposite_statistic(table: np.ndarray) -> float:
    """Return the largest G of a 2 x 2 table that has the totals of ``table`` and the opposite association."""
    a, b, c, d = table[0, 0], table[0, 1], table[1, 0], table[1, 1]
    shift = -min(a, d) if a * d > b * c else min(b, c)
    cell_bits = xlogx(a + shift) + xlogx(b - shift) + xlogx(c - shift) + xlogx(d + shift)
    return _BITS_TO_G * (cell_bits - xlogx(a + b) - xlogx(c + d) - xlogx(a + c) - xlogx(b + d) + xlogx(a + b + c + d))


@jit_internal_alloc
def _copy_nonempty_cells(counts: np.ndarray, column_scales: np.ndarray) -> np.ndarray:
    """Return the nonempty rows and columns of ``counts * column_scales``, with the shorter axis first."""
    n_rows = n_columns = 0
    rows, columns = np.empty(len(counts), np.int64), np.empty(len(column_scales), np.int64)
    for row in range(len(counts)):
        rows[n_rows] = row
        n_rows += sum_counts(counts[row]) > 0
    for column in range(len(column_scales)):
        for i in range(n_rows):
            if counts[rows[i], column] > 0:
                columns[n_columns] = column
                n_columns += 1
                break
    table = np.empty((min(n_rows, n_columns), max(n_rows, n_columns)))
    for i in range(n_rows):
        for j in range(n_columns):
            index = (i, j) if n_rows < n_columns else (j, i)
            table[index] = counts[rows[i], columns[j]] * column_scales[columns[j]]
    return table


@jit_internal
def _compute_two_column_moments(row_totals: np.ndarray, column_total: float) -> tuple[float, float, float]:
    """Return the mean, variance and third central moment of G in a table of two columns with the given totals.

    G is the sum of the rows' deviances. The fixed column total makes them dependent, which is accounted for by
    removing their regression on the cell counts, and by scaling the sums so that they are exact for large counts.
    """
    total = sum_counts(row_totals)
    slope = mean = variance = third_moment = 0.0
    for _ in range(2):  # The first pass finds the slope.
        mean = variance = third_moment = covariance = count_variance = square_sum = cube_sum = 0.0
        n_degrees = -1
        for row_total in row_totals:
            if 0 < row_total < total:
                moments = _compute_deviance_moments(row_total, min(column_total, total - column_total), total, slope)
                mean, variance, third_moment = mean + moments[0], variance + moments[1], third_moment + moments[2]
                covariance, count_variance = covariance + moments[3], count_variance + moments[4]
                complement = 1 - row_total / total
                square_sum += complement * complement
                cube_sum += complement * complement * complement
                n_degrees += 1
        if not count_variance > 0:
            break
        variance, third_moment = variance * n_degrees / square_sum, third_moment * n_degrees / cube_sum
        slope = covariance / count_variance
    return mean, variance, third_moment


@jit_internal
def _compute_deviance_moments(
    row_total: float, column_total: float, total: float, slope: float
) -> tuple[float, float, float, float, float]:
    """Return moments of a row's deviance minus ``slope`` times the error of its cell count, which is hypergeometric.

    They are the mean, the variance, the third central moment, the covariance with the count, and the count's variance.
    """
    size = max(float(i64(row_total + 0.5)), 1.0)
    weight = row_total / size  # Of one observation; it differs from 1 if ``row_total`` is not an integer.
    total, column_total = total / weight, column_total / weight
    rate = column_total / total
    expected = size * rate
    count_variance = expected * (1 - rate) * (1 - size / total)
    if count_variance > MAX_ENUMERATED_VARIANCE:
        mean = (1 - size / total) * (1 + (1 - size / total) / (6 * count_variance))
        variance = 2 * mean * mean + slope * slope * count_variance
        return mean, variance, 8 * mean * mean * mean + 6 * mean * slope * slope * count_variance, 0.0, count_variance

    radius = 6 * math.sqrt(count_variance) + 6
    count = float(i64(max(0.0, size + column_total - total, expected - radius) + 1 - 1e-9))
    log_rate, log_complement = math.log2(rate), math.log2(1 - rate)
    mass = 1.0  # Proportional to the probability of ``count``.
    total_mass = sum_1 = sum_2 = sum_3 = product_sum = error_sum = 0.0
    while mass > 0 and count <= expected + radius:
        bits = xlogx(count) + xlogx(size - count) - xlogx(size) - count * log_rate - (size - count) * log_complement
        error = weight * (count - expected)
        value = weight * _BITS_TO_G * bits - slope * error
        total_mass += mass
        sum_1, sum_2, sum_3 = sum_1 + mass * value, sum_2 + mass * value * value, sum_3 + mass * value * value * value
        product_sum, error_sum = product_sum + mass * value * error, error_sum + mass * error * error
        mass *= (size - count) * (column_total - count) / ((count + 1) * (total - column_total - size + count + 1))
        count += 1
    mean = sum_1 / total_mass
    variance = sum_2 / total_mass - mean * mean
    third_moment = sum_3 / total_mass - mean * (3 * variance + mean * mean)
    return mean, variance, third_moment, product_sum / total_mass, error_sum / total_mass
