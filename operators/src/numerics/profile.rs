//! One step of a matrix profile with exponential windows.

use fearless_simd::f32x16;

use super::lanes::*;

const WIDTH: usize = 16;
/// Added to every distance, which keeps it away from the slow subnormal numbers.
const LEAST_TERM: f32 = 1e-25;

/// Sets each of the `distances` to `keep` times itself plus `(present - past[i])²`, and returns the least.
pub(crate) fn update(distances: &mut [f32], past: &[f32], present: f32, keep: f32) -> f32 {
    let past = &past[..distances.len()];
    let (distances, last_distances) = distances.as_chunks_mut::<WIDTH>();
    let (past, last_past) = past.as_chunks::<WIDTH>();
    let mut least = vectorized!(simd => {
        let mut least = f32x16::splat(simd, f32::INFINITY);
        for (distances, past) in distances.iter_mut().zip(past) {
            let gap = f32x16::from_slice(simd, past) - present;
            let updated = f32x16::from_slice(simd, distances) * keep + (gap * gap + LEAST_TERM);
            updated.store_slice(distances);
            least = least.min(updated);
        }
        least.to_array().into_iter().fold(f32::INFINITY, f32::min)
    });
    for (distance, past) in last_distances.iter_mut().zip(last_past) {
        let gap = past - present;
        *distance = *distance * keep + (gap * gap + LEAST_TERM);
        least = least.min(*distance);
    }
    least
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn matches_a_plain_loop(pairs in prop::collection::vec((0.0..9.0f32, -3.0..3.0f32), 1..70)) {
            let (mut distances, past): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let plain = Vec::from_iter(pairs.iter().map(|(old, past)| old * 0.75 + ((past - 0.5).powi(2) + 1e-25)));
            let least = update(&mut distances, &past, 0.5, 0.75);
            prop_assert_eq!(least, plain.iter().copied().fold(f32::INFINITY, f32::min));
            prop_assert_eq!(distances, plain);
        }
    }
}
