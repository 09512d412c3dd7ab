//! What a key says: its rows, its last rows, and its picture.

use super::{Bench, Key};
use crate::record::Figure;
use crate::{Emit, Mark, Panel, Question, Tone};

impl Key {
    #[inline]
    pub(super) fn answer(&self, question: Question<'_>, bench: &mut Bench<'_>) {
        bench.operator.estimator.answer(
            &self.state,
            &self.kept.window,
            question,
            bench.scratch,
            &mut bench.results.rows,
        );
    }

    /// Answers from the window as it stands, at the time of its newest record unless the estimator
    /// dates its rows.
    pub(in crate::engine) fn ask(&self, question: Question<'_>, bench: &mut Bench<'_>) {
        let window = self.latest_window();
        let Some(last) = window.len().checked_sub(1) else { return };
        let newest = window.get(last, bench.values);
        let time = newest.time;
        bench.results.rows.about(newest.values);
        self.answer(question, bench);
        bench.stamp(time, self.kept.places);
        let mut end = bench.results.heads.len();
        for (start, time) in bench.results.rows.take_dates().into_iter().rev() {
            bench.results.heads[start..end].iter_mut().for_each(|head| head.time = time);
            end = start;
        }
    }

    /// Writes the rows that follow a key's last record.
    pub(in crate::engine) fn conclude(&mut self, bench: &mut Bench<'_>) {
        if std::mem::replace(&mut self.kept.concluded, true) {
            return;
        }
        match (&bench.operator.points, self.kept.score.take()) {
            (Some(points), _) => self.ask(Question::Points(points), bench),
            (None, Some(score)) => {
                for row in score.iter() {
                    bench.results.rows.about(row.values);
                    bench.results.rows.push(row.status.clone(), row.cells.iter().cloned());
                }
                bench.stamp(self.newest().unwrap_or_default(), self.kept.places);
            }
            (None, None) if bench.operator.emit == Emit::Last => self.ask(Question::Window, bench),
            (None, None) => {}
        }
    }

    #[inline]
    pub(super) fn note(&mut self, time: i64, values: &[f64], bench: &mut Bench<'_>) {
        if let Some(trace) = &mut self.trace {
            values.clone_into(bench.values);
            bench.operator.estimator.trace(&self.state, bench.values);
            trace.push(time, bench.values);
        }
    }

    /// Adds the key's figure, if it is to be drawn.
    pub(in crate::engine) fn draw(&self, bench: &mut Bench<'_>) {
        let (operator, Some(trace)) = (bench.operator, &self.trace) else { return };
        let mut panels = operator.estimator.draw(&self.state, &self.kept.window, trace, bench.scratch);
        if panels.is_empty() {
            let series = |(column, name)| {
                Panel::over_time(name).with("", Tone::Data, Mark::Line(trace.overview(column)))
            };
            panels.extend(operator.schema.values.iter().enumerate().map(series));
        }
        let key = bench.results.keys.get(bench.key).to_owned();
        bench.results.figures.push(Figure { order: self.kept.first, key, panels });
    }
}
