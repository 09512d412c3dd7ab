//! Everything that touches timely and differential.
//!
//! timely's timestamp is an *epoch*: one chunk of input, one signal or one command. All workers of all
//! processes take the epochs in the same order. Event time plays no part here, as it belongs to each key.
//!
//! ```text
//! readers ──> scheduler ──> workers: parse, exchange by key, keyed operator, format ──> writer
//!               ^   ^          │                                                          │
//! query manager ┘   └── coordinator <── saved keys, and how far the outputs are written ──┘
//! ```
//!
//! [`execution`] starts all of these for one process.
//!
//! # A record
//!
//! 1. One of the [`readers`] hands a chunk of lines to the [`scheduler`], which waits for a credit, gives
//!    the chunk an epoch and queues it for one worker.
//! 2. That [`worker`] parses the chunk into a [`message`] and puts it into the dataflow.
//! 3. The [`keyed`] operator splits the message by key and exchanges the parts. Once the epoch is
//!    complete, each worker runs the estimators on its own keys.
//! 4. Each worker formats its rows, and the writer in [`execution`] merges them into the order of the input.
//! 5. The epoch, once it is complete and written, returns its credit to the scheduler.
//!
//! # A checkpoint
//!
//! A checkpoint is a signal with an epoch of its own, so every worker saves its keys, and every writer
//! marks its outputs, after the same records. [`coordinator`] has the steps.
//!
//! # A standing query
//!
//! 1. The query manager sends a command through the [`scheduler`]. The command has an epoch of its own, so
//!    every worker takes up the query at the same point.
//! 2. After each epoch, the [`keyed`] operator has the query evaluator look at the keys that changed.
//! 3. [`views`] reduces the evaluators' updates across keys, and delivers whole epochs of answers to the
//!    query manager of each process that has one.
//!
//! [`estimate`] puts the same keyed operator, and none of the rest, into a user's own dataflow.

mod coordinator;
mod estimate;
mod execution;
mod hosts;
mod keyed;
mod lent;
mod message;
mod network;
mod readers;
mod scheduler;
mod views;
mod worker;

pub use estimate::Estimate;
pub(crate) use execution::Execution;
pub(crate) use hosts::{OutputHost, StageHost};
pub(crate) use lent::LentWorkers;
pub use {differential_dataflow, timely};
