//! Evenly spaced points at which to draw a density.

use std::fmt;
use std::str::FromStr;

use crate::domain::Domain;
use crate::numerics::lanes::extent;
use crate::setting::comma_list;
use crate::{Kernel, SettingError, limits};

/// A grid, parsed from `N` or `LOW:HIGH:N`: one axis for all columns, or a list of one each.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid(Vec<GridAxis>);

#[derive(Clone, Copy, Debug, PartialEq)]
struct GridAxis {
    /// Without bounds, the axis covers its column's [`span`].
    bounds: Option<(f64, f64)>,
    points: usize,
}

impl GridAxis {
    fn parse(text: &str) -> Option<Self> {
        let bound = |text: &str| text.parse().ok().filter(|bound: &f64| bound.abs() <= limits::MAGNITUDE);
        let (bounds, points) = match text.trim().split(':').collect::<Vec<_>>()[..] {
            [points] => (None, points),
            [low, high, points] => (Some((bound(low)?, bound(high)?)), points),
            _ => return None,
        };
        let points = points.parse().ok()?;
        let is_valid = points >= 2 && bounds.is_none_or(|(low, high)| low < high);
        is_valid.then_some(Self { bounds, points })
    }
}

impl fmt::Display for GridAxis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((low, high)) = self.bounds {
            write!(f, "{low}:{high}:")?;
        }
        write!(f, "{}", self.points)
    }
}

impl FromStr for Grid {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let axes = text.split(',').map(GridAxis::parse).collect::<Option<_>>();
        axes.map(Self)
            .ok_or_else(|| "expected N or LOW:HIGH:N, with LOW below HIGH and N at least 2".to_owned())
    }
}

impl Grid {
    /// The same grid with an axis for each column.
    pub(crate) fn checked(&self, columns: usize) -> Result<Self, SettingError> {
        let refuse = |allowed: String| Err(SettingError::new("grid", self.text(), allowed));
        let grid = match self.0[..] {
            [axis] => Self(vec![axis; columns]),
            _ if self.0.len() == columns => self.clone(),
            _ => return refuse(format!("give one axis, or one for each value column ({columns})")),
        };
        if grid.size() > limits::POINTS {
            return refuse(format!("a grid may have at most {} points over all its axes", limits::POINTS));
        }
        Ok(grid)
    }

    /// The grid as `--grid` takes it.
    pub(crate) fn text(&self) -> String {
        comma_list(&self.0)
    }

    pub(crate) fn size(&self) -> usize {
        self.0.iter().fold(1, |size, axis| size.saturating_mul(axis.points))
    }

    /// Every point, end to end, with the last column changing fastest.
    pub(crate) fn points<'a>(
        &self,
        span: impl Fn(usize) -> (f64, f64),
        points: &'a mut Vec<f64>,
    ) -> &'a [f64] {
        let columns = self.0.len();
        // The consecutive points that share a value in the present column.
        let mut repeats = self.size();
        points.resize(repeats * columns, 0.0);
        for (column, axis) in self.0.iter().enumerate() {
            let (low, high) = axis.bounds.unwrap_or_else(|| span(column));
            repeats /= axis.points;
            let steps = (axis.points - 1) as f64;
            for (index, point) in points.chunks_exact_mut(columns).enumerate() {
                let step = (index / repeats % axis.points) as f64;
                point[column] = ((low * (steps - step) + high * step) / steps).clamp(low, high);
            }
        }
        points
    }
}

/// From the least of `values` to the greatest and the kernel's reach beyond, within the bounds;
/// or a full turn. `scale` is one over the bandwidth.
pub(crate) fn span(values: &[f64], domain: Domain, scale: f64, kernel: Kernel) -> (f64, f64) {
    let reach = if kernel == Kernel::Gaussian { 3.0 } else { 1.0 };
    let (low, high) = extent(values);
    match domain {
        Domain::Circle(turn) => (0.0, turn),
        Domain::Interval(..) => (domain.confine(low - reach / scale), domain.confine(high + reach / scale)),
    }
}
