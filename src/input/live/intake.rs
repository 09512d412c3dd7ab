//! Takes what the live inputs have brought, one epoch at a time.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::decoder::Decoder;
use super::delivery::{Delivery, Report, now};
use super::feeders::LiveInput;
use super::log::{Entry, Log, Memory};
use super::receipt::Mark;
use super::{Bookmark, Receipt, Refusal};
use crate::console::Console;
use crate::error::Error;
use crate::input::cells::DateOrder;
use crate::input::reader::{Feed, History, Pace, Stop, failed, give};
use crate::input::{InputOptions, Moves, Planned, Progress, ResolvedColumns, Source};
use crate::record::{Batch, BatchBuilder, Signal};

pub(crate) struct Intake {
    pub(super) inputs: Vec<LiveInput>,
    /// As the user gave them.
    pub(super) options: InputOptions,
    pub(super) console: Console,
    /// The logs to replay. Its own, if it writes one, is the last.
    logs: Vec<Log>,
    memory: Memory,
    pub(in crate::input) history: Option<History>,
    /// Deliveries that were taken before the job began, each after the index of its input, and their memory.
    pub(super) held: VecDeque<(usize, Delivery)>,
    pub(super) held_weight: usize,
    /// When the first message came that the job could not start from.
    pub(super) doubted: Option<Instant>,
    /// The input that is asked first, so that none starves.
    turn: usize,
    pub(super) opened: bool,
}

/// The deliveries of one epoch, which are all from one input.
#[derive(Default)]
struct Round {
    builder: BatchBuilder,
    receipts: Vec<(u128, Receipt)>,
    moves: Moves,
    answers: Vec<(Delivery, Result<Receipt, Refusal>)>,
    bytes: usize,
    /// They go into the log, if there is one.
    logged: bool,
}

impl Intake {
    pub(crate) fn new(planned: Vec<Planned>, options: InputOptions, console: Console) -> Self {
        let (mut inputs, mut logs) = (Vec::new(), Vec::new());
        for planned in planned {
            match planned.source {
                Source::Log(place) => logs.push(Log::new(place, planned.id, &planned.past)),
                _ => inputs.push(LiveInput::new(planned)),
            }
        }
        let (memory, held) = Default::default();
        Self {
            inputs,
            options,
            console,
            logs,
            memory,
            history: None,
            held,
            held_weight: 0,
            doubted: None,
            turn: 0,
            opened: false,
        }
    }

    /// A file's order of day and month also serves messages whose own dates leave it open.
    pub(crate) fn recall(&mut self, order: Option<DateOrder>) {
        self.options.earlier_order = order.or(self.options.earlier_order);
    }

    /// Lets the inputs begin, and wake the calling thread.
    pub(crate) fn open(&mut self) -> Result<(), Error> {
        if !std::mem::replace(&mut self.opened, true) {
            for LiveInput { planned, inbox, link } in &mut self.inputs {
                let link = link.insert(self.console.health().link(&inbox));
                if let Source::Inbox(_) = planned.source {
                    link.up();
                }
                inbox.report_to(link.clone());
            }
            let log = self.logs.last_mut().filter(|log| log.is_own()).map(Log::identity).transpose();
            self.start_brokers(log.map_err(Error::io("the log in the state folder"))?)?;
        }
        self.inputs.iter().for_each(|input| input.inbox.listen());
        Ok(())
    }

    pub(super) fn next_arrival(&mut self) -> Option<(usize, Delivery)> {
        (0..self.inputs.len()).find_map(|_| {
            self.turn = (self.turn + 1) % self.inputs.len();
            Some((self.turn, self.inputs[self.turn].inbox.take()?))
        })
    }

    /// Replays the logs, and then takes deliveries until it is halted.
    pub(in crate::input) fn run(
        &mut self,
        choice: ResolvedColumns,
        pace: &Pace,
        tick: Option<Duration>,
        feed: Feed<'_>,
    ) -> Result<(), Stop> {
        let files =
            self.inputs.iter_mut().map(|input| &mut input.planned).filter(|planned| planned.is_followed());
        let mut followed = Vec::from_iter(files.map(|planned| (planned.id, &mut planned.position)));
        for log in &mut self.logs {
            log.replay(&mut self.memory, &mut followed, &self.console, &mut |batch, moves| match self
                .options
                .halt
                .load(Relaxed)
            {
                true => Err(Stop::Unwanted),
                false => give(feed, batch.into(), moves),
            })?;
        }
        self.history = None;
        self.logs.retain(Log::is_own);
        let Some(source) = self.inputs.first().map(|input| input.planned.id) else { return Ok(()) };
        self.start_followers(&choice, pace.bytes()).map_err(|error| failed(error.to_string()))?;
        let mut decoder = Decoder::new(self.options.clone(), choice);
        let mut due = tick.map(|tick| Instant::now() + tick);
        while !self.options.halt.load(Relaxed) {
            decoder.now = now();
            let round = self.gather(&mut decoder, pace)?;
            if round.answers.is_empty() {
                // A delivery unparks it, and so does a halt.
                due.map_or_else(std::thread::park, |due| std::thread::park_timeout(due - Instant::now()));
            } else {
                self.commit(round, pace, feed)?;
            }
            // A tick counts its nominal length, so time spent waiting for a slow sink expires nothing.
            if let Some(tick) = tick.filter(|_| due.is_some_and(|due| Instant::now() >= due)) {
                // After a crash, logged ticks would come before the records that are read again.
                let logged = self.inputs.iter().all(|input| input.planned.joins_log());
                let mut round = Round { logged, ..Round::default() };
                round.builder.batch.signal = Some(Signal::Tick { source, nanos: tick.as_nanos() as i64 });
                self.commit(round, pace, feed)?;
                due = Some(Instant::now() + tick);
            }
        }
        Err(Stop::Unwanted)
    }

