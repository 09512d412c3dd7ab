//! The two ends of an outbox: the sink that fills it, and the thread that empties it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::outbox::{Letter, Outbox};
use super::{Carrier, Destination, FlushBarrier};
use crate::console::Console;
use crate::error::Error;
use crate::output::{Consumer, Piece};
use crate::remote::{Fault, RetryPolicy};
use crate::supervisor::Supervisor;
use crate::{Answers, Cell, Column, Plan};

/// How long an outage may last when the input has an end, and after a signal.
const PATIENCE: Duration = Duration::from_secs(60);
const GRACE: Duration = Duration::from_secs(3);
/// Shorter than half of the least keep-alive.
const IDLE: Duration = Duration::from_millis(250);

/// What a job's remote sinks share.
pub(crate) struct Dispatch<'a> {
    pub(crate) console: &'a Console,
    pub(crate) supervisor: &'a Supervisor,
    pub(crate) halt: &'a Arc<AtomicBool>,
    /// Its input may never end.
    pub(crate) endless: bool,
}

pub(crate) struct RemoteSink {
    name: String,
    outbox: Arc<Outbox>,
    /// The cell without which a row is not sent.
    needs: Option<usize>,
    console: Console,
}

struct Courier {
    outbox: Arc<Outbox>,
    retry: RetryPolicy,
    halt: Arc<AtomicBool>,
    patience: Option<Duration>,
    endless: bool,
}

impl RemoteSink {
    /// For an operator with these `columns` of its own, and the default [`Plan::event_column`].
    pub(crate) fn start(
        destination: Destination,
        columns: &[Column],
        dispatch: &Dispatch<'_>,
    ) -> Result<Self, Error> {
        let event_cell = Plan::new(Answers::Updates, columns.to_vec()).event_cell();
        Self::start_with_event_cell(destination, event_cell, dispatch)
    }

    /// `event_cell` is the operator's [`Plan::event_cell`]. If the sink's courier gives up, that ends the run.
    pub(crate) fn start_with_event_cell(
        destination: Destination,
        event_cell: Option<usize>,
        dispatch: &Dispatch<'_>,
    ) -> Result<Self, Error> {
        let &Dispatch { console, supervisor, halt, endless } = dispatch;
        // Of an operator that raises alerts, a webhook gets only those.
        let needs = if destination.is_webhook() { event_cell } else { None };
        let link = console.health().link(&destination.url);
        // An HTTP endpoint shows nothing until it is sent something.
        link.up();
        let (name, outbox, patience) = (link.name(), Outbox::new(link.clone()), destination.patience);
        let (retry, halt) = (RetryPolicy::new(link, console.clone()), Arc::clone(halt));
        let courier = Courier { outbox: Arc::clone(&outbox), retry, halt, patience, endless };
        supervisor.spawn("courier", move || courier.run(destination))?;
        Ok(Self { name, outbox, needs, console: console.clone() })
    }

    /// Waits for the last answer.
    pub(crate) fn close(self) -> Result<(), Error> {
        match self.outbox.close() {
            (0, _) => Ok(()),
            (rejected, all) if rejected == all => {
                Err(Error::Stopped(format!("{}: it rejected every result", self.name)))
            }
            (rejected, all) => {
                self.console.warn(format_args!("{}: it rejected {rejected} of {all} results", self.name));
                Ok(())
            }
        }
    }
}

impl Consumer for RemoteSink {
    fn write(
        &mut self,
        Piece { results, text, bounds, ids }: &Piece,
        rows: Range<usize>,
    ) -> Result<(), Error> {
        let is_wanted = |&row: &usize| {
            self.needs.is_none_or(|cell| results.row(&results.heads[row]).cells[cell] != Cell::Empty)
        };
        self.outbox.post(rows.filter(is_wanted).filter_map(|row| {
            let (_, body) = text[bounds[row]..bounds[row + 1]].split_last()?;
            Some(Letter {
                id: ids[row],
                key: results.keys.get(results.heads[row].key).into(),
                body: body.into(),
            })
        }));
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.outbox.flush();
        Ok(())
    }

    fn flush_barrier(&self) -> Option<FlushBarrier> {
        Some(self.outbox.flush_barrier())
    }
}

impl Courier {
    /// It ends with the process, unless it gives up.
    fn run(mut self, destination: Destination) -> Result<(), Error> {
        let mut carrier = destination.carrier().map_err(|problem| self.refused(problem))?;
        loop {
            let letters = self.outbox.take(carrier.capacity(), IDLE);
            if !letters.is_empty() {
                self.send(&mut *carrier, &letters)?;
                continue;
            }
            match carrier.idle() {
                Ok(true) => self.retry.works(),
                Ok(false) => {}
                Err(fault) => self.back_off(fault)?,
            }
        }
    }

    fn send(&mut self, carrier: &mut dyn Carrier, letters: &[Letter]) -> Result<(), Error> {
        let rejected = loop {
            match carrier.carry(letters) {
                Ok(rejected) => break rejected,
                Err(fault) => self.back_off(fault)?,
            }
        };
        self.retry.works();
        if let Some(why) = rejected.first()
            && self.retry.link.dropped(rejected.len() as u64, why)
        {
            self.retry.warn(format_args!("{why}; results that it rejects are counted, and not sent again"));
        }
        self.outbox.settle(letters.len(), rejected.len());
        Ok(())
    }

    fn back_off(&mut self, fault: Fault) -> Result<(), Error> {
        let (Fault::Outage(problem) | Fault::Refusal(problem)) = &fault;
        let patience = match self.patience {
            _ if self.halt.load(Relaxed) => GRACE,
            None if self.endless && !self.outbox.is_closing() => Duration::MAX,
            patience => patience.unwrap_or(PATIENCE),
        };
        if let count @ 1.. = self.outbox.unsettled()
            && self.retry.outage() >= patience
        {
            let name = self.retry.link.name();
            return Err(Error::Peer(format!(
                "{name}: {problem}; {count} results have not been delivered, and with --state a restart sends them"
            )));
        }
        std::thread::sleep(self.retry.fails(fault).map_err(|problem| self.refused(problem))?.min(patience));
        Ok(())
    }

    fn refused(&self, problem: String) -> Error {
        Error::Stopped(format!("{}: {problem}", self.retry.link.name()))
    }
}
