//! The fixed point of a map that creeps towards it, as EM does, by squared extrapolation.

/// The most rounds, of two evaluations each.
const MAX_ROUNDS: usize = 50;
/// The longest leap along any axis. The callers' axes are logs, so this is a factor of 1.65.
const MAX_EXTRAPOLATION: f64 = 0.5;

/// Follows `map` from the origin, never below `floors`, until a round moves less than `tolerance`.
///
/// With `r` the first of two steps and `v` the second less the first, a round goes to
/// `x + 2αr + α²v` for `α = |r| / |v|`. That is the limit if the steps shrink at a steady rate.
pub(crate) fn fixed_point(floors: &[f64], tolerance: f64, mut map: impl FnMut(&mut [f64])) -> Vec<f64> {
    let mut step = |from: &[f64]| {
        let mut to = from.to_vec();
        map(&mut to);
        for (x, floor) in to.iter_mut().zip(floors) {
            *x = x.max(*floor);
        }
        to
    };
    let mut point = Vec::from_iter(floors.iter().map(|floor| floor.max(0.0)));
    for _ in 0..MAX_ROUNDS {
        let once = step(&point);
        let twice = step(&once);
        let differences = |axis: usize| {
            let first = once[axis] - point[axis];
            (first, twice[axis] - once[axis] - first)
        };
        let differences = Vec::from_iter((0..point.len()).map(differences));
        let (mut first, mut second) = (0.0, 0.0);
        for (r, v) in &differences {
            first += r * r;
            second += v * v;
        }
        // An α of 1 is the two plain steps.
        let alpha = if second > 0.0 { f64::sqrt(first / second).clamp(1.0, 1e3) } else { 1.0 };
        let mut moved = 0.0;
        for (axis, (r, v)) in differences.into_iter().enumerate() {
            let leap = (point[axis] + alpha * (2.0 * r + alpha * v) - twice[axis])
                .clamp(-MAX_EXTRAPOLATION, MAX_EXTRAPOLATION);
            let next = (twice[axis] + leap).max(floors[axis]);
            moved = f64::max(moved, (next - point[axis]).abs());
            point[axis] = next;
        }
        if moved < tolerance {
            break;
        }
    }
    point
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_map_settles_quickly_and_stays_above_its_floor() {
        let mut evaluations = 0;
        let point = fixed_point(&[-9.0, -0.25], 1e-10, |point| {
            evaluations += 1;
            point[0] += 0.01 * (point[0].cos() - point[0]);
            point[1] -= 0.1;
        });
        // Plain iteration would take over a thousand steps to reach the solution of cos x = x.
        assert!((point[0] - 0.739_085_133_215_160_6).abs() < 1e-9 && evaluations < 30, "{evaluations}");
        assert_eq!(point[1], -0.25);
    }
}
