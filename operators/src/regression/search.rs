//! The search for the widths that minimise a criterion.
//!
//! The search scans a geometric grid of widths, so that a plateau or a second dip does not trap it, and then
//! tries each width a step up and down, in ever smaller steps.

/// A criterion must fall by this share to count as better, so that rounding decides nothing.
const IMPROVEMENT_RATIO: f64 = 1.0 - 1e-9;
/// The most steps of one size along one axis.
const MAX_STEPS: usize = 4;

/// How hard to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    /// To within about 13%, in a dozen trials for one width.
    Quick,
    /// To within about 0.3%.
    Thorough,
}

impl Effort {
    /// The records to test on, in a window of `len`. A thorough search takes all of up to 2,048.
    pub(crate) fn records(self, len: usize) -> usize {
        match self {
            Self::Quick => 256,
            Self::Thorough => ((1 << 22) / len.max(1)).max(512),
        }
    }
}

/// `scales` are one over the widest widths, which may shrink by a factor of up to `range`. They
/// are left at the best that were found. Among equals the widest wins.
pub(crate) fn minimize(
    scales: &mut [f64],
    range: f64,
    effort: Effort,
    mut criterion: impl FnMut(&[f64]) -> f64,
) {
    let (mut step, halvings) = match effort {
        Effort::Quick => (2.5, 2),
        Effort::Thorough => (2.0, 7),
    };
    let mut least = scan(scales, range, step, effort, &mut criterion);
    // With one width the scan has tried the first step already, and a step that helps lies
    // between two that did not.
    let (first_halving, steps) = if scales.len() == 1 { (1, 1) } else { (0, MAX_STEPS) };
    for halving in first_halving..=halvings {
        if halving > 0 {
            step = f64::sqrt(step);
        }
        for axis in 0..scales.len() {
            let start = scales[axis];
            descend(scales, axis, 1.0 / step, steps, &mut least, &mut criterion);
            if scales[axis] == start {
                descend(scales, axis, step, steps, &mut least, &mut criterion);
            }
        }
    }
}

/// Tries all the `scales` times each power of `step` within `range`. Leaves them at the best, and
/// returns the criterion there.
fn scan(
    scales: &mut [f64],
    range: f64,
    step: f64,
    effort: Effort,
    criterion: &mut impl FnMut(&[f64]) -> f64,
) -> f64 {
    let mut least = criterion(scales);
    let mut best_power = 0;
    let mut power = 0;
    while step.powi(power + 1) <= range {
        multiply(scales, step);
        power += 1;
        let score = criterion(scales);
        if score < least * IMPROVEMENT_RATIO {
            least = score;
            best_power = power;
        } else if score > 2.0 * least && effort == Effort::Quick {
            break;
        }
    }
    multiply(scales, step.powi(best_power - power));
    least
}

fn multiply(scales: &mut [f64], factor: f64) {
    for scale in scales {
        *scale *= factor;
    }
}

/// Multiplies one scale by `factor` up to `steps` times, while that takes the criterion below `least`.
fn descend(
    scales: &mut [f64],
    axis: usize,
    factor: f64,
    steps: usize,
    least: &mut f64,
    criterion: &mut impl FnMut(&[f64]) -> f64,
) {
    for _ in 0..steps {
        let kept = scales[axis];
        scales[axis] *= factor;
        let score = criterion(scales);
        if score < *least * IMPROVEMENT_RATIO {
            *least = score;
        } else {
            scales[axis] = kept;
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_passes_a_shallow_dip_and_fits_each_axis() {
        let dips = |scale: f64| {
            2.0 - 0.3 * (-(scale / 3.0).ln().powi(2) * 9.0).exp() - (-(scale / 170.0).ln().powi(2)).exp()
        };
        for (effort, tolerance) in [(Effort::Quick, 0.13), (Effort::Thorough, 0.004)] {
            let mut scales = [1.0];
            minimize(&mut scales, 4000.0, effort, |scales| dips(scales[0]));
            assert!((scales[0] / 170.0).ln().abs() < tolerance, "{scales:?}");
            let mut scales = [1.0, 1.0];
            minimize(&mut scales, 4000.0, effort, |s| {
                1.0 + (s[0] / 90.0).ln().powi(2) + (s[1] / 2.0).ln().powi(2)
            });
            assert!(
                (scales[0] / 90.0).ln().abs().max((scales[1] / 2.0).ln().abs()) < tolerance,
                "{scales:?}"
            );
        }
    }
}
