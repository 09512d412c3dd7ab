//! What standing queries compute: from one key's state, and from the windows of many keys.

mod distribution;
mod outliers;

pub use crate::capability::{DensitySettings, MixtureSettings};
pub use crate::estimators::density::curve::Curve;
pub use crate::estimators::density::smoother::{DensityFitter, FittedDensity};
pub use crate::estimators::mixture::batch::{BatchMixture, likeliest};
pub use crate::pool::Pool;
pub use crate::pool::lattice::{Lattice, Place, Sums};
pub use outliers::{distances, sketch, surprise};

use crate::{Sample, Window};

/// A window with these `columns` of the records that have them all.
pub fn complete(window: &Window, columns: &[usize]) -> Window {
    let mut own = Window::new(columns.len(), window.weights().is_some());
    let mut point = Vec::new();
    for (index, &time) in window.times().iter().enumerate() {
        point.clear();
        point.extend(columns.iter().map(|&column| window.column(column)[index]));
        if !point.iter().any(|value| value.is_nan()) {
            own.insert(Sample::new(time, &point, window.weight(index)));
        }
    }
    own
}
