//! When a forecast is issued, under `--emit-every`.

use jiff::civil::Time;

use super::ForecastParams;
use crate::time::DAY;
use crate::{Calendar, Interval, Schema, SettingError};

#[derive(Clone, Copy, Debug)]
pub(super) struct Issuing {
    pub(super) every: Interval,
    /// The ticks after the start of each such interval.
    pub(super) at: i64,
}

impl Issuing {
    pub(super) fn of(params: &ForecastParams, schema: &Schema) -> Result<Option<Self>, SettingError> {
        let every = params
            .emit_every
            .as_ref()
            .map(|span| span.positive_on(schema.clock, "emit-every"))
            .transpose()?;
        let Some(text) = &params.emit_at else { return Ok(every.map(|every| Self { every, at: 0 })) };
        let refuse = |allowed| SettingError::new("emit-at", text, allowed);
        let every = every.ok_or_else(|| refuse("it needs --emit-every, as in --emit-every 1d"))?;
        if !schema.has_dates() {
            return Err(refuse("a time of day needs times that are dates, or epochs with --timezone"));
        }
        let time = Time::strptime("%H:%M", text).or_else(|_| Time::strptime("%H:%M:%S", text));
        let time = time.map_err(|_| refuse("it must be a time of day such as 06:00"))?;
        Ok(Some(Self { every, at: time.duration_since(Time::midnight()).as_nanos() as i64 }))
    }

    /// Whether the last of the `times` is the first at or after a moment of issue.
    pub(super) fn is_due(self, times: &[i64], calendar: &Calendar) -> bool {
        // Intervals count from a Thursday, and weeks are to begin on a Monday.
        let is_weekly = matches!(self.every, Interval::Fixed(ticks) if ticks % (7 * DAY) == 0);
        let start = self.at + if is_weekly { 4 * DAY } else { 0 };
        let since_issue = |time: i64| calendar.wall(time).saturating_sub(start);
        match *times {
            [.., previous, newest] => {
                self.every.floor(since_issue(newest)) > self.every.floor(since_issue(previous))
            }
            [only] => self.every.floor(since_issue(only)) == since_issue(only),
            [] => false,
        }
    }
}
