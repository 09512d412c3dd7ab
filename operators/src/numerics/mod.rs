//! Vector arithmetic and small dense algebra.

pub(crate) mod bells;
pub(crate) mod cholesky;
pub(crate) mod fixed_point;
pub(crate) mod gram;
pub(crate) mod lanes;
pub(crate) mod multinomial;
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
