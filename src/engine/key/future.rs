//! The values that a key knows in advance: how they come, and how they pass into its records.

use kernelflow_operators::Future;
use kernelflow_operators::limits::FUTURE_ROWS;

use super::{Key, KeyContext};
use crate::Reason;
use crate::record::Reading;

impl Key {
    /// Takes a row that has only known columns. One that is not after the newest record counts as missing.
    pub(in crate::engine) fn take_future(&mut self, reading: Reading<'_>, context: &mut KeyContext<'_>) {
        let (operator, time) = (context.operator, reading.head.time);
        let start =
            operator.timing.resample.map_or(time, |interval| operator.timing.calendar.floor(interval, time));
        if self.newest().is_some_and(|newest| start <= newest) {
            context.results.counters.missing += 1;
        } else if self.foresee(reading, context) {
            self.concluded = false;
        } else {
            context.reject(
                reading,
                Reason::BadTime,
                format!("its key has {FUTURE_ROWS} rows of the future already"),
            );
        }
    }

    /// Puts a row into the window's future, and tells whether that had room.
    pub(in crate::engine) fn foresee(&mut self, reading: Reading<'_>, context: &KeyContext<'_>) -> bool {
        let future =
            self.window.future.get_or_insert_with(|| Box::new(Future(context.operator.empty_window())));
        future.revise(reading.sample())
    }

    /// Gives the `values` of a record at `time` the known ones that they lack, from a future that then ends there.
    pub(super) fn take_from_future(&mut self, time: i64, values: &mut [f64], context: &mut KeyContext<'_>) {
        let newest = self.newest();
        let Some(future) = &mut self.window.future else { return };
        let timing = &context.operator.timing;
        let end = timing.resample.map(|interval| timing.calendar.next_start(interval, time));
        // Without resampling, a row belongs to the record that is nearest to it.
        let reach = newest.map_or(0, |newest| time.abs_diff(newest) / 2);
        let first_known = values.len() - context.operator.inputs.known;
        for (column, value) in
            values.iter_mut().enumerate().skip(first_known).filter(|(_, value)| value.is_nan())
        {
            *value = match end {
                Some(end) => future.mean(column, time..end),
                None => future.nearest(column, time, reach),
            };
        }
        future.forget_until(end.map_or(time, |end| end - 1), context.values);
    }
}
