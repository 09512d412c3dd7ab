//! A window's density, drawn over its records.

use crate::figure::spaced;
use crate::{Mark, Panel, Tone, Window};

/// Points along a curve, and along each side of a map.
const CURVE: usize = 401;
const MAP: usize = 64;

/// `ranges` has each column's axis. `density` maps points, end to end, to their densities.
pub(super) fn picture(
    names: &[String],
    window: &Window,
    ranges: &[(f64, f64)],
    mut density: impl FnMut(&[f64]) -> Vec<f64>,
) -> Vec<Panel> {
    if let [across, up] = *ranges {
        return vec![map(names, window, across, up, density)];
    }
    // With more columns, each gets the slice through the record that is densest among a sample.
    let mut buffer = Vec::new();
    let sample = Mark::sample(window.len())
        .flat_map(|index| window.get(index, &mut buffer).values[..names.len()].to_vec());
    let sample = Vec::from_iter(sample);
    let densest =
        density(&sample).into_iter().zip(sample.chunks(names.len())).max_by(|a, b| a.0.total_cmp(&b.0));
    let Some((_, centre)) = densest else { return Vec::new() };
    let curve = |(column, name): (usize, &String)| {
        let xs = spaced(ranges[column], CURVE);
        let moved =
            |x| centre.iter().enumerate().map(move |(other, &at)| if other == column { x } else { at });
        let heights = density(&Vec::from_iter(xs.clone().flat_map(moved)));
        let line = Mark::Line(xs.zip(heights).map(Into::into).collect());
        let panel = Panel::new(name, "density");
        match names.len() {
            1 => panel.with("window", Tone::Data, Mark::histogram(window, 0)).with(
                "density",
                Tone::Series(0),
                line,
            ),
            _ => panel.with("slice through the densest record", Tone::Series(0), line),
        }
    };
    names.iter().enumerate().map(curve).collect()
}

fn map(
    names: &[String],
    window: &Window,
    across: (f64, f64),
    up: (f64, f64),
    mut density: impl FnMut(&[f64]) -> Vec<f64>,
) -> Panel {
    let cells = |range| spaced(range, MAP + 1).zip(spaced(range, MAP + 1).skip(1));
    let cells = Vec::from_iter(cells(across).flat_map(|x| cells(up).map(move |y| (x, y))));
    let heights =
        density(&Vec::from_iter(cells.iter().flat_map(|(x, y)| [x.0.midpoint(x.1), y.0.midpoint(y.1)])));
    let peak = heights.iter().copied().fold(0.0, f64::max);
    let boxes = cells.iter().zip(heights).map(|((x, y), height)| [x.0, y.0, x.1, y.1, 0.9 * height / peak]);
    let dots = Mark::sample(window.len()).map(|index| [window.column(0)[index], window.column(1)[index]]);
    Panel::new(&names[0], &names[1])
        .with("density", Tone::Series(0), Mark::Boxes(boxes.filter(|cell| cell[4] >= 0.005).collect()))
        .with("window", Tone::Data, Mark::Dots(dots.collect()))
}
