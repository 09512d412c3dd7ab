//! An operator that takes Arrow's record batches and gives its results as one.
//!
//! [`FrameRunner`] holds the settings. The first rows settle the columns, and from then on a [`Session`] has the keys.

mod asking;
mod folder;
mod saving;
mod session;

use std::ops::ControlFlow;

use arrow_array::RecordBatch;

use super::{JobError, JobOptions, KnownColumns, StagePlan, is_guessed};
use crate::error::Error;
use crate::input::{Field, Frame, FrameSource, InputOptions};
use crate::output::rejects_frame;
use crate::{Operator, Reject, Row};
pub(crate) use folder::saved_flags;
use session::Session;

/// Runs an operator over typed columns, and keeps its keys between calls. Columns are chosen, and rows are read, as they
/// are in a file, so the results have the command's columns and bits.
///
/// ```
/// use std::sync::Arc;
///
/// use kernelflow::Registry;
/// use kernelflow::arrow_array::{ArrayRef, Float64Array, Int32Array, RecordBatch};
///
/// let meters: ArrayRef = Arc::new(Int32Array::from(vec![7, 7, 7, 7]));
/// let volts: ArrayRef = Arc::new(Float64Array::from(vec![229.8, 230.1, 230.0, 260.0]));
/// let frame = RecordBatch::try_from_iter([("meter", meters.clone()), ("volts", volts)])?;
///
/// let mut runner = Registry::default().frame_runner(["density", "--key", "meter"])?;
/// runner.push(&[frame])?;
/// let results = runner.take_results();
/// assert_eq!(&results.rows["key"], &meters);
/// assert_eq!(results.rows["log_density"].null_count(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct FrameRunner {
    plan: StagePlan,
    /// The options of the input, as they were given.
    input: InputOptions,
    job: JobOptions,
    session: Option<Session>,
    /// What the user has yet to be told.
    inferred: Option<String>,
    warnings: Vec<String>,
}

/// What a [`FrameRunner`] has made of its input since it was last asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FrameResults {
    /// The results. They have no columns until those of the input are known.
    pub rows: RecordBatch,
    /// The rows that were not used: `row`, which counts from 0 within its call, `reason`, `detail` and `text`.
    pub rejects: RecordBatch,
    /// The columns that were chosen, in words, if that has just happened.
    pub inferred: Option<String>,
    /// Whatever else may be a mistake.
    pub warnings: Vec<String>,
    /// Why the command would have failed on this input, if it was mostly unusable.
    pub failure: Option<String>,
}

impl From<Error> for JobError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl FrameRunner {
    /// Checks all that can be checked without the columns.
    pub(crate) fn new(plan: StagePlan, input: InputOptions, job: JobOptions) -> Result<Self, Error> {
        job.check()?;
        let known =
            KnownColumns { is_weighted: input.is_weighted(), tags: input.tags(), ..KnownColumns::default() };
        match plan.guess(known, &input) {
            Err(error @ Error::Setting(_)) if !is_guessed(&error) => Err(error),
            _ => Ok(Self { plan, input, job, session: None, inferred: None, warnings: Vec::new() }),
        }
    }

    /// The operator, once the columns are known.
    pub fn operator(&self) -> Option<&Operator> {
        self.session.as_ref().map(|session| &session.runner.operator)
    }

    /// Chooses the columns and the types of keys and times by these `batches`, unless earlier rows have. It learns nothing.
    pub fn settle(&mut self, batches: &[RecordBatch]) -> Result<(), JobError> {
        Ok(self.settle_by(&frames_of(batches)?)?)
    }

    fn settle_by(&mut self, frames: &[Frame]) -> Result<(), Error> {
        if self.session.as_ref().is_some_and(|session| !session.source.columns.provisional) {
            return Ok(());
        }
        let (source, inferred, warnings) = match FrameSource::infer(self.input.clone(), frames) {
            Ok(found) => found,
            // Later rows may show what no rows do.
            Err(_) if frames.iter().all(Frame::is_empty) => return Ok(()),
            Err(error) => return Err(error),
        };
        self.session = Some(Session::new(&self.plan, source, &self.job)?);
        self.inferred = Some(inferred);
        self.warnings.extend(warnings);
        Ok(())
    }

    /// Takes the rows of `batches` that have the same columns. Large ones are shared among timely workers, whose threads have
    /// ended by the time this returns.
    pub fn push(&mut self, batches: &[RecordBatch]) -> Result<(), JobError> {
        self.push_while(batches, |_| ControlFlow::Continue(()))
    }

    /// Does the same, and gives `progress` the number of rows read about ten times a second. If that breaks, the rest are left unread.
    pub fn push_while(
        &mut self,
        batches: &[RecordBatch],
        mut progress: impl FnMut(usize) -> ControlFlow<()>,
    ) -> Result<(), JobError> {
        /// Fewer rows do not repay the start of threads.
        const MIN_SHARED_ROWS: usize = 10_000;
        let frames = frames_of(batches)?;
        self.settle_by(&frames)?;
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let Some(session) = self.session.as_mut().filter(|_| rows > 0) else { return Ok(()) };
        let mut workers = self.job.workers.unwrap_or(1);
        if self.job.workers.is_none() && rows >= MIN_SHARED_ROWS && session.source.has_keys() {
            workers = super::plan::cores();
        }
        // Only one worker can stop at the very row.
        if self.job.strict {
            workers = 1;
        }
        let work = session.source.work(frames)?;
        Ok(session.take_work(work, workers, &mut progress)?)
    }

    /// Takes one record, as the name and the cell of each column, and gives its rows and rejects at once. The columns must
    /// be [settled](Self::settle).
    pub fn push_record(&mut self, record: &[(&str, Field<'_>)]) -> Result<(Vec<Row>, Vec<Reject>), JobError> {
        Ok(self.session()?.take_record(record)?)
    }

    /// Ends the input for now: releases the records held back, and writes each key's last rows. The keys stay.
    pub fn finish(&mut self) -> Result<(), JobError> {
        Ok(self.session.as_mut().map_or(Ok(()), Session::finish)?)
    }

    /// Takes all that the calls so far have given.
    pub fn take_results(&mut self) -> FrameResults {
        let mut results = FrameResults {
            rows: RecordBatch::new_empty(arrow_schema::Schema::empty().into()),
            rejects: rejects_frame(&[]),
            inferred: self.inferred.take(),
            warnings: std::mem::take(&mut self.warnings),
            failure: None,
        };
        if let Some(session) = &mut self.session {
            let summary = std::mem::take(&mut session.reject_log.summary);
            results.rows = session.rows.take();
            results.rejects = rejects_frame(&session.reject_log.kept.replace(Vec::new()).unwrap_or_default());
            results.failure = summary.verdict().err().map(|error| error.to_string());
            if summary.late() > 0 {
                let advice = "see --key, --sort and --lateness";
                results
                    .warnings
                    .push(format!("{} rows came late and have no result; {advice}", summary.late()));
            }
        }
        results
    }

    fn session(&mut self) -> Result<&mut Session, Error> {
        self.session.as_mut().ok_or_else(|| Error::Refused("it has had no rows yet".into()))
    }
}

fn frames_of(batches: &[RecordBatch]) -> Result<Vec<Frame>, Error> {
    let frames = Vec::from_iter(batches.iter().map(Frame::of));
    if frames.windows(2).any(|pair| pair[0].names() != pair[1].names()) {
        return Err(Error::Refused("the batches of one call must have the same columns".into()));
    }
    Ok(frames)
}
