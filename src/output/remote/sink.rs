//! The writer's end of an outbox.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::delivery::DeliveryWorker;
use super::outbox::{DeliveryTotals, Outbox, OutgoingRow};
use super::{Destination, FlushBarrier, Server};
use crate::Cell;
use crate::console::Console;
use crate::error::Error;
use crate::output::{Consumer, RenderedResults};
use crate::record::Results;
use crate::remote::RetryPolicy;
use crate::supervisor::Supervisor;

/// What a job's remote sinks share.
pub(crate) struct DeliveryContext<'a> {
    pub(crate) console: &'a Console,
    pub(crate) supervisor: &'a Supervisor,
    /// Set when the job is asked to stop.
    pub(crate) halt: &'a Arc<AtomicBool>,
    /// The job's input may never end.
    pub(crate) endless: bool,
}

/// A sink whose rows go to a broker or an HTTP endpoint.
pub(crate) struct RemoteSink {
    name: String,
    outbox: Arc<Outbox>,
    /// The cell without which a row is not sent.
    required_cell: Option<usize>,
    console: Console,
}

impl RemoteSink {
    /// Starts the sink's delivery worker, which fails the job if it gives up. `event_cell` is the operator's
    /// [`Plan::event_cell`](crate::Plan::event_cell).
    pub(crate) fn start(
        destination: Destination,
        event_cell: Option<usize>,
        dispatch: &DeliveryContext<'_>,
    ) -> Result<Self, Error> {
        let &DeliveryContext { console, supervisor, halt, endless } = dispatch;
        // A webhook gets only the alerts of an operator that raises any.
        let required_cell = if destination.is_webhook() { event_cell } else { None };
        let link = console.health().link(&destination.url);
        if matches!(destination.server, Server::Http(_)) {
            link.not_tried();
        }
        let name = link.name();
        let outbox = Outbox::new(link.clone());
        supervisor.on_shutdown({
            let outbox = Arc::clone(&outbox);
            move || outbox.abandon()
        });
        let retry = RetryPolicy::new(link, console.clone());
        let worker = DeliveryWorker::new(
            Arc::clone(&outbox),
            retry,
            Arc::clone(halt),
            destination.give_up_after,
            endless,
        );
        supervisor.spawn("delivery", move || worker.run(destination))?;
        Ok(Self { name, outbox, required_cell, console: console.clone() })
    }

    /// Waits for the server's last answer.
    pub(crate) fn close(self) -> Result<(), Error> {
        let DeliveryTotals { rows, rejected } = self.outbox.close()?;
        if rejected == 0 {
            return Ok(());
        }
        if rejected == rows {
            return Err(Error::Stopped(format!("{}: it rejected every result", self.name)));
        }
        self.console.warn(format_args!("{}: it rejected {rejected} of {rows} results", self.name));
        Ok(())
    }

    fn wants(&self, results: &Results, row: usize) -> bool {
        self.required_cell.is_none_or(|cell| results.row(&results.heads[row]).cells[cell] != Cell::Empty)
    }
}

impl Consumer for RemoteSink {
    fn write(&mut self, piece: &RenderedResults, rows: Range<usize>) -> Result<(), Error> {
        let wanted = rows.filter(|&row| self.wants(&piece.results, row));
        Ok(self.outbox.push(wanted.filter_map(|row| outgoing_row(piece, row)))?)
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.outbox.flush();
        Ok(())
    }

    fn flush_barrier(&self) -> Option<FlushBarrier> {
        Some(self.outbox.flush_barrier())
    }
}

/// `None` for a row to which the format gave no text.
fn outgoing_row(piece: &RenderedResults, row: usize) -> Option<OutgoingRow> {
    let RenderedResults { results, text, bounds, ids } = piece;
    let (_line_end, body) = text[bounds[row]..bounds[row + 1]].split_last()?;
    Some(OutgoingRow {
        id: ids[row],
        key: results.keys.get(results.heads[row].key).into(),
        body: body.into(),
    })
}
