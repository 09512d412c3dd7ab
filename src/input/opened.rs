//! One source whose layout has been settled, ready to be cut into chunks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::cells::DecimalMark;
use super::infer::{self, DateEvidence, Doubt, Sample};
use super::layout::{Layout, joined_time};
use super::options::HeaderLine;
use super::position::Settled;
use super::syntax::{Delimiter, Lines};
use super::text::{BLOCK, Cut, Text};
use super::{InputOptions, Moves, Planned, Position, Progress, Source};
use crate::console::Console;
use crate::error::Error;
use crate::limits;

/// The bytes from which an input's layout is inferred: a little more than the longest line.
const PREFIX: usize = limits::LINE_BYTES + 2;
/// How long a live source gets to fill the prefix before what has come is used.
const PATIENCE: Duration = Duration::from_millis(200);

pub(super) struct Opened {
    pub(super) text: Text,
    pub(super) layout: Arc<Layout>,
    pub(super) live: bool,
    /// It has a header and no rows, so its layout is a guess.
    pub(super) rowless: bool,
    /// It is new, and its times count from 1970.
    pub(super) dated: bool,
    pub(super) position: Position,
}

impl Opened {
    /// Opens `inputs[index]` for the first time. It is `None` if it has no rows and is `optional`.
    pub(super) fn new(
        inputs: &[Planned],
        index: usize,
        options: &InputOptions,
        optional: bool,
        console: &Console,
    ) -> Result<Option<Self>, Error> {
        let Planned { source, id, .. } = &inputs[index];
        let (mut text, options) = start(source, options, console).map_err(Error::io(source))?;
        let live = source.len().is_none();
        let mut deadline = None;
        let (sample, layout) = loop {
            let arrived = text.fill(deadline).map_err(Error::io(source))?;
            let full = text.ended || text.pending().len() >= PREFIX;
            if arrived && !full {
                deadline = deadline.or(live.then(|| Instant::now() + PATIENCE));
                if deadline.is_none_or(|deadline| Instant::now() < deadline) {
                    continue;
                }
            }
            let settled = sample_of(&text, &options).and_then(|sample| {
                if sample.rows.is_empty() && (!full || (optional && sample.start.0 == text.pending().len())) {
                    return Err(Doubt::Empty);
                }
                let mut scan = |columns: &[usize], evidence: &mut _| {
                    scan_dates(inputs, index, columns, &options, evidence)
                };
                infer::layout(&sample, *id, &options, &mut scan).map(|layout| (sample, layout))
            });
            match settled {
                Ok(settled) => break settled,
                Err(Doubt::Empty | Doubt::Early(_)) if !full => deadline = None,
                Err(doubt @ Doubt::Empty) if optional => {
                    console.note(format_args!("{source}: {doubt}"));
                    return Ok(None);
                }
                Err(doubt) => {
                    return Err(Error::Input { name: source.to_string(), problem: doubt.to_string() });
                }
            }
        };

        let first = layout.parse(&text.pending()[sample.start.0..sample.end], sample.start.1);
        // A live feed that pauses after a few records in the wrong order is not a reversed file.
        let newest_first = (text.ended || text.pending().len() >= PREFIX) && infer::is_newest_first(&first);
        console.note(format_args!(
            "{source}: {}{}",
            infer::describe(&sample, &layout),
            if newest_first { "; newest first" } else { "" }
        ));
        infer::warnings(&first)
            .iter()
            .for_each(|warning| console.note(format_args!("{source}: note: {warning}")));
        text.skip(sample.start.0, sample.start.1);
        let (settled, done) = (Arc::new(Settled::of(&layout, newest_first)), text.cursor());
        let position = Position { settled, done, counted: done, replay: None, ended: false };
        let (rowless, dated) = (sample.rows.is_empty(), layout.is_dated(&first));
        Ok(Some(Self { text, layout: Arc::new(layout), live, rowless, dated, position }))
    }

    /// Opens a file where an earlier run left it.
    pub(super) fn resume(
        source: &Source,
        id: u32,
        position: &Position,
        options: &InputOptions,
        console: &Console,
    ) -> Result<Self, Error> {
        let (mut text, _) = start(source, options, console).map_err(Error::io(source))?;
        if !text.seek(position.done).map_err(Error::io(source))? {
            return Err(Error::Refused(format!("{source}: it has been replaced since the job started")));
        }
        console.note(format_args!("{source}: going on from line {}", position.done.line));
        let layout = Arc::new(position.settled.layout(id, options));
        Ok(Self { text, layout, live: false, rowless: false, dated: false, position: position.clone() })
    }

    /// Where it stands. A pipe has no place to come back to, and a guess is not worth keeping.
    pub(super) fn standing(&self) -> Option<(u32, Position)> {
        (!self.live && !self.rowless).then(|| (self.layout.source, self.position.clone()))
    }

    pub(super) fn moves(&self) -> Moves {
        Vec::from_iter(self.standing().map(|(id, position)| (id, Progress::Text(position))))
    }
}

/// A source's text, and the options as they apply to it.
pub(super) fn start(
    source: &Source,
    options: &InputOptions,
    console: &Console,
) -> std::io::Result<(Text, InputOptions)> {
    let (stream, from_parquet) = source.open(options.encoding, console)?;
    let mut options = options.clone();
    if from_parquet {
        (options.delimiter, options.header, options.decimal) =
            (Some(Delimiter::Byte(b',')), Some(HeaderLine::At(1)), Some(DecimalMark::Point));
    }
    // A file can be left at any line, but what has been taken from a pipe must be used.
    let halt = if source.len().is_none() { Arc::clone(&options.halt) } else { Arc::default() };
    Ok((Text::new(stream, halt)?, options))
}

fn sample_of(text: &Text, options: &InputOptions) -> Result<Sample, Doubt> {
    let prefix = &text.pending()[..text.pending().len().min(PREFIX)];
    Sample::take(prefix, text.ended && prefix.len() < PREFIX, options)
}

/// Reads on through this file and then the others until the order of their dates is plain.
fn scan_dates(
    inputs: &[Planned],
    index: usize,
    columns: &[usize],
    options: &InputOptions,
    evidence: &mut DateEvidence,
) -> bool {
    let mut names = None;
    let mut scan = |source: &Source| {
        source.len()?;
        let (mut text, options) = start(source, options, &Console::silent()).ok()?;
        while !text.ended && text.pending().len() < PREFIX {
            text.fill(None).ok()?;
        }
        let Sample { syntax, names: own, fields, start, .. } = sample_of(&text, &options).ok()?;
        (own == *names.get_or_insert_with(|| own.clone())).then_some(())?;
        text.skip(start.0, start.1);
        evidence.interrupt();
        while evidence.verdict().is_none()
            && let Cut::Chunk(chunk) = text.cut(syntax.delimiter(), BLOCK, false, None).ok()?
        {
            let (mut cells, mut buffer) = (Vec::new(), String::new());
            for line in Lines::new(&chunk.bytes, syntax.delimiter(), chunk.line, true)
                .filter_map(|line| str::from_utf8(line.bytes).ok())
            {
                if syntax.split(line, &mut cells, own.len(), |name| fields.get(name).copied()).is_ok() {
                    evidence.add(joined_time(columns, &cells, &mut buffer));
                }
            }
        }
        Some(())
    };
    inputs[index].source.len().is_some()
        && inputs[index..]
            .iter()
            .chain(&inputs[..index])
            .filter(|input| scan(&input.source).is_none())
            .count()
            == 0
}
