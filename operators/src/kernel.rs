//! Radial kernels, `K(x) = k(|x|) / volume`, with profiles scaled so that `k(0) = 1`.

use std::f64::consts::PI;
use std::fmt;

use crate::numerics::lanes::*;

/// The shape of the weight that a record gets from its distance `t`, in bandwidths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Kernel {
    /// exp(-t²/2); the bandwidth is its standard deviation
    #[default]
    Gaussian,
    /// 1 - t² within one bandwidth
    Epanechnikov,
    /// (1 - |t|³)³ within one bandwidth
    #[value(alias = "tri-cube")]
    Tricube,
    /// 1 within one bandwidth, the edge included: a plain count or average
    #[value(alias = "box", alias = "tophat")]
    Uniform,
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gaussian => "gaussian",
            Self::Epanechnikov => "epanechnikov",
            Self::Tricube => "tricube",
            Self::Uniform => "uniform",
        })
    }
}

/// Squared distances that differ by less than this share are equal. Decimal readings that tie on
/// paper, as 0.3 - 0.2 and 0.2 - 0.1 do, must not be parted by rounding.
pub(crate) const TIE: f64 = 1e-9;

impl Kernel {
    /// The profile at the squared distances `t²`.
    #[inline(always)]
    pub(crate) fn profile<S: Simd>(self, simd: S, squared: Lanes<S>) -> Lanes<S> {
        self.profiles(simd, [squared], 1.0)[0]
    }

    /// The [profile](Self::profile) at `scale` times each of several vectors.
    #[inline(always)]
    pub(crate) fn profiles<S: Simd, const N: usize>(
        self,
        simd: S,
        mut squared: [Lanes<S>; N],
        scale: f64,
    ) -> [Lanes<S>; N] {
        let one = splat(simd, 1.0);
        match self {
            Self::Gaussian => return exps(simd, squared, -0.5 * scale),
            Self::Epanechnikov => {
                for vector in &mut squared {
                    *vector = one - (*vector * scale).min(one);
                }
            }
            Self::Tricube => {
                for vector in &mut squared {
                    let clamped = (*vector * scale).min(one);
                    let base = one - clamped * clamped.sqrt();
                    *vector = base * base * base;
                }
            }
            Self::Uniform => {
                for vector in &mut squared {
                    *vector = (*vector * scale).simd_le(1.0 + TIE).select(one, splat(simd, 0.0));
                }
            }
        }
        squared
    }

    /// The greatest squared distance at which the profile is positive.
    pub(crate) fn reach(self) -> f64 {
        match self {
            Self::Gaussian => f64::MAX,
            Self::Uniform => 1.0 + TIE,
            _ => 1f64.next_down(),
        }
    }

    /// The log of the profile's integral over `dimensions` dimensions.
    pub(crate) fn log_volume(self, dimensions: usize) -> f64 {
        let d = dimensions as f64;
        match self.radial_moment(d) {
            Some(moment) => (sphere_area(dimensions) * moment).ln(),
            None => 0.5 * d * (2.0 * PI).ln(),
        }
    }

    /// The standard deviation along one axis, in bandwidths.
    pub(crate) fn deviation(self, dimensions: usize) -> f64 {
        let d = dimensions as f64;
        match (self.radial_moment(d + 2.0), self.radial_moment(d)) {
            (Some(second), Some(zeroth)) => (second / (zeroth * d)).sqrt(),
            _ => 1.0,
        }
    }

    /// For a compact profile `(1 - r^a)^b`: `∫ r^(m-1) k(r) dr = b! a^b / Π(m + ja)`, j = 0..=b.
    fn radial_moment(self, m: f64) -> Option<f64> {
        let (a, b) = match self {
            Self::Gaussian => return None,
            Self::Epanechnikov => (2.0, 1),
            Self::Tricube => (3.0, 3),
            Self::Uniform => (1.0, 0),
        };
        Some((1..=b).map(f64::from).map(|j| j * a / (m + j * a)).product::<f64>() / m)
    }
}

/// The area of the unit sphere in `dimensions` dimensions.
fn sphere_area(dimensions: usize) -> f64 {
    match dimensions {
        1 => 2.0,
        2 => 2.0 * PI,
        d => sphere_area(d - 2) * 2.0 * PI / (d - 2) as f64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::ValueEnum;

    #[test]
    fn kernels_integrate_to_one_in_any_dimension() {
        // Volumes of the unit ball, from tables.
        for (d, ball) in
            [(1, 2.0), (2, PI), (3, 4.188_790_204_786), (6, 5.167_712_780_05), (11, 1.884_103_879_39)]
        {
            for &kernel in Kernel::value_variants() {
                let (mut mass, mut second) = (0.0, 0.0);
                for r in (0..120_000).map(|i| (f64::from(i) + 0.5) * 1e-4) {
                    let profile = vectorized!(simd => kernel.profile(simd, splat(simd, r * r))[0]);
                    let shell =
                        d as f64 * ball * r.powi(d as i32 - 1) * 1e-4 * profile / kernel.log_volume(d).exp();
                    mass += shell;
                    second += shell * r * r;
                }
                assert!((mass - 1.0).abs() < 1e-6, "{kernel:?} in {d}");
                assert!(((second / d as f64).sqrt() - kernel.deviation(d)).abs() < 1e-6, "{kernel:?} in {d}");
            }
        }
    }
}
