//! Turns messages into readings. Nothing that a message holds can stop the job.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use unicode_normalization::UnicodeNormalization;

use super::PostSyntax;
use super::body::{Body, is_remark};
use super::delivery::{Message, Naming};
use crate::input::infer::{Fit, fit};
use crate::input::layout::excerpt;
use crate::input::syntax::{Line, Lines};
use crate::input::text::too_long;
use crate::input::{InputOptions, ResolvedColumns};
use crate::record::{Batch, BatchBuilder, Origin};
use crate::{Clock, Reason, Reject, limits};

/// The layouts that are kept hold at most so many columns between them.
const KEPT_COLUMNS: usize = 1 << 16;
/// A time of arrival this far ahead of this machine's clock is not taken on trust.
const AHEAD: i64 = 60_000_000_000;

pub(super) struct Decoder {
    /// As the user gave them.
    options: InputOptions,
    choice: ResolvedColumns,
    fits: HashMap<(u64, Naming), Arc<Fit>>,
    kept_columns: usize,
    hasher: RandomState,
    /// The time of the machine's clock when the batch was begun.
    pub(super) now: i64,
}

/// One message on its way into a batch.
struct Unpacking<'a> {
    source: u32,
    message: Message<'a>,
    /// The latest time that a record may be given on trust.
    trusted: i64,
    choice: &'a ResolvedColumns,
    builder: &'a mut BatchBuilder,
}

impl Decoder {
    pub(super) fn new(options: InputOptions, choice: ResolvedColumns) -> Self {
        let (fits, hasher) = Default::default();
        Self { options, choice, fits, kept_columns: 0, hasher, now: 0 }
    }

    /// Adds a message's records and rejects, or nothing if it is unreadable as a whole.
    pub(super) fn decode(
        &mut self,
        source: u32,
        message: Message<'_>,
        syntax: Option<PostSyntax>,
        builder: &mut BatchBuilder,
    ) -> Result<(), String> {
        let body = Body::new(message.body, syntax, &self.options)?;
        let ((rows, first), delimiter) = (body.rows(), body.syntax.delimiter());
        let mut lines = Lines::new(rows, delimiter, first, true).filter(|line| !is_remark(line.bytes));
        let mut parts = Vec::new();
        if delimiter.is_some() {
            let Some(line) = lines.next() else {
                // A post may be an empty table, but a line that names no value is a record without a header.
                let is_empty_table = message.number.is_none() && body.header_has(&self.choice.names);
                let is_lost = !is_empty_table && !message.body.trim_ascii().is_empty();
                return if is_lost {
                    Err("it has no row under a header; see --header".into())
                } else {
                    Ok(())
                };
            };
            let fit = self.fit(&body, body.shape(line, &self.hasher)?, rows, message.naming)?;
            let batch = fit.layout.parse(rows, first);
            if let Some(reject) = batch.rejects.iter().find(|reject| reject.reason == Reason::Fatal) {
                return Err(format!(
                    "line {} is another header, with the columns in another order",
                    reject.origin.line
                ));
            }
            parts.push((Some(fit), batch));
        } else {
            // Lines of one shape that follow each other are parsed together.
            let mut run: Option<(Result<u64, String>, Line<'_>)> = None;
            for line in lines.map(Some).chain([None]) {
                let shape = line.map(|line| match line.bytes.len() > limits::LINE_BYTES {
                    true => Err(too_long()),
                    false => body.shape(line, &self.hasher),
                });
                if let Some((own, start)) =
                    run.take_if(|(own, _)| own.is_err() || shape.as_ref() != Some(own))
                {
                    let text = &rows[start.offset..line.map_or(rows.len(), |line| line.offset)];
                    parts.push(match own.and_then(|own| self.fit(&body, own, text, message.naming)) {
                        Ok(fit) => (Some(Arc::clone(&fit)), fit.layout.parse(text, start.number)),
                        Err(problem) => (None, rejected(text, start.number, &problem)),
                    });
                }
                run = run.or(shape.zip(line));
            }
        }
        let mut unpacking =
            Unpacking { source, message, trusted: self.now + AHEAD, choice: &self.choice, builder };
        parts.into_iter().for_each(|(fit, batch)| unpacking.add(fit.as_deref(), batch));
        Ok(())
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
        Unpacking { source, message, trusted: 0, choice: &self.choice, builder }.add(None, whole.batch);
    }

    fn fit(&mut self, body: &Body<'_>, shape: u64, rows: &[u8], naming: Naming) -> Result<Arc<Fit>, String> {
        if let Some(fit) = self.fits.get(&(shape, naming)) {
            return Ok(Arc::clone(fit));
        }
        let mut sample = body.sample(rows, &self.options)?;
        let fit = fit(&mut sample, &self.options, Some(&self.choice), naming);
        let fit = Arc::new(fit.map_err(|doubt| doubt.to_string())?);
        if self.kept_columns > KEPT_COLUMNS {
            self.kept_columns = 0;
            self.fits.clear();
        }
        if !fit.doubtful && !sample.rows.is_empty() {
            self.kept_columns += sample.names.len();
            self.fits.insert((shape, naming), Arc::clone(&fit));
        }
        Ok(fit)
    }
}

fn rejected(text: &[u8], first: u64, problem: &str) -> Batch {
    let mut builder = BatchBuilder::default();
    for line in Lines::new(text, None, first, true).filter(|line| !is_remark(line.bytes)) {
        reject_line(line.bytes, line.number, problem, &mut builder);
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
            Reject::new(Reason::Encoding, "it is not UTF-8", escaped, origin)
        }
    };
    builder.batch.counters.rows += 1;
    builder.batch.counters.readings += 1;
    builder.reject(reject, 1);
}

