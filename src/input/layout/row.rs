//! Turns the cells of a row into readings, by their columns' roles.

use std::borrow::Cow;

use kernelflow_operators::labels::{METRIC_NAME, MetricKey};
use unicode_normalization::{UnicodeNormalization, is_nfc};
use wildmatch::WildMatch;

use super::{Layout, Roles, excerpt};
use crate::input::cells::{NumberCell, Numbers, Spelling};
use crate::input::metrics;
use crate::input::shaping::Candidate;
use crate::input::syntax::Syntax;
use crate::record::{
    BatchBuilder, Head, OPERATOR_LABEL, RESULT_PREFIX, Reading, SeriesKind, has_required_values, push_text,
};
use crate::{Reason, Reject, Texts};

/// Why a row or a reading is rejected, and the details.
pub(in crate::input) type RowError = (Reason, String);

/// A row's cells, by the indices of the layout's columns.
pub(in crate::input) trait Row {
    fn text(&self, column: usize) -> Cow<'_, str>;

    fn number(&self, column: usize, numbers: &Numbers) -> NumberCell;

    /// Whether the cell is this very `text`.
    fn is(&self, column: usize, text: &str) -> bool;

    /// The cell's number, be it bare or in its column's own spelling.
    #[inline(always)]
    fn value(&self, column: usize, numbers: &Numbers) -> NumberCell {
        match self.number(column, numbers) {
            NumberCell::Bad => numbers.read_spelled(column, &self.text(column)),
            number => number,
        }
    }
}

/// Collects one batch. Its buffers hold the parts of the current row.
pub(super) struct RowReader<'a> {
    layout: &'a Layout,
    /// The name that is to go before the keys, if there is one.
    name: &'a str,
    /// The kind of every series, unless each has its own.
    kind: SeriesKind,
    pub(super) builder: BatchBuilder,
    key: String,
    values: Vec<f64>,
    texts: String,
}

impl<'a> RowReader<'a> {
    pub(super) fn new(layout: &'a Layout, name: &'a str, builder: BatchBuilder) -> Self {
        let first = layout.roles.values.first().map_or("", |&column| &layout.names[column]);
        Self {
            layout,
            name,
            kind: layout.shaping.kind_of_column(first),
            builder,
            key: String::new(),
            values: Vec::new(),
            texts: String::new(),
        }
    }

    /// Adds the readings of a row whose `head` has its time and its origin. `new_values` are its fields that the
    /// layout lacks, and `line` gives the row as text.
    #[inline]
    pub(super) fn read(
        &mut self,
        row: &(impl Row + ?Sized),
        mut head: Head,
        new_values: &[(String, f64)],
        line: impl Fn() -> String,
    ) -> Result<(), RowError> {
        let Layout { roles, wide, syntax, .. } = self.layout;
        self.read_key(row)?;
        head.kind = self.kind;
        if *syntax == Syntax::Metrics {
            if !self.is_wanted_metric() {
                self.drop_row();
                return Ok(());
            }
            head.kind = self
                .layout
                .shaping
                .kind_of_metric(&self.key, metrics::kind_named(&row.text(metrics::KIND_COLUMN)));
        }
        head.weight = match roles.weight {
            Some(column) => self.read_number(row, column)?,
            None => 1.0,
        };
        if !(roles.texts.is_empty() && roles.tags.is_empty()) {
            self.read_texts(row)?;
        }
        if *wide {
            self.push_wide_row(row, head, new_values, line)
        } else {
            self.push_reading(row, head, &roles.values)
        }
    }

    /// The job's own results are not wanted back, or each would give rise to more.
    fn is_wanted_metric(&self) -> bool {
        let patterns = &self.layout.wanted_metrics;
        let is_result =
            self.key.starts_with(RESULT_PREFIX) && !MetricKey::new(&self.key).get(OPERATOR_LABEL).is_empty();
        let is_named = |pattern: &WildMatch| pattern.matches(&MetricKey::new(&self.key).get(METRIC_NAME));
        !is_result && (patterns.is_empty() || patterns.iter().any(is_named))
    }

    #[inline]
    fn readings_per_row(&self) -> u64 {
        if self.layout.wide { self.layout.roles.values.len().max(1) as u64 } else { 1 }
    }

