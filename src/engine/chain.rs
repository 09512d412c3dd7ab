//! One worker's keys in all of a job's stages.
//!
//! A row keeps its record's key, so a stage that reads another needs no second exchange. A batch
//! goes through the stages in *rounds*, which are the same on every worker, so that the writer
//! can merge each round's rows.

use std::collections::VecDeque;
use std::sync::Arc;

use super::projection::DerivedBatch;
use super::{Shard, Stage};
use crate::record::{Batch, Instruction, Provenance, Results, Signal};

pub(crate) struct Chain {
    stages: Arc<[Stage]>,
    /// One shard for each stage.
    pub(crate) shards: Vec<Shard>,
    /// For each stage, the records from what its upstream stage has written in this epoch.
    derived: Vec<DerivedBatch>,
    /// The epoch of the batch in progress, and its fields that all its rounds share.
    epoch: u64,
    lenient: bool,
    provenance: Provenance,
    /// The rounds that are left of that batch, as `(stage, round)`.
    rounds: VecDeque<(usize, Round)>,
}

/// What one stage works on in one step.
enum Round {
    Batch(Box<Batch>),
    Instruction(Arc<Instruction>),
    /// The records made from the upstream stage's rows.
    Derived,
    /// The rest of results that were partial.
    Rest,
}

impl Chain {
    pub(crate) fn new(stages: Arc<[Stage]>) -> Self {
        Self {
            shards: stages.iter().map(|stage| Shard::new(stage.operator.clone())).collect(),
            derived: stages.iter().map(|_| DerivedBatch::default()).collect(),
            stages,
            epoch: 0,
            lenient: false,
            provenance: Provenance::default(),
            rounds: VecDeque::new(),
        }
    }

    /// Puts the `stages` of a `source` that has got its columns in the place of their stand-ins.
    pub(crate) fn take_built(&mut self, source: usize, stages: &[Stage]) {
        let mut merged = self.stages.to_vec();
        for (index, stage) in stages.iter().enumerate().filter(|(_, stage)| stage.source == source) {
            merged[index] = stage.clone();
            self.shards[index] = Shard::new(stage.operator.clone());
        }
        self.stages = merged.into();
    }

    pub(crate) fn stages(&self) -> Arc<[Stage]> {
        Arc::clone(&self.stages)
    }

    /// Queues the rounds for a batch from a `source` or, without one, for a signal to the whole job.
    pub(crate) fn begin(&mut self, epoch: u64, source: Option<usize>, mut batch: Batch) {
        self.epoch = epoch;
        self.lenient = batch.lenient;
        self.provenance = std::mem::take(&mut batch.provenance);
        for shard in &mut self.shards {
            shard.has_admitted_keys = self.provenance.has_admitted_keys();
        }
        let is_tick = matches!(batch.signal, Some(Signal::Tick { .. }));
        self.provenance.is_live = batch.lenient || is_tick;
        self.provenance.is_news = is_tick || !self.provenance.posts.is_empty() || batch.instruction.is_some();
        let signal = batch.signal;
        let instruction = batch.instruction.take();
        if let Some(Signal::Checkpoint(_) | Signal::Built(_) | Signal::End { .. }) = signal {
            // These signals are for the writer, which needs to hear them only once.
            self.rounds.push_back((0, Round::Batch(Box::new(batch))));
            return;
        }
        for (index, stage) in self.stages.iter().enumerate() {
            if source.is_some_and(|source| source != stage.source) {
                continue;
            }
            if stage.upstream.is_some() {
                self.rounds.push_back((index, Round::Derived));
            }
            if let Some(instruction) =
                instruction.as_ref().filter(|instruction| instruction.operator == stage.name)
            {
                self.rounds.push_back((index, Round::Instruction(Arc::clone(instruction))));
                continue;
            }
            let own = if signal.is_some() {
                Batch { signal, ..Batch::default() }
            } else if stage.upstream.is_some() {
                continue;
            } else if let Some(projection) = &stage.projection {
                projection.of_batch(&batch, &stage.operator)
            } else {
                // A stage without a projection is its source's only reader.
                std::mem::take(&mut batch)
            };
            self.rounds.push_back((index, Round::Batch(Box::new(own))));
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.rounds.is_empty()
    }

    /// Runs the next round, and returns its results.
    pub(crate) fn step(&mut self) -> Option<Results> {
        let (stage, round) = self.rounds.pop_front()?;
        let shard = &mut self.shards[stage];
        let (epoch, lenient) = (self.epoch, self.lenient);
        let mut results = match round {
            Round::Batch(batch) => shard.process(epoch, Batch { lenient, ..*batch }),
            Round::Derived => {
                let DerivedBatch { builder, upstream_orders } = std::mem::take(&mut self.derived[stage]);
                shard.take(epoch, Batch { lenient, ..builder.batch }, Some(&upstream_orders))
            }
            Round::Instruction(instruction) => shard.instruct(&instruction.action),
            Round::Rest => shard.next_last_rows(),
        };
        shard.add_event_tags(&mut results);
        if results.partial {
            self.rounds.push_front((stage, Round::Rest));
        }
        for (reader, derived) in self.stages.iter().zip(&mut self.derived) {
            if reader.upstream == Some(stage)
                && let Some(projection) = &reader.projection
            {
                projection.of_rows(
                    &results,
                    |key| shard.tags(key).unwrap_or_default(),
                    &reader.operator,
                    derived,
                );
            }
        }
        let provenance =
            if self.is_idle() { std::mem::take(&mut self.provenance) } else { self.provenance.clone() };
        Some(Results { epoch, stage, provenance, ..results })
    }
}
