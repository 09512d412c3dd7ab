"""The three jobs in numpy, a record at a time, with whole-window array operations."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.cluster.vq import kmeans2
from speed import BANDWIDTH, COMPONENTS, ORDER, WINDOW

from . import Array, Scorer

PAIRS = WINDOW - ORDER
SCOTT = WINDOW**-0.2
# The share of a mixture that each new record takes: in the first window, and after it.
FIRST_STEP, STEP = 8 / WINDOW, 1 / WINDOW


def lag_problems(series: Array) -> Iterator[tuple[Array, Array, Array]]:
    """For each record, the lag vectors in its window as columns, their next values, and the present one."""
    values = series[:, 0]
    lags = sliding_window_view(values, len(values) - ORDER + 1)
    for first in range(1, len(values) - WINDOW + 1):
        yield lags[:, first : first + PAIRS], values[first + ORDER : first + WINDOW], lags[:, first + PAIRS]


def windows(series: Array) -> Iterator[tuple[Array, Array]]:
    """Each record's window before it, and the record."""
    for first in range(len(series) - WINDOW):
        yield series[first : first + WINDOW], series[first + WINDOW]


def gaussian_weights(offsets: Array) -> Array:
    weights: Array = np.exp(np.einsum("ij,ij->j", offsets, offsets) * (-0.5 / BANDWIDTH**2))
    return weights


def forecasts(series: Array) -> Array:
    """With the lags centred on the present, the forecast is the intercept."""
    design, answers = np.ones((ORDER + 1, PAIRS)), []
    for lags, targets, present in lag_problems(series):
        weighted = design * gaussian_weights(np.subtract(lags, present[:, None], out=design[1:]))
        answers.append(np.linalg.solve(weighted @ design.T, weighted @ targets)[0])
    return np.array(answers)


def densities(series: Array) -> Array:
    sums, widths = [], []
    for window, value in windows(series[:, 0]):
        offsets = window - value
        squares = offsets * offsets
        variance = (squares.sum() - offsets.sum() ** 2 / WINDOW) / (WINDOW - 1) * SCOTT**2
        squares *= -0.5 / variance
        sums.append(np.exp(squares, out=squares).sum())
        widths.append(variance)
    answers: Array = np.log(np.array(sums) / (WINDOW * np.sqrt(2 * np.pi * np.array(widths))))
    return answers


def stepwise_em(
    records: Array, step: float, weights: Array, means: Array, precisions: Array, peaks: Array
) -> Array:
    """Scores each record and then learns it, forgetting exponentially in place of a window.

    A component whose share of the record is a moves to Σ' = (1 - a)(Σ + a d dᵀ) for d = x - μ. Its
    precision follows by Sherman-Morrison, and its peak density by the determinant lemma.
    """
    totals = np.empty(len(records))
    for index, record in enumerate(records):
        offsets = record - means
        pulls = np.matvec(precisions, offsets)
        distances = np.vecdot(offsets, pulls)
        joint = weights * peaks * np.exp(-0.5 * distances)
        totals[index] = total = joint.sum()
        gains = joint * (step / total)
        weights *= 1 - step
        weights += gains
        shares = gains / weights
        kept, stretch = 1 - shares, 1 + shares * distances
        means += shares[:, None] * offsets
        precisions -= (shares / stretch)[:, None, None] * (pulls[:, :, None] * pulls[:, None, :])
        precisions /= kept[:, None, None]
        peaks /= np.sqrt(kept ** len(record) * stretch)
    return np.log(totals)


def mixture(window: Array, learn: Callable[..., Array] = stepwise_em) -> Scorer:
    """Starts from the window's k-means clusters, and then learns it once."""
    _, labels = kmeans2(window, COMPONENTS, minit="++", rng=0)
    clusters = [window[labels == label] for label in range(COMPONENTS)]
    covariances = np.array([np.cov(cluster.T) for cluster in clusters])
    precisions = np.linalg.inv(covariances)
    state = (
        np.full(COMPONENTS, 1 / COMPONENTS),
        np.array([cluster.mean(axis=0) for cluster in clusters]),
        # Rounding's asymmetry would grow with every record.
        (precisions + precisions.mT) / 2,
        np.linalg.det(2 * np.pi * covariances) ** -0.5,
    )
    learn(window, FIRST_STEP, *state)
    return lambda series: learn(series[WINDOW:], STEP, *state)
