//! Vector arithmetic and small dense algebra.

pub(crate) mod cholesky;
pub(crate) mod fixed_point;
pub(crate) mod gaussian;
pub(crate) mod gram;
pub(crate) mod lanes;
pub(crate) mod multinomial;
pub(crate) mod profile;
pub(crate) mod select;

/// Property tests draw the same cases in every run.
#[cfg(test)]
pub(crate) fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(6),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Evaluates `$body` with `$size` bound to `$value`, as a constant if that is at most 4, so that the
/// short loops in it unroll. Whatever it calls with `$size` must be `#[inline(always)]`.
macro_rules! unrolled {
    ($size:ident = $value:expr => $body:expr) => {
        match $value {
            1 => {
                let $size = 1usize;
                $body
            }
            2 => {
                let $size = 2usize;
                $body
            }
            3 => {
                let $size = 3usize;
                $body
            }
            4 => {
                let $size = 4usize;
                $body
            }
            $size => $body,
        }
    };
}
pub(crate) use unrolled;

/// The log of a product of positive numbers. One logarithm serves, unless the product leaves the
/// range of full precision on its way.
#[inline(always)]
pub(crate) fn log_product(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let mut product = 1.0;
    let mut least = 1.0;
    for term in terms.clone() {
        product *= term;
        if product < least {
            least = product;
        }
    }
    if least >= f64::MIN_POSITIVE && product < f64::INFINITY {
        f64::ln(product)
    } else {
        terms.map(f64::ln).sum()
    }
}

/// Appends a few numbers without a call to `memcpy`.
#[inline(always)]
pub(crate) fn append(list: &mut Vec<f64>, few: &[f64]) {
    unrolled!(len = few.len() => list.extend_from_slice(&few[..len]));
}
