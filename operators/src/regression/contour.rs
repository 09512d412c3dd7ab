//! Contour lines, by marching squares.

/// The pieces of the contour at `level`, each followed by a break. `heights` holds a row along
/// `ys` for each of `xs`. A square with a corner that is NaN has none.
pub(super) fn contour(xs: &[f64], ys: &[f64], heights: &[f64], level: f64, line: &mut Vec<[f64; 2]>) {
    for i in 1..xs.len() {
        for j in 1..ys.len() {
            let corners = [(i - 1, j - 1), (i, j - 1), (i, j), (i - 1, j)]
                .map(|(i, j)| [xs[i], ys[j], heights[i * ys.len() + j] - level]);
            if corners.iter().any(|corner| corner[2].is_nan()) {
                continue;
            }
            let mut crossings = (0..4).filter_map(|side| crossing(corners[side], corners[(side + 1) % 4]));
            while let (Some(start), Some(end)) = (crossings.next(), crossings.next()) {
                line.extend([start, end, [f64::NAN; 2]]);
            }
        }
    }
}

/// Where the height passes 0 between two corners, each `[x, y, height]`.
fn crossing(from: [f64; 3], to: [f64; 3]) -> Option<[f64; 2]> {
    if (from[2] < 0.0) == (to[2] < 0.0) {
        return None;
    }
    let share = from[2] / (from[2] - to[2]);
    Some([0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cone_has_a_circle() {
        let axis = Vec::from_iter((-20..=20).map(|step| f64::from(step) / 10.0));
        let heights = Vec::from_iter(axis.iter().flat_map(|x| axis.iter().map(move |y| (x - 0.3).hypot(*y))));
        let mut line = Vec::new();
        contour(&axis, &axis, &heights, 1.05, &mut line);
        let length: f64 =
            line.chunks(3).map(|ends| (ends[0][0] - ends[1][0]).hypot(ends[0][1] - ends[1][1])).sum();
        assert!((length - 1.05 * std::f64::consts::TAU).abs() < 0.02, "{length}");
        assert!(line.iter().all(|[x, y]| x.is_nan() || ((x - 0.3).hypot(*y) - 1.05).abs() < 0.01));
    }
}
