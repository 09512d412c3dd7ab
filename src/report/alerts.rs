//! A monitor's alerts against labelled intervals: by key, and over all.

use std::collections::HashMap;

use indexmap::IndexMap;
use kernelflow_operators::evaluation::{Detections, Matcher};

use super::table::{Line, Section, score};
use super::{Report, Table};
use crate::input::Label;
use crate::record::Figure;
use crate::{Cell, Clock, ColumnKind, Mark, Operator, RowView, Status, Tone};

pub(crate) struct AlertReport {
    /// The indices of these columns.
    score: usize,
    state: usize,
    /// The ticks in a unit of delay.
    unit: f64,
    /// The intervals of each key, or under the empty key those of all.
    labels: HashMap<String, Matcher>,
    /// Each key's last time, and its counts.
    keys: IndexMap<String, (i64, Matcher), foldhash::fast::RandomState>,
}

impl AlertReport {
    /// For the rows of a `monitor` operator.
    pub(crate) fn new(operator: &Operator, labels: Vec<Label>) -> Self {
        let mut intervals = HashMap::<_, Vec<_>>::new();
        labels.into_iter().for_each(|Label { key, times }| intervals.entry(key).or_default().push(times));
        let decimals = match operator.schema().clock {
            Clock::Dates => 9,
            Clock::Numbers { decimals } => decimals,
            _ => 0,
        };
        Self {
            score: operator.column("score").expect("a monitor has this column"),
            state: operator.column("state").expect("a monitor has this column"),
            unit: 10f64.powi(decimals.into()),
            labels: intervals.into_iter().map(|(key, intervals)| (key, Matcher::new(intervals))).collect(),
            keys: IndexMap::default(),
        }
    }

    fn line(&self, key: &str, time: i64, counts: &Detections) -> Line {
        let whole = [counts.records(), counts.intervals, counts.caught, counts.episodes, counts.false_alarms];
        let delay = counts.delay().map(|ticks| ticks / self.unit);
        let scores = [delay, counts.precision(), counts.recall(), counts.f1(), counts.false_share()];
        let cells = whole.map(|count| Cell::Integer(count as i64)).into_iter().chain(scores.map(score));
        Line { key: key.to_owned(), time, cells: cells.collect() }
    }
}

impl Report for AlertReport {
    fn see(&mut self, key: &str, time: i64, row: RowView<'_>) {
        if *row.status == Status::LATE {
            return;
        }
        let index = self.keys.get_index_of(key).unwrap_or_else(|| {
            let labels = self.labels.get(key).or(self.labels.get(""));
            let matcher = labels.cloned().unwrap_or_else(|| Matcher::new(Vec::new()));
            self.keys.insert_full(key.to_owned(), (time, matcher)).0
        });
        let alert = match &row.cells[self.state] {
            Cell::Text(state) if state == "alert" => Some(true),
            _ => (!matches!(row.cells[self.score], Cell::Empty)).then_some(false),
        };
        let (last, matcher) = &mut self.keys[index];
        *last = time;
        matcher.see(time, alert);
    }

    fn table(&self) -> Result<Table, String> {
        let mut all = Detections::default();
        self.keys.values().for_each(|(_, matcher)| all.pool(matcher.counts()));
        if all.intervals == 0 {
            return Err(
                "no labelled interval holds a record; check the labels' keys, times and time zone".into()
            );
        }
        let time = self.keys.values().map(|(time, _)| *time).max().unwrap_or_default();
        let by_key = self.keys.iter().map(|(key, (time, matcher))| self.line(key, *time, matcher.counts()));
        let counts = ["records", "intervals", "caught", "episodes", "false_alarms"];
        let scores = ["delay", "precision", "recall", "f1", "false_share"];
        let columns =
            [counts.map(|name| (name, ColumnKind::Integer)), scores.map(|name| (name, ColumnKind::Number))];
        let sections = vec![
            Section { by: "key", redundant: self.keys.len() == 1, lines: by_key.collect() },
            Section { by: "all", redundant: false, lines: vec![self.line("", time, &all)] },
        ];
        Ok(Table::new(columns.as_flattened(), sections))
    }

    fn warning(&self) -> Option<String> {
        let unknown = self.labels.keys().filter(|key| !key.is_empty() && !self.keys.contains_key(*key));
        let (first, count) = (unknown.clone().min()?, unknown.count());
        Some(format!("the data lacks {count} of the labels' keys, such as {first:?}"))
    }

    fn illustrate(&self, figures: &mut Vec<Figure>) {
        for Figure { key, panels, .. } in figures {
            let Some((_, matcher)) = self.keys.get(key).filter(|_| !panels.is_empty()) else { continue };
            let spans = matcher.intervals().iter().map(|times| times.map(|time| time as f64)).collect();
            panels[0] = panels[0].clone().with("labelled", Tone::Series(2), Mark::Spans(spans));
        }
    }
}
