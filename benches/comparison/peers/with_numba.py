"""The three jobs compiled by numba, with the loops over a window vectorised by hand."""

import math
from typing import Any

import numpy as np
from numba import njit
from speed import BANDWIDTH, COMPONENTS, ORDER, WINDOW

from . import Array, Scorer, with_numpy
from .lanes import LANES, add_scaled, exp2, load, splat, store, total
from .with_numpy import PAIRS, SCOTT

# A Gaussian is 2^(HALF · t²).
HALF = -0.5 / math.log(2)
# The Gram matrix's columns are the intercept, the lags and the target.
UNKNOWNS = ORDER + 1
DIMENSIONS = 4
# Full fast-math would cancel the rounding in `exp2`, and make the mixture's precisions asymmetric.
compiled = njit(fastmath={"contract"}, error_model="numpy")
assert ORDER == 8 and PAIRS % LANES == 0, "the loops are unrolled for this shape"


@compiled
def weigh(series: Array, first: int, weights: Array) -> None:
    for pair in range(0, PAIRS, LANES):
        distance = splat(0.0)
        for lag in range(ORDER):
            offset = load(series, first + pair + lag) - splat(series[first + PAIRS + lag, 0])
            distance = distance + offset * offset
        store(weights, pair, exp2(distance * splat(HALF / BANDWIDTH**2)))


@compiled
def columns(series: Array, at: int) -> Any:
    near = splat(1.0), load(series, at), load(series, at + 1), load(series, at + 2), load(series, at + 3)
    far = load(series, at + 4), load(series, at + 5), load(series, at + 6), load(series, at + 7)
    return near + far + (load(series, at + 8),)


@compiled
def set_row(gram: Array, row: int, sums: Any) -> None:
    for index in range(len(sums)):
        gram[row, row + index] = total(sums[index])


@compiled
def fill_gram(series: Array, first: int, weights: Array, gram: Array) -> None:
    """The upper triangle, in three passes so that each one's sums fit in AVX-512's registers."""
    z = splat(0.0)
    zeros = z, z, z, z, z, z, z, z, z, z
    row0, row1, row2, row3, row4 = zeros, zeros[1:], zeros[2:], zeros[3:], zeros[4:]
    row5, row6, row7, row8 = zeros[5:], zeros[6:], zeros[7:], zeros[8:]
    for pair in range(0, PAIRS, LANES):
        w, x = load(weights, pair), columns(series, first + pair)
        row0, row1 = add_scaled(row0, w, x), add_scaled(row1, w * x[1], x)
    set_row(gram, 0, row0)
    set_row(gram, 1, row1)
    for pair in range(0, PAIRS, LANES):
        w, x = load(weights, pair), columns(series, first + pair)
        row2, row3 = add_scaled(row2, w * x[2], x), add_scaled(row3, w * x[3], x)
        row4 = add_scaled(row4, w * x[4], x)
    set_row(gram, 2, row2)
    set_row(gram, 3, row3)
    set_row(gram, 4, row4)
    for pair in range(0, PAIRS, LANES):
        w, x = load(weights, pair), columns(series, first + pair)
        row5, row6 = add_scaled(row5, w * x[5], x), add_scaled(row6, w * x[6], x)
        row7, row8 = add_scaled(row7, w * x[7], x), add_scaled(row8, w * x[8], x)
    set_row(gram, 5, row5)
    set_row(gram, 6, row6)
    set_row(gram, 7, row7)
    set_row(gram, 8, row8)


@compiled
def predict(gram: Array, present: Array) -> float:
    """Gaussian elimination, with the present as one more row in place of a back substitution."""
    forecast = 0.0
    for pivot in range(UNKNOWNS):
        inverse = 1 / gram[pivot, pivot]
        share = present[pivot] * inverse
        forecast += share * gram[pivot, UNKNOWNS]
        for row in range(pivot + 1, UNKNOWNS):
            present[row] -= share * gram[pivot, row]
            factor = gram[pivot, row] * inverse
            for column in range(UNKNOWNS + 1):
                gram[row, column] -= factor * gram[pivot, column]
    return forecast


@compiled
def forecasts(series: Array) -> Array:
    answers, weights = np.empty(len(series) - WINDOW), np.empty(PAIRS)
    gram, present = np.empty((UNKNOWNS, UNKNOWNS + 1)), np.empty(UNKNOWNS)
    for first in range(1, len(answers) + 1):
        gram[:] = 0
        weigh(series, first, weights)
        fill_gram(series, first, weights, gram)
        present[0] = 1
        for lag in range(ORDER):
            present[1 + lag] = series[first + PAIRS + lag, 0]
        answers[first - 1] = predict(gram, present)
    return answers


@compiled
def densities(series: Array) -> Array:
    """Scott's rule comes from running sums, which are taken afresh at each call."""
    answers, origin = np.empty(len(series) - WINDOW), series[0, 0]
    offsets, squares = splat(0.0), splat(0.0)
    for index in range(0, WINDOW, LANES):
        offset = load(series, index) - splat(origin)
        offsets, squares = offsets + offset, squares + offset * offset
    linear, square = total(offsets), total(squares)
    for first in range(len(answers)):
        variance = (square - linear * linear / WINDOW) / (WINDOW - 1) * SCOTT**2
        value, scale, kernels = splat(series[first + WINDOW, 0]), splat(HALF / variance), splat(0.0)
        for index in range(first, first + WINDOW, LANES):
            offset = load(series, index) - value
            kernels = kernels + exp2(offset * offset * scale)
        answers[first] = math.log(total(kernels) / (WINDOW * math.sqrt(2 * math.pi * variance)))
        new, old = series[first + WINDOW, 0] - origin, series[first, 0] - origin
        linear += new - old
        square += new * new - old * old
    return answers


@compiled
def stepwise_em(
    records: Array, step: float, weights: Array, means: Array, precisions: Array, peaks: Array
) -> Array:
    """The same updates as `with_numpy.stepwise_em`."""
    answers, pulls = np.empty(len(records)), np.empty((COMPONENTS, DIMENSIONS))
    distances, joint = np.empty(COMPONENTS), np.empty(COMPONENTS)
    for index in range(len(records)):
        density = 0.0
        for k in range(COMPONENTS):
            distance = 0.0
            for i in range(DIMENSIONS):
                pull = 0.0
                for j in range(DIMENSIONS):
                    pull += precisions[k, i, j] * (records[index, j] - means[k, j])
                pulls[k, i] = pull
                distance += pull * (records[index, i] - means[k, i])
            distances[k], joint[k] = distance, weights[k] * peaks[k] * math.exp(-0.5 * distance)
            density += joint[k]
        answers[index] = math.log(density)
        for k in range(COMPONENTS):
            gain = joint[k] * (step / density)
            weights[k] = weights[k] * (1 - step) + gain
            share = gain / weights[k]
            growth, stretch = 1 / (1 - share), 1 + share * distances[k]
            for i in range(DIMENSIONS):
                means[k, i] += share * (records[index, i] - means[k, i])
                for j in range(DIMENSIONS):
                    change = share / stretch * (pulls[k, i] * pulls[k, j])
                    precisions[k, i, j] = (precisions[k, i, j] - change) * growth
            peaks[k] *= math.sqrt(growth**DIMENSIONS / stretch)
    return answers


def mixture(window: Array) -> Scorer:
    return with_numpy.mixture(window, stepwise_em)
