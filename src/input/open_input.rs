//! One file or pipe whose layout is known, ready to be cut into chunks.

use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::cells::DecimalMark;
use super::content::Content;
use super::frame::{Frame, ParquetRows};
use super::infer::{self, DateEvidence, InferError, RowSample};
use super::layout::{Layout, excerpt, joined_time, reject_row};
use super::options::HeaderLine;
use super::position::SavedLayout;
use super::syntax::{Delimiter, Lines};
use super::text::{BLOCK, Chunk, Cut, Text};
use super::{InputLocation, InputOptions, InputProgress, PlannedInput, Position, Progress};
use crate::console::Console;
use crate::error::Error;
use crate::record::{Batch, BatchBuilder, Origin};
use crate::{Reason, Reject, limits};

/// The bytes from which an input's layout is inferred: a little more than the longest line.
const PREFIX_BYTES: usize = limits::LINE_BYTES + 2;
/// How long a live input gets to fill the prefix before what has come is used.
const PREFIX_TIMEOUT: Duration = Duration::from_millis(200);

/// An open input of any kind.
pub(super) type AnyInput = Box<OpenInput<dyn Content>>;

pub(super) struct OpenInput<C: ?Sized = Text> {
    pub(super) layout: Arc<Layout>,
    /// Whether the input may pause and cannot be read again, as a pipe.
    pub(super) is_live: bool,
    /// Whether the input has a header and no rows, so that its layout is a guess.
    pub(super) is_header_only: bool,
    /// Whether the input is new to the job, and its times count from 1970.
    pub(super) is_dated: bool,
    pub(super) position: Position,
    pub(super) content: C,
}

impl OpenInput {
    /// Opens `inputs[index]` for the first time, and infers its layout. Returns `None` if it has no
    /// rows and is `optional`.
    pub(super) fn infer(
        inputs: &[PlannedInput],
        index: usize,
        options: &InputOptions,
        optional: bool,
        console: &Console,
    ) -> Result<Option<AnyInput>, Error> {
        let source = &inputs[index].source;
        if let Some(path) = source.parquet_path().map_err(Error::io(source))? {
            let rows = ParquetRows::open(path, console).map_err(Error::io(source))?;
            return Self::infer_parquet(rows, inputs, index, options, optional, console);
        }
        let (text, options) = open_text(source, options, console).map_err(Error::io(source))?;
        let input = Self::infer_text(text, inputs, index, &options, optional, console)?;
        Ok(input.map(|input| Box::new(input) as AnyInput))
    }

    fn infer_parquet(
        rows: ParquetRows,
        inputs: &[PlannedInput],
        index: usize,
        options: &InputOptions,
        optional: bool,
        console: &Console,
    ) -> Result<Option<AnyInput>, Error> {
        let PlannedInput { source, id, .. } = &inputs[index];
        let refuse =
            |problem: &dyn Display| Error::Input { name: source.to_string(), problem: problem.to_string() };
        let frame = &rows.pending;
        if frame.len == 0 && optional {
            console.note(format_args!("{source}: {}", InferError::NoRows));
            return Ok(None);
        }
        let sample = Frame::with_first_rows(std::slice::from_ref(frame), |first_rows| {
            RowSample::of_fields(frame.names.clone(), first_rows, rows.partitions.len(), options)
        });
        let mut sample = sample.map_err(|error| refuse(&error))?.map_err(|error| refuse(&error))?;
        let layout = infer::layout(&mut sample, *id, &options.for_typed_cells(), &mut |columns, evidence| {
            scan_dates(inputs, index, columns, options, evidence)
        });
        let layout = layout.map_err(|error| refuse(&error))?;
        let first = frame.clone().take_front(sample.rows.len()).parse(&layout, 0);
        let saved = SavedLayout::of(&layout, infer::is_newest_first(&first), true);
        Ok(Some(Box::new(OpenInput::begin(rows, source, (&sample, &first), layout, saved, options, console))))
    }

    /// Does the same for an input whose `text` has been opened.
    pub(super) fn infer_text(
        mut text: Text,
        inputs: &[PlannedInput],
        index: usize,
        options: &InputOptions,
        optional: bool,
        console: &Console,
    ) -> Result<Option<Self>, Error> {
        let source = &inputs[index].source;
        let is_live = source.len().is_none();
        let (sample, layout) = loop {
            fill_prefix(&mut text, is_live).map_err(Error::io(source))?;
            match infer_from_prefix(&text, inputs, index, options, optional) {
                Ok(inferred) => break inferred,
                Err(InferError::NoRows | InferError::NeedsMoreRows(_)) if !has_whole_prefix(&text) => {}
                Err(error @ InferError::NoRows) if optional => {
                    console.note(format_args!("{source}: {error}"));
                    return Ok(None);
                }
                Err(error) => {
                    return Err(Error::Input { name: source.to_string(), problem: error.to_string() });
                }
            }
        };

        let first = layout.parse(&text.pending()[sample.data_offset..sample.end_offset], sample.data_line);
        // A live feed that pauses after a few records in the wrong order is not a reversed file.
        let newest_first = has_whole_prefix(&text) && infer::is_newest_first(&first);
        text.skip(sample.data_offset, sample.data_line);
        let saved = SavedLayout::of(&layout, newest_first, false);
        Ok(Some(Self::begin(text, source, (&sample, &first), layout, saved, options, console)))
    }

