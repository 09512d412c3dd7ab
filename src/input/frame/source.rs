//! The frames and records that a program hands over, one after another, as the inputs of one source.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;

use arrow_schema::DataType;

use super::{Frame, FrameColumn, cell_type};
use crate::Clock;
use crate::error::Error;
use crate::input::cells::TimeFormat;
use crate::input::infer::{self, DateEvidence, RowSample};
use crate::input::layout::{FieldReader, Layout, joined_time};
use crate::input::options::zone;
use crate::input::sorter::Sorter;
use crate::input::{EpochInput, Field, InputOptions, ResolvedColumns};
use crate::record::{Batch, FrameTypes};

/// A source whose columns are settled.
pub(crate) struct FrameSource {
    /// The options, with those columns and perhaps the first frame's time zone.
    pub(crate) options: InputOptions,
    pub(crate) columns: ResolvedColumns,
    pub(crate) types: FrameTypes,
    /// The latest frame's layout, and the number of its own columns.
    latest: Option<(Arc<Layout>, usize)>,
}

/// The rows of some frames that are still to be sent.
pub(crate) struct FrameWork {
    frames: VecDeque<Frame>,
    layout: Arc<Layout>,
    /// The rows that have been cut.
    pub(crate) rows: usize,
    /// What puts the readings in order, if they need that.
    sorter: Option<Sorter>,
    is_newest_first: bool,
    is_merging: bool,
}

fn refusal(problem: impl Display) -> Error {
    Error::Refused(problem.to_string())
}

impl FrameSource {
    /// Settles the columns from the first `frames`. Also gives what was inferred, and any warnings about it.
    pub(crate) fn infer(
        mut options: InputOptions,
        frames: &[Frame],
    ) -> Result<(Self, String, Vec<String>), Error> {
        options.has_whole_keys = true;
        let (sample, mut layout) = layout_of(frames, &options)?;
        let only = |columns: &[usize]| match *columns {
            [column] => frames[0].arrays.get(column).map(|array| array.data_type().clone()),
            _ => None,
        };
        let types = FrameTypes {
            key: only(&layout.roles.key).filter(|_| !layout.wide),
            time: only(&layout.roles.time).map(|time| cell_type(&time).clone()),
        };
        if let Some(DataType::Timestamp(_, Some(name))) = &types.time
            && let Some(times) = &mut layout.times
            && options.timezone.is_none()
        {
            options.timezone = Some(zone(name).map_err(|problem| refusal(format!("{name:?}: {problem}")))?);
            times.zone.clone_from(&options.timezone);
        }
        if options.sort && layout.roles.time.is_empty() {
            return Err(refusal("--sort needs a time column; name one with --time"));
        }
        let first = first_readings(frames, &layout);
        let columns = layout.resolved_columns(&options, layout.is_dated(&first), sample.rows.is_empty());
        let description = infer::describe(&sample, &layout);
        let warnings = [infer::notes(&first), infer::warnings(&sample, &layout, &first, &options)].concat();
        let mut source = Self::new(options, columns, types);
        source.latest = Some((Arc::new(layout), frames[0].names.len()));
        Ok((source, description, warnings))
    }

    /// A source that goes on with these `columns`.
    pub(crate) fn new(mut options: InputOptions, columns: ResolvedColumns, types: FrameTypes) -> Self {
        options.has_whole_keys = true;
        options.adopt(&columns);
        options.earlier_order = columns.date_order;
        if let Clock::Numbers { decimals } = columns.clock {
            options.time_format = Some(TimeFormat::Numbers { decimals });
        }
        Self { options, columns, types, latest: None }
    }

    /// The name of the latest input's column that has the keys, if one alone does.
    pub(crate) fn key_column(&self) -> Option<&str> {
        let (layout, _) = self.latest.as_ref()?;
        match layout.roles.key[..] {
            [column] if !layout.wide => Some(&layout.names[column]),
            _ => None,
        }
    }

    /// Whether it may have more than one key.
    pub(crate) fn has_keys(&self) -> bool {
        self.options.wide || self.columns.key != ["none"]
    }

