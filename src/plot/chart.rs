//! One panel, drawn with plotters.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;

use super::axis::PlotAxis;
use crate::{Clock, Layer, Mark, Panel, Tone};

pub(super) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<PlotAxis, PlotAxis>>;
pub(super) type DrawResult = Result<(), DrawingAreaErrorKind<std::io::Error>>;

const FONT: &str = "sans-serif";
/// Okabe and Ito's colours, which most colour-blind readers can tell apart.
const PALETTE: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(160, 150, 20),
];
/// The height of the strip that holds the title and the legend, in pixels.
const HEADING_HEIGHT: i32 = 34;
/// The width to the left of the chart, in pixels: the margin, and then the labels of the y axis.
const GUTTER_WIDTH: i32 = 104;
const LEFT_MARGIN: i32 = 8;
/// The characters of a title or a label that are shown.
const MAX_LABEL_CHARS: usize = 48;
/// A line with more points than this is drawn thin.
const MAX_THICK_LINE_POINTS: usize = 800;

fn color(tone: Tone) -> RGBColor {
    match tone {
        Tone::Series(index) => PALETTE[index % PALETTE.len()],
        Tone::Alarm => RGBColor(215, 25, 28),
        _ => RGBColor(60, 60, 60),
    }
}

/// Users' text, short enough to fit and without the characters that XML forbids.
fn printable(text: &str) -> String {
    let allowed = |c: char| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c };
    let mut shown: String = text.chars().take(MAX_LABEL_CHARS).map(allowed).collect();
    if text.chars().nth(MAX_LABEL_CHARS).is_some() {
        shown.push('…');
    }
    shown
}

fn is_finite<const N: usize>(point: &[f64; N]) -> bool {
    point.iter().all(|number| number.is_finite())
}

/// The runs of consecutive finite points. A point that is not finite leaves a gap.
fn runs<const N: usize>(points: &[[f64; N]]) -> impl Iterator<Item = &[[f64; N]]> {
    points.split(|point| !is_finite(point)).filter(|run| !run.is_empty())
}

/// The least and greatest finite coordinates of a panel's points.
struct Extents {
    x: (f64, f64),
    y: (f64, f64),
}

impl Extents {
    /// The extents of all the layers but spans, which are cut to fit the others.
    fn of(panel: &Panel) -> Self {
        let empty = (f64::INFINITY, f64::NEG_INFINITY);
        let mut extents = Self { x: empty, y: empty };
        for layer in &panel.layers {
            match &layer.mark {
                Mark::Line(points) | Mark::Dots(points) => {
                    for &[x, y] in points {
                        extents.include(x, y);
                    }
                }
                Mark::Band(points) => {
                    for &[x, low, high] in points {
                        extents.include(x, low);
                        extents.include(x, high);
                    }
                }
                Mark::Boxes(boxes) => {
                    for &[x0, y0, x1, y1, _] in boxes {
                        extents.include(x0, y0);
                        extents.include(x1, y1);
                    }
                }
                _ => {}
            }
        }
        extents
    }

    fn include(&mut self, x: f64, y: f64) {
        if x.is_finite() {
            self.x = (self.x.0.min(x), self.x.1.max(x));
        }
        if y.is_finite() {
            self.y = (self.y.0.min(y), self.y.1.max(y));
        }
    }
}

pub(super) fn draw(area: &Area<'_>, title: &str, panel: &Panel, clock: Clock) -> DrawResult {
    let (heading, body) = area.split_vertically(HEADING_HEIGHT);
    draw_heading(&heading, title, &panel.layers)?;
    let extents = Extents::of(panel);
    let (_, height) = body.dim_in_pixel();
    // A panel that does not name its x axis has time there.
    let x_clock = if panel.x.is_none() { Some(clock) } else { None };
    let x = PlotAxis::new(extents.x, 0.01, 10, x_clock);
    let y = PlotAxis::new(extents.y, 0.04, height as usize / 40, None);
    let mut chart = ChartBuilder::on(&body)
        .margin_left(LEFT_MARGIN)
        .margin_right(50)
        .margin_bottom(6)
        .x_label_area_size(44)
        .y_label_area_size(GUTTER_WIDTH - LEFT_MARGIN)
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
    for layer in &panel.layers {
        draw_layer(&mut chart, layer)?;
    }
    Ok(())
}

