//! A key as standing queries see it. Nothing here changes its state.

use kernelflow_operators::views;

use super::Key;
use crate::engine::erased::Opaque;
use crate::{Answers, Estimator, Monitor, Operator, Question, Rows, Status, Texts, Window};

pub(crate) struct KeyView<'a> {
    pub(crate) name: &'a str,
    pub(crate) operator: &'a Operator,
    pub(crate) window: &'a Window,
    key: &'a Key,
    scratch: &'a mut Opaque,
}

impl<'a> KeyView<'a> {
    pub(in crate::engine) fn new(
        name: &'a str,
        key: &'a Key,
        operator: &'a Operator,
        scratch: &'a mut Opaque,
    ) -> Self {
        Self { name, operator, window: &key.common.window, key, scratch }
    }

    pub(crate) fn tags(&self) -> Texts<'a> {
        self.key.tags()
    }

    /// The digits after the point of its newest time.
    pub(crate) fn places(&self) -> u8 {
        self.key.common.places
    }

    /// Its state, if the estimator is an `E`.
    pub(crate) fn state<E: Estimator>(&self) -> Option<&'a E::State> {
        self.key.state.downcast_ref().filter(|_| self.operator.estimator::<E>().is_some())
    }

    /// The same, between the estimator and the worker's scratch space.
    pub(crate) fn parts<E: Estimator>(&mut self) -> Option<(&'a E, &'a E::State, &mut E::Scratch)> {
        Some((self.operator.estimator()?, self.state::<E>()?, self.scratch.downcast_mut()?))
    }

    /// There are no rows if the window is empty.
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
        let (window, mut values) = (self.window, Vec::new());
        let newest = window.len().checked_sub(1).filter(|_| self.operator.plan.answers == Answers::Scores);
        self.answer(
            newest.map_or(Question::Window, |newest| Question::Record(window.get(newest, &mut values))),
        )
    }

    /// That of its [`present`](Self::present) answer.
    pub(crate) fn status(&mut self) -> Status {
        let is_unscored = self.state::<Monitor>().is_some_and(|state| views::score(state).is_none());
        let rowless = if is_unscored || self.window.is_empty() { Status::WARMING_UP } else { Status::OK };
        self.present().iter().next().map_or(rowless, |row| row.status.clone())
    }

    /// A key that was found warm is not asked again unless its window has shrunk.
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
