//! How far each input has been read, and how it is read, as a checkpoint keeps it.
//!
//! Manifests of every format hold these types as JSON, so a field keeps its saved name, and a new one needs a default.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::cells::{DateOrder, DecimalMark, Numbers, Spelling, TimeFormat, Times};
use super::infer::InferError;
use super::infer::names::{find, find_all};
use super::layout::{Layout, Roles};
use super::metrics;
use super::shaping::{RowKind, Shaping};
use super::syntax::{Delimiter, Syntax};
use super::{Bookmark, ColumnNames, InputOptions, Lineage};
use crate::error::Error;
use crate::place::Place;
use crate::{Clock, Schema};

/// The columns that the job's first input settled for all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ResolvedColumns {
    /// The lists for `--time`, `--key` and `--value`: as they were given, or else as they were inferred.
    pub(super) time: Vec<String>,
    pub(super) key: Vec<String>,
    pub(super) value: Vec<String>,
    /// The value columns that hold words.
    pub(super) worded: Vec<String>,
    /// The names in the schema of the values, the text and the tags.
    #[serde(rename = "names")]
    pub(super) value_names: Vec<String>,
    pub(super) texts: Vec<String>,
    pub(super) tags: Vec<String>,
    pub(super) clock: Clock,
    /// Whether the times count from 1970, so that a record without one can take that of its arrival.
    pub(super) dated: bool,
    pub(super) weighted: bool,
    /// How the first input wrote dates and, with its delimiter, numbers. These hold for messages that leave it open.
    pub(super) date_order: Option<DateOrder>,
    pub(super) decimal: Option<(Delimiter, DecimalMark)>,
    /// The columns that have units, each with the one that it is read in.
    #[serde(default)]
    pub(super) units: Vec<(String, String)>,
    /// Whether the first input had metrics, each a series of its own whatever `--value` names.
    #[serde(default)]
    pub(super) are_metrics: bool,
    /// Whether that is so, or each field is a series. Either way a key may have labels.
    #[serde(default)]
    pub(super) has_labels: bool,
    /// Whether the columns come from a header alone, so that the first input with rows chooses again.
    pub(crate) provisional: bool,
}

impl ResolvedColumns {
    /// What a checkpoint holds for a source that has had no record yet.
    pub(crate) fn unknown() -> Self {
        Self {
            time: Vec::new(),
            key: Vec::new(),
            value: Vec::new(),
            worded: Vec::new(),
            value_names: Vec::new(),
            texts: Vec::new(),
            tags: Vec::new(),
            clock: Clock::Positions,
            dated: false,
            weighted: false,
            date_order: None,
            decimal: None,
            units: Vec::new(),
            are_metrics: false,
            has_labels: false,
            provisional: true,
        }
    }

    /// The columns of a job that begins with metrics. Any other input that follows finds its own time and key.
    pub(super) fn of_metrics(options: &InputOptions, clock: Clock) -> Self {
        let value = vec!["value".to_owned()];
        Self {
            time: options.time.clone(),
            key: options.key.clone(),
            value: if options.wide { options.value.clone() } else { value.clone() },
            value_names: value,
            tags: options.tags(),
            clock,
            dated: clock == Clock::Dates,
            are_metrics: true,
            has_labels: true,
            provisional: false,
            ..Self::unknown()
        }
    }

    /// These columns with only the `values` and the `texts` that one operator reads. So many of the last values are
    /// `extra` ones, which its own options name.
    pub(crate) fn narrowed(mut self, values: &[String], extra: usize, texts: &[String]) -> Self {
        if self.value_names != values || self.texts != texts {
            self.worded.retain(|name| texts.contains(name));
            self.value = [&values[..values.len() - extra], &self.worded].concat();
            self.value_names = values.to_vec();
            self.texts = texts.to_vec();
        }
        self
    }

    pub(crate) fn schema(&self) -> Schema {
        let mut schema = Schema::new(&self.value_names, self.clock);
        schema.weighted = self.weighted;
        schema.texts.clone_from(&self.texts);
        schema.tags.clone_from(&self.tags);
        schema.has_labels = self.has_labels;
        schema.units.clone_from(&self.units);
        schema
    }

    pub(crate) fn column_names(&self) -> ColumnNames {
        ColumnNames { values: self.value_names.clone(), texts: self.texts.clone(), tags: self.tags.clone() }
    }

