//! A key's whole run: its columns, its score, and its episodes over both.

use super::Monitor;
use crate::{Mark, Panel, Tone, Trace};

/// A panel for each column, and one for the score. After the values, `trace` has the score and then
/// whether an alert is open.
pub(super) fn picture(names: &[String], trace: &Trace) -> Vec<Panel> {
    let episodes = trace.spans(names.len() + 1);
    let panel =
        |name: &str, label| Panel::over_time(name).with(label, Tone::Alarm, Mark::Spans(episodes.clone()));

    let mut panels = Vec::new();
    for (column, name) in names.iter().enumerate() {
        let label = if column == 0 { "alert" } else { "" };
        panels.push(panel(name, label).with("", Tone::Data, Mark::Line(trace.overview(column))));
    }

    let scores = trace.overview(names.len());
    let ends = scores.first().into_iter().chain(scores.last());
    let threshold = Mark::Line(ends.map(|&[time, _]| [time, Monitor::THRESHOLD]).collect());
    let score = panel("score", "").with("", Tone::Series(0), Mark::Line(scores));
    panels.push(score.with("threshold", Tone::Alarm, threshold));
    panels
}
