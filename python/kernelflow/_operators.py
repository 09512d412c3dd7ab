"""Each operator as a class and as a function."""

from __future__ import annotations

import numbers
import os
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ._model import Model, key_texts
from ._native import saved_options
from ._options import commands, keyword_of
from ._progress import Progress
from ._signatures import with_keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._keywords import (
        BacktestOptions,
        ClassifyOptions,
        DensityOptions,
        ForecastOptions,
        MixtureOptions,
        MonitorOptions,
        RbfOptions,
        SmoothOptions,
    )

DRAWN_KEYS = 6


@with_keywords("forecast")
class Forecast(Model):
    """`update` gives the forecasts made at each row, and `predict` those from the latest."""

    def __init__(self, **options: Unpack[ForecastOptions]) -> None:
        super().__init__(commands()["forecast"], options)

    def predict(self, horizon: int | None = None, *, future: Any = None, keys: Any = None) -> Any:
        """Each key's next steps. Nothing is learned, but the `future` of the `known` columns is kept."""
        with self._naming_keywords():
            if future is not None:
                self._runner.push(self._future_batches(future), lambda rows: None)
                self._take_results()
            if horizon is None:
                return self.ask(keys=keys)
            if not isinstance(horizon, numbers.Integral) or not 0 < horizon < 2**32:
                raise ValueError(f"invalid `horizon` {horizon!r}: it must be a positive whole number")
            return self._result(self._runner.forecast(key_texts(keys), horizon))


@with_keywords("monitor")
class Monitor(Model):
    """`update` gives each row's score and state, and `ask` each key's latest."""

    def __init__(self, **options: Unpack[MonitorOptions]) -> None:
        super().__init__(commands()["monitor"], options)


@with_keywords("density")
class Density(Model):
    """`update` scores each row before it is learned, and `ask` gives the density at any points."""

    def __init__(self, **options: Unpack[DensityOptions]) -> None:
        super().__init__(commands()["density"], options)


@with_keywords("mixture")
class Mixture(Model):
    """`update` scores each row before it is learned, and `parameters` describes the fit."""

    def __init__(self, **options: Unpack[MixtureOptions]) -> None:
        super().__init__(commands()["mixture"], options)

    def parameters(self, *, keys: Any = None) -> Any:
        """Each key's weights, means and covariances."""
        with self._naming_keywords():
            return self._result(self._runner.parameters(key_texts(keys)))


@with_keywords("smooth")
class Smooth(Model):
    """`update` gives the estimate for each row, and `ask` that at any points."""

    def __init__(self, **options: Unpack[SmoothOptions]) -> None:
        super().__init__(commands()["smooth"], options)


@with_keywords("rbf")
class Rbf(Model):
    """`update` gives the estimate for each row, and `ask` that at any points."""

    def __init__(self, **options: Unpack[RbfOptions]) -> None:
        super().__init__(commands()["rbf"], options)


@with_keywords("classify")
class Classify(Model):
    """`update` predicts each row before it is learned, and `ask` classifies any points."""

    def __init__(self, **options: Unpack[ClassifyOptions]) -> None:
        super().__init__(commands()["classify"], options)


@with_keywords("backtest")
class Backtest(Model):
    """`operator` may also be monitor, classify, density, smooth or rbf, with that one's keywords.

    `report` gives the table so far. With `rows=True`, `update` gives each row beside its outcome instead.
    """

    def __init__(self, operator: str = "forecast", **options: Unpack[BacktestOptions]) -> None:
        name = f"backtest {operator}"
        if name not in commands():
            known = ", ".join(name.split()[1] for name in commands() if name.startswith("backtest "))
            raise ValueError(f"invalid `operator` {operator!r}: choose among {known}")
        super().__init__(commands()[name], options)

    def report(self) -> Any:
        """The scores of the rows so far. Those of `folds` need `finish` first."""
        with self._naming_keywords():
            table = self._runner.report()
        if table is None:
            raise ValueError("with `rows` there is no table")
        return self._result(table)


