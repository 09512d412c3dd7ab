# Made by `python -m kernelflow._stubs`.
from collections.abc import Iterable, Mapping
from datetime import time, timedelta, tzinfo
from os import PathLike
from typing import Any, Literal, TypedDict

class SharedOptions(TypedDict, total=False):
    window: str | float | timedelta | None
    emit: Literal["each", "last"] | None
    lateness: str | float | timedelta | None
    duplicates: Literal["keep", "first", "last"] | None
    max_jump: str | float | timedelta | None
    resample: str | float | timedelta | None
    aggregate: Literal["mean", "sum", "min", "max", "last", "hold"] | None
    expire_after: str | float | timedelta | None
    max_keys: int | None
    time: str | float | Iterable[Any] | None
    key: str | float | Iterable[Any] | None
    value: str | float | Iterable[Any] | None
    weight: str | float | Iterable[Any] | None
    tag: str | float | Iterable[Any] | None
    wide: bool | None
    missing: str | float | Iterable[Any] | None
    time_format: str | float | None
    timezone: str | float | tzinfo | None
    year: str | float | None
    sort: bool | None
    decimal: Literal["point", "comma"] | None
    derive: str | float | Mapping[str, Any] | Iterable[Any] | None
    where: str | float | Iterable[Any] | None
    rate: str | float | Iterable[Any] | bool | None
    holidays: str | PathLike[str] | Iterable[Any] | None
    strict: bool | None
    workers: int | None

class BacktestOptions(SharedOptions, total=False):
    order: int | None
    lags: int | Iterable[Any] | None
    horizon: int | None
    level: float | None
    quantiles: float | Iterable[Any] | None
    point: Literal["median", "mean"] | None
    floor: float | None
    ceiling: float | None
    with_: str | float | Iterable[Any] | None
    known: str | float | Iterable[Any] | None
    emit_every: str | float | timedelta | None
    emit_at: str | float | time | None
    residuals: bool | None
    explain: bool | None
    kernel: Literal["gaussian", "epanechnikov", "tricube", "uniform"] | None
    bandwidth: str | float | Iterable[Any] | None
    neighbors: int | None
    span: float | None
    global_: bool | None
    shrink: float | None
    interval: str | float | timedelta | None
    max_gap: int | None
    skip: int | None
    every: int | None
    season: int | None
    rows: bool | None
    label: str | float | Iterable[Any] | None
    method: Literal["kde", "naive-bayes", "knn", "mixture", "logistic"] | None
    discrete: str | float | Iterable[Any] | None
    components: str | float | Iterable[Any] | None
    covariance: Literal["full", "diagonal", "spherical"] | None
    converge: bool | None
    priors: str | float | Iterable[Any] | None
    min_probability: float | None
    probabilities: bool | None
    classes: str | float | Iterable[Any] | None
    folds: int | None
    tolerance: float | None
    grid: str | float | Iterable[Any] | None
    bounds: str | float | Mapping[str, Any] | Iterable[Any] | None
    circular: str | float | Mapping[str, Any] | Iterable[Any] | None
    baseline: int | None
    false_alarms: float | None
    min_deviation: float | Iterable[Any] | None
    direction: Literal["both", "above", "below"] | None
    events_only: bool | None
    silent_after: str | float | timedelta | None
    stuck_after: str | float | timedelta | None
    limits: str | float | Mapping[str, Any] | Iterable[Any] | None
    sensor: str | float | Iterable[Any] | None
    labels: str | PathLike[str] | Iterable[Any] | None
    by: str | float | Iterable[Any] | None
    over_time: bool | None
    centers: int | None
    centers_at: float | Iterable[Any] | None
    renormalize: bool | None
    refine: bool | None
    ridge: float | None
    refit: int | None
    parameters: bool | None
    degree: int | None
    standardize: bool | None
    family: Literal["gaussian", "binomial", "poisson"] | None
    robust: int | None
    metric: float | Iterable[Any] | None
    linear: str | float | Iterable[Any] | None
    additive: bool | None
    pairs: str | float | Iterable[Any] | None
    variance: Literal["pooled", "local"] | None
    inclusive: bool | None
    fitted: bool | None
    slopes: bool | None
    equivalent_kernel: bool | None

