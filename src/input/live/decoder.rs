//! Turns messages into readings. Nothing that a message holds can stop the job.
//!
//! Each message may have a format of its own. A layout is inferred for each [shape](Body::shape) of
//! line, and is cached for later lines of that shape.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use unicode_normalization::UnicodeNormalization;

use super::body::{Body, is_blank_or_comment};
use super::delivery::Message;
use super::dialect::{Dialect, precision_of};
use super::{PostSyntax, Precision};
use crate::input::cells::{TimeFormat, Times};
use crate::input::infer::{Doubts, MessageLayout, NameAsKey, message_layout, unread_fields};
use crate::input::layout::{Layout, excerpt, reject_row};
use crate::input::metrics::UnmatchedOptions;
use crate::input::syntax::{Lines, RawLine, Syntax};
use crate::input::text::too_long;
use crate::input::{InputOptions, ResolvedColumns, Samples, metrics};
use crate::record::{Batch, BatchBuilder, Head, Origin};
use crate::{Clock, Reason, Reject, limits};

/// The cached layouts hold at most about so many columns between them.
const MAX_CACHED_COLUMNS: usize = 1 << 16;
/// A time of arrival further ahead of this machine's clock is not taken on trust.
const MAX_CLOCK_SKEW_NANOS: i64 = 60_000_000_000;

pub(super) struct Decoder {
    /// The options as the user gave them, without the job's columns.
    options: InputOptions,
    columns: ResolvedColumns,
    /// The dialect of the latest message, and the precision that its sender stated.
    dialect: Dialect,
    precision: Option<Precision>,
    /// The cached layouts, by the shape of the lines that they read.
    layouts: HashMap<(u64, NameAsKey, Option<Precision>), Arc<MessageLayout>>,
    /// The layout of posted metrics, once there have been any.
    metrics_layout: Option<(Layout, UnmatchedOptions)>,
    doubts: Doubts,
    cached_columns: usize,
    hasher: RandomState,
    /// The time of the machine's clock when the batch was begun.
    pub(super) now: i64,
}

/// What some consecutive lines of a message gave.
struct ParsedLines {
    /// The layout that read them. Without one, they are all rejects.
    layout: Option<Arc<MessageLayout>>,
    batch: Batch,
}

impl Decoder {
    pub(super) fn new(options: InputOptions, columns: ResolvedColumns) -> Self {
        Self {
            dialect: Dialect::new(&options, &columns, None),
            precision: None,
            metrics_layout: None,
            doubts: Doubts::default(),
            options,
            columns,
            layouts: HashMap::default(),
            cached_columns: 0,
            hasher: RandomState::default(),
            now: 0,
        }
    }

    /// Adds a message's records and rejects, or nothing if it is unreadable as a whole.
    pub(super) fn decode(
        &mut self,
        source: u32,
        message: Message<'_>,
        syntax: Option<PostSyntax>,
        builder: &mut BatchBuilder,
    ) -> Result<(), String> {
        if precision_of(syntax) != self.precision {
            self.precision = precision_of(syntax);
            self.dialect = Dialect::new(&self.options, &self.columns, self.precision);
        }
        let body = Body::new(message, syntax, &self.options)?;
        let parts = if body.syntax == Syntax::Metrics {
            let layout = self.layout(&body, 0, body.rows(), message.name_as_key)?;
            vec![ParsedLines {
                batch: layout.layout.parse(body.rows(), body.data_line),
                layout: Some(layout),
            }]
        } else if body.syntax.delimiter().is_some() {
            Vec::from_iter(self.parse_table(&body, &message)?)
        } else {
            self.parse_named_fields(&body, &message)
        };
        let mut appender = self.appender(source, message, builder);
        for ParsedLines { layout, batch } in parts {
            appender.append(layout.as_deref(), batch);
        }
        Ok(())
    }

    /// Adds the records and rejects of the posted `samples`, or nothing if the job cannot take any.
    pub(super) fn read_samples(
        &mut self,
        source: u32,
        samples: &Samples,
        builder: &mut BatchBuilder,
    ) -> Result<(), String> {
        if !self.columns.dated {
            return Err("a sample's time is a date, and the job's times are not".into());
        }
        let (layout, unmatched) = match &mut self.metrics_layout {
            Some(layout) => layout,
            unset => {
                let times = Times { format: TimeFormat::Dates(None), zone: None, year: None };
                let layout = metrics::layout(source, Some(times), &self.dialect.options);
                let layout = layout.map_err(|error| error.to_string())?;
                let unmatched = UnmatchedOptions::new(&layout);
                unset.insert((layout, unmatched))
            }
        };
        let dropped_before = builder.batch.counters.dropped;
        samples.read(layout, builder);
        let warnings = unmatched.follow(samples, builder.batch.counters.dropped - dropped_before);
        self.warn(warnings);
        Ok(())
    }

    fn warn(&self, warnings: Vec<String>) {
        if let Some(unread) = &self.options.unread {
            for warning in warnings {
                unread.warn_once(warning);
            }
        }
    }

