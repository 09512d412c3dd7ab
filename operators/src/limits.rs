//! The largest settings and values that estimators accept.

/// Records in a window that is given as a count.
pub const WINDOW: usize = 100_000_000;
/// Value columns in one record.
pub const DIMENSIONS: usize = 64;
/// The magnitude of a value or weight. Sums of squares of such numbers cannot overflow.
pub const MAGNITUDE: f64 = 1e100;
/// Lags in a forecast's lag vector.
pub(crate) const LAGS: usize = 256;
/// The longest lag, in steps.
pub(crate) const LONGEST_LAG: usize = 1_000_000;
/// Steps in a forecast.
pub const HORIZON: usize = 10_000;
/// Alerts that a monitor remembers for each key.
pub const ALERTS_PER_KEY: usize = 32;
/// Rules that give some of a monitor's keys other settings.
pub(crate) const SENSOR_RULES: usize = 10_000;
/// Quantiles of a forecast.
pub(crate) const QUANTILES: usize = 99;
/// Columns that a forecast knows in advance.
pub(crate) const KNOWN_COLUMNS: usize = 16;
/// Times for which one key holds values that are known in advance.
pub const FUTURE_ROWS: usize = 100_000;
/// Missing steps in a row that a forecast fills in.
pub(crate) const FILLED_GAP: usize = 1_000;
/// Points on a grid or in a list of points to answer at.
pub const POINTS: usize = 1_000_000;
/// Components in a mixture.
pub(crate) const COMPONENTS: usize = 64;
/// Classes in one key's window.
pub(crate) const CLASSES: usize = 256;
/// Coefficients in a local logistic fit: the nearby classes less one, times the columns plus one.
pub(crate) const COEFFICIENTS: usize = 512;
/// Forecasts that a backtest keeps for one key until their outcomes come.
pub(crate) const WAITING_STEPS: usize = 1_000_000;
/// Folds of a cross-validation.
pub(crate) const FOLDS: usize = 10_000;
/// The degree of a local polynomial.
pub(crate) const DEGREE: usize = 5;
/// Coefficients in a local polynomial.
pub(crate) const TERMS: usize = 256;
/// A smoother's robustness passes.
pub(crate) const ROBUST_PASSES: usize = 20;
/// Centres in a radial basis function network.
pub(crate) const CENTERS: usize = 256;
/// Parameters of such a network that are refined together: coefficients, widths and coordinates.
pub(crate) const REFINED: usize = 1024;
