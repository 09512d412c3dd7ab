//! One process's share of a run: a reader, timely workers, a conductor, and the writer on the
//! calling thread. Every thread that waits is parked.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossbeam_channel::{bounded, unbounded};

use super::conductor::{Conductor, Event, Storage};
use super::dealer::{CREDITS, Dealer};
use super::network::launch;
use super::worker::{Crew, serve};
use crate::Operator;
use crate::alarm::Alarm;
use crate::checkpoint::Part;
use crate::cluster::Cluster;
use crate::error::Error;
use crate::input::Reader;
use crate::output::{Format, Writer};
use crate::record::Signal;

pub(crate) struct Job {
    pub(crate) reader: Reader,
    pub(crate) operator: Operator,
    pub(crate) workers: usize,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) storage: Option<Storage>,
    pub(crate) alarm: Alarm,
}

impl Job {
    /// Tells whether the input ended; otherwise a signal stopped it. Without a `format`, the
    /// writer gets rows that are not text. The threads are left behind, for the process to end.
    pub(crate) fn run(self, format: Option<Arc<Format>>, writer: &mut Writer<'_>) -> Result<bool, Error> {
        let Self { reader, operator, workers, cluster, storage, alarm } = self;
        let storage = storage.map(Arc::new);
        let latest = storage.as_ref().map_or(0, |storage| storage.base.epoch);
        let dealer = Arc::new(Dealer::new(cluster.process, cluster.processes(), workers, latest));
        let (senders, pieces): (Vec<_>, Vec<_>) = (0..workers).map(|_| bounded(CREDITS * workers)).unzip();
        let (events, inbox) = unbounded();

        let (storage_too, dealer_too, events_too) = (storage.clone(), Arc::clone(&dealer), events.clone());
        let crew = Crew {
            operator,
            format,
            storage: storage_too,
            dealer: dealer_too,
            pieces: senders,
            events: events_too,
        };
        let (crew, shared) = (Arc::new(crew), alarm.clone());
        launch(&cluster, workers, move |worker| {
            let alarm = shared.clone();
            alarm.end(Err(serve(worker, &crew)));
        })?;

        let halt = Arc::clone(&reader.options().halt);
        let conductor =
            Conductor { cluster, dealer: Arc::clone(&dealer), storage, workers, halt, events: inbox };
        let (feed, stopped, spawner) = (Arc::clone(&dealer), events.clone(), alarm.clone());
        let read = move || {
            _ = stopped.send(Event::Read(reader.run(&mut |work, moves| feed.deal(work, moves))));
            Ok(())
        };
        alarm.spawn("conductor", move || conductor.run(|| spawner.spawn("reader", read)))?;

        let mut positions = BTreeMap::new();
        loop {
            let (epoch, signal) =
                writer.write_epoch(workers, |worker| pieces[worker].recv().map_err(|_| Error::Panicked))?;
            positions.extend(dealer.moves_until(epoch));
            match signal {
                Some(Signal::Checkpoint(_)) => {
                    let (account, (outputs, files)) = (writer.account(), writer.mark()?.into_iter().unzip());
                    let positions = positions.clone().into_iter().collect();
                    _ = events.send(Event::Written(
                        Part { positions, outputs, account, key_files: Vec::new() },
                        files,
                    ));
                }
                Some(Signal::End { finished }) => return Ok(finished),
                _ => {}
            }
        }
    }
}