    /// Keeps a message that is unreadable as a whole as one reject.
    pub(super) fn reject(
        &self,
        source: u32,
        message: Message<'_>,
        problem: &str,
        builder: &mut BatchBuilder,
    ) {
        let mut whole = BatchBuilder::default();
        reject_line(message.body, 1, problem, &mut whole);
        self.appender(source, message, builder).append(None, whole.batch);
    }

    fn appender<'a>(
        &'a self,
        source: u32,
        message: Message<'a>,
        builder: &'a mut BatchBuilder,
    ) -> Appender<'a> {
        let latest_trusted = self.now + MAX_CLOCK_SKEW_NANOS;
        let time_multiple = self.precision.map_or(1, |precision| precision.multiple);
        Appender { source, message, latest_trusted, time_multiple, columns: &self.columns, builder }
    }

    /// Parses delimited rows, which all share one layout. Returns `None` for an empty table.
    fn parse_table(&mut self, body: &Body<'_>, message: &Message<'_>) -> Result<Option<ParsedLines>, String> {
        let Some(first_row) = body.lines().next() else {
            // A post may be an empty table, but a line that names no value is a record without a header.
            let is_empty_table = message.number.is_none() && body.header_has_any(&self.columns.value_names);
            if is_empty_table || message.body.trim_ascii().is_empty() {
                return Ok(None);
            }
            return Err("it has no row under a header; see --header".into());
        };
        let shape = body.shape(first_row, &self.hasher)?;
        let layout = self.layout(body, shape, body.rows(), message.name_as_key)?;
        let batch = layout.parse(message.name, body.rows(), body.data_line);
        if let Some(reject) = batch.rejects.iter().find(|reject| reject.reason == Reason::Fatal) {
            return Err(format!(
                "line {} is another header, with the columns in another order",
                reject.origin.line
            ));
        }
        Ok(Some(ParsedLines { layout: Some(layout), batch }))
    }

    /// Parses JSON or line protocol. Lines of one shape that follow each other are parsed together.
    fn parse_named_fields(&mut self, body: &Body<'_>, message: &Message<'_>) -> Vec<ParsedLines> {
        let rows = body.rows();
        let mut parts = Vec::new();
        // The shape of the lines that are yet to be parsed, and the first of them.
        let mut run: Option<(Result<u64, String>, RawLine<'_>)> = None;
        for line in body.lines() {
            let is_too_long = line.bytes.len() > limits::LINE_BYTES;
            let shape = if is_too_long { Err(too_long()) } else { body.shape(line, &self.hasher) };
            if run.as_ref().is_some_and(|(run_shape, _)| shape.is_ok() && *run_shape == shape) {
                continue;
            }
            if let Some((run_shape, first)) = run.replace((shape, line)) {
                let text = &rows[first.offset..line.offset];
                parts.push(self.parse_run(body, run_shape, text, first.number, message));
            }
        }
        if let Some((run_shape, first)) = run {
            parts.push(self.parse_run(body, run_shape, &rows[first.offset..], first.number, message));
        }
        parts
    }

    /// Parses lines of one shape, or rejects them all if they have no shape or no layout.
    fn parse_run(
        &mut self,
        body: &Body<'_>,
        shape: Result<u64, String>,
        text: &[u8],
        first_line: u64,
        message: &Message<'_>,
    ) -> ParsedLines {
        match shape.and_then(|shape| self.layout(body, shape, text, message.name_as_key)) {
            Ok(layout) => {
                ParsedLines { batch: layout.parse(message.name, text, first_line), layout: Some(layout) }
            }
            Err(problem) => ParsedLines { batch: reject_lines(text, first_line, &problem), layout: None },
        }
    }

    /// The layout for `rows` of this shape, from the cache or newly inferred.
    fn layout(
        &mut self,
        body: &Body<'_>,
        shape: u64,
        rows: &[u8],
        name_as_key: NameAsKey,
    ) -> Result<Arc<MessageLayout>, String> {
        if let Some(layout) = self.layouts.get(&(shape, name_as_key, self.precision)) {
            return Ok(Arc::clone(layout));
        }
        let Dialect { options, columns } = &self.dialect;
        let mut sample = body.sample(rows, options)?;
        let layout = message_layout(&mut sample, options, Some(columns), name_as_key);
        // A wide job reads every field unless some are named, and a table's header shows the user the rest.
        let is_as_wished = body.syntax == Syntax::Metrics
            || (options.wide
                && (options.named_values().next().is_none() || body.syntax.delimiter().is_some()));
        if let Some(unread) = options.unread.as_ref().filter(|_| !is_as_wished) {
            unread
                .report(unread_fields(&sample, layout.as_ref().ok().map(|found| &found.layout)).into_iter());
        }
        let layout = Arc::new(layout.map_err(|error| error.to_string())?);
        if matches!(body.syntax, Syntax::Json | Syntax::LineProtocol) {
            let warnings = self.doubts.about(&sample, &layout.layout, options);
            self.warn(warnings);
        }
        if self.cached_columns > MAX_CACHED_COLUMNS {
            self.cached_columns = 0;
            self.layouts.clear();
        }
        if layout.is_reusable && !sample.rows.is_empty() {
            self.cached_columns += sample.names.len();
            self.layouts.insert((shape, name_as_key, self.precision), Arc::clone(&layout));
        }
        Ok(layout)
    }
}