    /// The columns of values and text that are read, for a message. A `wide` source's values are its series.
    pub(crate) fn describe(&self, wide: bool) -> String {
        let mut names = [&self.value_names[..], &self.texts].concat();
        if wide {
            names[0] =
                if self.value.is_empty() { "every numeric column".to_owned() } else { self.value.join(", ") };
        }
        names.join(", ")
    }
}

/// One of the inputs that a source has been given, now or in an earlier run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedInput {
    pub(crate) place: Place,
    /// How far the input has been read. A pipe has no position, nor has a file that has not been reached.
    pub(crate) position: Option<Position>,
    /// Whether the input is a file that a run set out to read, and that run has not come to its end.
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

impl SavedInput {
    /// Fails if the input has been begun, and lacks a column that these `options` name.
    pub(crate) fn check_columns(&self, options: &InputOptions) -> Result<(), Error> {
        match self.position.as_ref().map(|position| position.layout.layout(0, options)) {
            Some(Err(problem)) => {
                Err(Error::Input { name: self.place.name.clone(), problem: problem.to_string() })
            }
            _ => Ok(()),
        }
    }

    /// Whether a run was stopped when some of the input's records had gone to the keys in their sorted order.
    pub(crate) fn is_being_sorted(&self) -> bool {
        self.position.as_ref().is_some_and(|position| position.replay.is_some())
    }

    pub(crate) fn advance(&mut self, progress: Progress) {
        match progress {
            Progress::Text(position) => {
                self.unread = !position.ended;
                self.position = Some(position);
            }
            Progress::Live(bookmark) => self.bookmark = Some(bookmark),
        }
    }
}

/// A place between two lines of an input's text, after it has been decompressed and decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TextOffset {
    pub(super) offset: u64,
    /// The number of the next line.
    pub(crate) line: u64,
    /// The checksum of all the text before the offset.
    pub(super) xxh3: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Position {
    #[serde(rename = "settled")]
    pub(super) layout: Arc<SavedLayout>,
    /// The records before this cursor have gone to the keys.
    pub(crate) done: TextOffset,
    /// The rows before this cursor are accounted for. Those after `done` are waiting to be sorted.
    pub(super) counted: TextOffset,
    /// How many of the waiting rows have gone to the keys in their sorted order.
    pub(super) replay: Option<SortProgress>,
    /// Whether the input had no more text.
    pub(crate) ended: bool,
    /// For a followed file, which of its generations the position is in.
    #[serde(default)]
    pub(super) lineage: Option<Arc<Lineage>>,
}

impl Position {
    /// The start of another text that is read in the same way, and has no header.
    pub(super) fn rewound(&self) -> Self {
        let start = TextOffset { offset: 0, line: 1, xxh3: xxh3_64(b"") };
        Self { done: start, counted: start, ..self.clone() }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct SortProgress {
    /// The first of the inputs that were sorted together, their number, and this one's place.
    pub(super) group: u32,
    pub(super) members: usize,
    pub(super) place: usize,
    /// How many records have gone to the keys. Only the first input counts them.
    pub(super) readings: u64,
}

/// What was inferred about an input, so that neither its growth nor a later version infers otherwise.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SavedLayout {
    syntax: Syntax,
    pub(super) names: Vec<String>,
    fields: BTreeMap<String, usize>,
    roles: Roles,
    decimal: Option<DecimalMark>,
    time_format: Option<TimeFormat>,
    /// The offset in seconds that the header states.
    offset: Option<i32>,
    #[serde(default)]
    year: Option<i16>,
    #[serde(default)]
    spellings: Vec<(usize, Spelling)>,
    /// The columns that `--derive` added.
    #[serde(default)]
    derived: Vec<usize>,
    pub(super) newest_first: bool,
    /// Whether the input is a Parquet file that is read by its columns. Format 1 counted places in one as text.
    #[serde(default)]
    pub(super) is_typed: bool,
}

impl InputOptions {
    /// Names the `columns` that the job has settled on, so that no later input infers others.
    pub(crate) fn adopt(&mut self, columns: &ResolvedColumns) {
        self.time.clone_from(&columns.time);
        self.key.clone_from(&columns.key);
        let given = std::mem::replace(&mut self.value, columns.value.clone());
        self.given_value.get_or_insert(given);
        self.units.clone_from(&columns.units);
        self.worded = Some(columns.worded.clone());
        self.adopted = Some(columns.column_names());
    }

