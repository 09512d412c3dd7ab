//! A window's density, drawn over its records.

use crate::figure::spaced;
use crate::{Mark, Panel, Tone, Window};

/// Points along a curve, and along each side of a map.
const CURVE_POINTS: usize = 401;
const MAP_SIDE: usize = 64;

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
    let mut sample = Vec::new();
    for index in Mark::sample(window.len()) {
        sample.extend_from_slice(&window.get(index, &mut buffer).values[..names.len()]);
    }
    let densest =
        density(&sample).into_iter().zip(sample.chunks(names.len())).max_by(|a, b| a.0.total_cmp(&b.0));
    let Some((_, centre)) = densest else { return Vec::new() };
    let mut panels = Vec::new();
    for (column, name) in names.iter().enumerate() {
        let xs = spaced(ranges[column], CURVE_POINTS);
        let mut point = centre.to_vec();
        let mut points = Vec::new();
        for x in xs.clone() {
            point[column] = x;
            points.extend_from_slice(&point);
        }
        let line = Mark::Line(xs.zip(density(&points)).map(Into::into).collect());
        let mut panel = Panel::new(name, "density");
        if names.len() == 1 {
            panel = panel.with("window", Tone::Data, Mark::histogram(window, 0));
            panels.push(panel.with("density", Tone::Series(0), line));
        } else {
            panels.push(panel.with("slice through the densest record", Tone::Series(0), line));
        }
    }
    panels
}

fn map(
    names: &[String],
    window: &Window,
    across: (f64, f64),
    up: (f64, f64),
    mut density: impl FnMut(&[f64]) -> Vec<f64>,
) -> Panel {
    let intervals = |range| spaced(range, MAP_SIDE + 1).zip(spaced(range, MAP_SIDE + 1).skip(1));
    let mut boxes = Vec::new();
    let mut centres = Vec::new();
    for (left, right) in intervals(across) {
        for (bottom, top) in intervals(up) {
            boxes.push([left, bottom, right, top, 0.0]);
            centres.extend([left.midpoint(right), bottom.midpoint(top)]);
        }
    }
    let heights = density(&centres);
    let peak = heights.iter().copied().fold(0.0, f64::max);
    for ([.., opacity], height) in boxes.iter_mut().zip(heights) {
        *opacity = 0.9 * height / peak;
    }
    boxes.retain(|&[.., opacity]| opacity >= 0.005);
    let dots = Mark::sample(window.len()).map(|index| [window.column(0)[index], window.column(1)[index]]);
    Panel::new(&names[0], &names[1]).with("density", Tone::Series(0), Mark::Boxes(boxes)).with(
        "window",
        Tone::Data,
        Mark::Dots(dots.collect()),
    )
}