    /// Notes that the row which is about to be counted is not wanted.
    pub(super) fn drop_row(&mut self) {
        self.builder.batch.counters.dropped += self.readings_per_row();
    }

    /// Whether `--where` keeps the reading of the current key that has a `number` in the column called `field`. If not, it is counted.
    fn keeps(
        &mut self,
        row: &(impl Row + ?Sized),
        field: &str,
        number: NumberCell,
    ) -> Result<bool, RowError> {
        let value = if let NumberCell::Value(value) = number { Some(value) } else { None };
        let is_unreadable = value.is_none() && number != NumberCell::Missing;
        let slash = if self.name.is_empty() || self.key.is_empty() { "" } else { "/" };
        let key = &[self.name, slash, &self.key].concat();
        let reading = Candidate { key, field, value, is_unreadable };
        let is_kept = self.layout.shaping.keeps_reading(row, reading, &self.layout.numbers)?;
        self.builder.batch.counters.dropped += u64::from(!is_kept);
        Ok(is_kept)
    }

    /// Counts a row, with its `reject` if it could not be read.
    #[inline]
    pub(super) fn count(&mut self, reject: Option<Reject>) {
        let readings = self.readings_per_row();
        self.builder.batch.counters.rows += 1;
        self.builder.batch.counters.readings += readings;
        if let Some(reject) = reject {
            self.builder.reject(reject, readings);
        }
    }

    #[inline]
    fn read_key(&mut self, row: &(impl Row + ?Sized)) -> Result<(), RowError> {
        let columns = &self.layout.roles.key;
        self.key.clear();
        for &column in columns {
            let part = row.text(column);
            if part.is_empty() {
                return Err((Reason::BadKey, format!("{:?} is empty", self.layout.names[column])));
            }
            push_key_part(&mut self.key, &part, columns.len() > 1);
        }
        Ok(())
    }

    /// Joins the cells of text and the tags. Accents are composed, as in keys.
    fn read_texts(&mut self, row: &(impl Row + ?Sized)) -> Result<(), RowError> {
        let Layout { names, numbers, roles: Roles { values, texts, tags, .. }, .. } = self.layout;
        self.texts.clear();
        // With no number to give it away, a repeated header would pass for a record.
        if values.is_empty() && texts.iter().all(|&column| row.is(column, &names[column])) {
            return Err((Reason::Malformed, "it is the header again".into()));
        }
        for (index, &column) in texts.iter().chain(tags).enumerate() {
            let is_label = self.layout.syntax == Syntax::Metrics && row.text(column).is_empty();
            let cell =
                &*if is_label { MetricKey::new(&self.key).get(&names[column]) } else { row.text(column) };
            // A tag such as `NA` is taken at its word.
            let is_tag = index >= texts.len();
            let is_missing =
                if is_tag { numbers.is_named_missing(cell) } else { numbers.is_missing_text(cell) };
            if is_missing {
                push_text(&mut self.texts, "", &names[column])?;
            } else if cell.is_ascii() || is_nfc(cell) {
                push_text(&mut self.texts, cell, &names[column])?;
            } else {
                push_text(&mut self.texts, &String::from_iter(cell.nfc()), &names[column])?;
            }
        }
        Ok(())
    }

    /// The number in a column, or NaN if it is missing.
    #[inline(always)]
    fn read_number(&self, row: &(impl Row + ?Sized), column: usize) -> Result<f64, RowError> {
        match row.value(column, &self.layout.numbers) {
            NumberCell::Value(value) => Ok(value),
            NumberCell::Missing => Ok(f64::NAN),
            number => Err(self.refuse_number(&row.text(column), column, number)),
        }
    }

    #[cold]
    fn refuse_number(&self, cell: &str, column: usize, number: NumberCell) -> RowError {
        let problem = match (number, self.layout.numbers.spelling(column)) {
            (NumberCell::Ambiguous, _) => "could be a decimal or thousands; see --decimal".to_owned(),
            (_, Some(Spelling::Unit(unit))) => format!("is not a number in {unit}, as those before it are"),
            _ => "is not a finite number; see --missing".to_owned(),
        };
        (Reason::BadValue, format!("{:?} in {:?} {problem}", excerpt(cell), self.layout.names[column]))
    }

