//! Everything that touches timely.

mod estimate;
mod job;
mod keyed;

pub use estimate::Estimate;
pub(crate) use job::run;
pub use timely;