class ClassifyOptions(SharedOptions, total=False):
    label: str | float | Iterable[Any] | None
    method: Literal["kde", "naive-bayes", "knn", "mixture", "logistic"] | None
    discrete: str | float | Iterable[Any] | None
    kernel: Literal["gaussian", "epanechnikov", "tricube", "uniform"] | None
    bandwidth: str | float | Iterable[Any] | None
    neighbors: int | None
    span: float | None
    shrink: float | None
    components: str | float | Iterable[Any] | None
    covariance: Literal["full", "diagonal", "spherical"] | None
    converge: bool | None
    priors: str | float | Iterable[Any] | None
    min_probability: float | None
    probabilities: bool | None
    classes: str | float | Iterable[Any] | None

class DensityOptions(SharedOptions, total=False):
    kernel: Literal["gaussian", "epanechnikov", "tricube", "uniform"] | None
    bandwidth: str | float | Iterable[Any] | None
    tolerance: float | None
    grid: str | float | Iterable[Any] | None
    explain: bool | None
    bounds: str | float | Mapping[str, Any] | Iterable[Any] | None
    circular: str | float | Mapping[str, Any] | Iterable[Any] | None

class ForecastOptions(SharedOptions, total=False):
    order: int | None
    lags: int | Iterable[Any] | None
    horizon: int | None
    level: float | None
    quantiles: float | Iterable[Any] | None
    point: Literal["median", "mean"] | None
    floor: float | None
    ceiling: float | None
    with_: str | float | Iterable[Any] | None
    known: str | float | Iterable[Any] | None
    emit_every: str | float | timedelta | None
    emit_at: str | float | time | None
    residuals: bool | None
    explain: bool | None
    kernel: Literal["gaussian", "epanechnikov", "tricube", "uniform"] | None
    bandwidth: str | float | Iterable[Any] | None
    neighbors: int | None
    span: float | None
    global_: bool | None
    shrink: float | None
    interval: str | float | timedelta | None
    max_gap: int | None

class MixtureOptions(SharedOptions, total=False):
    components: str | float | Iterable[Any] | None
    max_components: int | None
    covariance: Literal["full", "diagonal", "spherical"] | None
    forgetting: float | None
    parameters: bool | None
    converge: bool | None
    start_slices: bool | None
    start_means: float | Iterable[Any] | None
    start_variances: float | Iterable[Any] | None
    start_weights: float | Iterable[Any] | None

class MonitorOptions(SharedOptions, total=False):
    baseline: int | None
    false_alarms: float | None
    min_deviation: float | Iterable[Any] | None
    direction: Literal["both", "above", "below"] | None
    events_only: bool | None
    silent_after: str | float | timedelta | None
    stuck_after: str | float | timedelta | None
    limits: str | float | Mapping[str, Any] | Iterable[Any] | None
    sensor: str | float | Iterable[Any] | None
    explain: bool | None
    bounds: str | float | Mapping[str, Any] | Iterable[Any] | None
    circular: str | float | Mapping[str, Any] | Iterable[Any] | None

class RbfOptions(SharedOptions, total=False):
    by: str | float | Iterable[Any] | None
    over_time: bool | None
    centers: int | None
    centers_at: float | Iterable[Any] | None
    kernel: Literal["gaussian", "epanechnikov", "tricube", "uniform"] | None
    bandwidth: str | float | Iterable[Any] | None
    renormalize: bool | None
    refine: bool | None
    ridge: float | None
    refit: int | None
    parameters: bool | None

class SmoothOptions(SharedOptions, total=False):
    by: str | float | Iterable[Any] | None
    over_time: bool | None
    degree: int | None
    kernel: Literal["gaussian", "epanechnikov", "tricube", "uniform"] | None
    bandwidth: str | float | Iterable[Any] | None
    neighbors: int | None
    span: float | None
    standardize: bool | None
    family: Literal["gaussian", "binomial", "poisson"] | None
    robust: int | None
    metric: float | Iterable[Any] | None
    linear: str | float | Iterable[Any] | None
    additive: bool | None
    pairs: str | float | Iterable[Any] | None
    variance: Literal["pooled", "local"] | None
    refit: int | None
    inclusive: bool | None
    fitted: bool | None
    slopes: bool | None
    explain: bool | None
    equivalent_kernel: bool | None
