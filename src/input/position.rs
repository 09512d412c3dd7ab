//! How far each input has been read, and how it is read, as a checkpoint keeps it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};

use super::cells::{DateOrder, DecimalMark, Numbers, TimeFormat, Times};
use super::layout::{Layout, Roles};
use super::syntax::{Delimiter, Syntax};
use super::{Bookmark, InputOptions};
use crate::place::Place;
use crate::{Clock, Schema};

/// The columns that the job's first input settled for all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ResolvedColumns {
    pub(super) time: Vec<String>,
    pub(super) key: Vec<String>,
    pub(super) value: Vec<String>,
    /// The value columns that hold words.
    pub(super) worded: Vec<String>,
    /// The names in the schema of the values, the text and the tags.
    pub(super) names: Vec<String>,
    pub(super) texts: Vec<String>,
    pub(super) tags: Vec<String>,
    pub(super) clock: Clock,
    /// Its times count from 1970, so that a record without one can take that of its arrival.
    pub(super) dated: bool,
    pub(super) weighted: bool,
    /// How it wrote dates and, with its delimiter, numbers. They hold for messages that leave it open.
    pub(super) date_order: Option<DateOrder>,
    pub(super) decimal: Option<(Delimiter, DecimalMark)>,
    /// It was made from a header alone, so the first input with rows chooses again.
    pub(crate) provisional: bool,
}

impl ResolvedColumns {
    pub(crate) fn schema(&self) -> Schema {
        let mut schema = Schema::new(&self.names, self.clock);
        schema.weighted = self.weighted;
        (schema.texts, schema.tags) = (self.texts.clone(), self.tags.clone());
        schema
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Input {
    pub(crate) place: Place,
    /// A pipe has none, nor has a file that has not been reached.
    pub(crate) position: Option<Position>,
    /// It is a file that a run set out to read, and that run has not come to its end.
    pub(crate) unread: bool,
    /// A live input has this in place of a position, if it can be read again.
    pub(crate) bookmark: Option<Bookmark>,
}

/// Where an input stands after some work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Progress {
    Text(Position),
    Live(Bookmark),
}

impl Input {
    pub(crate) fn advance(&mut self, progress: Progress) {
        match progress {
            Progress::Text(position) => (self.unread, self.position) = (!position.ended, Some(position)),
            Progress::Live(bookmark) => self.bookmark = Some(bookmark),
        }
    }
}

/// A place between two lines of an input's text, after it has been decompressed and decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub(super) offset: u64,
    /// The number of the next line.
    pub(crate) line: u64,
    /// Of all the text before it.
    pub(super) xxh3: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(super) settled: Arc<Settled>,
    /// The records before it have gone to the keys.
    pub(crate) done: Cursor,
    /// The rows before it are accounted for. Those after `done` are waiting to be sorted.
    pub(super) counted: Cursor,
    /// Some of those have gone to the keys in their sorted order.
    pub(super) replay: Option<Replay>,
    /// It had no more text.
    pub(crate) ended: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Replay {
    /// The first of the inputs that were sorted together, their number, and this one's place.
    pub(super) group: u32,
    pub(super) members: usize,
    pub(super) place: usize,
    /// How many have gone. Only the first input counts them.
    pub(super) readings: u64,
}

/// What was inferred about an input, so that neither its growth nor a later version infers otherwise.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Settled {
    syntax: Syntax,
    names: Vec<String>,
    fields: BTreeMap<String, usize>,
    roles: Roles,
    decimal: Option<DecimalMark>,
    time_format: Option<TimeFormat>,
    /// The offset in seconds that its header states.
    offset: Option<i32>,
    pub(super) newest_first: bool,
}

impl InputOptions {
    pub(super) fn adopt(&mut self, choice: &ResolvedColumns) {
        let ResolvedColumns { time, key, value, worded, .. } = choice.clone();
        (self.time, self.key, self.value, self.worded) = (time, key, value, Some(worded));
    }

    /// Takes the order of day and month from the latest input that had one.
    pub(crate) fn recall(&mut self, inputs: &[Input]) {
        self.earlier_order =
            inputs.iter().rev().find_map(|input| input.position.as_ref()?.settled.date_order());
    }
}

impl Settled {
    pub(super) fn date_order(&self) -> Option<DateOrder> {
        self.time_format.as_ref()?.date_order()
    }

    pub(super) fn of(layout: &Layout, newest_first: bool) -> Self {
        let zone = layout.times.as_ref().and_then(|times| times.zone.as_ref());
        Self {
            syntax: layout.syntax,
            names: layout.names.clone(),
            fields: layout.fields.clone().into_iter().collect(),
            roles: layout.roles.clone(),
            decimal: layout.numbers.mark,
            time_format: layout.times.as_ref().map(|times| times.format.clone()),
            offset: zone.and_then(|zone| zone.to_fixed_offset().ok()).map(Offset::seconds),
            newest_first,
        }
    }

    pub(super) fn layout(&self, source: u32, options: &InputOptions) -> Layout {
        let stated = self.offset.and_then(|seconds| Offset::from_seconds(seconds).ok()).map(TimeZone::fixed);
        Layout {
            source,
            syntax: self.syntax,
            names: self.names.clone(),
            fields: self.fields.clone().into_iter().collect(),
            roles: self.roles.clone(),
            wide: options.wide,
            wanted: options.wanted.clone(),
            numbers: Numbers::new(self.decimal, &options.missing),
            times: self
                .time_format
                .clone()
                .map(|format| Times { format, zone: options.timezone.clone().or(stated) }),
        }
    }
}
