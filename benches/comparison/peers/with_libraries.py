"""The three jobs by SciPy, statsmodels and scikit-learn. None slides a window, so each record is a fit."""

import numpy as np
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity
from speed import BANDWIDTH, COMPONENTS, ORDER, WINDOW
from statsmodels.nonparametric.api import KDEMultivariate, KernelReg

from . import Array, Scorer
from .with_numpy import SCOTT, gaussian_weights, lag_problems, windows

# statsmodels warns without one, though a given bandwidth draws nothing.
RNG = np.random.default_rng(0)


def kernel_reg(series: Array) -> Array:
    answers = []
    for lags, targets, present in lag_problems(series):
        model = KernelReg(targets, lags.T, "c" * ORDER, reg_type="ll", bw=[BANDWIDTH] * ORDER, rng=RNG)
        answers.append(model.fit(present[None])[0][0])
    return np.array(answers)


def linear_regression(series: Array) -> Array:
    answers = []
    for lags, targets, present in lag_problems(series):
        offsets = lags - present[:, None]
        answers.append(LinearRegression().fit(offsets.T, targets, gaussian_weights(offsets)).intercept_)
    return np.array(answers)


def gaussian_kde(series: Array) -> Array:
    return np.log([stats.gaussian_kde(window.T).pdf(record)[0] for window, record in windows(series)])


def kde_multivariate(series: Array) -> Array:
    answers = []
    for window, record in windows(series):
        answers.append(KDEMultivariate(window, "c", bw=[window.std(ddof=1) * SCOTT], rng=RNG).pdf(record))
    return np.log(answers)


def kernel_density(series: Array) -> Array:
    answers = []
    for window, record in windows(series):
        # A tree of one leaf is the quickest to build, and is asked only once.
        model = KernelDensity(bandwidth=window.std(ddof=1) * SCOTT, leaf_size=WINDOW).fit(window)
        answers.append(model.score(record[None]))
    return np.array(answers)


def gaussian_mixture(first: Array) -> Scorer:
    """Each refit starts from the one before, so it mostly takes a single EM step."""
    model = GaussianMixture(COMPONENTS, warm_start=True, random_state=0).fit(first)
    return lambda series: np.array(
        [model.fit(window).score(record[None]) for window, record in windows(series)]
    )
