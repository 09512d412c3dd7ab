//! A frame runner whose columns are settled: its keys, and the way from its input through them to its results.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::dataflow::LentWorkers;
use crate::engine::Plotted;
use crate::error::Error;
use crate::input::{EpochInput, Field, FrameSource, FrameWork};
use crate::job::wiring::BuiltStage;
use crate::job::{JobOptions, StagePlan};
use crate::output::{Consumer, FrameWriter, RejectLog, RenderedResults, RunSummary, Writer};
use crate::record::{Batch, Results};
use crate::report::Report;
use crate::{Reason, Reject, Row, Runner};

/// The rows of an epoch at first and at most. It is sized to take about `EPOCH_TIME`, so that a caller can soon stop.
const FIRST_EPOCH_ROWS: usize = 256;
const MAX_EPOCH_ROWS: usize = 16_384;
const EPOCH_TIME: Duration = Duration::from_millis(100);

type Progress<'a> = &'a mut dyn FnMut(usize) -> ControlFlow<()>;

pub(super) struct Session {
    pub(super) source: FrameSource,
    pub(super) runner: Runner,
    /// The rows that have yet to be taken, unless a `report` sums them up.
    pub(super) rows: FrameWriter,
    pub(super) report: Option<Box<dyn Report>>,
    pub(super) reject_log: RejectLog,
    is_strict: bool,
}

/// Sizes epochs by how long the latest took, and reports progress.
struct Pace<'a> {
    rows: usize,
    most_rows: usize,
    latest_epoch: Instant,
    latest_report: Instant,
    progress: Progress<'a>,
}

impl Pace<'_> {
    /// Notes that an epoch has ended after so many `rows_read` in all, and tells whether to go on.
    fn goes_on(&mut self, rows_read: usize) -> bool {
        let now = Instant::now();
        let took = now - std::mem::replace(&mut self.latest_epoch, now);
        if took > EPOCH_TIME {
            self.rows = self.rows.div_ceil(2);
        } else if took < EPOCH_TIME / 2 {
            self.rows = self.most_rows.min(2 * self.rows);
        }
        if now - self.latest_report < EPOCH_TIME {
            return true;
        }
        self.latest_report = now;
        (self.progress)(rows_read).is_continue()
    }
}

impl Session {
    pub(super) fn new(plan: &StagePlan, source: FrameSource, job: &JobOptions) -> Result<Self, Error> {
        let BuiltStage { stage, report } = plan.stage(source.columns.schema(), None, &source.options, job)?;
        let mut operator = stage.operator;
        operator.plotted = Some(Plotted::default());
        let mut reject_log =
            RejectLog::new(vec!["the frame".into()], None, RunSummary::default(), job.strict, true)?;
        reject_log.kept = Some(Vec::new());
        let rows = FrameWriter::new(operator.schema(), operator.columns(), &source.types);
        Ok(Self { source, runner: Runner::new(&operator), rows, report, reject_log, is_strict: job.strict })
    }

    /// Writes the results of one epoch, which `next` gives for each of so many `workers`.
    fn write(
        (rows, report, reject_log): (&mut FrameWriter, &mut Option<Box<dyn Report>>, &mut RejectLog),
        workers: usize,
        mut next: impl FnMut(usize) -> Result<Results, Error>,
    ) -> Result<(), Error> {
        let consumer: &mut dyn Consumer = match report {
            Some(report) => report,
            None => rows,
        };
        let rendered = |worker| Ok(vec![RenderedResults::from(Arc::new(next(worker)?))]);
        Writer::new(vec![consumer], reject_log, &mut Vec::new()).write_round(workers, rendered)
    }

    pub(super) fn take_work(
        &mut self,
        mut work: FrameWork,
        workers: usize,
        progress: Progress<'_>,
    ) -> Result<(), Error> {
        let most_rows =
            (4 * MAX_EPOCH_ROWS / self.runner.operator.rows_per_record()).clamp(1, MAX_EPOCH_ROWS);
        let now = Instant::now();
        let mut pace = Pace {
            rows: FIRST_EPOCH_ROWS.min(most_rows),
            most_rows,
            latest_epoch: now,
            latest_report: now,
            progress,
        };
        if workers > 1 {
            let mut lent = LentWorkers::start(&mut self.runner, workers)?;
            let outcome = self.sweep(&mut work, (&mut lent, workers), &mut pace);
            return lent.stop(&mut self.runner).and(outcome);
        }
        while let Some(piece) = work.next(pace.rows)? {
            self.runner.epoch += 1;
            let mut batch = piece.into_batch();
            if self.is_strict {
                batch.end_at_first_fault();
            }
            let mut results = Some(self.runner.shard.process(self.runner.epoch, batch));
            let outputs = (&mut self.rows, &mut self.report, &mut self.reject_log);
            Self::write(outputs, 1, |_| Ok(results.take().unwrap_or_default()))?;
            if !pace.goes_on(work.rows) {
                break;
            }
        }
        Ok(())
    }

    /// Keeps the workers one sweep ahead of the writing.
    fn sweep(
        &mut self,
        work: &mut FrameWork,
        (lent, workers): (&mut LentWorkers, usize),
        pace: &mut Pace<'_>,
    ) -> Result<(), Error> {
        let mut is_in_flight = false;
        loop {
            let mut pieces = Vec::new();
            if !is_in_flight || pace.goes_on(work.rows) {
                while pieces.len() < workers
                    && let Some(piece) = work.next(pace.rows)?
                {
                    pieces.push(piece);
                }
            }
            let has_more = !pieces.is_empty();
            if has_more {
                pieces.resize_with(workers, || EpochInput::from(Batch::default()));
                lent.submit(pieces);
            }
            if is_in_flight {
                for _epoch in 0..workers {
                    let outputs = (&mut self.rows, &mut self.report, &mut self.reject_log);
                    Self::write(outputs, workers, |worker| lent.next_results(worker))?;
                }
            }
            if !has_more {
                return Ok(());
            }
            is_in_flight = true;
        }
    }

    pub(super) fn take_record(
        &mut self,
        record: &[(&str, Field<'_>)],
    ) -> Result<(Vec<Row>, Vec<Reject>), Error> {
        let batch = self.source.read_record(record)?;
        self.runner.epoch += 1;
        let results = self.runner.shard.process(self.runner.epoch, batch);
        let stops =
            |reject: &&Reject| reject.reason == Reason::Fatal || (self.is_strict && reject.reason.is_fault());
        if let Some(reject) = results.rejects.iter().find(stops) {
            return Err(Error::Stopped(reject.detail.clone()));
        }
        let Some(report) = &mut self.report else {
            return Ok((results.owned_rows().collect(), results.rejects));
        };
        for head in &results.heads {
            report.observe(results.keys.get(head.key), head.time, results.row(head));
        }
        Ok((Vec::new(), results.rejects))
    }

    pub(super) fn finish(&mut self) -> Result<(), Error> {
        let shard = &mut self.runner.shard;
        // A picture is drawn when it is asked for.
        shard.draws_at_end = false;
        let mut first = Some(shard.finish());
        let outputs = (&mut self.rows, &mut self.report, &mut self.reject_log);
        let outcome = Self::write(outputs, 1, |_| Ok(first.take().unwrap_or_else(|| shard.next_last_rows())));
        // A key comes back into the shard only with its last rows.
        while outcome.is_err() && shard.next_last_rows().partial {}
        outcome
    }
}