def _run(
    kind: Callable[..., Model],
    data: Any,
    at: Any,
    future: Any,
    progress: Progress,
    options: Mapping[str, Any],
) -> Any:
    """Takes all of `data` through a new model, as the command takes a file."""
    model = kind(**(options if at is None else {**options, "emit": "last"}))
    model._push(data, future, progress)
    with model._naming_keywords():
        model._runner.finish()
        table = model._runner.report() if isinstance(model, Backtest) else None
    rows = model._take_results(must_be_usable=True)
    result = model._result(rows if table is None else table) if at is None else model.ask(at)
    # The result holds on to its model for the sake of the picture.
    model._runner.keep_first_keys(DRAWN_KEYS)
    return result


@with_keywords("forecast")
def forecast(
    data: Any, /, *, future: Any = None, progress: Progress = None, **options: Unpack[ForecastOptions]
) -> Any:
    """Returns a frame of the same kind as `data`. `future` has rows of the `known` columns that lie ahead."""
    return _run(Forecast, data, None, future, progress, options)


@with_keywords("monitor")
def monitor(data: Any, /, *, progress: Progress = None, **options: Unpack[MonitorOptions]) -> Any:
    """Returns a frame of the same kind as `data`."""
    return _run(Monitor, data, None, None, progress, options)


@with_keywords("density")
def density(
    data: Any, /, *, at: Any = None, progress: Progress = None, **options: Unpack[DensityOptions]
) -> Any:
    """Returns a frame of the same kind as `data`. With `at`, each key answers at those points instead."""
    return _run(Density, data, at, None, progress, options)


@with_keywords("mixture")
def mixture(
    data: Any, /, *, at: Any = None, progress: Progress = None, **options: Unpack[MixtureOptions]
) -> Any:
    """Returns a frame of the same kind as `data`. With `at`, each key answers at those points instead."""
    return _run(Mixture, data, at, None, progress, options)


@with_keywords("smooth")
def smooth(
    data: Any, /, *, at: Any = None, progress: Progress = None, **options: Unpack[SmoothOptions]
) -> Any:
    """Returns a frame of the same kind as `data`. With `at`, each key answers at those points instead."""
    return _run(Smooth, data, at, None, progress, options)


@with_keywords("rbf")
def rbf(data: Any, /, *, at: Any = None, progress: Progress = None, **options: Unpack[RbfOptions]) -> Any:
    """Returns a frame of the same kind as `data`. With `at`, each key answers at those points instead."""
    return _run(Rbf, data, at, None, progress, options)


@with_keywords("classify")
def classify(
    data: Any, /, *, at: Any = None, progress: Progress = None, **options: Unpack[ClassifyOptions]
) -> Any:
    """Returns a frame of the same kind as `data`. With `at`, each key answers at those points instead."""
    return _run(Classify, data, at, None, progress, options)


@with_keywords("backtest")
def backtest(
    data: Any, /, operator: str = "forecast", *, progress: Progress = None, **options: Unpack[BacktestOptions]
) -> Any:
    """`operator` may also be monitor, classify, density, smooth or rbf. Returns the table as a frame."""
    return _run(Backtest, data, None, None, progress, {**options, "operator": operator})


def open_state(folder: str | os.PathLike[str], operator: str | None = None, **options: Any) -> Any:
    """A model with the keys and the options of a job, from the newest checkpoint in its state folder.

    The folder is not changed, and the job may be running. `operator` names one of a pipeline's several.
    Other keywords replace the job's, as they would at a restart.
    """
    classes = [Forecast, Monitor, Density, Mixture, Smooth, Rbf, Classify, Backtest]
    try:
        name, flags = saved_options(folder, operator)
    except ValueError as error:
        raise ValueError(str(error).replace("--operator", "`operator`")) from None
    saved: dict[str, Any] = {"rows": True} if name == "backtest" else {}
    for flag, texts in flags.items():
        saved[keyword_of(flag)] = texts[0] if len(texts) == 1 else texts or True
    model = {kind.__name__.lower(): kind for kind in classes}[name](**(saved | options))
    with model._naming_keywords():
        model._runner.read_state(folder, operator)
    model._take_results()
    keys = map(str, model.keys())
    model._decimal_key = next((key for key in keys if re.fullmatch(r"-?\d+\.0", key)), None)
    return model
