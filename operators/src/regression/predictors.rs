//! A window as a response and its predictors, of which the first may be time.

use crate::bandwidth::flat_spread;
use crate::numerics::lanes::*;
use crate::{Clock, Points, Question, Rows, Schema, SettingError, Window};

/// The first value column is the response, and the others are predictors.
#[derive(Debug)]
pub(crate) struct Predictors {
    /// The input's clock, if time is a predictor.
    pub(crate) clock: Option<Clock>,
    pub(crate) names: Vec<String>,
    pub(crate) response: String,
}

impl Predictors {
    /// The schema's last `named` columns were named as predictors.
    pub(crate) fn new(schema: &Schema, named: usize, over_time: bool) -> Result<Self, SettingError> {
        let (responses, columns) = schema.values.split_at(schema.values.len().saturating_sub(named));
        let [response] = responses else {
            let allowed = "name one column as the response; --by names predictors, and --wide makes each column its own series";
            return Err(SettingError::new("value", responses.join(","), allowed));
        };
        if let Some(index) = (1..=named).find(|&index| schema.values[..index].contains(&schema.values[index]))
        {
            let allowed = "a column can be named only once among the response and the predictors";
            return Err(SettingError::new("by", &schema.values[index], allowed));
        }
        let mut names = columns.to_vec();
        if over_time {
            names.insert(0, "time".to_owned());
        }
        Ok(Self { clock: over_time.then_some(schema.clock), names, response: response.clone() })
    }

    pub(crate) fn len(&self) -> usize {
        self.names.len()
    }

    /// The names of the predictors other than time.
    pub(crate) fn column_names(&self) -> &[String] {
        &self.names[usize::from(self.clock.is_some())..]
    }

    /// How much of a [`RegressionData`]'s column makes one of the user's units. Time is counted in ticks.
    pub(crate) fn unit(&self, predictor: usize) -> f64 {
        match self.clock {
            Some(clock) if predictor == 0 => clock.unit() as f64,
            _ => 1.0,
        }
    }

    pub(crate) fn points(&self) -> Points {
        Points { clock: self.clock, ..Points::of(1..1 + self.len() - usize::from(self.clock.is_some())) }
    }

    /// The window, with its times counted from its oldest record in `buffer`.
    #[inline]
    pub(crate) fn frame<'a>(&self, window: &'a Window, buffer: &'a mut Vec<f64>) -> RegressionData<'a> {
        let origin = window.times().first().copied().unwrap_or_default();
        let times = if self.clock.is_some() {
            buffer.resize(window.len(), 0.0);
            vectorized!(_simd => {
                for (elapsed, time) in buffer.iter_mut().zip(window.times()) {
                    *elapsed = time.wrapping_sub(origin) as u64 as f64;
                }
            });
            Some(&buffer[..])
        } else {
            None
        };
        RegressionData { window, origin, times, y: window.column(0), weights: window.weights() }
    }

    /// What the first predictor gains when time is counted from the origin `to` in place of `from`.
    #[inline]
    pub(crate) fn shift(&self, from: i64, to: i64) -> f64 {
        if self.clock.is_none() {
            return 0.0;
        }
        let distance = from.abs_diff(to) as f64;
        if from < to { -distance } else { distance }
    }

    /// Puts the predictors at `time`, counted from `origin`, and `values` into `point`.
    #[inline]
    pub(crate) fn locate(&self, origin: i64, time: i64, values: &[f64], point: &mut Vec<f64>) {
        point.clear();
        if self.clock.is_some() {
            point.push(self.shift(time, origin));
        }
        point.extend_from_slice(values);
    }

    /// Calls `answer` with the predictors of a record, or of each point once `rows` echo it.
    #[inline]
    pub(crate) fn each(
        &self,
        question: Question<'_>,
        origin: i64,
        point: &mut Vec<f64>,
        rows: &mut Rows,
        mut answer: impl FnMut(&[f64], &mut Rows),
    ) {
        if let Question::Record(sample) = question {
            self.locate(origin, sample.time, &sample.values[1..], point);
            answer(point, rows);
            return;
        }
        let shape = self.points();
        for numbers in shape.split(question.points()) {
            let (time, values) = shape.echo(numbers, rows);
            self.locate(origin, time.unwrap_or(origin), values, point);
            answer(point, rows);
        }
    }
}

