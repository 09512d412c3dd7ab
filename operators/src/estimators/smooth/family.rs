//! The distributions that a response may have, each with its canonical link.

use crate::numerics::lanes::*;

/// Means and variances are worked out for links within this of zero, so that they stay normal numbers.
const LARGEST_LINK: f64 = 200.0;

/// The distribution of the response.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Family {
    /// Any number, by least squares
    #[default]
    Gaussian,
    /// 0 or 1, or a share of as many trials as the record's weight; the link is the logit
    Binomial,
    /// A count, or a rate over the record's weight as its exposure; the link is the log
    Poisson,
}

impl Family {
    pub(super) fn admits(self, y: f64) -> bool {
        match self {
            Self::Gaussian => true,
            Self::Binomial => (0.0..=1.0).contains(&y),
            Self::Poisson => y >= 0.0,
        }
    }

    pub(super) fn link(self, mean: f64) -> f64 {
        match self {
            Self::Gaussian => mean,
            Self::Binomial => (mean / (1.0 - mean)).ln(),
            Self::Poisson => mean.ln(),
        }
    }

    pub(super) fn mean(self, link: f64) -> f64 {
        match self {
            Self::Gaussian => link,
            Self::Binomial => 1.0 / (1.0 + (-link).exp()),
            Self::Poisson => link.exp(),
        }
    }

    /// The variance at this mean, which is also the derivative of the mean by the link.
    pub(super) fn variance(self, mean: f64) -> f64 {
        match self {
            Self::Gaussian => 1.0,
            Self::Binomial => mean * (1.0 - mean),
            Self::Poisson => mean,
        }
    }

    /// Twice the log likelihood that `mean` loses beside a perfect fit to `y`.
    pub(super) fn deviance(self, y: f64, mean: f64) -> f64 {
        let part = |y: f64, mean: f64| if y > 0.0 { y * (y / mean.max(f64::EPSILON * y)).ln() } else { 0.0 };
        match self {
            Self::Gaussian => (y - mean) * (y - mean),
            Self::Binomial => 2.0 * (part(y, mean) + part(1.0 - y, 1.0 - mean)),
            Self::Poisson => 2.0 * (part(y, mean) - (y - mean)),
        }
    }

    /// The log likelihood of `y` but for a constant, its derivative by the link, and minus the second.
    #[inline(always)]
    pub(super) fn expand<S: Simd>(self, simd: S, link: Lanes<S>, y: Lanes<S>) -> [Lanes<S>; 3] {
        let one = splat(simd, 1.0);
        match self {
            Self::Gaussian => [(y - link) * (y - link) * -0.5, y - link, one],
            Self::Binomial => {
                // Both shares are worked out, as one minus the larger would lose the smaller.
                let odds = exp(simd, -link.abs().min(LARGEST_LINK));
                let larger = one / (one + odds);
                let is_likely = link.simd_gt(0.0);
                let yes = is_likely.select(larger, odds * larger);
                let no = is_likely.select(odds * larger, larger);
                [y * link - link.max(0.0) + ln(simd, larger), y * no - (one - y) * yes, yes * no]
            }
            Self::Poisson => {
                let mean = exp(simd, link.min(LARGEST_LINK).max(-LARGEST_LINK));
                [y * link - mean, y - mean, mean]
            }
        }
    }
}