impl Unpacking<'_> {
    /// Appends what some of its lines gave, with their origin, and the key and time that they lack.
    fn add(
        &mut self,
        fit: Option<&Fit>,
        Batch { keys, readings, owners, orders, rejects, counters, .. }: Batch,
    ) {
        self.builder.batch.counters.add(&counters);
        let mut rejects = rejects.into_iter().peekable();
        for (index, (&owner, &order)) in owners.iter().zip(&orders).enumerate() {
            while let Some(reject) = rejects.next_if(|reject| reject.order < order.into()) {
                self.reject(reject, 0);
            }
            let (fit, mut reading) = (fit.expect("only a layout gives readings"), readings.get(index));
            let key = self.key(fit, keys.get(owner));
            let (line, clock) = (reading.head.origin, fit.layout.clock());
            reading.head.origin = self.origin(line);
            let timed = match clock {
                Clock::Positions if self.choice.dated => {
                    (reading.head.time, reading.head.stamped) =
                        (self.message.time, self.message.time <= self.trusted);
                    // The records of one message keep their order, and are no duplicates.
                    self.message.time += 1;
                    Ok(())
                }
                Clock::Positions if self.choice.clock != clock => {
                    Err("it has no time, and the job's times are not dates")
                }
                Clock::Dates if !self.choice.dated => Err("its time is a date, and the job's times are not"),
                _ => Ok(()),
            };
            let timed = timed.map_err(|problem| (Reason::BadTime, problem.to_owned()));
            if let Err((reason, detail)) = timed.and_then(|()| self.builder.push(&key, reading)) {
                reading.head.origin = line;
                self.reject(Reject::of(excerpt(&key), reading, clock, reason, detail), 1);
            }
        }
        rejects.for_each(|reject| self.reject(reject, 0));
    }

    /// With `--wide`, `own` is a column's name.
    fn key<'k>(&self, fit: &Fit, own: &'k str) -> Cow<'k, str>
    where
        Self: 'k,
    {
        match (self.message.name, own) {
            _ if !fit.named => own.into(),
            (name, "") if name.is_ascii() => name.into(),
            (name, "") => String::from_iter(name.nfc()).into(),
            (name, _) => format!("{}/{own}", name.nfc()).into(),
        }
    }

    fn origin(&self, Origin { line, .. }: Origin) -> Origin {
        Origin { source: self.source, line: self.message.number.unwrap_or(line) }
    }

    fn reject(&mut self, mut reject: Reject, readings: u64) {
        reject.origin = self.origin(reject.origin);
        if !self.message.name.is_empty() {
            reject.detail = format!("{} (in a message for {:?})", reject.detail, excerpt(self.message.name));
        }
        self.builder.reject(reject, readings);
    }
}
