//! An estimate at a point, and its row.

use super::local::{Detail, Fit, Query, Smoother};
use super::model::Model;
use super::{Smooth, Work};
use crate::regression::Frame;
use crate::{Cell, Column, ColumnKind, Rows, Status};

/// All that answers are read from.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub(super) smooth: &'a Smooth,
    pub(super) frame: Frame<'a>,
    pub(super) model: Option<&'a Model>,
    pub(super) is_pooled: bool,
    pub(super) has_strays: bool,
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
        numbers.extend(names.iter().filter(|_| self.slopes).map(|name| format!("slope_{name}")));
        for term in self.terms.iter().filter(|_| self.explain) {
            let is_pair = self.additive && term.dimensions > 1;
            let within = if is_pair { format!("_in_{}", self.term_name(term)) } else { String::new() };
            numbers.extend(term.axes().iter().map(|&axis| format!("bandwidth_{}{within}", names[axis])));
            numbers.extend(self.additive.then(|| format!("term_{}", self.term_name(term))));
        }
        numbers.extend(["df", "noise"].into_iter().filter(|_| self.explain).map(str::to_owned));
        let mut columns =
            Vec::from_iter(numbers.into_iter().map(|name| Column::new(name, ColumnKind::Number)));
        if self.equivalent_kernel {
            columns.push(Column::new("record_time", ColumnKind::Time));
            let values = names.iter().skip(usize::from(self.predictors.clock.is_some()));
            columns.extend(values.map(|name| Column::new(format!("record_{name}"), ColumnKind::Number)));
            columns.push(Column::new("equivalent_kernel", ColumnKind::Number));
        }
        columns
    }

    pub(super) fn term_name(&self, term: &Smoother) -> String {
        Vec::from_iter(term.axes().iter().map(|&axis| &*self.predictors.names[axis])).join(":")
    }
}

impl Reader<'_> {
    /// One term's fit, centred if there are several. Its details stay in `work`.
    #[inline]
    pub(super) fn term(&self, index: usize, point: &[f64], detail: Detail, work: &mut Work) -> Option<Fit> {
        let Self { smooth, frame, model, .. } = *self;
        smooth.scales(model, frame, index, &mut work.scales);
        let query = Query::new(point, &work.scales, detail);
        let mut fit = work.local.fit(&smooth.terms[index], smooth.view(model, frame, index), query)?;
        fit.estimate -= model.map_or(0.0, |model| model.centres[index]);
        Some(fit)
    }

    /// It leaves the slopes, and then each term's explanation, in the work's numbers.
    #[inline]
    pub(super) fn estimate(&self, point: &[f64], work: &mut Work) -> Option<Estimate> {
        let Self { smooth, frame, model, .. } = *self;
        let detail = match (smooth.slopes || smooth.equivalent_kernel, self.is_pooled) {
            (true, _) => Detail::Whole,
            (false, true) => Detail::Spread,
            (false, false) => Detail::Noise,
        };
        work.numbers.clear();
        work.numbers.resize(if smooth.slopes { point.len() } else { 0 }, 0.0);
        let (mut value, mut spread, mut noise) = (model.map_or(0.0, |model| model.intercept), 0.0, None);
        let mut status =
            if model.is_none_or(|model| model.converged) { Status::OK } else { Smooth::UNCONVERGED };
        for (index, term) in smooth.terms.iter().enumerate() {
            let fit = self.term(index, point, detail, work)?;
            for (variable, &predictor) in term.variables.iter().enumerate().filter(|_| smooth.slopes) {
                work.numbers[predictor] +=
                    work.local.slope(term, point, variable) * smooth.predictors.unit(predictor);
            }
            if smooth.explain {
                let width = |(&axis, scale)| work.local.width() / scale / smooth.predictors.unit(axis);
                work.numbers.extend(term.axes().iter().zip(&work.scales).map(width));
                work.numbers.extend(smooth.additive.then_some(fit.estimate));
            }
            // Each term's spread holds that of the mean, which the sum has only once.
            spread += if index == 0 { fit.spread } else { (fit.spread - 1.0 / frame.mass().0).max(0.0) };
            (value, noise) = (value + fit.estimate, fit.noise);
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
    pub(super) fn write(&self, point: &[f64], work: &mut Work, rows: &mut Rows) {
        let Self { smooth, frame, model, .. } = *self;
        let flagged = |status| if self.has_strays { Smooth::OUT_OF_RANGE } else { status };
        if frame.len() < smooth.warm_up {
            return rows.push(flagged(Status::WARMING_UP), []);
        }
        let Some(Estimate { value, std_error, status }) = self.estimate(point, work) else {
            return rows.push(flagged(Status::NO_SUPPORT), []);
        };
        let cell = |number: Option<f64>| number.map_or(Cell::Empty, Cell::Number);
        let head = [Cell::Number(value), cell(std_error)];
        if work.numbers.is_empty() && !smooth.equivalent_kernel {
            return rows.push(flagged(status), head);
        }
        let whole =
            model.filter(|_| smooth.explain).map(|model| [model.df, model.noise.map(f64::sqrt)].map(cell));
        let numbers = work.numbers.iter().map(|&number| Cell::Number(number));
        let cells = head.into_iter().chain(numbers).chain(whole.into_iter().flatten());
        if !smooth.equivalent_kernel {
            return rows.push(flagged(status), cells);
        }
        for (record, weight) in work.local.equivalent_kernel() {
            let values = (1..frame.window.dimensions()).map(|column| frame.window.column(column)[record]);
            let own = [Cell::Time(frame.window.times()[record])]
                .into_iter()
                .chain(values.chain([weight]).map(Cell::Number));
            rows.push(flagged(status.clone()), cells.clone().chain(own));
        }
    }
}
