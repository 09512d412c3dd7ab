//! A key as standing queries see it. Nothing here changes its state.

use kernelflow_operators::steering::AlertDetails;

use super::Key;
use super::steering::SILENCED;
use crate::engine::Silences;
use crate::engine::erased::Opaque;
use crate::{
    Alert, Answers, Capability, Cell, Column, Distribution, Operator, Panel, Question, Rows, Status, Texts,
    Trace, Window,
};

pub(crate) struct KeyView<'a> {
    pub(crate) name: &'a str,
    pub(crate) operator: &'a Operator,
    pub(crate) window: &'a Window,
    key: &'a Key,
    /// Whether its newest record lies in a silence.
    is_silenced: bool,
    scratch: &'a mut Opaque,
}

impl<'a> KeyView<'a> {
    pub(in crate::engine) fn new(
        name: &'a str,
        key: &'a Key,
        operator: &'a Operator,
        silences: &Silences,
        scratch: &'a mut Opaque,
    ) -> Self {
        let end = |newest| silences.end(newest, name, &operator.schema, key.tags());
        let is_silenced = !silences.is_empty() && key.newest().and_then(end).is_some();
        Self { name, operator, window: &key.window, key, is_silenced, scratch }
    }

    pub(crate) fn tags(&self) -> Texts<'a> {
        self.key.tags()
    }

    /// The digits after the point of the newest record's time.
    pub(crate) fn places(&self) -> u8 {
        self.key.places
    }

    /// The time of a record that has jumped ahead, and waits for the key's next.
    pub(crate) fn held_time(&self) -> Option<i64> {
        self.key.reorder.guard.doubt().map(|(time, _)| time)
    }

    /// The estimator's own score for the newest record, if it has one.
    pub(crate) fn anomaly_score(&self) -> Option<f64> {
        if !self.operator.has(Capability::AnomalyScore) {
            return None;
        }
        self.operator.estimator.anomaly_score(&self.key.state, self.window).filter(|score| !score.is_nan())
    }

    /// The key's latest alerts, oldest first.
    pub(crate) fn alerts(&self) -> Vec<Alert<'a>> {
        if !self.operator.has(Capability::Alerts) {
            return Vec::new();
        }
        self.operator.estimator.alerts(&self.key.state)
    }

    pub(crate) fn alert_details(&self, episode: i64) -> Option<AlertDetails<'a>> {
        self.operator.estimator.alert_details(&self.key.state, episode)
    }

    /// The time of the key's newest record, even if that is not in its window.
    pub(crate) fn newest(&self) -> Option<i64> {
        self.key.newest()
    }

    /// What the estimator has yet to learn, in words.
    pub(crate) fn unlearned(&self) -> Vec<String> {
        self.operator.estimator.unlearned(&self.key.state)
    }

    pub(crate) fn open_alert(&self) -> Option<Alert<'a>> {
        self.alerts().pop().filter(|alert| alert.closed.is_none())
    }

    /// A row for each of the next `horizon` steps. There are none unless the estimator forecasts.
    pub(crate) fn forecast(&mut self, horizon: usize) -> Rows {
        let mut rows = Rows::new(self.operator.columns().len());
        if self.operator.has(Capability::Forecast) {
            self.operator.estimator.forecast(&self.key.state, self.window, horizon, self.scratch, &mut rows);
        }
        rows
    }

    /// The target time and the mean of each of the next `horizon` steps that has both.
    pub(crate) fn forecast_means(&mut self, horizon: usize) -> Vec<(i64, f64)> {
        let operator = self.operator;
        let (Some(time), Some(mean)) = (operator.column("target_time"), operator.column("forecast")) else {
            return Vec::new();
        };
        let mut rows = Rows::new(operator.columns().len());
        operator.estimator.forecast_means(&self.key.state, self.window, horizon, self.scratch, &mut rows);
        let mut means = Vec::new();
        for row in rows.iter() {
            if let (&Cell::Time(time), &Cell::Number(mean)) = (&row.cells[time], &row.cells[mean]) {
                means.push((time, mean));
            }
        }
        means
    }

    /// The estimator's own distribution of the key's values, if it has one.
    pub(crate) fn distribution(&self) -> Option<Box<dyn Distribution + 'a>> {
        if !self.operator.has(Capability::Distribution) {
            return None;
        }
        self.operator.estimator.distribution(&self.key.state, self.window)
    }

    /// The readings that a value column is judged against, if those are not the window's.
    pub(crate) fn reference_values(&self, column: usize) -> Option<&'a [f64]> {
        self.operator.estimator.reference_values(&self.key.state, column)
    }

    /// The columns and rows that describe the estimator's own mixture, if it has one.
    pub(crate) fn mixture_parameters(&mut self) -> Option<(Vec<Column>, Rows)> {
        self.operator.estimator.mixture_parameters(&self.key.state, self.window, self.scratch)
    }

    /// The estimator's picture of the key, if it can draw one without a trace.
    pub(crate) fn picture(&mut self) -> Vec<Panel> {
        if !self.operator.has(Capability::Picture) || self.window.is_empty() {
            return Vec::new();
        }
        self.operator.estimator.draw(&self.key.state, self.window, &Trace::default(), self.scratch)
    }

    /// The estimator's answer, which has no rows if the window is empty.
    pub(crate) fn answer(&mut self, question: Question<'_>) -> Rows {
        let mut rows = Rows::new(self.operator.columns().len());
        if let Some(last) = self.window.len().checked_sub(1) {
            rows.about(self.window.get(last, &mut Vec::new()).values);
            self.operator.estimator.answer(&self.key.state, self.window, question, self.scratch, &mut rows);
        }
        rows
    }

    /// The estimator's answer about the window or, if it scores records, about the newest.
    pub(crate) fn present(&mut self) -> Rows {
        let window = self.window;
        if self.operator.plan.answers == Answers::Scores && !window.is_empty() {
            self.answer(Question::Record(window.get(window.len() - 1, &mut Vec::new())))
        } else {
            self.answer(Question::Window)
        }
    }

    /// The status of the key's [`present`](Self::present) answer.
    pub(crate) fn status(&mut self) -> Status {
        if self.is_silenced {
            return SILENCED;
        }
        let is_unscored = self.operator.has(Capability::AnomalyScore) && self.anomaly_score().is_none();
        let rowless = if is_unscored || self.window.is_empty() { Status::WARMING_UP } else { Status::OK };
        self.present().iter().next().map_or(rowless, |row| row.status.clone())
    }

    /// Whether the key is warming up. A key that was found warm is not asked again unless its window has shrunk.
    pub(crate) fn is_warming_up(&mut self) -> bool {
        if self.window.len() < self.key.warm_at.get() {
            if self.status() == Status::WARMING_UP {
                return true;
            }
            self.key.warm_at.set(self.window.len());
        }
        false
    }
}