    /// Opens a file where an earlier run left it.
    pub(super) fn resume(
        source: &InputLocation,
        id: u32,
        position: &Position,
        options: &InputOptions,
        console: &Console,
    ) -> Result<AnyInput, Error> {
        if let Some(path) = source.parquet_path().map_err(Error::io(source))?
            && position.layout.is_typed
        {
            let rows = ParquetRows::open(path, console).map_err(Error::io(source))?;
            return Ok(Box::new(OpenInput::resume_content(rows, source, id, position, options, console)?));
        }
        let (text, _) = open_text(source, options, console).map_err(Error::io(source))?;
        Ok(Box::new(Self::resume_content(text, source, id, position, options, console)?))
    }
}

impl<C: Content> OpenInput<C> {
    /// An input at its first row. The user is told of the `layout` that a `sample` gave, and of its `first` readings.
    fn begin(
        content: C,
        source: &InputLocation,
        (sample, first): (&RowSample, &Batch),
        layout: Layout,
        saved: SavedLayout,
        options: &InputOptions,
        console: &Console,
    ) -> Self {
        let order = if saved.newest_first { "; newest first" } else { "" };
        console.note(format_args!("{source}: {}{order}", infer::describe(sample, &layout)));
        for note in infer::notes(first) {
            console.note(format_args!("{source}: note: {note}"));
        }
        for warning in infer::warnings(sample, &layout, first, options) {
            console.warn_of_input(format_args!("{source}: {warning}"));
        }
        let start = content.cursor();
        Self {
            is_live: source.len().is_none(),
            is_header_only: sample.rows.is_empty(),
            is_dated: layout.is_dated(first),
            layout: Arc::new(layout),
            position: Position {
                layout: Arc::new(saved),
                done: start,
                counted: start,
                replay: None,
                ended: false,
                lineage: None,
            },
            content,
        }
    }

    /// Goes on from a `position` in a file whose `content` has been opened.
    pub(super) fn resume_content(
        mut content: C,
        source: &InputLocation,
        id: u32,
        position: &Position,
        options: &InputOptions,
        console: &Console,
    ) -> Result<Self, Error> {
        if !content.seek(position.done).map_err(Error::io(source))? {
            return Err(Error::Refused(format!("{source}: it has been replaced since the job started")));
        }
        let layout = position.layout.layout(id, options);
        let layout = layout
            .map_err(|problem| Error::Input { name: source.to_string(), problem: problem.to_string() })?;
        console.note(format_args!("{source}: going on from line {}", position.done.line));
        Ok(Self {
            content,
            layout: Arc::new(layout),
            is_live: false,
            is_header_only: false,
            is_dated: false,
            position: position.clone(),
        })
    }
}

impl<C: Content + ?Sized> OpenInput<C> {
    /// Moves the position past all that has been cut. Rows that wait in a sorter are counted, but not done.
    pub(super) fn advance_position(&mut self, is_sorting: bool) {
        self.position.counted = self.content.cursor();
        self.position.ended = false;
        if !is_sorting {
            self.position.done = self.position.counted;
        }
    }

    /// The input's index and position. A pipe has no place to come back to, and a guess is not worth keeping.
    pub(super) fn resumable_position(&self) -> Option<(u32, Position)> {
        (!self.is_live && !self.is_header_only).then(|| (self.layout.source, self.position.clone()))
    }

    pub(super) fn progress(&self) -> InputProgress {
        Vec::from_iter(self.resumable_position().map(|(id, position)| (id, Progress::Text(position))))
    }
}

/// A batch that rejects the rest of a line that was read before its writer had ended it. The caller has cut that off by itself.
pub(super) fn reject_torn_line(chunk: &Chunk, source: u32) -> Batch {
    let mut builder = BatchBuilder::default();
    let rest = String::from_utf8_lossy(chunk.bytes.trim_ascii());
    if !rest.is_empty() {
        let detail = "it continues a line that an earlier run took, perhaps wrongly, as complete";
        let origin = Origin { source, line: chunk.line };
        reject_row(&mut builder, Reject::new(Reason::Malformed, detail, excerpt(&rest), origin));
    }
    builder.batch
}

