//! An estimate at a point, and its row.

use super::local::{Detail, FitRequest, LocalFit, LocalSmoother};
use super::model::WindowModel;
use super::{FitBuffers, Smooth};
use crate::regression::RegressionData;
use crate::{Cell, Column, ColumnKind, Rows, Status};

/// A window and its model, ready to give estimates.
#[derive(Clone, Copy)]
pub(super) struct FittedWindow<'a> {
    pub(super) smooth: &'a Smooth,
    pub(super) frame: RegressionData<'a>,
    pub(super) model: Option<&'a WindowModel>,
    pub(super) is_pooled: bool,
    pub(super) has_out_of_range: bool,
}

pub(super) struct Estimate {
    pub(super) value: f64,
    pub(super) std_error: Option<f64>,
    status: Status,
}

impl Smooth {
    pub(super) fn columns(&self) -> Vec<Column> {
        let names = &self.predictors.names;
        let mut numbers = vec!["estimate".to_owned(), "std_error".to_owned()];
        if self.slopes {
            numbers.extend(names.iter().map(|name| format!("slope_{name}")));
        }
        if self.explain {
            for term in &self.terms {
                let is_pair = self.additive && term.dimensions > 1;
                let within = if is_pair { format!("_in_{}", self.term_name(term)) } else { String::new() };
                numbers.extend(term.axes().iter().map(|&axis| format!("bandwidth_{}{within}", names[axis])));
                if self.additive {
                    numbers.push(format!("term_{}", self.term_name(term)));
                }
            }
            numbers.extend(["df".to_owned(), "noise".to_owned()]);
        }
        let mut columns =
            Vec::from_iter(numbers.into_iter().map(|name| Column::new(name, ColumnKind::Number)));
        if self.equivalent_kernel {
            columns.push(Column::new("record_time", ColumnKind::Time));
            let values = self.predictors.column_names().iter();
            columns.extend(values.map(|name| Column::new(format!("record_{name}"), ColumnKind::Number)));
            columns.push(Column::new("equivalent_kernel", ColumnKind::Number));
        }
        columns
    }

    pub(super) fn term_name(&self, term: &LocalSmoother) -> String {
        Vec::from_iter(term.axes().iter().map(|&axis| &*self.predictors.names[axis])).join(":")
    }
}

impl FittedWindow<'_> {
    /// One term's fit, centred if there are several. Its details stay in `buffers`.
    #[inline]
    pub(super) fn term(
        &self,
        index: usize,
        point: &[f64],
        detail: Detail,
        buffers: &mut FitBuffers,
    ) -> Option<LocalFit> {
        let Self { smooth, frame, model, .. } = *self;
        smooth.scales(model, frame, index, &mut buffers.scales);
        let request = FitRequest::new(point, &buffers.scales, detail);
        let mut fit = buffers.local.fit(&smooth.terms[index], smooth.view(model, frame, index), request)?;
        fit.estimate -= model.map_or(0.0, |model| model.centres[index]);
        Some(fit)
    }

    /// The estimate at a point. The slopes, and then each term's explanation, are left in `work.numbers`.
    #[inline]
    pub(super) fn estimate(&self, point: &[f64], buffers: &mut FitBuffers) -> Option<Estimate> {
        let Self { smooth, frame, model, .. } = *self;
        let detail = match (smooth.slopes || smooth.equivalent_kernel, self.is_pooled) {
            (true, _) => Detail::Whole,
            (false, true) => Detail::Spread,
            (false, false) => Detail::Noise,
        };
        buffers.numbers.clear();
        buffers.numbers.resize(if smooth.slopes { point.len() } else { 0 }, 0.0);
        let mut value = model.map_or(0.0, |model| model.intercept);
        let mut spread = 0.0;
        let mut noise = None;
        let mut status =
            if model.is_none_or(|model| model.converged) { Status::OK } else { Smooth::UNCONVERGED };
        for (index, term) in smooth.terms.iter().enumerate() {
            let fit = self.term(index, point, detail, buffers)?;
            if smooth.slopes {
                for (variable, &predictor) in term.variables.iter().enumerate() {
                    buffers.numbers[predictor] +=
                        buffers.local.slope(term, point, variable) * smooth.predictors.unit(predictor);
                }
            }
            if smooth.explain {
                let width = |(&axis, scale)| buffers.local.width() / scale / smooth.predictors.unit(axis);
                buffers.numbers.extend(term.axes().iter().zip(&buffers.scales).map(width));
                if smooth.additive {
                    buffers.numbers.push(fit.estimate);
                }
            }
            // Each term's spread holds that of the mean, which the sum has only once.
            spread += if index == 0 { fit.spread } else { (fit.spread - 1.0 / frame.mass().0).max(0.0) };
            value += fit.estimate;
            noise = fit.noise;
            if fit.status != Status::OK {
                status = fit.status;
            }
        }
        let noise = if self.is_pooled { model.and_then(|model| model.noise) } else { noise };
        if noise.is_none() && status == Status::OK {
            status = Smooth::SATURATED;
        }
        Some(Estimate {
            value,
            std_error: noise.map(|noise| noise.max(0.0).sqrt() * spread.max(0.0).sqrt()),
            status,
        })
    }

    #[inline]
    pub(super) fn write(&self, point: &[f64], buffers: &mut FitBuffers, rows: &mut Rows) {
        let Self { smooth, frame, model, .. } = *self;
        let flagged = |status| if self.has_out_of_range { Smooth::OUT_OF_RANGE } else { status };
        if frame.len() < smooth.warm_up {
            rows.push(flagged(Status::WARMING_UP), []);
            return;
        }
        let Some(Estimate { value, std_error, status }) = self.estimate(point, buffers) else {
            rows.push(flagged(Status::NO_SUPPORT), []);
            return;
        };
        let cell = |number: Option<f64>| number.map_or(Cell::Empty, Cell::Number);
        let head = [Cell::Number(value), cell(std_error)];
        if buffers.numbers.is_empty() && !smooth.equivalent_kernel {
            rows.push(flagged(status), head);
            return;
        }
        let whole = match model {
            Some(model) if smooth.explain => Some([cell(model.df), cell(model.noise.map(f64::sqrt))]),
            _ => None,
        };
        let numbers = buffers.numbers.iter().map(|&number| Cell::Number(number));
        let cells = head.into_iter().chain(numbers).chain(whole.into_iter().flatten());
        if !smooth.equivalent_kernel {
            rows.push(flagged(status), cells);
            return;
        }
        for (record, weight) in buffers.local.equivalent_kernel() {
            let values = (1..frame.window.dimensions()).map(|column| frame.window.column(column)[record]);
            let own = [Cell::Time(frame.window.times()[record])]
                .into_iter()
                .chain(values.chain([weight]).map(Cell::Number));
            rows.push(flagged(status.clone()), cells.clone().chain(own));
        }
    }
}
