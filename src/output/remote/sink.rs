//! The writer's end of an outbox.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::delivery::DeliveryWorker;
use super::notify::Sender;
use super::outbox::{DeliveryTotals, Outbox, OutgoingRow};
use super::{Destination, FlushBarrier, History, Server};
use crate::console::Console;
use crate::error::Error;
use crate::output::{Consumer, Format, OutputFormat, RenderedResults};
use crate::remote::RetryPolicy;
use crate::supervisor::Supervisor;
use crate::{Cell, Clock, Schema, SettingError};

/// What a job's remote sinks share.
pub(crate) struct DeliveryContext<'a> {
    pub(crate) console: &'a Console,
    pub(crate) supervisor: &'a Supervisor,
    /// Set when the job is asked to stop.
    pub(crate) halt: &'a Arc<AtomicBool>,
    /// The job's input may never end.
    pub(crate) endless: bool,
    pub(crate) history: History,
    /// The address of the job's dashboard, if it has one.
    pub(crate) dashboard_url: Option<&'a str>,
}

/// The stage whose rows a sink gets.
#[derive(Clone, Copy)]
pub(crate) struct SinkStage<'a> {
    pub(crate) name: &'a str,
    pub(crate) schema: &'a Schema,
    /// The operator's [`Plan::event_cell`](crate::Plan::event_cell).
    pub(crate) event_cell: Option<usize>,
}

/// A sink whose rows go to a broker or an HTTP endpoint.
pub(crate) struct RemoteSink {
    name: String,
    outbox: Arc<Outbox>,
    /// The cell without which a row is not sent.
    required_cell: Option<usize>,
    /// The rows that are not sent, under `--skip-history`.
    history: Option<History>,
    is_dated: bool,
    /// The openings of the alerts that are open in the history, by their keys.
    kept_back: HashMap<Box<str>, OutgoingRow>,
    console: Console,
}

impl RemoteSink {
    /// Starts the sink's delivery worker, which fails the job if it gives up.
    pub(crate) fn start(
        destination: Destination,
        format: &Format,
        SinkStage { name: operator, schema, event_cell }: SinkStage<'_>,
        skips_history: bool,
        dispatch: &DeliveryContext<'_>,
    ) -> Result<Self, Error> {
        let &DeliveryContext { console, supervisor, halt, endless, history, dashboard_url } = dispatch;
        if destination.needs_events() && event_cell.is_none() {
            let allowed = format!("its receiver takes alerts, and {operator} raises none");
            return Err(SettingError::new("output", &destination.url, allowed).into());
        }
        if format.kind == OutputFormat::RemoteWrite && schema.clock == Clock::Positions {
            return Err(SettingError::new(
                "output",
                &destination.url,
                "Prometheus needs times, and the input has none",
            )
            .into());
        }
        // A webhook gets only the alerts of an operator that raises any.
        let required_cell = if destination.is_webhook() { event_cell } else { None };
        let link = console.health().link(&destination.url);
        if matches!(destination.server, Server::Http(..)) {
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
        let sender = Sender {
            operator: operator.to_owned(),
            schema: Some(schema.clone()),
            dashboard_url: dashboard_url.map(str::to_owned),
        };
        let resumed = format.resumed_alerts.clone().unwrap_or_default();
        supervisor.spawn("delivery", move || worker.run(destination, sender, resumed))?;
        let history = skips_history.then_some(history);
        Ok(Self {
            name,
            outbox,
            required_cell,
            history,
            kept_back: HashMap::new(),
            is_dated: schema.clock == Clock::Dates,
            console: console.clone(),
        })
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

    /// What a row gives to send: the alert that its key was left in by the history, and then the row itself.
    fn outgoing(&mut self, piece: &RenderedResults, row: usize) -> [Option<OutgoingRow>; 2] {
        let results = &piece.results;
        let head = &results.heads[row];
        let event = self.required_cell.map(|cell| &results.row(head).cells[cell]);
        let own = if event == Some(&Cell::Empty) { None } else { outgoing_row(piece, row) };
        let Some(history) = self.history else { return [None, own] };
        let key = results.keys.get(head.key);
        let is_closing = matches!(event, Some(Cell::Text(event)) if event == "close");
        if !history.holds(results, head, self.is_dated) {
            let opening = self.kept_back.remove(key);
            return if opening.is_some() && is_closing { [None, None] } else { [opening, own] };
        }
        if is_closing {
            self.kept_back.remove(key);
        } else if let Some(own) = own.filter(|_| event.is_some()) {
            self.kept_back.insert(key.into(), own);
        }
        [None, None]
    }
}

impl Consumer for RemoteSink {
    fn write(&mut self, piece: &RenderedResults, rows: Range<usize>) -> Result<(), Error> {
        let outgoing = Vec::from_iter(rows.flat_map(|row| self.outgoing(piece, row)).flatten());
        Ok(self.outbox.push(outgoing.into_iter())?)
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
    let key = results.heads[row].key;
    let tags = results.event_tags.binary_search_by_key(&key, |(own, _)| *own);
    Some(OutgoingRow {
        id: ids[row],
        key: results.keys.get(key).into(),
        tags: tags.map_or_else(|_| Box::default(), |index| results.event_tags[index].1.clone()),
        body: body.into(),
    })
}
