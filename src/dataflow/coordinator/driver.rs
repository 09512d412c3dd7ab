//! Connects the [`Leader`] to the clock, the scheduler, the cluster and the state folder.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::deferral::Deferral;
use super::leader::{CheckpointHeader, CheckpointPolicy, Leader, LeaderAction, LeaderEvent};
use super::protocol::ControlMessage;
use crate::cluster::Cluster;
use crate::dataflow::hosts::StageHost;
use crate::dataflow::message::Message;
use crate::dataflow::scheduler::EpochScheduler;
use crate::error::Error;
use crate::input::ResolvedColumns;
use crate::query::QueryManager;
use crate::record::Signal;
use crate::state::{Manifest, Part, Storage};

pub(super) struct LeaderDriver {
    leader: Leader,
    cluster: Arc<Cluster>,
    scheduler: Arc<EpochScheduler>,
    storage: Option<Arc<Storage>>,
    manager: Option<Arc<QueryManager>>,
    host: Arc<dyn StageHost>,
    /// The next manifest, without the processes' parts.
    base: Manifest,
    /// The first columns that were proposed for each source that starts late.
    late_columns: BTreeMap<usize, ResolvedColumns>,
    /// The parts so far of the checkpoint under way.
    parts: Vec<Part>,
    /// The number of the latest checkpoint that is known to be good.
    published: Option<u64>,
    deferral: Deferral,
}

impl LeaderDriver {
    pub(super) fn new(
        cluster: Arc<Cluster>,
        scheduler: Arc<EpochScheduler>,
        storage: Option<Arc<Storage>>,
        manager: Option<Arc<QueryManager>>,
        host: Arc<dyn StageHost>,
    ) -> Result<Self, Error> {
        let mut policy = None;
        let mut latest = CheckpointHeader::default();
        let mut published = None;
        if let Some(storage) = &storage {
            let Storage { every: interval, at_start, twice_at_start, .. } = **storage;
            policy = Some(CheckpointPolicy { interval, at_start, twice_at_start });
            // The folder may hold a damaged checkpoint that is newer than the one resumed.
            let number = storage.folder.numbers()?.first().copied().unwrap_or(0);
            latest = CheckpointHeader { number, epoch: storage.base.epoch, finished: storage.base.finished };
            published = storage.resumed.as_ref().map(|resumed| resumed.number);
        }
        let leader = Leader::new(cluster.processes(), policy, latest, Instant::now());
        let base = storage.as_ref().map(|storage| storage.base.clone()).unwrap_or_default();
        let resumed = storage.as_ref().and_then(|storage| storage.resumed.as_ref());
        let bytes = resumed.map_or(0, |resumed| resumed.manifest.key_bytes());
        let deferral = Deferral { began: Instant::now(), busy: scheduler.busy(), bytes };
        Ok(Self {
            leader,
            cluster,
            scheduler,
            storage,
            manager,
            host,
            base,
            late_columns: BTreeMap::new(),
            parts: Vec::new(),
            published,
            deferral,
        })
    }

    /// Lets the leader take its next step, if one is due.
    pub(super) fn poll(&mut self) -> Result<(), Error> {
        let now = Instant::now();
        let may_defer = self.storage.as_ref().is_some_and(|storage| storage.may_defer);
        let can_wait = may_defer && self.deferral.holds(now, self.scheduler.busy());
        self.handle(LeaderEvent::Poll { now, last_change: self.scheduler.last_change(), can_wait })
    }

    pub(super) fn readers_stopped(&mut self, last_change: u64, ended: bool) -> Result<(), Error> {
        // The closing signals must come after that process's last records, which may not have arrived yet.
        self.scheduler.observe(last_change, true);
        self.handle(LeaderEvent::ReadersStopped { ended })
    }

    pub(super) fn add_part(&mut self, part: Part) -> Result<(), Error> {
        self.parts.push(part);
        self.handle(LeaderEvent::PartReceived)
    }

    pub(super) fn propose(&mut self, source: usize, columns: ResolvedColumns) -> Result<(), Error> {
        if self.late_columns.contains_key(&source) {
            return Ok(());
        }
        self.late_columns.insert(source, columns);
        self.handle(LeaderEvent::ColumnsProposed { source })
    }

    fn handle(&mut self, event: LeaderEvent) -> Result<(), Error> {
        for action in self.leader.step(event) {
            self.perform(action)?;
        }
        Ok(())
    }

    fn perform(&mut self, action: LeaderAction) -> Result<(), Error> {
        match action {
            LeaderAction::StartReading => self.cluster.broadcast(&ControlMessage::StartReading),
            LeaderAction::BuildSource { source } => self.build(source)?,
            LeaderAction::StartSource { source } => {
                let columns = Box::new(self.late_columns[&source].clone());
                let epoch = self.scheduler.last_change();
                self.cluster.broadcast(&ControlMessage::StartSource { source, columns, epoch });
            }
            LeaderAction::Finish => _ = self.scheduler.signal(Signal::Finish),
            LeaderAction::BeginCheckpoint { number } => {
                self.deferral =
                    Deferral { began: Instant::now(), busy: self.scheduler.busy(), ..self.deferral };
                let epoch = self.scheduler.signal(Signal::Checkpoint(number));
                self.handle(LeaderEvent::CheckpointScheduled { epoch })?;
            }
            LeaderAction::Publish { checkpoint, completes_input } => {
                self.publish(checkpoint, completes_input)?
            }
            LeaderAction::End { finished } => {
                if let Some(manager) = &self.manager {
                    manager.wait_for_declared()?;
                }
                self.scheduler.signal(Signal::End { finished });
            }
        }
        Ok(())
    }

    /// Has every worker build a source's stages, and later checkpoints describe them.
    fn build(&mut self, source: usize) -> Result<(), Error> {
        let columns = &self.late_columns[&source];
        self.host.build(source, columns)?;
        if self.storage.is_some() {
            self.base.sources[source].columns = columns.clone();
            for (saved, stage) in self.base.operators.iter_mut().zip(self.host.table().get().iter()) {
                saved.description = stage.description();
            }
        }
        self.scheduler.broadcast(Message::Build { source, columns: Box::new(columns.clone()) });
        Ok(())
    }

    fn publish(&mut self, checkpoint: CheckpointHeader, completes_input: bool) -> Result<(), Error> {
        let storage = self.storage.as_ref().expect("only a job with a state folder takes checkpoints");
        let parts = std::mem::take(&mut self.parts);
        let mut manifest = self.base.with(checkpoint.epoch, checkpoint.finished, parts);
        if completes_input {
            manifest.clear_unread();
        }
        self.deferral.bytes = manifest.key_bytes();
        let previous = self.published.replace(checkpoint.number);
        storage.publish(checkpoint.number, &manifest, previous)
    }
}
