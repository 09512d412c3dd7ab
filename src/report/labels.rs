//! A classifier's predictions, beside repeating the last label: by class, by key, and over all.

use std::collections::BTreeMap;

use kernelflow_operators::evaluation::Hits;
use serde::{Deserialize, Serialize};

use super::Report;
use super::by_key::{ByKey, get_or_insert};
use super::table::{ReportLine, ReportSection, ReportTable, score};
use crate::{Cell, ColumnKind, Operator, RowView, Status, codec, limits};

const METHODS: [&str; 2] = ["classify", "last_label"];

/// The index of a classifier's column that holds the true label.
const LABEL_COLUMN: usize = 0;

/// The hits of each of the [`METHODS`].
type MethodHits = [Hits; METHODS.len()];

pub(crate) struct LabelReport {
    predicted_column: usize,
    keys: ByKey<KeyLabels>,
    classes: BTreeMap<String, MethodHits>,
    /// The number of rows that had no label or came late.
    unscored: u64,
    /// Some classes have been left out, because there are too many to list.
    overflowed: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct KeyLabels {
    last_time: i64,
    last_label: String,
    hits: MethodHits,
}

impl From<&Operator> for LabelReport {
    fn from(operator: &Operator) -> Self {
        Self {
            predicted_column: operator.column("predicted").expect("a classifier has this column"),
            keys: ByKey::default(),
            classes: BTreeMap::new(),
            unscored: 0,
            overflowed: false,
        }
    }
}

fn text(cell: &Cell) -> &str {
    if let Cell::Text(text) = cell { text } else { "" }
}

/// A line for each method. It gives precision, recall and F1 for one `class`, and accuracy without one.
fn lines(key: &str, time: i64, class: Option<&str>, hits: MethodHits) -> impl Iterator<Item = ReportLine> {
    METHODS.into_iter().zip(hits).map(move |(method, hits)| {
        let mut cells = vec![
            class.map_or(Cell::Empty, |class| Cell::Text(class.to_owned().into())),
            Cell::Text(method.into()),
            Cell::Integer(hits.records() as i64),
            Cell::Integer(hits.abstentions() as i64),
        ];
        let scores = match class {
            Some(_) => [None, hits.precision(), hits.recall(), hits.f1()],
            // Recall over all classes is the accuracy.
            None => [hits.recall(), None, None, None],
        };
        cells.extend(scores.map(score));
        ReportLine { key: key.to_owned(), time, cells }
    })
}

impl Report for LabelReport {
    fn save(&self) -> Vec<u8> {
        codec::to_bytes(&(&self.keys, &self.classes, self.unscored, self.overflowed))
    }

    fn load(&mut self, mut bytes: &[u8]) -> Result<(), codec::Error> {
        (self.keys, self.classes, self.unscored, self.overflowed) = codec::decode(&mut bytes)?;
        Ok(())
    }

    fn observe(&mut self, key: &str, time: i64, row: RowView<'_>) {
        let label = text(&row.cells[LABEL_COLUMN]);
        if label.is_empty() || *row.status == Status::LATE {
            self.unscored += 1;
            return;
        }
        if !self.classes.contains_key(label) {
            if self.classes.len() == limits::REPORTED_CLASSES {
                self.overflowed = true;
            } else {
                self.classes.insert(label.to_owned(), MethodHits::default());
            }
        }
        let labels = get_or_insert(&mut self.keys, key, KeyLabels::default);
        let predictions = [text(&row.cells[self.predicted_column]), labels.last_label.as_str()];
        for (method, predicted) in predictions.into_iter().enumerate() {
            // An empty prediction is an abstention.
            let is_right = if predicted.is_empty() { None } else { Some(predicted == label) };
            labels.hits[method].add(is_right);
            if let Some(true_class) = self.classes.get_mut(label) {
                true_class[method].add(is_right);
            }
            if is_right == Some(false)
                && let Some(predicted_class) = self.classes.get_mut(predicted)
            {
                predicted_class[method].add_false_positive();
            }
        }
        labels.last_time = time;
        label.clone_into(&mut labels.last_label);
    }

    fn table(&self) -> Result<ReportTable, String> {
        let time = self.keys.values().map(|labels| labels.last_time).max();
        let time = time.ok_or("no record came in time with a label; see --label")?;
        let mut all = MethodHits::default();
        for labels in self.keys.values() {
            for (total, hits) in all.iter_mut().zip(&labels.hits) {
                total.pool(hits);
            }
        }
        let by_key =
            self.keys.iter().flat_map(|(key, labels)| lines(key, labels.last_time, None, labels.hits));
        let by_class = self.classes.iter().flat_map(|(class, hits)| lines("", time, Some(class), *hits));
        let mut columns = Vec::from(["class", "method"].map(|name| (name, ColumnKind::Text)));
        columns.extend(["records", "abstained"].map(|name| (name, ColumnKind::Integer)));
        columns.extend(["accuracy", "precision", "recall", "f1"].map(|name| (name, ColumnKind::Number)));
        let sections = vec![
            ReportSection { by: "key", redundant: self.keys.len() == 1, lines: by_key.collect() },
            ReportSection { by: "class", redundant: false, lines: by_class.collect() },
            ReportSection { by: "all", redundant: false, lines: lines("", time, None, all).collect() },
        ];
        Ok(ReportTable::new(&columns, sections))
    }

    fn warning(&self) -> Option<String> {
        if self.overflowed {
            return Some(format!("only the first {} classes are listed", limits::REPORTED_CLASSES));
        }
        (self.unscored > 0)
            .then(|| format!("{} rows are not scored: they had no label, or came late", self.unscored))
    }
}