/// The columns of a regression. A fit may put its own response and weights in place of the window's.
#[derive(Clone, Copy)]
pub(crate) struct RegressionData<'a> {
    pub(crate) window: &'a Window,
    /// The time from which the first predictor counts, if that is time.
    pub(crate) origin: i64,
    times: Option<&'a [f64]>,
    pub(crate) y: &'a [f64],
    pub(crate) weights: Option<&'a [f64]>,
}

impl<'a> RegressionData<'a> {
    /// The window's first column as the response, and the others as predictors.
    #[cfg(test)]
    pub(crate) fn of_columns(window: &'a Window) -> Self {
        Self { window, origin: 0, times: None, y: window.column(0), weights: window.weights() }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.y.len()
    }

    #[inline]
    pub(crate) fn x(&self, predictor: usize) -> &'a [f64] {
        match self.times {
            Some(times) if predictor == 0 => times,
            Some(_) => self.window.column(predictor),
            None => self.window.column(predictor + 1),
        }
    }

    /// Whether this predictor is time, and so ascends.
    #[inline]
    pub(crate) fn is_time(&self, predictor: usize) -> bool {
        predictor == 0 && self.times.is_some()
    }

    #[inline]
    pub(crate) fn weight(&self, record: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[record])
    }

    pub(crate) fn with_y(self, y: &'a [f64]) -> Self {
        Self { y, ..self }
    }

    pub(crate) fn with_weights(self, weights: &'a [f64]) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// Puts one record's predictors into `point`.
    #[inline]
    pub(crate) fn gather(&self, record: usize, point: &mut Vec<f64>) {
        point.clear();
        let count = self.window.dimensions() - usize::from(self.times.is_none());
        point.extend((0..count).map(|predictor| self.x(predictor)[record]));
    }

    /// The total weight, and the effective number of records, `(Σw)² / Σw²`.
    pub(crate) fn mass(&self) -> (f64, f64) {
        let Some(weights) = self.weights else { return (self.len() as f64, self.len() as f64) };
        let total = self.powers(weights, 0.0)[0];
        (total, total / dot(weights, weights) * total)
    }

    /// The weighted mean of a column of this length, which is exact if the column is flat.
    pub(crate) fn mean(&self, column: &[f64]) -> f64 {
        let Some(anchor) = (0..self.len()).find(|&record| self.weight(record) > 0.0) else { return 0.0 };
        let [total, first, _] = self.powers(column, column[anchor]);
        column[anchor] + first / total
    }

    /// A predictor's unbiased weighted standard deviation, or the [`flat_spread`] where that is 0.
    pub(crate) fn deviation(&self, predictor: usize) -> f64 {
        let mean = self.mean(self.x(predictor));
        let [total, _, scatter] = self.powers(self.x(predictor), mean);
        let variance = scatter / (total - total / self.mass().1);
        if variance.is_normal() && variance > 0.0 { variance.sqrt() } else { flat_spread(mean) }
    }

    /// `Σ w (x - origin)ᵏ` for k = 0, 1, 2.
    pub(crate) fn powers(&self, column: &[f64], origin: f64) -> [f64; 3] {
        vectorized!(simd => {
            let [mut total, mut first, mut second] = [splat(simd, 0.0); 3];
            for at in (0..column.len()).step_by(LANES) {
                let offset = load(simd, column, at, origin) - origin;
                let weighted = match self.weights {
                    Some(weights) => {
                        let weight = load(simd, weights, at, 0.0);
                        total += weight;
                        weight * offset
                    }
                    None => offset,
                };
                first += weighted;
                second = weighted.mul_add(offset, second);
            }
            let total = if self.weights.is_some() { total.reduce_sum() } else { column.len() as f64 };
            [total, first.reduce_sum(), second.reduce_sum()]
        })
    }
}
