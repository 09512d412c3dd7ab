//! Running scores of forecasts and of alerts, which add up over keys.

mod detections;
mod errors;

pub use detections::{Detections, Matcher};
pub use errors::Errors;

/// `None` where there is nothing to divide by.
fn ratio(sum: f64, count: u64) -> Option<f64> {
    (count > 0).then(|| sum / count as f64)
}
