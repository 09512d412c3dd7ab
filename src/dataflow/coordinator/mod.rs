//! Starts the readers, takes the checkpoints and ends the job, in step across all processes.
//!
//! Each process runs a [`participant`] on its coordinator thread. Process 0 also has the [`leader`], a state
//! machine that decides for the whole job, and the [`driver`] that carries out those decisions. They talk by
//! the messages in [`protocol`].
//!
//! # A checkpoint
//!
//! 1. The leader decides on one, and the driver schedules a checkpoint signal as an epoch of its own.
//! 2. At that epoch each worker begins to write its keys as they then stand, and each writer marks its outputs.
//!    Records flow on, and both tell their process's participant when they have done.
//! 3. Once remote sinks have delivered the rows before the mark, the participant syncs the files and sends
//!    its part to the leader.
//! 4. With a part from every process, the leader has the manifest published.
//!
//! # A source that starts late
//!
//! 1. A reader that finds its source's first record proposes that record's columns. The leader takes the first proposal.
//! 2. The driver schedules an epoch at which every worker builds the source's stages, and every writer opens their sinks.
//! 3. A checkpoint follows, so that a restart knows the columns of whatever is logged. Then the source's readers begin.
//!
//! # The end
//!
//! Each participant reports when its readers have stopped, at the end of their input or at a request. After
//! the last report, the leader signals `Finish` if all the input has ended, takes a last checkpoint if
//! there is anything new to save, and signals `End`, at which the writers return.

mod deferral;
mod driver;
mod leader;
mod participant;
mod protocol;

pub(super) use participant::Participant;
pub(super) use protocol::{LocalEvent, MarkedOutputs};
