//! A key's whole run: its columns, its score, and its episodes over both.

use super::Monitor;
use crate::{Mark, Panel, Tone, Trace};

/// After the values, the trace has the score and then whether an alert is open.
pub(super) fn picture(names: &[String], trace: &Trace) -> Vec<Panel> {
    let (scores, episodes) = (trace.overview(names.len()), trace.spans(names.len() + 1));
    let panel =
        |name: &str, label| Panel::over_time(name).with(label, Tone::Alarm, Mark::Spans(episodes.clone()));
    let series = names.iter().enumerate().map(|(column, name)| {
        panel(name, if column == 0 { "alert" } else { "" }).with(
            "",
            Tone::Data,
            Mark::Line(trace.overview(column)),
        )
    });
    let ends = scores.first().into_iter().chain(scores.last());
    let threshold = Mark::Line(ends.map(|&[time, _]| [time, Monitor::THRESHOLD]).collect());
    let score = panel("score", "").with("", Tone::Series(0), Mark::Line(scores)).with(
        "threshold",
        Tone::Alarm,
        threshold,
    );
    series.chain([score]).collect()
}