fn reject_lines(text: &[u8], first_line: u64, problem: &str) -> Batch {
    let mut builder = BatchBuilder::default();
    for line in Lines::new(text, None, first_line, true) {
        if !is_blank_or_comment(line.bytes) {
            reject_line(line.bytes, line.number, problem, &mut builder);
        }
    }
    builder.batch
}

fn reject_line(bytes: &[u8], line: u64, problem: &str, builder: &mut BatchBuilder) {
    let origin = Origin { source: 0, line };
    let reject = match str::from_utf8(bytes) {
        Ok(text) if text.len() > limits::LINE_BYTES => {
            Reject::new(Reason::Malformed, problem, excerpt(text), origin)
        }
        Ok(text) => Reject::new(Reason::Malformed, problem, text, origin),
        Err(_) => {
            let escaped = bytes[..bytes.len().min(limits::LINE_BYTES)].escape_ascii().to_string();
            let detail = if super::schema_registry::is_framed(bytes) { problem } else { "it is not UTF-8" };
            Reject::new(Reason::Encoding, detail, escaped, origin)
        }
    };
    reject_row(builder, reject);
}

/// Appends what one message's lines gave to the epoch's batch, with their origin, and with the key
/// and the time that they lack.
struct Appender<'a> {
    source: u32,
    message: Message<'a>,
    /// The latest time of arrival that a record may be given on trust.
    latest_trusted: i64,
    /// What a numeric time is multiplied by, if it counts minutes or hours.
    time_multiple: i64,
    columns: &'a ResolvedColumns,
    builder: &'a mut BatchBuilder,
}

impl<'a> Appender<'a> {
    fn append(&mut self, layout: Option<&MessageLayout>, batch: Batch) {
        let Batch { keys, readings, owners, orders, rejects, counters, .. } = batch;
        // These counters already include the parser's rejects, which therefore cost no more readings.
        self.builder.batch.counters.add(&counters);
        let mut rejects = rejects.into_iter().peekable();
        for (index, (&owner, &order)) in owners.iter().zip(&orders).enumerate() {
            while let Some(reject) = rejects.next_if(|reject| reject.order < order.into()) {
                self.reject(reject, 0);
            }
            let layout = layout.expect("only a layout gives readings");
            let clock = layout.layout.clock();
            let key = self.key(layout, keys.get(owner));
            let mut reading = readings.get(index);
            reading.head.origin = self.origin(reading.head.origin);
            let pushed = match self.fit_time(&mut reading.head, clock) {
                Ok(()) => self.builder.push(&key, reading),
                Err(problem) => Err((Reason::BadTime, problem.to_owned())),
            };
            if let Err((reason, detail)) = pushed {
                self.reject(Reject::of(excerpt(&key), reading, clock, reason, detail), 1);
            }
        }
        for reject in rejects {
            self.reject(reject, 0);
        }
    }

    /// Gives a reading without a time that of its arrival. Fails if its `clock` does not go with the job's.
    fn fit_time(&mut self, head: &mut Head, clock: Clock) -> Result<(), &'static str> {
        match clock {
            Clock::Positions if self.columns.dated => {
                head.time = self.message.time;
                head.stamped = self.message.time <= self.latest_trusted;
                // The records of one message keep their order, and are no duplicates.
                self.message.time += 1;
                Ok(())
            }
            Clock::Positions if self.columns.clock != clock => {
                Err("it has no time, and the job's times are not dates; see --time and --value")
            }
            Clock::Dates if !self.columns.dated => Err("its time is a date, and the job's times are not"),
            Clock::Numbers { .. } => {
                head.time = head
                    .time
                    .checked_mul(self.time_multiple)
                    .ok_or("its time is too large for its precision")?;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// A reading's key. Where the message's name is the key, `parsed` is empty, or with `--wide` a column's name.
    fn key<'k>(&self, layout: &MessageLayout, parsed: &'k str) -> Cow<'k, str>
    where
        'a: 'k,
    {
        let name = self.message.name;
        if !layout.name_is_key {
            parsed.into()
        } else if !parsed.is_empty() {
            format!("{}/{parsed}", name.nfc()).into()
        } else if name.is_ascii() {
            name.into()
        } else {
            String::from_iter(name.nfc()).into()
        }
    }

    /// Turns a place within the message into one within the job's inputs.
    fn origin(&self, within: Origin) -> Origin {
        Origin { source: self.source, line: self.message.number.unwrap_or(within.line) }
    }

    fn reject(&mut self, mut reject: Reject, readings: u64) {
        reject.origin = self.origin(reject.origin);
        if !self.message.name.is_empty() {
            reject.detail = format!("{} (in a message for {:?})", reject.detail, excerpt(self.message.name));
        }
        self.builder.reject(reject, readings);
    }
}
