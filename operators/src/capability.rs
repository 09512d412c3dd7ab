//! The optional parts of an [`Estimator`], which queries and the dashboard use.

use std::borrow::Cow;

#[cfg(doc)]
use crate::Estimator;
use crate::domain::Domain;
use crate::{Bandwidth, Cell, Covariance, Grid, Kernel, Rows, Status};

/// An optional method that an estimator implements, and lists in [`Estimator::CAPABILITIES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Capability {
    /// [`Estimator::anomaly_score`], which ranks the `anomalies` query and the list of keys.
    AnomalyScore,
    /// [`Estimator::alerts`], for the `alerts` query, the counts of open alerts and the key's page.
    Alerts,
    /// [`Estimator::forecast`], for the `forecast` query and the key's page.
    Forecast,
    /// [`Estimator::distribution`], for the `density`, `probability` and `quantiles` queries.
    Distribution,
    /// `Estimator::mixture_parameters`, for the `mixture` query and the key's page.
    #[doc(hidden)]
    Mixture,
    /// `Estimator::steer`, for verdicts on alerts, silences and resets.
    #[doc(hidden)]
    Steering,
    /// [`Estimator::draw`] needs no trace, so the key's page shows its picture.
    #[doc(hidden)]
    Picture,
}

/// One period during which a key was, or still is, in alert. Times are on the input's clock.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Alert<'a> {
    /// The alert's number among those of its key, from 1.
    pub episode: i64,
    /// The time at which the alert opened.
    pub opened: i64,
    /// The time at which the alert closed, or `None` while it is open.
    pub closed: Option<i64>,
    /// Why the alert opened, in words for a person.
    pub reason: Cow<'a, str>,
}

impl<'a> Alert<'a> {
    /// An alert that lasts from `opened` until `closed`.
    pub fn new(episode: i64, opened: i64, closed: Option<i64>, reason: impl Into<Cow<'a, str>>) -> Self {
        Self { episode, opened, closed, reason: reason.into() }
    }
}

/// A probability distribution over a key's value columns. Each method returns `None` while the key warms up.
pub trait Distribution {
    /// The natural logarithm of the density at `point`, which has a number for each value column.
    /// It is `-∞` where the density is 0.
    fn log_density(&self, point: &[f64]) -> Option<f64>;

    /// The probability from `low` to `high`, either of which may be infinite.
    /// Only an estimator with one value column is asked.
    fn probability(&self, low: f64, high: f64) -> Option<f64>;

    /// The value below which lies the share `level`, for a level between 0 and 1.
    /// Only an estimator with one value column is asked.
    fn quantile(&self, level: f64) -> Option<f64>;

    /// The [`quantile`](Self::quantile) at each of the `levels`.
    #[doc(hidden)]
    fn quantiles(&self, levels: &[f64]) -> Vec<Option<f64>> {
        levels.iter().map(|&level| self.quantile(level)).collect()
    }

    /// A row for each of the `points`, which lie end to end, with the log density in its first cell.
    #[doc(hidden)]
    fn log_densities(&self, points: &[f64], dimensions: usize) -> Rows {
        let mut rows = Rows::new(1);
        for point in points.chunks_exact(dimensions) {
            rows.about(point);
            match self.log_density(point) {
                None => rows.push(Status::WARMING_UP, []),
                Some(f64::NEG_INFINITY) => rows.push(Status::NO_SUPPORT, []),
                Some(log_density) => rows.push(Status::OK, [Cell::Number(log_density)]),
            }
        }
        rows
    }

    /// The points of a checked grid, end to end. `None` leaves them to a kernel density of the window.
    #[doc(hidden)]
    fn grid_points(&self, _grid: &Grid) -> Option<Vec<f64>> {
        None
    }
}

/// What a query inherits from an operator when it fits a kernel density afresh.
#[derive(Clone, Debug)]
pub struct DensitySettings {
    pub(crate) kernel: Kernel,
    pub(crate) bandwidth: Bandwidth,
    /// The domain of each value column.
    pub(crate) domains: Vec<Domain>,
}

/// What a query inherits from an operator when it fits a mixture afresh.
#[derive(Clone, Copy, Debug)]
pub struct MixtureSettings {
    /// The number of components or, if that is `auto`, the most.
    pub(crate) components: usize,
    pub(crate) auto: bool,
    pub(crate) covariance: Covariance,
}
