"""Forecasts, alerts, densities and other kernel methods over keyed time series, on data frames.

Each operator is a function, such as `forecast`, and a class that keeps its state, such as `Forecast`. Their
keywords are the long options of the `kernelflow` command.
"""

from ._model import Model
from ._native import __version__
from ._operators import (
    Backtest,
    Classify,
    Density,
    Forecast,
    Mixture,
    Monitor,
    Rbf,
    Smooth,
    backtest,
    classify,
    density,
    forecast,
    mixture,
    monitor,
    open_state,
    rbf,
    smooth,
)
from ._results import DataWarning, Picture, RejectedRowsWarning, plot, rejects

__all__ = [
    "Backtest",
    "Classify",
    "DataWarning",
    "Density",
    "Forecast",
    "Mixture",
    "Model",
    "Monitor",
    "Picture",
    "Rbf",
    "RejectedRowsWarning",
    "Smooth",
    "__version__",
    "backtest",
    "classify",
    "density",
    "forecast",
    "mixture",
    "monitor",
    "open_state",
    "plot",
    "rbf",
    "rejects",
    "smooth",
]
