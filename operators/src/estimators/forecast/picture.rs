//! The end of a series, with the fan of its forecast.

use crate::{Cell, Mark, Panel, Rows, Tone, Window};

/// The past is drawn for this many horizons, and for no fewer than this many records.
const HORIZONS: usize = 5;
const RECORDS: usize = 60;

/// `rows` are the window's answer.
pub(super) fn picture(name: &str, level: f64, window: &Window, rows: &Rows) -> Panel {
    let shown = window.len().saturating_sub(RECORDS.max(HORIZONS * rows.len()));
    let records = window.times().iter().zip(window.column(0)).skip(shown);
    let past = Vec::from_iter(records.map(|(&time, &value)| [time as f64, value]));
    let steps = rows.iter().filter_map(|row| match row.cells {
        [_, Cell::Time(time), Cell::Number(forecast), lower, upper, ..] => {
            Some([*time as f64, *forecast, lower.number()?, upper.number()?])
        }
        _ => None,
    });
    // The fan opens from the newest record.
    let fan = Vec::from_iter(
        past.last().map(|&[time, value]| [time, value, value, value]).into_iter().chain(steps),
    );
    let band = fan.iter().map(|&[time, _, lower, upper]| [time, lower, upper]).collect();
    Panel::over_time(name)
        .with("records", Tone::Data, Mark::Line(past))
        .with(format!("{}% interval", (level * 1e6).round() / 1e4), Tone::Series(0), Mark::Band(band))
        .with("forecast", Tone::Series(0), Mark::Line(fan.iter().map(|step| [step[0], step[1]]).collect()))
}