/// A source's text, and the options as they apply to it.
pub(super) fn open_text(
    source: &InputLocation,
    options: &InputOptions,
    console: &Console,
) -> io::Result<(Text, InputOptions)> {
    let stream = source.open(options.encoding, console)?;
    let mut options = options.clone();
    if stream.is_parquet {
        options.delimiter = Some(Delimiter::Byte(b','));
        options.header = Some(HeaderLine::At(1));
        options.decimal = Some(DecimalMark::Point);
    }
    // A file can be left at any line, but what has been taken from a pipe must be used.
    let halt = if source.len().is_none() { Arc::clone(&options.halt) } else { Arc::default() };
    Ok((Text::new(stream.text, halt)?, options))
}

fn has_whole_prefix(text: &Text) -> bool {
    text.ended || text.pending().len() >= PREFIX_BYTES
}

/// Waits for more text, and then for the whole prefix. A live input gets only a short while for the rest.
fn fill_prefix(text: &mut Text, is_live: bool) -> io::Result<()> {
    text.fill(None)?;
    let deadline = is_live.then(|| Instant::now() + PREFIX_TIMEOUT);
    while !has_whole_prefix(text) && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        if !text.fill(deadline)? {
            break;
        }
    }
    Ok(())
}

fn sample_prefix(text: &Text, options: &InputOptions) -> Result<RowSample, InferError> {
    let prefix = &text.pending()[..text.pending().len().min(PREFIX_BYTES)];
    RowSample::of_prefix(prefix, text.ended && prefix.len() < PREFIX_BYTES, options)
}

/// Infers the layout of `inputs[index]` from what has come of its `text`.
fn infer_from_prefix(
    text: &Text,
    inputs: &[PlannedInput],
    index: usize,
    options: &InputOptions,
    optional: bool,
) -> Result<(RowSample, Layout), InferError> {
    let mut sample = sample_prefix(text, options)?;
    // A header alone gives a layout only if no rows can follow, and no other input could give a better one.
    let ends_at_header = sample.data_offset == text.pending().len();
    if sample.rows.is_empty() && (!has_whole_prefix(text) || (optional && ends_at_header)) {
        return Err(InferError::NoRows);
    }
    let layout = infer::layout(&mut sample, inputs[index].id, options, &mut |columns, evidence| {
        scan_dates(inputs, index, columns, options, evidence)
    })?;
    Ok((sample, layout))
}

/// Reads on through `inputs[index]` and then the others, until the order of their dates is plain.
/// Returns whether they could all be read.
fn scan_dates(
    inputs: &[PlannedInput],
    index: usize,
    columns: &[usize],
    options: &InputOptions,
    evidence: &mut DateEvidence,
) -> bool {
    if inputs[index].source.len().is_none() {
        return false;
    }
    let mut first_names = None;
    let mut has_read_all = true;
    for input in inputs[index..].iter().chain(&inputs[..index]) {
        has_read_all &=
            scan_file_dates(&input.source, columns, options, &mut first_names, evidence).is_some();
    }
    has_read_all
}

/// `None` if the source is no file, cannot be read, or has other column names than the first did.
fn scan_file_dates(
    source: &InputLocation,
    columns: &[usize],
    options: &InputOptions,
    first_names: &mut Option<Vec<String>>,
    evidence: &mut DateEvidence,
) -> Option<()> {
    source.len()?;
    let (mut text, options) = open_text(source, options, &Console::warnings_only()).ok()?;
    fill_prefix(&mut text, false).ok()?;
    let RowSample { syntax, names, fields, data_offset, data_line, .. } =
        sample_prefix(&text, &options).ok()?;
    if names != *first_names.get_or_insert_with(|| names.clone()) {
        return None;
    }
    text.skip(data_offset, data_line);
    evidence.begin_file();
    while evidence.verdict().is_none()
        && let Cut::Chunk(chunk) = text.cut(syntax.delimiter(), BLOCK, false, None).ok()?
    {
        let mut cells = Vec::new();
        let mut buffer = String::new();
        for line in Lines::new(&chunk.bytes, syntax.delimiter(), chunk.line, true) {
            if let Ok(line) = str::from_utf8(line.bytes)
                && syntax.split(line, &mut cells, names.len(), |name| fields.get(name).copied()).is_ok()
            {
                // A derived column lies beyond these.
                columns.iter().all(|&column| column < cells.len()).then_some(())?;
                evidence.add(joined_time(columns, &cells, &mut buffer));
            }
        }
    }
    Some(())
}
