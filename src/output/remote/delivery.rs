//! The thread that empties one outbox, and tries again for as long as an outage may last.
//!
//! Only the rows that the server has not decided on are sent again. A batch that is refused as a whole is halved
//! until its bad rows stand alone, which takes about 2 log₂ n requests for one bad row among n.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::notify::{ResumedAlerts, Sender};
use super::outbox::{Outbox, OutgoingRow};
use super::{Answer, Destination, Setback, Transport};
use crate::error::Error;
use crate::remote::{RemoteError, RetryPolicy};
use crate::supervisor::{self, ShuttingDown};

/// How long an outage may last when the input has an end.
const DEFAULT_OUTAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long an outage may last once the job has been asked to stop.
const STOPPING_OUTAGE_TIMEOUT: Duration = Duration::from_secs(3);
/// The time between two calls of [`Transport::idle`], which is less than half of the least keep-alive.
const IDLE_INTERVAL: Duration = Duration::from_millis(250);
/// A batch takes no more rows once they have this many bytes. The limit falls, down to the second, when the
/// server finds a batch too large.
const MAX_BATCH_BYTES: usize = 1 << 20;
const MIN_BATCH_BYTES: usize = 1 << 12;

pub(super) struct DeliveryWorker {
    outbox: Arc<Outbox>,
    retry: RetryPolicy,
    /// Set when the job is asked to stop.
    halt: Arc<AtomicBool>,
    /// How long an outage may last, if the user has said.
    give_up_after: Option<Duration>,
    /// The job's input may never end.
    endless: bool,
    batch_bytes: usize,
    /// The rows of the batch under way that the server has accepted or rejected. The outbox hears of them only
    /// with the whole batch, because a checkpoint counts on rows being settled in order.
    decided: usize,
}

impl DeliveryWorker {
    pub(super) fn new(
        outbox: Arc<Outbox>,
        retry: RetryPolicy,
        halt: Arc<AtomicBool>,
        give_up_after: Option<Duration>,
        endless: bool,
    ) -> Self {
        Self { outbox, retry, halt, give_up_after, endless, batch_bytes: MAX_BATCH_BYTES, decided: 0 }
    }

    /// Runs until the worker gives up or the job shuts down.
    pub(super) fn run(
        mut self,
        destination: Destination,
        sender: Sender,
        resumed: ResumedAlerts,
    ) -> Result<(), Error> {
        let mut transport =
            destination.into_transport(sender, resumed).map_err(|problem| self.refused(problem))?;
        // A job that may go long without a result learns at once whether its server is there.
        let mut wait = if self.endless { Duration::ZERO } else { IDLE_INTERVAL };
        while let Ok(rows) = self.outbox.take(transport.max_rows(), self.batch_bytes, wait) {
            if rows.is_empty() {
                self.watch(&mut *transport)?;
            } else {
                let Ok(rows) = self.fill_group(&*transport, rows) else { break };
                self.deliver(&mut *transport, rows)?;
            }
            wait = IDLE_INTERVAL;
        }
        Ok(())
    }

