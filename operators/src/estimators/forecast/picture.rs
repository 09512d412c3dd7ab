//! The end of a series, with the fan of its forecast.

use crate::{Cell, Mark, Panel, Rows, Tone, Window};

/// The past is drawn for this many horizons.
const PAST_HORIZONS: usize = 5;
/// The fewest past records that are drawn.
const MIN_PAST_RECORDS: usize = 60;

/// The panel of the column `name`, where `rows` are the answer for `window`.
pub(super) fn picture(name: &str, level: f64, window: &Window, rows: &Rows) -> Panel {
    let first = window.len().saturating_sub(MIN_PAST_RECORDS.max(PAST_HORIZONS * rows.len()));
    let records = window.times().iter().zip(window.column(0)).skip(first);
    let past: Vec<[f64; 2]> = records.map(|(&time, &value)| [time as f64, value]).collect();

    // Each point has a time, a forecast, a lower and an upper. The fan opens from the newest record.
    let mut fan = Vec::new();
    if let Some(&[time, value]) = past.last() {
        fan.push([time, value, value, value]);
    }
    for row in rows.iter() {
        if let [_, Cell::Time(time), Cell::Number(forecast), Cell::Number(lower), Cell::Number(upper), ..] =
            *row.cells
        {
            fan.push([time as f64, forecast, lower, upper]);
        }
    }
    let band = fan.iter().map(|&[time, _, lower, upper]| [time, lower, upper]).collect();
    Panel::over_time(name)
        .with("records", Tone::Data, Mark::Line(past))
        .with(format!("{}% interval", (level * 1e6).round() / 1e4), Tone::Series(0), Mark::Band(band))
        .with("forecast", Tone::Series(0), Mark::Line(fan.iter().map(|step| [step[0], step[1]]).collect()))
}