    /// The layout of rows with these `names`. Unless they are the latest ones, `infer` finds it.
    #[inline]
    fn layout<'a>(
        &mut self,
        names: impl Iterator<Item = &'a str> + Clone,
        infer: impl FnOnce(&InputOptions) -> Result<Layout, Error>,
    ) -> Result<&Arc<Layout>, Error> {
        let is_known = match &self.latest {
            Some((layout, own)) => names.clone().eq(layout.names[..*own].iter().map(String::as_str)),
            None => false,
        };
        if !is_known {
            let layout = infer(&self.options)?;
            if (layout.clock() == Clock::Dates) != (self.columns.clock == Clock::Dates) {
                return Err(refusal(
                    "of these rows and the first, one has dates for times and the other has not",
                ));
            }
            self.latest = Some((Arc::new(layout), names.count()));
        }
        Ok(&self.latest.as_ref().expect("there is a layout by now").0)
    }

    /// The work of reading some `frames`, which have the same columns and at least one row.
    pub(crate) fn work(&mut self, frames: Vec<Frame>) -> Result<FrameWork, Error> {
        let names = frames[0].names.iter().map(String::as_str);
        let layout = Arc::clone(self.layout(names, |options| Ok(layout_of(&frames, options)?.1))?);
        let is_newest_first = infer::is_newest_first(&first_readings(&frames, &layout));
        let mut sorter = (self.options.sort || is_newest_first).then(|| Sorter::new(self.options.sort));
        if let Some(sorter) = &mut sorter {
            sorter.begin_source();
        }
        Ok(FrameWork { frames: frames.into(), layout, rows: 0, sorter, is_newest_first, is_merging: false })
    }

    /// Reads one record, from the name and the cell of each of its columns.
    pub(crate) fn read_record(&mut self, record: &[(&str, Field<'_>)]) -> Result<Batch, Error> {
        let names = || record.iter().map(|&(name, _)| name);
        let mut row = smallvec::SmallVec::<[_; 8]>::from_iter(record.iter().map(|&(_, field)| field));
        let layout = self.layout(names(), |options| {
            let sample =
                RowSample::of_fields(names().map(str::to_owned).collect(), &[row.to_vec()], 0, options);
            infer::layout(&mut sample.map_err(refusal)?, 0, &options.for_typed_cells(), &mut |_, _| false)
                .map_err(refusal)
        })?;
        row.resize(layout.names.len(), Field::Missing);
        let mut reader = FieldReader::new(layout);
        reader.read(&row, 0);
        Ok(reader.finish())
    }
}

impl FrameWork {
    /// The next piece of work, of up to so many `rows`. A frame's first row is its line 1.
    pub(crate) fn next(&mut self, rows: usize) -> Result<Option<EpochInput>, Error> {
        let spill_failed = || Error::io("the temporary file for sorting");
        while self.frames.front().is_some_and(|frame| frame.len == 0) {
            self.frames.pop_front();
        }
        if let Some(frame) = self.frames.front_mut() {
            let (piece, line) = (frame.take_front(rows), 1 + self.rows as u64);
            self.rows += piece.len;
            let work = EpochInput::Rows(piece, line, Arc::clone(&self.layout));
            let Some(sorter) = &mut self.sorter else { return Ok(Some(work)) };
            return Ok(Some(
                sorter.add(work.into_batch(), self.is_newest_first).map_err(spill_failed())?.into(),
            ));
        }
        let Some(sorter) = &mut self.sorter else { return Ok(None) };
        if !std::mem::replace(&mut self.is_merging, true) {
            sorter.begin_merge().map_err(spill_failed())?;
        }
        Ok(sorter.next_batch(rows).map_err(spill_failed())?.map(EpochInput::from))
    }
}

fn layout_of(frames: &[Frame], options: &InputOptions) -> Result<(RowSample, Layout), Error> {
    let names = frames.first().ok_or_else(|| refusal("there is no frame"))?.names.clone();
    let sample = Frame::with_first_rows(frames, |rows| RowSample::of_fields(names, rows, 0, options));
    let mut sample = sample.map_err(refusal)?.map_err(refusal)?;
    let layout = infer::layout(&mut sample, 0, &options.for_typed_cells(), &mut |columns, evidence| {
        frames.iter().all(|frame| add_dates(frame, columns, evidence).is_some())
    });
    Ok((sample, layout.map_err(refusal)?))
}

/// Adds the times in these `columns` of a frame to the `evidence`, until that has a verdict.
fn add_dates(frame: &Frame, columns: &[usize], evidence: &mut DateEvidence) -> Option<()> {
    let parts: Option<Vec<_>> =
        columns.iter().map(|&column| FrameColumn::of(frame.arrays.get(column)?).ok()).collect();
    let (parts, indices) = (parts?, Vec::from_iter(0..columns.len()));
    for row in 0..frame.len {
        if evidence.verdict().is_some() {
            break;
        }
        let cells = Vec::from_iter(parts.iter().map(|part| part.field(row).short_text()));
        evidence.add(joined_time(&indices, &cells, &mut String::new()));
    }
    Some(())
}

/// The readings of the rows that inference looks at, as far as the first frame with rows has them.
fn first_readings(frames: &[Frame], layout: &Layout) -> Batch {
    let Some(frame) = frames.iter().find(|frame| frame.len > 0) else { return Batch::default() };
    frame.clone().take_front(infer::most_sampled_rows(frame.names.len())).parse(layout, 0)
}
