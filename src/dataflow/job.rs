//! A whole run: a reader thread, timely workers, and the writer on the calling thread.
//!
//! The reader cuts the input into chunks, an epoch each, and deals them to the workers in turn.
//! Workers parse, exchange, estimate and format. The writer merges their rows back into the
//! order of the input. The reader takes a credit for each epoch and the writer returns it, so a
//! stalled sink stops the input. Every thread that waits is parked.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::thread::{self, Thread};

use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded, select_biased, unbounded};
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{Input, Operator as _};
use timely::worker::Worker;

use super::keyed::{END, keyed};
use crate::Operator;
use crate::error::Error;
use crate::input::{Reader, Work};
use crate::output::{Format, Piece, Writer};

/// Epochs in flight for each worker.
const CREDITS: usize = 4;

/// Runs the job to its end. After an error the threads are left behind, for the process to end.
pub(crate) fn run(
    reader: Reader,
    operator: Operator,
    workers: usize,
    format: Option<Arc<Format>>,
    writer: &mut Writer<'_>,
) -> Result<(), Error> {
    let (work_senders, work): (Vec<_>, Vec<_>) = (0..workers).map(|_| unbounded()).unzip();
    let (piece_senders, pieces): (Vec<_>, Vec<_>) = (0..workers).map(|_| bounded(CREDITS * workers)).unzip();
    let (borrow, repay) = bounded(CREDITS * workers);
    let (alarm, panicked) = unbounded();

    let worker_alarm = alarm.clone();
    let config = if workers == 1 { timely::Config::thread() } else { timely::Config::process(workers) };
    let guards = timely::execute(config, move |worker| {
        let _alarm = Alarm(worker_alarm.clone());
        serve(
            worker,
            &work[worker.index()],
            &operator,
            format.clone(),
            piece_senders[worker.index()].clone(),
        );
    });
    let guards = std::mem::ManuallyDrop::new(guards.map_err(Error::Stopped)?);
    let threads: Vec<Thread> = guards.guards().iter().map(|guard| guard.thread().clone()).collect();

    let reader_alarm = Alarm(alarm.clone());
    let read = move || {
        let _alarm = reader_alarm;
        let mut turns = work_senders.iter().zip(&threads).cycle();
        reader.run(&mut |work| {
            let (sender, thread) = turns.next().expect("there is at least one worker");
            let sent = borrow.send(()).is_ok() && sender.send(work).is_ok();
            thread.unpark();
            if sent { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        drop(work_senders);
        threads.iter().for_each(Thread::unpark);
    };
    thread::Builder::new().name("reader".into()).spawn(read).map_err(Error::io("the reader thread"))?;

    loop {
        let mut epoch = 0;
        writer.write_epoch(workers, |worker| {
            let piece;
            (epoch, piece) = select_biased! {
                recv(panicked) -> _ => return Err(Error::Panicked),
                recv(pieces[worker]) -> piece => piece.map_err(|_| Error::Panicked)?,
            };
            Ok(piece)
        })?;
        if epoch == END {
            drop(std::mem::ManuallyDrop::into_inner(guards));
            return Ok(());
        }
        repay.try_recv().expect("every epoch took a credit");
    }
}

/// One worker's life. It parses the epochs `index`, `index + peers`, and so on.
fn serve(
    worker: &mut Worker,
    work: &Receiver<Work>,
    operator: &Operator,
    format: Option<Arc<Format>>,
    pieces: Sender<(u64, Piece)>,
) {
    let mut input = worker.dataflow(|scope| {
        let (input, batches) = scope.new_input::<Vec<_>>();
        keyed(batches, operator).sink(Pipeline, "Format", move |(results, _)| {
            results.for_each(|stamp, results| {
                let epoch = stamp.least().copied().unwrap_or(END);
                for results in results.drain(..) {
                    let piece = match &format {
                        Some(format) => format.render(results),
                        None => results.into(),
                    };
                    // The writer is only gone if the run has failed.
                    _ = pieces.send((epoch, piece));
                }
            });
        });
        input
    });
    input.advance_to(worker.index() as u64);
    loop {
        match work.try_recv() {
            Ok(work) => {
                input.send(work.into_batch());
                input.advance_to(input.time() + worker.peers() as u64);
                worker.step();
            }
            Err(TryRecvError::Empty) => _ = worker.step_or_park(None),
            Err(TryRecvError::Disconnected) => break,
        }
    }
    drop(input);
    while worker.has_dataflows() {
        worker.step_or_park(None);
    }
}

/// Tells the writer if its thread panics, which would otherwise leave the rest waiting for ever.
struct Alarm(Sender<()>);

impl Drop for Alarm {
    fn drop(&mut self) {
        if thread::panicking() {
            _ = self.0.send(());
        }
    }
}
