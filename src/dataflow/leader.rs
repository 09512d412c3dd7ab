//! What process 0 decides for the whole job: when to read, to take a checkpoint, and to end.

use std::time::Instant;

use super::conductor::{Conductor, Message};
use super::dealer::Dealer;
use crate::error::Error;
use crate::record::Signal;
use crate::state::Part;

pub(super) struct Leader {
    stage: Stage,
    /// For each reader that has stopped, whether at the end of its input.
    pub(super) readers: Vec<bool>,
    /// Of the latest checkpoint: its number, epoch and start, and whether the input had ended.
    number: u64,
    epoch: u64,
    since: Instant,
    finished: bool,
    /// The latest one that is known to be good.
    published: Option<u64>,
    /// The parts so far, while one is being taken.
    parts: Option<Vec<Part>>,
}

#[derive(PartialEq)]
enum Stage {
    Starting,
    Reading,
    /// The readers have stopped, and what they read is in a checkpoint or about to be.
    Closing,
    Closed,
}

impl Leader {
    pub(super) fn new(conductor: &Conductor) -> Result<Self, Error> {
        let storage = conductor.storage.as_deref();
        let numbers = storage.map(|storage| storage.folder.numbers()).transpose()?;
        let mut leader = Self {
            stage: Stage::Starting,
            readers: Vec::new(),
            number: numbers.into_iter().flatten().next().unwrap_or(0),
            epoch: storage.map_or(0, |storage| storage.base.epoch),
            since: Instant::now(),
            finished: storage.is_some_and(|storage| storage.base.finished),
            published: storage.and_then(|storage| Some(storage.resumed.as_ref()?.number)),
            parts: None,
        };
        if storage.is_some_and(|storage| storage.at_start) {
            leader.checkpoint(&conductor.dealer, leader.finished);
        }
        Ok(leader)
    }

    fn checkpoint(&mut self, dealer: &Dealer, finished: bool) {
        (self.number, self.since, self.finished, self.parts) =
            (self.number + 1, Instant::now(), finished, Some(Vec::new()));
        self.epoch = dealer.signal(Signal::Checkpoint(self.number));
    }

    /// Takes the next step, unless a checkpoint is under way.
    pub(super) fn decide(&mut self, conductor: &Conductor) {
        let Conductor { cluster, dealer, storage, .. } = conductor;
        let (has_news, ended) = (dealer.changed() > self.epoch, self.readers.iter().all(|&ended| ended));
        match self.stage {
            _ if self.parts.is_some() => {}
            Stage::Starting => {
                self.stage = Stage::Reading;
                conductor.tell_all(&Message::Go);
            }
            Stage::Reading if self.readers.len() == cluster.processes() => {
                self.stage = Stage::Closing;
                let finishes = ended
                    && (has_news
                        || !self.finished
                        || storage.as_ref().is_some_and(|storage| storage.at_start));
                if finishes {
                    dealer.signal(Signal::Finish);
                }
                if storage.is_some() && (has_news || finishes) {
                    self.checkpoint(dealer, ended);
                }
                self.decide(conductor);
            }
            Stage::Reading => {
                if has_news && storage.as_ref().is_some_and(|storage| self.since.elapsed() >= storage.every) {
                    self.checkpoint(dealer, false);
                }
            }
            Stage::Closing => {
                self.stage = Stage::Closed;
                conductor.manager.iter().for_each(|manager| manager.settle());
                dealer.signal(Signal::End { finished: ended });
            }
            Stage::Closed => {}
        }
    }

    pub(super) fn take(
        &mut self,
        part: Part,
        Conductor { cluster, storage, .. }: &Conductor,
    ) -> Result<(), Error> {
        self.parts.get_or_insert_default().push(part);
        let whole = self.parts.take_if(|parts| parts.len() == cluster.processes());
        if let Some((parts, storage)) = whole.zip(storage.as_ref()) {
            let mut manifest = storage.base.with(self.epoch, self.finished, parts);
            if self.finished && self.stage == Stage::Closing {
                manifest.settle();
            }
            storage.folder.publish(
                self.number,
                storage.generation,
                &manifest,
                self.published.replace(self.number),
            )?;
        }
        Ok(())
    }
}
