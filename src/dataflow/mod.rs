//! Everything that touches timely and differential.

mod conductor;
mod dealer;
mod estimate;
mod job;
mod keyed;
mod leader;
mod network;
mod parcel;
mod views;
mod worker;

pub use estimate::Estimate;
pub(crate) use job::Job;
pub use {differential_dataflow, timely};
