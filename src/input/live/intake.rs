//! Takes what the live inputs have delivered, one epoch at a time.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::decoder::Decoder;
use super::delivery::{Delivery, FeederEvent, now};
use super::epoch::{PendingEpoch, PendingReply};
use super::feeders::LiveInput;
use super::first_message::{ColumnCheck, columns_of_delivery};
use super::log::{LogEntry, LogInput};
use super::{Admission, IdempotencyCache, Refusal};
use crate::console::Console;
use crate::error::Error;
use crate::input::cells::DateOrder;
use crate::input::epoch_size::EpochSizer;
use crate::input::ticker::Ticker;
use crate::input::work::{HistoryGuard, Stop, WorkSink, send, submit};
use crate::input::{InputLocation, InputOptions, PlannedInput, ResolvedColumns};
use crate::record::{Batch, BatchBuilder};
use crate::{Reject, limits};

/// How many unusable first messages are warned of. Later ones are only kept.
const MAX_STARTUP_WARNINGS: usize = 5;
/// For this long unusable first messages are not acknowledged, so that a restart with other options gets
/// them again. Then they are, because a broker sends only so many before it hears back.
const STARTUP_ACK_DELAY: Duration = Duration::from_secs(30);
/// How often an intake that waits for memory looks again.
const MEMORY_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The live inputs and the logs of one source in one process.
pub(crate) struct Intake {
    pub(super) inputs: Vec<LiveInput>,
    /// The options as the user gave them, without the columns that the job has resolved.
    pub(super) options: InputOptions,
    pub(super) console: Console,
    /// The checks of live records, once the source's stages have been built.
    pub(in crate::input) admission: Option<Admission>,
    /// The logs to replay. The one that this process writes, if any, is the last.
    logs: Vec<LogInput>,
    receipts: IdempotencyCache,
    /// The guard to drop once the logs have been replayed.
    history: Option<HistoryGuard>,
    /// Deliveries that have left their inboxes and are in no epoch yet, each with its index in `inputs`.
    backlog: VecDeque<(usize, Delivery)>,
    /// The memory of the unusable deliveries that joined the backlog before the job began.
    backlog_weight: usize,
    /// When the first message came that the job could not start from.
    first_unusable: Option<Instant>,
    /// The input that was asked last. They are asked in turn, so that none starves.
    last_polled: usize,
    opened: bool,
}

impl Intake {
    pub(crate) fn new(planned: Vec<PlannedInput>, options: InputOptions, console: Console) -> Self {
        let mut inputs = Vec::new();
        let mut logs = Vec::new();
        for planned in planned {
            match planned.source {
                InputLocation::Log(location) => logs.push(LogInput::new(location, planned.id, &planned.past)),
                _ => inputs.push(LiveInput::new(planned)),
            }
        }
        Self {
            inputs,
            options,
            console,
            admission: None,
            logs,
            receipts: IdempotencyCache::default(),
            history: None,
            backlog: VecDeque::new(),
            backlog_weight: 0,
            first_unusable: None,
            last_polled: 0,
            opened: false,
        }
    }

    /// A file's order of day and month also serves messages whose own dates leave it open.
    pub(crate) fn inherit_date_order(&mut self, order: Option<DateOrder>) {
        self.options.earlier_order = order.or(self.options.earlier_order);
    }

    pub(crate) fn has_inputs(&self) -> bool {
        !self.inputs.is_empty()
    }

    pub(crate) fn hold_until_replayed(&mut self, history: Option<HistoryGuard>) {
        self.history = history;
    }

