//! A kernel density as the [`Distribution`] that queries ask.

use super::Curve;
use crate::{Distribution, Grid, Rows, Status};

impl Distribution for Curve<'_> {
    fn log_density(&self, point: &[f64]) -> Option<f64> {
        let rows = self.densities(point);
        let row = rows.get(0);
        if *row.status == Status::WARMING_UP {
            return None;
        }
        Some(row.cells[0].number().unwrap_or(f64::NEG_INFINITY))
    }

    fn probability(&self, low: f64, high: f64) -> Option<f64> {
        Curve::probability(self, low, high)
    }

    fn quantile(&self, level: f64) -> Option<f64> {
        Curve::quantile(self, level)
    }

    fn quantiles(&self, levels: &[f64]) -> Vec<Option<f64>> {
        match Curve::quantiles(self, levels) {
            Some(quantiles) => quantiles.into_iter().map(Some).collect(),
            None => vec![None; levels.len()],
        }
    }

    fn log_densities(&self, points: &[f64], _dimensions: usize) -> Rows {
        self.densities(points)
    }

    fn grid_points(&self, grid: &Grid) -> Option<Vec<f64>> {
        Some(self.grid(grid))
    }
}
