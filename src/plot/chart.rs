//! One panel, drawn with plotters.

use plotters::coord::Shift;
use plotters::prelude::*;

use super::axis::Axis;
use crate::{Clock, Layer, Mark, Panel, Tone};

pub(super) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

const FONT: &str = "sans-serif";
/// Okabe and Ito's colours, which most colour-blind readers can tell apart.
const SERIES: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(160, 150, 20),
];
/// The height of the strip that holds the title and the legend, and the width left of the chart.
const HEADING: i32 = 34;
const GUTTER: i32 = 104;
const MARGIN: i32 = 8;

fn color(tone: Tone) -> RGBColor {
    match tone {
        Tone::Series(index) => SERIES[index % SERIES.len()],
        Tone::Alarm => RGBColor(215, 25, 28),
        _ => RGBColor(60, 60, 60),
    }
}

/// Users' text, short enough to fit and without the characters that XML forbids.
fn printable(text: &str) -> String {
    let allowed = |c: char| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c };
    text.chars().take(48).map(allowed).chain(text.chars().nth(48).map(|_| '…')).collect()
}

fn is_finite<const N: usize>(point: &[f64; N]) -> bool {
    point.iter().all(|number| number.is_finite())
}

/// The stretches between the points that are left out.
fn runs<const N: usize>(points: &[[f64; N]]) -> impl Iterator<Item = &[[f64; N]]> {
    points.split(|point| !is_finite(point)).filter(|run| !run.is_empty())
}

/// The least and greatest `x`, and the same of `y`, over the layers that are not spans.
fn extents(panel: &Panel) -> [(f64, f64); 2] {
    let mut extents = [(f64::INFINITY, f64::NEG_INFINITY); 2];
    let mut reach = |point: [f64; 2]| {
        for (extent, number) in extents.iter_mut().zip(point).filter(|(_, number)| number.is_finite()) {
            *extent = (extent.0.min(number), extent.1.max(number));
        }
    };
    for layer in &panel.layers {
        match &layer.mark {
            Mark::Line(points) | Mark::Dots(points) => points.iter().copied().for_each(&mut reach),
            Mark::Band(points) => {
                points.iter().flat_map(|&[x, low, high]| [[x, low], [x, high]]).for_each(&mut reach)
            }
            Mark::Boxes(boxes) => {
                boxes.iter().flat_map(|&[x0, y0, x1, y1, _]| [[x0, y0], [x1, y1]]).for_each(&mut reach)
            }
            _ => {}
        }
    }
    extents
}

pub(super) fn draw(area: &Area<'_>, title: &str, panel: &Panel, clock: Clock) -> Drawn {
    let (heading, body) = area.split_vertically(HEADING);
    draw_heading(&heading, title, &panel.layers)?;
    let [across, up] = extents(panel);
    let x = Axis::new(across, 0.01, 10, panel.x.is_none().then_some(clock));
    let y = Axis::new(up, 0.04, body.dim_in_pixel().1 as usize / 40, None);
    let (left, right, bottom, top) = (x.range().start, x.range().end, y.range().start, y.range().end);
    let mut chart = ChartBuilder::on(&body)
        .margin_left(MARGIN)
        .margin_right(50)
        .margin_bottom(6)
        .x_label_area_size(44)
        .y_label_area_size(GUTTER - MARGIN)
        .build_cartesian_2d(x, y)?;
    let time = if clock == Clock::Dates { "time (UTC)" } else { "time" };
    chart
        .configure_mesh()
        .bold_line_style(BLACK.mix(0.07))
        .axis_style(BLACK.mix(0.4))
        .label_style((FONT, 15))
        .x_desc(printable(panel.x.as_deref().unwrap_or(time)))
        .y_desc(printable(&panel.y))
        .draw()?;

    for Layer { tone, mark, .. } in &panel.layers {
        let color = color(*tone);
        let dot = |&[x, y]: &[f64; 2], opacity| Circle::new((x, y), 2, color.mix(opacity).filled());
        match mark {
            Mark::Line(points) => {
                let style = color.stroke_width(if *tone == Tone::Data || points.len() > 800 { 1 } else { 2 });
                let path = |run: &[[f64; 2]]| {
                    PathElement::new(Vec::from_iter(run.iter().map(|&[x, y]| (x, y))), style)
                };
                chart.draw_series(runs(points).map(path))?;
                chart.draw_series(runs(points).filter(|run| run.len() == 1).map(|run| dot(&run[0], 1.0)))?
            }
            Mark::Dots(points) => chart.draw_series(runs(points).flatten().map(|point| dot(point, 0.45)))?,
            Mark::Band(points) => chart.draw_series(runs(points).map(|run| {
                let outline = run
                    .iter()
                    .map(|&[x, low, _]| (x, low))
                    .chain(run.iter().rev().map(|&[x, _, high]| (x, high)));
                Polygon::new(Vec::from_iter(outline), color.mix(0.2))
            }))?,
            Mark::Boxes(boxes) => {
                chart.draw_series(runs(boxes).flatten().map(|&[x0, y0, x1, y1, opacity]| {
                    Polygon::new([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], color.mix(opacity))
                }))?
            }
            Mark::Spans(spans) => {
                let seen = spans.iter().filter(|[start, end]| *end >= left && *start <= right);
                // Even an instant gets a few pixels.
                let least = (right - left) / 400.0;
                chart.draw_series(seen.map(|&[start, end]| {
                    Rectangle::new([(start, bottom), (end.max(start + least), top)], color.mix(0.22).filled())
                }))?
            }
            _ => continue,
        };
    }
    Ok(())
}

/// The title, and after it the legend. Without a font at hand, widths are estimated.
fn draw_heading(area: &Area<'_>, title: &str, layers: &[Layer]) -> Drawn {
    let title = printable(title);
    area.draw(&Text::new(&*title, (GUTTER, 11), (FONT, 19).into_font().style(FontStyle::Bold)))?;
    let mut x = GUTTER + title.chars().count() as i32 * 11 + if title.is_empty() { 0 } else { 24 };
    for Layer { label, tone, mark, .. } in layers.iter().filter(|layer| !layer.label.is_empty()) {
        let (half, opacity) =
            if matches!(mark, Mark::Line(_) | Mark::Dots(_)) { (1, 1.0) } else { (5, 0.25) };
        area.draw(&Rectangle::new(
            [(x, 18 - half), (x + 16, 18 + half)],
            color(*tone).mix(opacity).filled(),
        ))?;
        let label = printable(label);
        area.draw(&Text::new(&*label, (x + 21, 13), (FONT, 15)))?;
        x += 36 + label.chars().count() as i32 * 13 / 2;
    }
    Ok(())
}
