//! A classifier's predictions, beside repeating the last label: by class, by key, and over all.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use kernelflow_operators::evaluation::Hits;

use super::table::{Line, Section, score};
use super::{Report, Table};
use crate::record::Figure;
use crate::{Cell, ColumnKind, Operator, RowView, Status, limits};

const METHODS: [&str; 2] = ["classify", "last_label"];

/// The hits of each method.
type Scores = [Hits; METHODS.len()];

pub(crate) struct LabelReport {
    /// The index of this column. The label's is 0.
    predicted: usize,
    /// Each key's last time and label, and its scores.
    keys: IndexMap<String, (i64, String, Scores), foldhash::fast::RandomState>,
    classes: BTreeMap<String, Scores>,
    /// Rows that had no label or came late.
    unscored: u64,
    /// Some classes have been left out.
    overflowed: bool,
}

impl From<&Operator> for LabelReport {
    fn from(operator: &Operator) -> Self {
        let predicted = operator.column("predicted").expect("a classifier has this column");
        Self {
            predicted,
            keys: IndexMap::default(),
            classes: BTreeMap::new(),
            unscored: 0,
            overflowed: false,
        }
    }
}

fn text(cell: &Cell) -> &str {
    if let Cell::Text(text) = cell { text } else { "" }
}

fn lines(key: &str, time: i64, class: Option<&str>, scores: Scores) -> impl Iterator<Item = Line> {
    METHODS.into_iter().zip(scores).map(move |(method, hits)| {
        let mut cells = vec![class.map_or(Cell::Empty, |class| Cell::Text(class.to_owned().into()))];
        cells.push(Cell::Text(method.into()));
        cells.extend([hits.records(), hits.abstentions()].map(|count| Cell::Integer(count as i64)));
        cells.push(score(hits.recall().filter(|_| class.is_none())));
        cells.extend([hits.precision(), hits.recall(), hits.f1()].map(|share| score(class.and(share))));
        Line { key: key.to_owned(), time, cells }
    })
}

impl Report for LabelReport {
    fn see(&mut self, key: &str, time: i64, row: RowView<'_>) {
        let label = text(&row.cells[0]);
        if label.is_empty() || *row.status == Status::LATE {
            return self.unscored += 1;
        }
        let index = self.keys.get_index_of(key);
        let index = index.unwrap_or_else(|| self.keys.insert_full(key.to_owned(), Default::default()).0);
        let (latest, last_label, scores) = &mut self.keys[index];
        let guesses = [text(&row.cells[self.predicted]), last_label.as_str()];
        if !self.classes.contains_key(label) {
            self.overflowed = self.classes.len() == limits::REPORTED_CLASSES;
            self.classes.extend((!self.overflowed).then(|| (label.to_owned(), Scores::default())));
        }
        for (method, guess) in guesses.into_iter().enumerate() {
            let right = (!guess.is_empty()).then_some(guess == label);
            scores[method].add(right);
            self.classes.get_mut(label).into_iter().for_each(|own| own[method].add(right));
            if right == Some(false) {
                self.classes.get_mut(guess).into_iter().for_each(|other| other[method].add_impostor());
            }
        }
        *latest = time;
        label.clone_into(last_label);
    }

    fn table(&self) -> Result<Table, String> {
        let time = self.keys.values().map(|(time, ..)| *time).max();
        let time = time.ok_or("no record came in time with a label; see --label")?;
        let mut all = Scores::default();
        for (.., scores) in self.keys.values() {
            all.iter_mut().zip(scores).for_each(|(all, own)| all.pool(own));
        }
        let by_key = self.keys.iter().flat_map(|(key, (time, _, scores))| lines(key, *time, None, *scores));
        let by_class = self.classes.iter().flat_map(|(class, scores)| lines("", time, Some(class), *scores));
        let mut columns = Vec::from(["class", "method"].map(|name| (name, ColumnKind::Text)));
        columns.extend(["records", "abstained"].map(|name| (name, ColumnKind::Integer)));
        columns.extend(["accuracy", "precision", "recall", "f1"].map(|name| (name, ColumnKind::Number)));
        let sections = vec![
            Section { by: "key", redundant: self.keys.len() == 1, lines: by_key.collect() },
            Section { by: "class", redundant: false, lines: by_class.collect() },
            Section { by: "all", redundant: false, lines: lines("", time, None, all).collect() },
        ];
        Ok(Table::new(&columns, sections))
    }

    fn warning(&self) -> Option<String> {
        if self.overflowed {
            return Some(format!("only the first {} classes are listed", limits::REPORTED_CLASSES));
        }
        (self.unscored > 0)
            .then(|| format!("{} rows are not scored: they had no label, or came late", self.unscored))
    }

    fn illustrate(&self, _: &mut Vec<Figure>) {}
}
