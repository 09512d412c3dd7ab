//! Takes what the live inputs have delivered, one epoch at a time.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::decoder::Decoder;
use super::delivery::{Delivery, Report, now};
use super::epoch::{Answer, PendingEpoch};
use super::feeders::LiveInput;
use super::log::{LogEntry, LogInput};
use super::{IdempotencyCache, Refusal};
use crate::console::Console;
use crate::error::Error;
use crate::input::cells::DateOrder;
use crate::input::reader::{Feed, History, Pace, Stop, Ticker, failed, give};
use crate::input::{InputOptions, Planned, ResolvedColumns, Source};
use crate::record::Batch;

pub(crate) struct Intake {
    pub(super) inputs: Vec<LiveInput>,
    /// The options as the user gave them, without the columns that the job has resolved.
    pub(super) options: InputOptions,
    pub(super) console: Console,
    /// The logs to replay. The one that this process writes, if any, is the last.
    logs: Vec<LogInput>,
    receipts: IdempotencyCache,
    pub(in crate::input) history: Option<History>,
    /// Deliveries that have left their inboxes and are in no epoch yet, each with its index in `inputs`.
    pub(super) backlog: VecDeque<(usize, Delivery)>,
    /// The memory of the unusable deliveries that joined the backlog before the job began.
    pub(super) backlog_weight: usize,
    /// When the first message came that the job could not start from.
    pub(super) first_unusable: Option<Instant>,
    /// The input that was asked last. They are asked in turn, so that none starves.
    last_polled: usize,
    pub(super) opened: bool,
}

impl Intake {
    pub(crate) fn new(planned: Vec<Planned>, options: InputOptions, console: Console) -> Self {
        let mut inputs = Vec::new();
        let mut logs = Vec::new();
        for planned in planned {
            match planned.source {
                Source::Log(location) => logs.push(LogInput::new(location, planned.id, &planned.past)),
                _ => inputs.push(LiveInput::new(planned)),
            }
        }
        Self {
            inputs,
            options,
            console,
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

    /// Starts the inputs, if they have not been started, and has them wake the calling thread.
    pub(crate) fn open(&mut self) -> Result<(), Error> {
        if !self.opened {
            self.opened = true;
            for LiveInput { planned, inbox, link } in &mut self.inputs {
                let link = link.insert(self.console.health().link(&inbox));
                if let Source::Inbox(_) = planned.source {
                    link.up();
                }
                inbox.report_to(link.clone());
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
    pub(super) fn poll_inboxes(&mut self) -> Option<(usize, Delivery)> {
        for _ in 0..self.inputs.len() {
            self.last_polled = (self.last_polled + 1) % self.inputs.len();
            if let Some(delivery) = self.inputs[self.last_polled].inbox.take() {
                return Some((self.last_polled, delivery));
            }
        }
        None
    }

    /// Replays the logs, and then takes deliveries until the job is halted.
    pub(in crate::input) fn run(
        &mut self,
        columns: ResolvedColumns,
        pace: &Pace,
        tick_period: Option<Duration>,
        feed: Feed<'_>,
    ) -> Result<(), Stop> {
        self.replay_logs(feed)?;
        self.history = None;
        self.logs.retain(LogInput::is_writable);
        let Some(source) = self.inputs.first().map(|input| input.planned.id) else { return Ok(()) };
        self.start_followers(&columns, pace.bytes()).map_err(|error| failed(error.to_string()))?;
        let mut decoder = Decoder::new(self.options.clone(), columns);
        let mut ticker = tick_period.map(|period| Ticker::start(source, period));
        // After a crash, logged ticks would come before the records that an unlogged input gives again.
        let logs_ticks = self.inputs.iter().all(|input| input.planned.joins_log());
        while !self.options.halt.load(Relaxed) {
            decoder.now = now();
            // A delivery unparks this thread, and so does a halt.
            match (self.gather(&mut decoder, pace)?, &ticker) {
                (Some(epoch), _) => self.commit(epoch, pace, feed)?,
                (None, Some(ticker)) => std::thread::park_timeout(ticker.due() - Instant::now()),
                (None, None) => std::thread::park(),
            }
            if let Some(ticker) = &mut ticker {
                ticker.send_if_due(|tick| {
                    let mut epoch = PendingEpoch::new(logs_ticks);
                    epoch.builder.batch = tick;
                    self.commit(epoch, pace, feed)
                })?;
            }
        }
        Err(Stop::Unwanted)
    }

    fn replay_logs(&mut self, feed: Feed<'_>) -> Result<(), Stop> {
        let mut followed = Vec::new();
        for LiveInput { planned, .. } in &mut self.inputs {
            if planned.is_followed() {
                followed.push((planned.id, &mut planned.position));
            }
        }
        let mut send = |batch: Batch, progress| {
            if self.options.halt.load(Relaxed) {
                return Err(Stop::Unwanted);
            }
            give(feed, batch.into(), progress)
        };
        for log in &mut self.logs {
            log.replay(&mut self.receipts, &mut followed, &self.console, &mut send)?;
        }
        Ok(())
    }

    /// All that waits at the next input that has anything, up to the size of an epoch.
    fn gather(&mut self, decoder: &mut Decoder, pace: &Pace) -> Result<Option<PendingEpoch>, Stop> {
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
                Some(Report::Failure(problem)) => return Err(failed(format!("{inbox}: {problem}"))),
                Some(Report::Batch(batch, _)) => {
                    epoch.builder.batch = *batch;
                    true
                }
                Some(Report::Proposal(_)) | None => false,
            };
            epoch.add(planned.id, delivery, decoder, &self.receipts);
            if !fills_epoch && epoch.bytes < pace.bytes() && self.backlog.is_empty() {
                next = inbox.take();
            }
        }
        Ok(Some(epoch))
    }

    /// Logs an epoch, sends it to the workers and acknowledges its deliveries, in that order.
    fn commit(&mut self, epoch: PendingEpoch, pace: &Pace, feed: Feed<'_>) -> Result<(), Stop> {
        let has_content = epoch.has_content();
        let followed = epoch.followed_position();
        let PendingEpoch { builder, receipts, mut progress, answers, is_logged, .. } = epoch;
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
            sent = pace.time(|| give(feed, entry.batch.into(), progress));
        }
        // What is in the log counts at the next start, even if this job takes no more.
        acknowledge(answers, sent.is_ok() || is_durable);
        sent
    }
}

/// Tells each sender its outcome or, if the epoch was not taken, that the job is stopping.
fn acknowledge(answers: Vec<Answer>, is_taken: bool) {
    for (mut delivery, outcome) in answers {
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
