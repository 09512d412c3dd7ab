//! The search for the widths that minimise a criterion.
//!
//! It walks down a ladder of widths, so that a plateau or a second dip does not trap it, and then
//! tries each width a step up and down, in ever smaller steps.

/// A criterion must fall by this share to count as better, so that rounding decides nothing.
const BETTER: f64 = 1.0 - 1e-9;
/// The most steps of one size along one axis.
const STEPS: usize = 4;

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
    let (mut step, halvings): (f64, _) = if effort == Effort::Quick { (2.5, 2) } else { (2.0, 7) };
    let stretch = |scales: &mut [f64], factor: f64| scales.iter_mut().for_each(|scale| *scale *= factor);
    let (mut least, mut best, mut rung) = (criterion(scales), 0, 0);
    while step.powi(rung + 1) <= range {
        stretch(scales, step);
        rung += 1;
        match criterion(scales) {
            score if score < least * BETTER => (least, best) = (score, rung),
            score if score > 2.0 * least && effort == Effort::Quick => break,
            _ => {}
        }
    }
    stretch(scales, step.powi(best - rung));
    // With one width the ladder has tried the first step already, and a step that helps lies
    // between two that did not.
    let steps = if scales.len() == 1 { 1 } else { STEPS };
    for halving in usize::from(scales.len() == 1)..=halvings {
        if halving > 0 {
            step = step.sqrt();
        }
        for axis in 0..scales.len() {
            for factor in [1.0 / step, step] {
                let start = scales[axis];
                for _ in 0..steps {
                    let kept = scales[axis];
                    scales[axis] *= factor;
                    let score = criterion(scales);
                    if score < least * BETTER {
                        least = score;
                    } else {
                        scales[axis] = kept;
                        break;
                    }
                }
                if scales[axis] != start {
                    break;
                }
            }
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
