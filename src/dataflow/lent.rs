//! Workers that borrow a caller's keys for one run of input, and hand them back.
//!
//! The input goes in *sweeps* of one epoch for each worker, which that worker reads and exchanges.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};
use timely::communication::WorkerGuards;
use timely::dataflow::operators::vec::Map as _;
use timely::dataflow::operators::{Input as _, Probe as _};
use timely::worker::Worker;

use super::keyed::{Hooks, keyed};
use super::message::Message;
use crate::engine::{Chain, Shard, Stage};
use crate::error::Error;
use crate::input::EpochInput;
use crate::record::Results;
use crate::{Operator, Runner};

/// The time between two looks at whether another worker has failed.
const FAILURE_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// One worker's ends of the channels, and its keys.
struct Loan {
    shard: Shard,
    work: Receiver<EpochInput>,
    results: Sender<Results>,
    returned: Sender<Shard>,
}

pub(crate) struct LentWorkers {
    work: Vec<Sender<EpochInput>>,
    results: Vec<Receiver<Results>>,
    returned: Receiver<Shard>,
    threads: WorkerGuards<()>,
    epochs: u64,
}

struct ReturnKeys(Sender<Shard>);

impl Hooks for ReturnKeys {
    fn release(&self, chain: &mut Chain) {
        for shard in chain.shards.drain(..) {
            _ = self.0.send(shard);
        }
    }
}

/// Tells the other workers to give up if this one panics.
struct FailureFlag<'a>(&'a AtomicBool);

impl Drop for FailureFlag<'_> {
    fn drop(&mut self) {
        self.0.fetch_or(std::thread::panicking(), Relaxed);
    }
}

impl LentWorkers {
    /// Starts so many `workers` on the keys of a `runner`, which has none until [`stop`](Self::stop).
    pub(crate) fn start(runner: &mut Runner, workers: usize) -> Result<Self, Error> {
        let (return_sender, returned) = unbounded();
        let (mut work, mut results, mut loans) = (Vec::new(), Vec::new(), Vec::new());
        for shard in runner.shard.share_out(workers) {
            let (work_sender, work_receiver) = unbounded();
            let (results_sender, results_receiver) = unbounded();
            work.push(work_sender);
            results.push(results_receiver);
            let returned = return_sender.clone();
            loans.push(Mutex::new(Some(Loan {
                shard,
                work: work_receiver,
                results: results_sender,
                returned,
            })));
        }
        let (operator, first_epoch) = (runner.operator.clone(), runner.epoch + 1);
        let has_failed = AtomicBool::new(false);
        let threads = timely::execute(timely::Config::process(workers), move |worker| {
            let loan = loans[worker.index()].lock().ok().and_then(|mut loan| loan.take());
            run(worker, loan.expect("each worker takes its own loan"), &operator, first_epoch, &has_failed);
        });
        let threads = threads.map_err(|problem| Error::io("the workers")(std::io::Error::other(problem)))?;
        Ok(Self { work, results, returned, threads, epochs: 0 })
    }

    /// Begins a sweep, from one piece of `work` for each worker.
    pub(crate) fn submit(&mut self, work: Vec<EpochInput>) {
        for (sender, piece) in self.work.iter().zip(work) {
            _ = sender.send(piece);
            self.epochs += 1;
        }
    }

    /// Waits for a `worker`'s results of its next epoch. Every worker has some for every epoch.
    pub(crate) fn next_results(&self, worker: usize) -> Result<Results, Error> {
        self.results[worker].recv().map_err(|_| Error::Panicked)
    }

    /// Lets the workers end the sweeps that have begun, joins them, and gives the `runner` its keys back.
    pub(crate) fn stop(self, runner: &mut Runner) -> Result<(), Error> {
        drop(self.work);
        let outcomes = self.threads.join();
        runner.shard.take_back(self.returned.try_iter().collect());
        runner.epoch += self.epochs;
        if outcomes.iter().all(Result::is_ok) { Ok(()) } else { Err(Error::Panicked) }
    }
}

fn run(worker: &mut Worker, loan: Loan, operator: &Operator, first_epoch: u64, has_failed: &AtomicBool) {
    let _flag = FailureFlag(has_failed);
    let Loan { shard, work, results, returned } = loan;
    let mut chain = Chain::new(Arc::new([Stage::alone(operator.kind().into(), operator.clone())]));
    chain.shards[0] = shard;
    let dataflow = worker.next_dataflow_index();
    let (mut input, probe) = worker.dataflow::<u64, _, _>(|scope| {
        let (input, messages) = scope.new_input();
        let (stream, _) = keyed(messages, chain, None, ReturnKeys(returned));
        (input, stream.map(move |own| _ = results.send(own)).probe().0)
    });
    // It tells whether the workers have come to an epoch, and gives up if one has failed.
    let reach = |worker: &mut Worker, epoch: u64| {
        while probe.less_than(&epoch) {
            if has_failed.load(Relaxed) {
                worker.drop_dataflow(dataflow);
                return false;
            }
            worker.step_or_park(Some(FAILURE_POLL_INTERVAL));
        }
        true
    };
    let mut sweep_start = first_epoch;
    for piece in work {
        input.advance_to(sweep_start + worker.index() as u64);
        input.send(Message::records(0, piece.into_batch()));
        sweep_start += worker.peers() as u64;
        input.advance_to(sweep_start);
        if !reach(worker, sweep_start) {
            return;
        }
    }
    drop(input);
    reach(worker, u64::MAX);
}
