//! A job's operators, and what each of them reads.

use super::Projection;
use crate::Operator;

/// One of a job's operators, with its place in the job. A stage comes after the one that it reads.
#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub(crate) name: String,
    pub(crate) operator: Operator,
    /// The source that its records come from, perhaps through other stages.
    pub(crate) source: usize,
    /// The stage whose rows are its records. Without one it reads the source itself.
    pub(crate) upstream: Option<usize>,
    /// The stage's columns among those that it reads; `None` if the source is read for this stage alone.
    pub(crate) projection: Option<Projection>,
}
