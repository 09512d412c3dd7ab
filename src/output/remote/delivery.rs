//! The thread that empties one outbox, and tries again for as long as an outage may last.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::outbox::{Outbox, OutgoingRow};
use super::{Destination, Transport};
use crate::error::Error;
use crate::remote::{RemoteError, RetryPolicy};
use crate::supervisor;

/// How long an outage may last when the input has an end.
const DEFAULT_OUTAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long an outage may last once the job has been asked to stop.
const STOPPING_OUTAGE_TIMEOUT: Duration = Duration::from_secs(3);
/// The time between two calls of [`Transport::idle`], which is less than half of the least keep-alive.
const IDLE_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct DeliveryWorker {
    pub(super) outbox: Arc<Outbox>,
    pub(super) retry: RetryPolicy,
    /// Set when the job is asked to stop.
    pub(super) halt: Arc<AtomicBool>,
    /// How long an outage may last, if the user has said.
    pub(super) give_up_after: Option<Duration>,
    /// The job's input may never end.
    pub(super) endless: bool,
}

impl DeliveryWorker {
    /// Runs until the worker gives up or the job shuts down.
    pub(super) fn run(mut self, destination: Destination) -> Result<(), Error> {
        let mut transport = destination.into_transport().map_err(|problem| self.refused(problem))?;
        while let Ok(rows) = self.outbox.take(transport.max_rows(), IDLE_INTERVAL) {
            if !rows.is_empty() {
                self.deliver(&mut *transport, &rows)?;
                continue;
            }
            match transport.idle() {
                Ok(true) => self.retry.on_success(),
                Ok(false) => {}
                Err(fault) => self.back_off(fault)?,
            }
        }
        Ok(())
    }

    /// Sends `rows` until the server has answered for them.
    fn deliver(&mut self, transport: &mut dyn Transport, rows: &[OutgoingRow]) -> Result<(), Error> {
        let rejected = loop {
            match transport.send(rows) {
                Ok(rejected) => break rejected,
                Err(fault) => self.back_off(fault)?,
            }
        };
        self.retry.on_success();
        if let Some(warning) = transport.take_warning() {
            self.retry.warn(warning);
        }
        if let Some(why) = rejected.first() {
            let are_first = self.retry.link.dropped(rejected.len() as u64, why);
            if are_first {
                self.retry
                    .warn(format_args!("{why}; results that it rejects are counted, and not sent again"));
            }
        }
        self.outbox.settle(rows.len(), rejected.len());
        Ok(())
    }

    /// Pauses before the next attempt, or fails if there is to be none.
    fn back_off(&mut self, fault: RemoteError) -> Result<(), Error> {
        let timeout = self.outage_timeout();
        let unsettled = self.outbox.unsettled();
        if unsettled > 0 && self.retry.outage() >= timeout {
            let name = self.retry.link.name();
            let (RemoteError::Outage(problem) | RemoteError::Refusal(problem)) = fault;
            return Err(Error::Peer(format!(
                "{name}: {problem}; {unsettled} results have not been delivered, and with --state a restart sends them"
            )));
        }
        let pause = self.retry.on_failure(fault).map_err(|problem| self.refused(problem))?;
        Ok(supervisor::sleep(pause.min(timeout))?)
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
