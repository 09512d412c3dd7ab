//! A monitor's alerts against labelled intervals: by key, and over all.

use std::collections::HashMap;

use kernelflow_operators::evaluation::{Detections, Matcher};
use serde::{Deserialize, Serialize};

use super::Report;
use super::by_key::{ByKey, get_or_insert};
use super::table::{ReportLine, ReportSection, ReportTable, score};
use crate::input::Label;
use crate::record::Figure;
use crate::{Cell, Clock, ColumnKind, Mark, Operator, RowView, Status, Tone, codec};

pub(crate) struct AlertReport {
    score_column: usize,
    state_column: usize,
    /// The clock's ticks in one unit of the reported delay.
    ticks_per_unit: f64,
    /// The labelled intervals of each key. Those under the empty key serve every key that has none.
    labels: HashMap<String, Matcher>,
    keys: ByKey<KeyAlerts>,
}

#[derive(Serialize, Deserialize)]
struct KeyAlerts {
    last_time: i64,
    matcher: Matcher,
}

impl AlertReport {
    /// A report on the rows of a `monitor` operator.
    pub(crate) fn new(operator: &Operator, labels: Vec<Label>) -> Self {
        let mut intervals = HashMap::<_, Vec<_>>::new();
        for Label { key, times } in labels {
            intervals.entry(key).or_default().push(times);
        }
        let decimals = match operator.schema().clock {
            Clock::Dates => 9,
            Clock::Numbers { decimals } => decimals,
            _ => 0,
        };
        Self {
            score_column: operator.column("score").expect("a monitor has this column"),
            state_column: operator.column("state").expect("a monitor has this column"),
            ticks_per_unit: 10f64.powi(decimals.into()),
            labels: intervals.into_iter().map(|(key, intervals)| (key, Matcher::new(intervals))).collect(),
            keys: ByKey::default(),
        }
    }

    fn line(&self, key: &str, time: i64, counts: &Detections) -> ReportLine {
        let integers =
            [counts.records(), counts.intervals, counts.caught, counts.episodes, counts.false_alarms];
        let delay = counts.delay().map(|ticks| ticks / self.ticks_per_unit);
        let scores = [delay, counts.precision(), counts.recall(), counts.f1(), counts.false_share()];
        let cells = integers.map(|count| Cell::Integer(count as i64)).into_iter().chain(scores.map(score));
        ReportLine { key: key.to_owned(), time, cells: cells.collect() }
    }
}

impl Report for AlertReport {
    fn save(&self) -> Vec<u8> {
        codec::to_bytes(&self.keys)
    }

    fn load(&mut self, mut bytes: &[u8]) -> Result<(), codec::Error> {
        self.keys = codec::decode(&mut bytes)?;
        Ok(())
    }

    fn observe(&mut self, key: &str, time: i64, row: RowView<'_>) {
        if *row.status == Status::LATE {
            return;
        }
        let alerts = get_or_insert(&mut self.keys, key, || {
            let labels = self.labels.get(key).or(self.labels.get(""));
            let matcher = labels.cloned().unwrap_or_else(|| Matcher::new(Vec::new()));
            KeyAlerts { last_time: time, matcher }
        });
        // A record without a score is neither an alert nor an all-clear.
        let is_alert = match (&row.cells[self.state_column], &row.cells[self.score_column]) {
            (Cell::Text(state), _) if state == "alert" => Some(true),
            (_, Cell::Empty) => None,
            _ => Some(false),
        };
        alerts.last_time = time;
        alerts.matcher.see(time, is_alert);
    }

    fn table(&self) -> Result<ReportTable, String> {
        let mut all = Detections::default();
        for alerts in self.keys.values() {
            all.pool(alerts.matcher.counts());
        }
        if all.intervals == 0 {
            return Err(
                "no labelled interval holds a record; check the labels' keys, times and time zone".into()
            );
        }
        let time = self.keys.values().map(|alerts| alerts.last_time).max().unwrap_or_default();
        let by_key =
            self.keys.iter().map(|(key, alerts)| self.line(key, alerts.last_time, alerts.matcher.counts()));
        let counts = ["records", "intervals", "caught", "episodes", "false_alarms"];
        let scores = ["delay", "precision", "recall", "f1", "false_share"];
        let columns =
            [counts.map(|name| (name, ColumnKind::Integer)), scores.map(|name| (name, ColumnKind::Number))];
        let sections = vec![
            ReportSection { by: "key", redundant: self.keys.len() == 1, lines: by_key.collect() },
            ReportSection { by: "all", redundant: false, lines: vec![self.line("", time, &all)] },
        ];
        Ok(ReportTable::new(columns.as_flattened(), sections))
    }

    fn warning(&self) -> Option<String> {
        let unknown = self.labels.keys().filter(|key| !key.is_empty() && !self.keys.contains_key(*key));
        let first = unknown.clone().min()?;
        let count = unknown.count();
        Some(format!("the data lacks {count} of the labels' keys, such as {first:?}"))
    }

    fn illustrate(&self, figures: &mut Vec<Figure>) {
        for Figure { key, panels, .. } in figures {
            let (Some(alerts), Some(panel)) = (self.keys.get(key), panels.first_mut()) else { continue };
            let spans =
                alerts.matcher.intervals().iter().map(|times| times.map(|time| time as f64)).collect();
            *panel = panel.clone().with("labelled", Tone::Series(2), Mark::Spans(spans));
        }
    }
}