    /// Adds a reading of the current key with the values in these `columns`, or counts it as missing.
    #[inline(always)]
    fn push_reading(
        &mut self,
        row: &(impl Row + ?Sized),
        head: Head,
        columns: &[usize],
    ) -> Result<(), RowError> {
        let layout = self.layout;
        if layout.shaping.judges_readings() {
            let first =
                columns.first().map(|&column| (&*layout.names[column], row.value(column, &layout.numbers)));
            let (field, number) = first.unwrap_or(("", NumberCell::Missing));
            // A field that a device lacks is missing, whatever the condition.
            let is_lacking = layout.wide && number == NumberCell::Missing;
            if !is_lacking && !self.keeps(row, field, number)? {
                return Ok(());
            }
        }
        self.values.clear();
        for &column in columns {
            let value = self.read_number(row, column)?;
            self.values.push(value);
        }
        self.push_values(row, head)
    }

    /// Does the same once the reading's own values are in their buffer.
    #[inline(always)]
    fn push_values(&mut self, row: &(impl Row + ?Sized), head: Head) -> Result<(), RowError> {
        let layout = self.layout;
        for &column in &layout.roles.extra {
            let value = self.read_number(row, column)?;
            self.values.push(value);
        }
        let text_count = layout.roles.texts.len();
        let mut reading = Reading { head, values: &self.values, texts: Texts::new(&self.texts) };
        // A label that comes alone takes the weight of its record.
        if head.weight.is_nan() && layout.wanted.label.is_some() && reading.is_bare_label(text_count) {
            reading.head.weight = 1.0;
        }
        if !reading.head.weight.is_nan()
            && has_required_values(reading, &layout.wanted, text_count, layout.clock())
        {
            return self.builder.push(&self.key, reading);
        }
        self.builder.batch.counters.missing += 1;
        Ok(())
    }

    /// Adds a reading for each value column, whose name ends its key.
    fn push_wide_row(
        &mut self,
        row: &(impl Row + ?Sized),
        head: Head,
        new_values: &[(String, f64)],
        line: impl Fn() -> String,
    ) -> Result<(), RowError> {
        let Layout { names, numbers, roles, shaping, .. } = self.layout;
        let is_no_number =
            |&column: &usize| row.value(column, numbers) == NumberCell::Bad || row.is(column, &names[column]);
        match roles.values.first() {
            None => self.builder.batch.counters.missing += 1,
            // A row without a single number is one reject, or the header again.
            Some(&first) if roles.values.iter().all(is_no_number) => _ = self.read_number(row, first)?,
            Some(_) => {}
        }
        let row_key_len = self.key.len();
        let begin = |reader: &mut Self, name: &str| {
            reader.key.truncate(row_key_len);
            push_key_part(&mut reader.key, name, row_key_len > 0);
            Head { kind: shaping.kind_of_column(name), ..head }
        };
        let end = |reader: &mut Self, pushed: Result<(), RowError>| {
            if let Err((reason, detail)) = pushed {
                reader.builder.reject(Reject::new(reason, detail, excerpt(&line()), head.origin), 1);
            }
        };
        for &column in &roles.values {
            let head = begin(self, &names[column]);
            let pushed = self.push_reading(row, head, &[column]);
            end(self, pushed);
        }
        for (name, value) in new_values {
            self.builder.batch.counters.readings += 1;
            let head = begin(self, name);
            let pushed = self.push_new_value(row, head, name, *value);
            end(self, pushed);
        }
        Ok(())
    }

    fn push_new_value(
        &mut self,
        row: &(impl Row + ?Sized),
        head: Head,
        name: &str,
        value: f64,
    ) -> Result<(), RowError> {
        if !self.keeps(row, name, NumberCell::Value(value))? {
            return Ok(());
        }
        self.values.clear();
        self.values.push(value);
        self.push_values(row, head)
    }
}

/// Accents are composed, so that a name typed on two systems is one key. In a `compound` key, which
/// has several parts, a part's own slashes are escaped.
#[inline]
fn push_key_part(key: &mut String, part: &str, compound: bool) {
    if !key.is_empty() {
        key.push('/');
    }
    if !compound && (part.is_ascii() || is_nfc(part)) {
        key.push_str(part);
        return;
    }
    for c in part.nfc() {
        if compound && (c == '/' || c == '\\') {
            key.push('\\');
        }
        key.push(c);
    }
}