fn draw_layer(chart: &mut Chart<'_, '_>, Layer { tone, mark, .. }: &Layer) -> DrawResult {
    let color = color(*tone);
    let dot = |&[x, y]: &[f64; 2], opacity| Circle::new((x, y), 2, color.mix(opacity).filled());
    match mark {
        Mark::Line(points) => {
            let is_thin = *tone == Tone::Data || points.len() > MAX_THICK_LINE_POINTS;
            let style = color.stroke_width(if is_thin { 1 } else { 2 });
            let path = |run: &[[f64; 2]]| {
                let vertices: Vec<_> = run.iter().map(|&[x, y]| (x, y)).collect();
                PathElement::new(vertices, style)
            };
            chart.draw_series(runs(points).map(path))?;
            // A path of one point would be invisible.
            chart.draw_series(runs(points).filter(|run| run.len() == 1).map(|run| dot(&run[0], 1.0)))?;
        }
        Mark::Dots(points) => {
            chart.draw_series(runs(points).flatten().map(|point| dot(point, 0.45)))?;
        }
        Mark::Band(points) => {
            chart.draw_series(runs(points).map(|run| Polygon::new(band_outline(run), color.mix(0.2))))?;
        }
        Mark::Boxes(boxes) => {
            chart.draw_series(runs(boxes).flatten().map(|&[x0, y0, x1, y1, opacity]| {
                Polygon::new([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], color.mix(opacity))
            }))?;
        }
        Mark::Spans(spans) => {
            let Range { start: left, end: right } = chart.x_range();
            let Range { start: bottom, end: top } = chart.y_range();
            let visible = spans.iter().filter(|[start, end]| *end >= left && *start <= right);
            // Even an instant gets a few pixels.
            let min_width = (right - left) / 400.0;
            chart.draw_series(visible.map(|&[start, end]| {
                Rectangle::new([(start, bottom), (end.max(start + min_width), top)], color.mix(0.22).filled())
            }))?;
        }
        _ => {}
    }
    Ok(())
}

/// The vertices of a band: forward along its lower edge, and back along its upper edge.
fn band_outline(points: &[[f64; 3]]) -> Vec<(f64, f64)> {
    let lower = points.iter().map(|&[x, low, _]| (x, low));
    let upper = points.iter().rev().map(|&[x, _, high]| (x, high));
    lower.chain(upper).collect()
}

/// Draws the title, and after it the legend. No font is at hand to measure, so widths are estimated.
fn draw_heading(area: &Area<'_>, title: &str, layers: &[Layer]) -> DrawResult {
    let title = printable(title);
    area.draw(&Text::new(&*title, (GUTTER_WIDTH, 11), (FONT, 19).into_font().style(FontStyle::Bold)))?;
    let mut x = GUTTER_WIDTH;
    if !title.is_empty() {
        x += title.chars().count() as i32 * 11 + 24;
    }
    for Layer { label, tone, mark, .. } in layers.iter().filter(|layer| !layer.label.is_empty()) {
        let is_stroke = matches!(mark, Mark::Line(_) | Mark::Dots(_));
        let (half_height, opacity) = if is_stroke { (1, 1.0) } else { (5, 0.25) };
        let swatch = [(x, 18 - half_height), (x + 16, 18 + half_height)];
        area.draw(&Rectangle::new(swatch, color(*tone).mix(opacity).filled()))?;
        let label = printable(label);
        area.draw(&Text::new(&*label, (x + 21, 13), (FONT, 15)))?;
        x += 36 + label.chars().count() as i32 * 13 / 2;
    }
    Ok(())
}
