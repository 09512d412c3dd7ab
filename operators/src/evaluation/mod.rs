//! Running scores of forecasts, alerts and predicted labels, which add up over keys.

mod detections;
mod errors;
mod hits;

pub use detections::{Detections, Matcher};
pub use errors::Errors;
pub use hits::Hits;

/// `None` where there is nothing to divide by.
fn ratio(sum: f64, count: u64) -> Option<f64> {
    (count > 0).then(|| sum / count as f64)
}