    /// All that waits at the next input that has any, up to the size of an epoch.
    fn gather(&mut self, decoder: &mut Decoder, pace: &Pace) -> Result<Round, Stop> {
        let Some((index, first)) = self.held.pop_front().or_else(|| self.next_arrival()) else {
            return Ok(Round::default());
        };
        let mut round = Round { logged: self.inputs[index].planned.joins_log(), ..Round::default() };
        let mut next = Some(first);
        while let Some(mut delivery) = next.take() {
            let is_alone = match delivery.report.take() {
                Some(report) if !round.answers.is_empty() => {
                    delivery.report = Some(report);
                    self.held.push_front((index, delivery));
                    break;
                }
                Some(Report::Failure(problem)) => {
                    return Err(failed(format!("{}: {problem}", self.inputs[index].inbox)));
                }
                Some(Report::Batch(batch, _)) => {
                    round.builder.batch = *batch;
                    true
                }
                Some(Report::Proposal(_)) | None => false,
            };
            self.unpack(index, delivery, decoder, &mut round);
            if !is_alone && round.bytes < pace.bytes() && self.held.is_empty() {
                next = self.inputs[index].inbox.take();
            }
        }
        Ok(round)
    }

    fn unpack(&mut self, index: usize, mut delivery: Delivery, decoder: &mut Decoder, round: &mut Round) {
        let (source, before) = (self.inputs[index].planned.id, Mark::of(&round.builder.batch));
        let key = delivery.idempotency_key.as_deref().map(Memory::digest);
        let pending =
            |key| round.receipts.iter().find(|(other, _)| *other == key).map(|(_, receipt)| receipt);
        let outcome = if let Some(first) = key.and_then(|key| self.memory.get(key).or_else(|| pending(key))) {
            Ok(Receipt { duplicate: true, ..first.clone() })
        } else {
            let decode = |message| match decoder.decode(source, message, delivery.syntax, &mut round.builder)
            {
                Err(problem) if !delivery.is_post => {
                    decoder.reject(source, message, &problem, &mut round.builder);
                    Ok(())
                }
                decoded => decoded.map_err(Refusal::Unreadable),
            };
            let outcome = delivery
                .messages()
                .try_for_each(decode)
                .map(|()| Receipt::since(&before, &round.builder.batch));
            round.receipts.extend(key.and_then(|key| Some((key, outcome.clone().ok()?))));
            outcome
        };
        round.moves.extend(delivery.progress.take().map(|progress| (source, progress)));
        round.bytes += delivery.bytes() + 1;
        round.answers.push((delivery, outcome));
    }

    /// Logs, deals and acknowledges, in that order.
    fn commit(&mut self, round: Round, pace: &Pace, feed: Feed<'_>) -> Result<(), Stop> {
        let Round { builder, receipts, mut moves, answers, logged, .. } = round;
        let followed = moves.iter().rev().find_map(|(id, progress)| match progress {
            Progress::Text(position) => {
                Some((*id, serde_json::to_string(position).expect("a position is plain data")))
            }
            Progress::Live(_) => None,
        });
        let entry = Entry { batch: Batch { lenient: true, ..builder.batch }, receipts, followed };
        let is_news =
            entry.batch.counters.rows > 0 || entry.batch.signal.is_some() || !entry.receipts.is_empty();
        let log = self.logs.last_mut().filter(|_| is_news && logged);
        let logged = log.map(|log| Ok((log.id, log.append(&entry, &self.memory)?))).transpose();
        let durable = matches!(logged, Ok(Some(_)));
        let dealt = logged.and_then(|logged| {
            moves.extend(logged.map(|(id, next)| (id, Progress::Live(Bookmark::Log(next)))));
            self.memory.extend(entry.receipts);
            if is_news || !moves.is_empty() {
                pace.time(|| give(feed, entry.batch.into(), moves))
            } else {
                Ok(())
            }
        });
        // What is in the log counts at the next start, even if this job takes no more.
        for (mut delivery, outcome) in answers {
            delivery.answer(if dealt.is_ok() || durable { outcome } else { Err(Refusal::Stopping) });
        }
        dealt
    }
}

impl Drop for Intake {
    fn drop(&mut self) {
        self.held.iter_mut().for_each(|(_, delivery)| delivery.answer(Err(Refusal::Stopping)));
        self.inputs.iter().for_each(|input| input.inbox.close());
    }
}
