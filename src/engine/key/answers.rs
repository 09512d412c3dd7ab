//! What a key says: its rows, its last rows, and its picture.

use super::{Key, KeyContext};
use crate::record::Figure;
use crate::{Emit, Mark, Panel, Question, Tone};

impl Key {
    #[inline]
    pub(super) fn answer(&self, question: Question<'_>, context: &mut KeyContext<'_>) {
        context.operator.estimator.answer(
            &self.state,
            &self.common.window,
            question,
            context.scratch,
            &mut context.results.rows,
        );
    }

    /// Answers from the window as it stands, at the time of its newest record unless the estimator
    /// dates its rows.
    pub(in crate::engine) fn ask(&self, question: Question<'_>, context: &mut KeyContext<'_>) {
        let window = self.latest_window();
        let Some(last) = window.len().checked_sub(1) else { return };
        let newest = window.get(last, context.values);
        let time = newest.time;
        context.results.rows.about(newest.values);
        self.answer(question, context);
        context.stamp(time, self.common.places);
        let mut end = context.results.heads.len();
        for (start, time) in context.results.rows.take_dates().into_iter().rev() {
            context.results.heads[start..end].iter_mut().for_each(|head| head.time = time);
            end = start;
        }
    }

    /// Writes the rows that follow a key's last record.
    pub(in crate::engine) fn conclude(&mut self, context: &mut KeyContext<'_>) {
        if std::mem::replace(&mut self.common.concluded, true) {
            return;
        }
        match (&context.operator.points, self.common.score.take()) {
            (Some(points), _) => self.ask(Question::Points(points), context),
            (None, Some(score)) => {
                for row in score.iter() {
                    context.results.rows.about(row.values);
                    context.results.rows.push(row.status.clone(), row.cells.iter().cloned());
                }
                context.stamp(self.newest().unwrap_or_default(), self.common.places);
            }
            (None, None) if context.operator.emit == Emit::Last => self.ask(Question::Window, context),
            (None, None) => {}
        }
    }

    #[inline]
    pub(super) fn note(&mut self, time: i64, values: &[f64], context: &mut KeyContext<'_>) {
        if let Some(trace) = &mut self.trace {
            values.clone_into(context.values);
            context.operator.estimator.trace(&self.state, context.values);
            trace.push(time, context.values);
        }
    }

    /// Adds the key's figure, if it is to be drawn.
    pub(in crate::engine) fn draw(&self, context: &mut KeyContext<'_>) {
        let (operator, Some(trace)) = (context.operator, &self.trace) else { return };
        let mut panels = operator.estimator.draw(&self.state, &self.common.window, trace, context.scratch);
        if panels.is_empty() {
            let series = |(column, name)| {
                Panel::over_time(name).with("", Tone::Data, Mark::Line(trace.overview(column)))
            };
            panels.extend(operator.schema.values.iter().enumerate().map(series));
        }
        let key = context.results.keys.get(context.key).to_owned();
        context.results.figures.push(Figure { order: self.common.first, key, panels });
    }
}