    /// The first `rows` of a group, with those that come within the transport's wait. A job that is ending does not wait.
    fn fill_group(
        &self,
        transport: &dyn Transport,
        mut rows: Vec<OutgoingRow>,
    ) -> Result<Vec<OutgoingRow>, ShuttingDown> {
        if transport.group_wait().is_zero() {
            return Ok(rows);
        }
        let room = transport.max_rows() - rows.len();
        let deadline = Instant::now() + transport.group_wait();
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if self.halt.load(Relaxed) || self.outbox.await_rows(room, left.min(IDLE_INTERVAL))? {
                break;
            }
        }
        rows.extend(self.outbox.take(room, self.batch_bytes, Duration::ZERO)?);
        Ok(rows)
    }

    /// Keeps the link's health current while there is nothing to send.
    fn watch(&mut self, transport: &mut dyn Transport) -> Result<(), Error> {
        match transport.idle() {
            Ok(true) => self.retry.on_success(),
            Ok(false) => {}
            Err(fault) => return self.back_off(fault, Duration::ZERO),
        }
        if self.endless {
            match transport.probe() {
                Ok(true) => self.retry.on_reachable(),
                Ok(false) => {}
                Err(fault) => return self.back_off(fault, Duration::ZERO),
            }
        }
        Ok(())
    }

    /// Sends a batch until the server has accepted or rejected each of its rows.
    fn deliver(&mut self, transport: &mut dyn Transport, batch: Vec<OutgoingRow>) -> Result<(), Error> {
        let batch_rows = batch.len();
        let mut rejected_rows = 0;
        let mut last_rejection = String::new();
        // The parts of the batch that are still to be sent. The last is the next.
        let mut parts = vec![batch];
        while let Some(rows) = parts.pop() {
            let Answer { mut rejected, undecided } = match transport.send(&rows) {
                Ok(answer) => answer,
                Err(fault) => Answer::all_undecided(rows.len(), fault.into()),
            };
            let sent = rows.len();
            let (indices, setback) = undecided.unzip();
            let left = select(rows, &indices.unwrap_or_default());
            self.decided += sent - left.len();

            let mut fault = None;
            match setback {
                None => {}
                Some(Setback::Fault { error, retry_after }) => {
                    fault = Some((error, retry_after));
                    parts.push(left);
                }
                Some(Setback::TooLarge(why) | Setback::Invalid(why)) if sent == 1 => {
                    rejected.push(why);
                    self.decided += 1;
                }
                Some(Setback::TooLarge(_)) => {
                    let bytes: usize = left.iter().map(|row| row.body.len()).sum();
                    self.batch_bytes = (bytes / 2).clamp(MIN_BATCH_BYTES, self.batch_bytes);
                    push_halves(&mut parts, left);
                }
                Some(Setback::Invalid(_)) => push_halves(&mut parts, left),
            }
            if let Some(warning) = transport.take_warning() {
                self.retry.warn(warning);
            }

            if let Some(why) = rejected.first() {
                self.count_rejections(rejected.len(), why);
                rejected_rows += rejected.len();
                last_rejection.clone_from(why);
            }
            if let Some((error, retry_after)) = fault {
                self.back_off(error, retry_after)?;
            } else {
                self.retry.link.answered();
                self.retry.on_success();
            }
        }
        if rejected_rows < batch_rows {
            self.retry.link.accepted();
        } else {
            self.retry.link.rejected_all(batch_rows as u64, &last_rejection);
        }
        self.decided = 0;
        self.outbox.settle(batch_rows, rejected_rows);
        Ok(())
    }

    fn count_rejections(&self, count: usize, why: &str) {
        let are_first = self.retry.link.dropped(count as u64, why);
        if are_first {
            self.retry.warn(format_args!("{why}; results that it rejects are counted, and not sent again"));
        }
    }

    /// Pauses before the next attempt, for at least `retry_after`, or fails if there is to be none.
    fn back_off(&mut self, fault: RemoteError, retry_after: Duration) -> Result<(), Error> {
        let not_before = Instant::now() + retry_after;
        let (RemoteError::Outage(problem) | RemoteError::Refusal(problem)) = &fault;
        let problem = problem.clone();
        self.give_up_if_overdue(&problem)?;
        let pause = self.retry.on_failure(fault).map_err(|problem| self.refused(problem))?;
        supervisor::sleep(pause.min(self.outage_timeout()))?;
        // A server may ask for a long pause, during which a signal or the end of the input shortens the timeout.
        while let Some(left) = not_before.checked_duration_since(Instant::now()) {
            self.give_up_if_overdue(&problem)?;
            supervisor::sleep(left.min(IDLE_INTERVAL))?;
        }
        Ok(())
    }

    fn give_up_if_overdue(&self, problem: &str) -> Result<(), Error> {
        let undelivered = self.outbox.unsettled() - self.decided as u64;
        if undelivered == 0 || self.retry.outage() < self.outage_timeout() {
            return Ok(());
        }
        let name = self.retry.link.name();
        Err(Error::Peer(format!(
            "{name}: {problem}; {undelivered} results have not been delivered, and with --state a restart sends them"
        )))
    }

    fn outage_timeout(&self) -> Duration {
        if self.halt.load(Relaxed) {
            STOPPING_OUTAGE_TIMEOUT
        } else if let Some(timeout) = self.give_up_after {
            timeout
        } else if self.endless && !self.outbox.is_closing() {
            Duration::MAX
        } else {
            DEFAULT_OUTAGE_TIMEOUT
        }
    }

    fn refused(&self, problem: String) -> Error {
        Error::Stopped(format!("{}: {problem}", self.retry.link.name()))
    }
}

/// The rows that have these `indices`, which are in ascending order.
fn select(rows: Vec<OutgoingRow>, indices: &[usize]) -> Vec<OutgoingRow> {
    let mut selected = Vec::with_capacity(indices.len());
    for (index, row) in rows.into_iter().enumerate() {
        if indices.get(selected.len()) == Some(&index) {
            selected.push(row);
        }
    }
    selected
}

/// Puts the halves of `rows` on a stack, with the first on top. A single row stays whole.
fn push_halves(parts: &mut Vec<Vec<OutgoingRow>>, mut rows: Vec<OutgoingRow>) {
    if rows.len() > 1 {
        parts.push(rows.split_off(rows.len() / 2));
    }
    parts.push(rows);
}
