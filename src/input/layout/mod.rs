//! How one input is read: its syntax, the role of each column, and how it writes numbers and times.

mod fields;
mod parser;
mod row;

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::cells::{DateOrder, Numbers, Spelling, Times};
use super::infer::InferError;
use super::shaping::{RowKind, Shaping};
use super::syntax::Syntax;
use super::unread::UnreadFields;
use super::{InputOptions, ResolvedColumns};
use crate::record::{Batch, BatchBuilder, Head};
use crate::{Clock, Inputs, Reject};
pub(super) use fields::FieldReader;
use parser::Parser;
pub(super) use row::{Row, RowError};

/// What each column is for, by index.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Roles {
    /// The parts of the time, to be joined by spaces.
    pub(super) time: Vec<usize>,
    /// The parts of the key, to be joined by slashes.
    pub(super) key: Vec<usize>,
    pub(super) values: Vec<usize>,
    /// Values that the estimator's own options name.
    pub(super) extra: Vec<usize>,
    pub(super) weight: Option<usize>,
    /// The label, the text that the estimator's options name, and last the `worded` values.
    pub(super) texts: Vec<usize>,
    /// How many of the `texts` are value columns that hold words.
    pub(super) worded: usize,
    pub(super) tags: Vec<usize>,
}

#[derive(Debug)]
pub(crate) struct Layout {
    /// The input's index among its source's inputs.
    pub(super) source: u32,
    pub(super) syntax: Syntax,
    pub(super) names: Vec<String>,
    /// The columns of named fields.
    pub(super) fields: HashMap<String, usize>,
    pub(super) roles: Roles,
    /// Whether each value column is a series of its own.
    pub(super) wide: bool,
    /// What the estimator wants.
    pub(super) wanted: Inputs,
    pub(super) numbers: Numbers,
    /// How times are read, if there is a time column.
    pub(super) times: Option<Times>,
    pub(super) shaping: Shaping,
    /// The columns that `--derive` has added to the input's own.
    pub(super) derived: Vec<usize>,
    /// What becomes of a named field that the layout lacks.
    pub(super) new_fields: NewFields,
    /// The metrics that `--value` names, if the rows are samples of metrics and it names any.
    pub(super) wanted_metrics: Vec<WildMatch>,
    pub(super) has_whole_keys: bool,
}

#[derive(Debug)]
pub(super) enum NewFields {
    /// Each that holds a number is a series.
    Read,
    Reported(Arc<UnreadFields>),
    Ignored,
}

impl Layout {
    pub(super) fn new(
        source: u32,
        syntax: Syntax,
        (mut names, fields): (Vec<String>, HashMap<String, usize>),
        roles: Roles,
        (numbers, times): (Numbers, Option<Times>),
        kind: RowKind,
        options: &InputOptions,
    ) -> Result<Self, InferError> {
        let wide = options.wide && kind != RowKind::Metric;
        let new_fields = match &options.unread {
            _ if syntax.delimiter().is_some() || kind != RowKind::File => NewFields::Ignored,
            _ if wide && options.value.is_empty() => NewFields::Read,
            Some(unread) if !wide => NewFields::Reported(Arc::clone(unread)),
            _ => NewFields::Ignored,
        };
        Ok(Self {
            shaping: Shaping::new(&options.shaping, (&mut names, &roles), kind, wide)?,
            source,
            syntax,
            names,
            fields,
            roles,
            wide,
            wanted: options.wanted.clone(),
            numbers,
            times,
            derived: Vec::new(),
            new_fields,
            wanted_metrics: Vec::new(),
            has_whole_keys: options.has_whole_keys,
        })
    }

    /// The columns that have a role or that an expression reads, in order.
    pub(super) fn used_columns(&self) -> Vec<usize> {
        let Roles { time, key, values, extra, weight, texts, tags, .. } = &self.roles;
        let mut used = Vec::from_iter(
            [time, key, values, extra, texts, tags].into_iter().flatten().chain(weight).copied(),
        );
        used.extend(self.shaping.read_columns());
        used.sort_unstable();
        used.dedup();
        used
    }

