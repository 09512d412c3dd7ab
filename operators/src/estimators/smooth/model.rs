//! What is worked out from a fit at every record of the window.

use serde::{Deserialize, Serialize};

use super::local::{Detail, LocalFit};
use super::{Family, FitBuffers, Smooth};
use crate::numerics::select::median;
use crate::regression::search::Effort;
use crate::regression::{RegressionData, sample};
use crate::window::SlidingColumns;

/// The residuals must keep this share of the records as their degrees of freedom.
const MIN_FREEDOM_RATIO: f64 = 1e-7;

#[derive(Serialize, Deserialize)]
pub(super) struct WindowModel {
    /// One over each term's bandwidths.
    pub(super) scales: Vec<Vec<f64>>,
    /// A row for each record: its partial residual for each additive term, or its robust weight.
    /// Other fits have no columns and no rows.
    pub(super) records: SlidingColumns<f64>,
    /// An additive fit's intercept, and what is taken off each term to centre it.
    pub(super) intercept: f64,
    pub(super) centres: Vec<f64>,
    pub(super) converged: bool,
    /// The residual at which a robust weight reaches 0.
    pub(super) cutoff: f64,
    /// The variance of a record of weight 1, and the trace of the smoother matrix.
    pub(super) noise: Option<f64>,
    pub(super) df: Option<f64>,
}

impl WindowModel {
    /// Whether the model has a row for each record of the window.
    pub(super) fn has_rows(&self) -> bool {
        self.records.width() > 0
    }

    /// Sets the records' rows from whole columns.
    pub(super) fn keep(&mut self, columns: &[Vec<f64>]) {
        self.records = SlidingColumns::new(columns.len());
        for record in 0..columns[0].len() {
            self.records.push(columns.iter().map(|column| column[record]));
        }
    }
}

impl Smooth {
    /// Fits a model to the window. The noise is measured only if that is to be `pooled` or explained.
    pub(super) fn model(
        &self,
        frame: RegressionData<'_>,
        effort: Effort,
        pooled: bool,
        buffers: &mut FitBuffers,
    ) -> WindowModel {
        let mut model = WindowModel {
            scales: vec![Vec::new(); self.terms.len()],
            records: SlidingColumns::new(0),
            intercept: 0.0,
            centres: vec![0.0; self.terms.len()],
            converged: true,
            cutoff: f64::INFINITY,
            noise: None,
            df: None,
        };
        if self.additive {
            self.backfit(&mut model, frame, effort, buffers);
            return model;
        }
        self.choose(&self.terms[0], frame, frame, effort, &mut model.scales[0], buffers);
        if self.robust > 0 {
            self.reweigh(&mut model, frame, effort, buffers);
        }
        if pooled || self.explain {
            self.measure_noise(&mut model, frame, effort, buffers);
        }
        model
    }

    /// The responses and weights that a term is fitted to.
    #[inline]
    pub(super) fn view<'a>(
        &self,
        model: Option<&'a WindowModel>,
        frame: RegressionData<'a>,
        term: usize,
    ) -> RegressionData<'a> {
        match model {
            Some(model) if self.additive => frame.with_y(model.records.column(term)),
            Some(model) if self.robust > 0 => frame.with_weights(model.records.column(0)),
            _ => frame,
        }
    }

    /// The noise is `Σ w r² / tr (I - S)ᵀ(I - S)`, which is unbiased if the fit is. A robust fit
    /// takes the typical `w r²` from their median.
    pub(super) fn measure_noise(
        &self,
        model: &mut WindowModel,
        frame: RegressionData<'_>,
        effort: Effort,
        buffers: &mut FitBuffers,
    ) {
        /// The median of a squared standard normal.
        const MEDIAN_SQUARE: f64 = 0.454_936_423_119_572_8;
        let view = self.view(Some(model), frame, 0);
        let records = sample(frame.len(), effort.records(frame.len()));
        let mut squares = Vec::new();
        let mut trace = 0.0;
        let mut freedom = 0.0;
        for record in records.clone().filter(|&record| frame.weight(record) > 0.0) {
            let fit = buffers.local.at_record(
                &self.terms[0],
                view,
                record,
                &model.scales[0],
                Detail::Spread,
                &mut buffers.point,
            );
            let Some(LocalFit { estimate, leverage, spread, .. }) = fit else { continue };
            squares.push(frame.weight(record) * (frame.y[record] - estimate).powi(2));
            trace += view.weight(record) * leverage;
            freedom += 1.0 - view.weight(record) * (2.0 * leverage - spread);
        }
        let count = squares.len() as f64;
        model.df = Some(trace * frame.len() as f64 / records.count() as f64);
        let has_noise = self.family == Family::Gaussian && freedom > MIN_FREEDOM_RATIO * count;
        model.noise = if !has_noise {
            None
        } else if self.robust == 0 {
            Some(squares.iter().sum::<f64>() / freedom)
        } else {
            Some(median(&mut squares) / MEDIAN_SQUARE * count / freedom)
        };
    }
}
