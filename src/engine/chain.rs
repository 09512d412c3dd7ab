//! One worker's keys in all of a job's stages.
//!
//! A row keeps its record's key, so a stage that reads another needs no second exchange. A batch
//! goes through the stages in *rounds*, which are the same on every worker, so that the writer
//! can merge each round's rows.

use std::collections::VecDeque;
use std::sync::Arc;

use super::projection::Derived;
use super::{Shard, Stage};
use crate::record::{Batch, Results, Signal};

pub(crate) struct Chain {
    stages: Arc<[Stage]>,
    pub(crate) shards: Vec<Shard>,
    /// For each stage, what the one that it reads has written in this epoch.
    derived: Vec<Derived>,
    epoch: u64,
    lenient: bool,
    rounds: VecDeque<(usize, Round)>,
}

enum Round {
    Batch(Box<Batch>),
    Derived,
    /// The rest of results that were partial.
    Rest,
}

impl Chain {
    pub(crate) fn new(stages: Arc<[Stage]>) -> Self {
        Self {
            shards: stages.iter().map(|stage| Shard::new(stage.operator.clone())).collect(),
            derived: stages.iter().map(|_| Derived::default()).collect(),
            stages,
            epoch: 0,
            lenient: false,
            rounds: VecDeque::new(),
        }
    }

    /// Takes a batch from a source or, without one, a signal for the whole job.
    pub(crate) fn begin(&mut self, epoch: u64, source: Option<usize>, batch: Batch) {
        (self.epoch, self.lenient) = (epoch, batch.lenient);
        let signal = batch.signal;
        if let Some(Signal::Checkpoint(_) | Signal::End { .. }) = signal {
            return self.rounds.push_back((0, Round::Batch(Box::new(batch))));
        }
        let mut batch = Some(batch);
        let reached = |(_, stage): &(usize, &Stage)| source.is_none_or(|source| source == stage.source);
        for (index, stage) in self.stages.iter().enumerate().filter(reached) {
            self.rounds.extend(stage.upstream.map(|_| (index, Round::Derived)));
            let own = match (&stage.projection, stage.upstream) {
                _ if signal.is_some() => Some(Batch { signal, ..Batch::default() }),
                (None, _) => batch.take(),
                (Some(projection), None) => {
                    batch.as_ref().map(|batch| projection.of_batch(batch, &stage.operator))
                }
                (Some(_), Some(_)) => None,
            };
            self.rounds.extend(own.map(|own| (index, Round::Batch(Box::new(own)))));
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.rounds.is_empty()
    }

    /// The next piece of the batch's results.
    pub(crate) fn step(&mut self) -> Option<Results> {
        let (stage, round) = self.rounds.pop_front()?;
        let (shard, epoch, lenient) = (&mut self.shards[stage], self.epoch, self.lenient);
        let results = match round {
            Round::Batch(batch) => shard.process(epoch, Batch { lenient, ..*batch }),
            Round::Derived => {
                let Derived { builder, places } = std::mem::take(&mut self.derived[stage]);
                shard.take(epoch, Batch { lenient, ..builder.batch }, Some(&places))
            }
            Round::Rest => shard.resume(),
        };
        if results.partial {
            self.rounds.push_front((stage, Round::Rest));
        }
        for (reader, derived) in self.stages.iter().zip(&mut self.derived) {
            if let Some(projection) = reader.projection.as_ref().filter(|_| reader.upstream == Some(stage)) {
                projection.of_rows(&results, shard, &reader.operator, derived);
            }
        }
        Some(Results { epoch, stage, ..results })
    }
}