    /// Reads whole lines, of which the first has the number `first_line`.
    pub(super) fn parse(&self, bytes: &[u8], first_line: u64) -> Batch {
        self.parse_named("", bytes, first_line)
    }

    /// Does the same for a message whose `name` is to go before its keys, as `--where` must know.
    pub(super) fn parse_named(&self, name: &str, bytes: &[u8], first_line: u64) -> Batch {
        Parser::new(self, name).parse(bytes, first_line)
    }

    pub(super) fn clock(&self) -> Clock {
        match &self.times {
            None => Clock::Positions,
            // A metric's time is a number, but is known to be an instant.
            Some(_) if self.syntax == Syntax::Metrics => Clock::Dates,
            Some(times) => times.clock(),
        }
    }

    pub(super) fn date_order(&self) -> Option<DateOrder> {
        self.times.as_ref()?.format.date_order()
    }

    /// Whether the input's times count from 1970, as far as its `first` readings show.
    pub(super) fn is_dated(&self, first: &Batch) -> bool {
        self.clock() == Clock::Dates || first.readings.heads.iter().any(Head::is_recent)
    }

    /// The input's columns by name, for the inputs that follow it.
    pub(super) fn resolved_columns(
        &self,
        options: &InputOptions,
        dated: bool,
        provisional: bool,
    ) -> ResolvedColumns {
        if self.syntax == Syntax::Metrics {
            return ResolvedColumns::of_metrics(options, self.clock());
        }
        let mut units = Vec::new();
        for (column, spelling) in &self.numbers.spellings {
            if let Spelling::Unit(unit) = spelling {
                units.push((self.names[*column].clone(), unit.clone()));
            }
        }
        let named =
            |columns: &[usize]| Vec::from_iter(columns.iter().map(|&column| self.names[column].clone()));
        // An option keeps the words that the user gave, and otherwise names what was inferred.
        let option = |given: &[String], columns: &[usize]| match (given, columns) {
            ([], []) => vec!["none".to_owned()],
            ([], _) => named(columns),
            _ => given.to_vec(),
        };
        let Roles { time, key, values, extra, weight, texts, worded, tags } = &self.roles;
        ResolvedColumns {
            time: option(&options.time, time),
            key: option(&options.key, key),
            // Each wide input brings its own series.
            value: if self.wide { options.value.clone() } else { option(&options.value, values) },
            worded: named(&texts[texts.len() - worded..]),
            texts: named(texts),
            tags: named(tags),
            value_names: [if self.wide { vec!["value".to_owned()] } else { named(values) }, named(extra)]
                .concat(),
            clock: self.clock(),
            weighted: weight.is_some(),
            date_order: self.date_order(),
            decimal: self.syntax.delimiter().zip(self.numbers.mark),
            units,
            are_metrics: false,
            has_labels: self.wide,
            dated,
            provisional,
        }
    }
}

/// The cells of the time columns as one text.
#[inline]
pub(super) fn joined_time<'a>(
    columns: &[usize],
    cells: &'a [impl AsRef<str>],
    buffer: &'a mut String,
) -> &'a str {
    if let [column] = columns {
        return cells[*column].as_ref();
    }
    buffer.clear();
    for &column in columns {
        if !buffer.is_empty() {
            buffer.push(' ');
        }
        buffer.push_str(cells[column].as_ref());
    }
    buffer
}

/// Counts a row that was rejected before it could be split into readings, as one reading.
pub(super) fn reject_row(builder: &mut BatchBuilder, reject: Reject) {
    builder.batch.counters.rows += 1;
    builder.batch.counters.readings += 1;
    builder.reject(reject, 1);
}

/// The start of a text that may be very long.
pub(super) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}
