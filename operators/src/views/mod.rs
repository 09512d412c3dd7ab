//! What standing queries compute: from one key's state, and from the windows of many keys.
//!
//! This serves the crate `kernelflow`, and is no part of its promised API.

mod outliers;
mod pool;

pub use crate::estimators::density::curve::{Curve, Fitted, Smoother};
pub use crate::estimators::forecast::answer::ahead;
pub use crate::estimators::mixture::batch::{BatchMixture, parameters};
pub use crate::estimators::monitor::history::{Alert, alerts, reference, score};
pub use outliers::{distances, sketch, surprise};
pub use pool::{Lattice, Place, Pool, Sums};