    /// Takes the order of day and month from the latest input that had one.
    pub(crate) fn recall(&mut self, inputs: &[SavedInput]) {
        self.earlier_order =
            inputs.iter().rev().find_map(|input| input.position.as_ref()?.layout.date_order());
    }
}

impl SavedLayout {
    pub(super) fn date_order(&self) -> Option<DateOrder> {
        self.time_format.as_ref()?.date_order()
    }

    /// The number of the input's own columns.
    pub(super) fn width(&self) -> usize {
        self.names.len() - self.derived.len()
    }

    pub(super) fn of(layout: &Layout, newest_first: bool, is_typed: bool) -> Self {
        let zone = layout.times.as_ref().and_then(|times| times.zone.as_ref());
        Self {
            syntax: layout.syntax,
            names: layout.names.clone(),
            fields: layout.fields.clone().into_iter().collect(),
            roles: layout.roles.clone(),
            decimal: layout.numbers.mark,
            time_format: layout.times.as_ref().map(|times| times.format.clone()),
            offset: zone.and_then(|zone| zone.to_fixed_offset().ok()).map(Offset::seconds),
            year: layout.times.as_ref().and_then(|times| times.year),
            spellings: layout.numbers.spellings.clone(),
            derived: layout.derived.clone(),
            newest_first,
            is_typed,
        }
    }

    /// The roles of the columns with these `names` under these `options`, which may name other values and text than those
    /// with which the input was begun.
    fn roles(&self, names: &[String], options: &InputOptions) -> Result<Roles, InferError> {
        let mut roles = self.roles.clone();
        let Some(adopted) = &options.adopted else { return Ok(roles) };
        let named = |columns: &[usize]| Vec::from_iter(columns.iter().map(|&column| names[column].clone()));
        let has_same_values = [named(&roles.values), named(&roles.extra)].concat() == adopted.values;
        if !options.wide && has_same_values && named(&roles.texts) == adopted.texts {
            return Ok(roles);
        }

        let wanted = &options.wanted;
        roles.extra =
            wanted.extra.iter().map(|(option, name)| find(names, name, option)).collect::<Result<_, _>>()?;
        roles.texts =
            Vec::from_iter(wanted.label.as_ref().map(|label| find(names, label, "label")).transpose()?);
        for (option, list) in &wanted.texts {
            roles.texts.extend(find_all(names, std::slice::from_ref(list), option)?);
        }
        let worded = find_all(names, options.worded.as_deref().unwrap_or_default(), "value")?;
        roles.worded = worded.len();
        roles.texts.extend(worded);
        // A wide input whose values are not named keeps the series that it was found to have.
        if !options.value.is_empty() {
            roles.values = find_all(names, &options.value, "value")?;
        }
        roles.values.retain(|column| !roles.texts.contains(column));
        Ok(roles)
    }

    /// The layout for going on with the input that has the index `source`.
    pub(super) fn layout(&self, source: u32, options: &InputOptions) -> Result<Layout, InferError> {
        let stated = self.offset.and_then(|seconds| Offset::from_seconds(seconds).ok()).map(TimeZone::fixed);
        let zone = options.timezone.clone().or(stated);
        let times = self.time_format.clone().map(|format| Times { format, zone, year: self.year });
        if self.syntax == Syntax::Metrics {
            return metrics::layout(source, times, options);
        }

        let mut names = self.names.clone();
        let still_derived =
            Vec::from_iter(Shaping::deriving(&options.shaping, &mut names, RowKind::File)?.derived_columns());
        let roles = self.roles(&names, options)?;
        let mut numbers = Numbers::new(self.decimal, &options.missing);
        numbers.spellings.clone_from(&self.spellings);
        let fields = self.fields.clone().into_iter().collect();
        let layout = Layout::new(
            source,
            self.syntax,
            (names, fields),
            roles,
            (numbers, times),
            RowKind::File,
            options,
        )?;
        let used = layout.used_columns();
        if let Some(&lost) =
            self.derived.iter().find(|column| used.contains(column) && !still_derived.contains(column))
        {
            return Err(InferError::NeedsOption(format!(
                "{:?} came from --derive, which no longer makes it",
                self.names[lost]
            )));
        }
        Ok(Layout { derived: self.derived.clone(), ..layout })
    }
}