    /// Starts the inputs, if they have not been started, and has them wake the calling thread.
    pub(crate) fn open(&mut self) -> Result<(), Error> {
        if !self.opened {
            self.opened = true;
            for LiveInput { planned, inbox, link } in &mut self.inputs {
                let link = link.insert(self.console.health().link(&inbox));
                if let InputLocation::Inbox(_) = planned.source {
                    link.up();
                }
                inbox.report_to(link.clone());
                let inbox = inbox.clone();
                self.console.health().add_probe(move || inbox.lag());
            }
            let log = self.logs.last_mut().filter(|log| log.is_writable());
            let identity = log.map(LogInput::identity).transpose();
            self.start_brokers(identity.map_err(Error::io("the log in the state folder"))?)?;
        }
        for input in &self.inputs {
            input.inbox.listen();
        }
        Ok(())
    }

    /// A delivery from the next inbox that has one, with that input's index.
    fn poll_inboxes(&mut self) -> Option<(usize, Delivery)> {
        for _ in 0..self.inputs.len() {
            self.last_polled = (self.last_polled + 1) % self.inputs.len();
            if let Some(delivery) = self.inputs[self.last_polled].inbox.take() {
                return Some((self.last_polled, delivery));
            }
        }
        None
    }

    /// Waits for the first usable message, which decides the columns of a job with no history. Returns
    /// `None` if none comes within `timeout`. That message is taken later, like any other.
    pub(crate) fn await_columns(
        &mut self,
        check: ColumnCheck<'_>,
        timeout: Duration,
    ) -> Result<Option<ResolvedColumns>, Error> {
        let was_open = self.opened;
        self.open()?;
        if !was_open {
            self.start_column_probes()?;
        }
        let deadline = Instant::now() + timeout;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if self.first_unusable.is_some_and(|since| since.elapsed() >= STARTUP_ACK_DELAY) {
                self.acknowledge_backlog();
            }
            let Some((index, delivery)) = self.poll_inboxes() else {
                std::thread::park_timeout(left.min(STARTUP_ACK_DELAY / 8));
                continue;
            };
            if let Some(columns) = self.try_to_start_from(index, delivery, check)? {
                return Ok(Some(columns));
            }
        }
        Ok(None)
    }

    /// Answers for the deliveries that have joined the backlog since the last answer.
    fn acknowledge_backlog(&mut self) {
        let last_answered = self.backlog.iter().rposition(|(_, delivery)| delivery.reply.is_none());
        for (_, delivery) in self.backlog.range_mut(last_answered.map_or(0, |last| last + 1)..) {
            delivery.answer(Err(Refusal::Unreadable("the job has not started".into())));
        }
    }

    /// The columns that a delivery from `inputs[index]` gives the job, if it can give any.
    fn try_to_start_from(
        &mut self,
        index: usize,
        mut delivery: Delivery,
        check: ColumnCheck<'_>,
    ) -> Result<Option<ResolvedColumns>, Error> {
        let name = self.inputs[index].inbox.to_string();
        match delivery.report.take() {
            Some(FeederEvent::Proposal(Ok(columns))) => return Ok(Some(*columns)),
            Some(FeederEvent::Proposal(Err(problem)) | FeederEvent::Failure(problem)) => {
                return Err(Error::Input { name, problem });
            }
            Some(FeederEvent::Batch(..)) => {
                unreachable!("files are followed and monitors instructed once they have their columns")
            }
            None => {}
        }
        let problem = match columns_of_delivery(&delivery, &self.options, check) {
            Ok((columns, description)) => {
                self.console.note(format_args!("{name}: {description}"));
                self.backlog.push_back((index, delivery));
                return Ok(Some(columns));
            }
            Err(problem) => problem,
        };
        if delivery.is_post {
            delivery.answer(Err(Refusal::Unreadable(problem)));
            return Ok(None);
        }
        if delivery.len() > 0 {
            self.first_unusable.get_or_insert_with(Instant::now);
            self.inputs[index].report_unusable(delivery.len() as u64, &problem);
            let earlier = self.backlog.iter().filter(|(_, earlier)| earlier.len() > 0);
            if earlier.take(MAX_STARTUP_WARNINGS).count() < MAX_STARTUP_WARNINGS {
                self.console.warn(format_args!("{name}: the job cannot start from a message: {problem}"));
            }
        }
        // The delivery is kept, so that its rows are accounted for once the job has started.
        self.backlog_weight += delivery.weight();
        if self.backlog_weight > limits::INBOX_BYTES {
            let problem = format!("of its first messages, none can be used: {problem}");
            return Err(Error::Input { name, problem });
        }
        self.backlog.push_back((index, delivery));
        Ok(None)
    }

    /// Replays the logs, and then takes deliveries until the job is halted.
    pub(in crate::input) fn run(
        &mut self,
        columns: ResolvedColumns,
        sizer: &EpochSizer,
        tick_period: Option<Duration>,
        sink: WorkSink<'_>,
    ) -> Result<(), Stop> {
        self.replay_logs(&columns, sink)?;
        self.history = None;
        self.logs.retain(LogInput::is_writable);
        let Some(source) = self.inputs.first().map(|input| input.planned.id) else { return Ok(()) };
        self.start_followers(&columns, sizer.bytes()).map_err(Stop::failed)?;
        let admission = self.admission.take().expect("a reader has its stages before it runs");
        let clock = columns.clock;
        let mut decoder = Decoder::new(self.options.clone(), columns);
        let mut ticker = tick_period.map(|period| Ticker::start(source, period));
        // After a crash, logged ticks would come before the records that an unlogged input gives again.
        let logs_ticks = self.inputs.iter().all(|input| input.planned.joins_log());
        while !self.options.halt.load(Relaxed) {
            if self.backlog.is_empty() && self.inputs.iter().all(|input| input.inbox.is_empty()) {
                // A delivery unparks this thread, and so does a halt.
                match &ticker {
                    Some(ticker) => std::thread::park_timeout(ticker.due() - Instant::now()),
                    None => std::thread::park(),
                }
            } else if admission.keys.budget().is_at_ceiling() {
                std::thread::park_timeout(MEMORY_POLL_INTERVAL);
            } else {
                // Deliveries stay in their inboxes during this wait, where a post can still be refused.
                sizer.await_credit(sink);
                decoder.now = now();
                if let Some(mut epoch) = self.gather(&mut decoder, &admission, sizer)? {
                    epoch.admit(&admission, clock);
                    self.commit(epoch, sink)?;
                }
            }
            if let Some(ticker) = &mut ticker {
                ticker.send_if_due(|tick| {
                    let mut epoch = PendingEpoch::new(logs_ticks);
                    epoch.builder.batch = tick;
                    sink.await_credit();
                    self.commit(epoch, sink)
                })?;
            }
        }
        Err(Stop::Cancelled)
    }

    fn replay_logs(&mut self, columns: &ResolvedColumns, sink: WorkSink<'_>) -> Result<(), Stop> {
        let mut followed = Vec::new();
        for LiveInput { planned, .. } in &mut self.inputs {
            if planned.is_followed() {
                followed.push((planned.id, &mut planned.position));
            }
        }
        let mut send_unless_halted = |mut batch: Batch, progress| {
            if self.options.halt.load(Relaxed) {
                return Err(Stop::Cancelled);
            }
            batch.provenance.is_replayed = true;
            send(sink, batch.into(), progress)
        };
        for log in &mut self.logs {
            log.replay(
                columns,
                &self.options.wanted,
                &mut self.receipts,
                &mut followed,
                &self.console,
                &mut send_unless_halted,
            )?;
        }
        Ok(())
    }

    /// All that waits at the next input that has anything, up to the size of an epoch.
    fn gather(
        &mut self,
        decoder: &mut Decoder,
        admission: &Admission,
        sizer: &EpochSizer,
    ) -> Result<Option<PendingEpoch>, Stop> {
        let Some((index, first)) = self.backlog.pop_front().or_else(|| self.poll_inboxes()) else {
            return Ok(None);
        };
        let LiveInput { planned, inbox, .. } = &self.inputs[index];
        let mut epoch = PendingEpoch::new(planned.joins_log());
        let mut next = Some(first);
        while let Some(mut delivery) = next.take() {
            // A report can only begin an epoch.
            if delivery.report.is_some() && !epoch.answers.is_empty() {
                self.backlog.push_front((index, delivery));
                break;
            }
            let fills_epoch = match delivery.report.take() {
                Some(FeederEvent::Failure(problem)) => {
                    return Err(Stop::failed(format!("{inbox}: {problem}")));
                }
                Some(FeederEvent::Batch(batch, _)) => {
                    epoch.builder.batch = *batch;
                    true
                }
                Some(FeederEvent::Proposal(_)) | None => false,
            };
            epoch.add(planned.id, delivery, decoder, admission, &self.receipts);
            if !fills_epoch && epoch.fault.is_none() && epoch.bytes < sizer.bytes() && self.backlog.is_empty()
            {
                next = inbox.take();
            }
        }
        let input = &self.inputs[index];
        let batch = &epoch.builder.batch;
        if batch.readings.len() > 0 || batch.counters.missing + batch.counters.dropped > 0 {
            input.report_usable();
        } else if let Some(last) = batch.rejects.last() {
            input.report_unusable(batch.rejects.len() as u64, &last.detail);
        }
        Ok(Some(epoch))
    }

    /// Logs an epoch, sends it to the workers and acknowledges its deliveries, in that order.
    /// The caller has awaited a credit.
    fn commit(&mut self, epoch: PendingEpoch, sink: WorkSink<'_>) -> Result<(), Stop> {
        let receipts = epoch.receipts();
        let followed = epoch.followed_position();
        let PendingEpoch { builder, mut progress, answers, is_logged, fault, .. } = epoch;
        // This is all that a restart would need.
        let has_content = builder.batch.counters.rows > 0
            || builder.batch.signal.is_some()
            || builder.batch.instruction.is_some()
            || !receipts.is_empty();
        let entry = LogEntry { batch: Batch { lenient: true, ..builder.batch }, receipts, followed };

        let mut is_durable = false;
        if has_content
            && is_logged
            && let Some(log) = self.logs.last_mut()
        {
            match log.append(&entry, &self.receipts) {
                Ok(log_progress) => progress.push(log_progress),
                Err(stop) => {
                    acknowledge(answers, false);
                    return Err(stop);
                }
            }
            is_durable = true;
        }
        self.receipts.extend(entry.receipts);

        let mut sent = Ok(());
        if has_content || !progress.is_empty() {
            sent = submit(sink, entry.batch.into(), progress);
        }
        // What is in the log counts at the next start, even if this job takes no more.
        acknowledge(answers, sent.is_ok() || is_durable);
        sent?;
        match fault {
            Some(reject) => stop_at(reject, sink),
            None => Ok(()),
        }
    }
}

/// Has the writer stop the job at a bad row, after all earlier results. The row is not logged.
fn stop_at(reject: Reject, sink: WorkSink<'_>) -> Result<(), Stop> {
    let mut builder = BatchBuilder::default();
    builder.reject(reject, 0);
    submit(sink, builder.batch.into(), Vec::new())?;
    Err(Stop::Cancelled)
}

/// Tells each sender its outcome or, if the epoch was not taken, that the job is stopping.
fn acknowledge(answers: Vec<PendingReply>, is_taken: bool) {
    for PendingReply { mut delivery, outcome, .. } in answers {
        delivery.answer(if is_taken { outcome } else { Err(Refusal::Stopping) });
    }
}

impl Drop for Intake {
    fn drop(&mut self) {
        for (_, delivery) in &mut self.backlog {
            delivery.answer(Err(Refusal::Stopping));
        }
        for input in &self.inputs {
            input.inbox.close();
        }
    }
}
