//! All that is settled about one input.

mod parser;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::cells::{DateOrder, Numbers, Times};
use super::syntax::Syntax;
use super::{InputOptions, ResolvedColumns};
use crate::record::{Batch, Head};
use crate::{Clock, Inputs};

/// What each column is for, by index.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Roles {
    /// Parts to be joined by spaces.
    pub(super) time: Vec<usize>,
    /// Parts to be joined by slashes.
    pub(super) key: Vec<usize>,
    pub(super) values: Vec<usize>,
    /// Values that the estimator's own options name.
    pub(super) extra: Vec<usize>,
    pub(super) weight: Option<usize>,
    /// The label, the text that the estimator's options name, and last so many `worded` values.
    pub(super) texts: Vec<usize>,
    pub(super) worded: usize,
    pub(super) tags: Vec<usize>,
}

#[derive(Debug)]
pub(crate) struct Layout {
    pub(super) source: u32,
    pub(super) syntax: Syntax,
    pub(super) names: Vec<String>,
    /// The columns of named fields.
    pub(super) fields: HashMap<String, usize>,
    pub(super) roles: Roles,
    pub(super) wide: bool,
    pub(super) wanted: Inputs,
    pub(super) numbers: Numbers,
    /// `None` without a time column.
    pub(super) times: Option<Times>,
}

impl Layout {
    pub(super) fn clock(&self) -> Clock {
        self.times.as_ref().map_or(Clock::Positions, Times::clock)
    }

    pub(super) fn date_order(&self) -> Option<DateOrder> {
        self.times.as_ref()?.format.date_order()
    }

    /// Whether its times count from 1970, as far as its `first` readings show.
    pub(super) fn is_dated(&self, first: &Batch) -> bool {
        self.clock() == Clock::Dates || first.readings.heads.iter().any(Head::is_recent)
    }

    /// Its columns by name, for the inputs that follow it.
    pub(super) fn choice(&self, options: &InputOptions, dated: bool, provisional: bool) -> ResolvedColumns {
        let named =
            |columns: &[usize]| Vec::from_iter(columns.iter().map(|&column| self.names[column].clone()));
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
            names: [if self.wide { vec!["value".to_owned()] } else { named(values) }, named(extra)].concat(),
            clock: self.clock(),
            weighted: weight.is_some(),
            date_order: self.date_order(),
            decimal: self.syntax.delimiter().zip(self.numbers.mark),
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
        buffer.extend((!buffer.is_empty()).then_some(' '));
        buffer.push_str(cells[column].as_ref());
    }
    buffer
}

/// The start of a text that may be very long.
pub(super) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}
