//! Restarts under other settings: the options that are compared, and what survives a change.
//!
//! A key's alerts always survive. Its reference is kept if it is still right, and is otherwise
//! learned again in a state of its own, whose alerts are thrown away.

use super::params::StuckLimit;
use super::{Monitor, MonitorParams, Scratch, State};
use crate::domain::Domain;
use crate::setting::{comma_list, listed};
use crate::{Domains, Estimator, OnChange, Options, Sample, Span, Window};

impl Monitor {
    pub(super) fn list_options(&self, params: &MonitorParams) -> Options {
        // The ignored fields are listed in their resolved form, from `self`.
        let MonitorParams {
            baseline,
            false_alarms,
            min_deviation: _,
            direction,
            events_only,
            silent_after,
            stuck_after,
            limits: _,
            sensor,
            explain,
            domains: Domains { bounds: _, circular: _ },
        } = params;
        let resolve = |span: &Option<Span>, option| span.as_ref()?.on(self.clock, option).ok();
        let stuck_after = match self.stuck_limit {
            Some(StuckLimit::Readings(readings)) => Some(readings.to_string()),
            _ => resolve(stuck_after, "stuck-after").map(|interval| interval.to_string()),
        };

        let mut options = Options::default();
        options.set("false-alarms", Some(false_alarms), OnChange::Keep);
        options.set("min-deviation", self.resolved_min_deviation(), OnChange::Keep);
        options.set("direction", Some(direction.name()), OnChange::Keep);
        options.switch("events-only", *events_only, OnChange::Keep);
        options.set("silent-after", resolve(silent_after, "silent-after"), OnChange::Keep);
        options.set("stuck-after", stuck_after, OnChange::Keep);
        let limited = self.names.iter().zip(&self.limits).filter(|(_, limits)| **limits != Domain::LINE);
        let limits = Vec::from_iter(limited.map(|(name, limits)| format!("{name}={limits}")));
        options.set("limits", listed(&limits), OnChange::Keep);
        options.switch("explain", *explain, OnChange::Keep);
        options.set("holidays", self.calendar.holidays_digest(), OnChange::Keep);
        // A rule may have bounds. A key whose own have not changed keeps its reference.
        options.set("sensor", (!sensor.is_empty()).then(|| format!("{sensor:?}")), OnChange::Rebuild);
        options.set("baseline", *baseline, OnChange::Rebuild);
        // Bounds decide which readings the reference holds.
        Domains::list(&mut options, &self.domains, &self.names, OnChange::Rebuild);
        options
    }

    /// The shortest value of `--min-deviation` that gives each column its number.
    fn resolved_min_deviation(&self) -> Option<String> {
        // Adding zero turns -0 into 0.
        let deviations: Vec<f64> = self.min_deviations.iter().map(|deviation| deviation + 0.0).collect();
        let first = *deviations.first()?;
        if deviations.iter().any(|&deviation| deviation != first) {
            return Some(comma_list(&deviations));
        }
        (first > 0.0).then(|| first.to_string())
    }

    /// The `saved` alerts, with a reference that is right for `window` and these settings.
    pub(super) fn carry_over(
        &self,
        mut saved: State,
        window: &Window,
        changed: &[&str],
        scratch: &mut Scratch,
    ) -> State {
        let same_baseline = !changed.contains(&"baseline") && saved.channels.len() == self.names.len();
        let same_features = !changed.contains(&"circular") && saved.has_shape(self);
        // Without the old `--baseline`, only the latest score shows whether warm-up had ended.
        let was_warm = if same_baseline { saved.is_warm(self) } else { saved.was_judging() };

        let memories = std::mem::take(&mut saved.memories);
        let habit = std::mem::take(&mut saved.habit);
        let mut state = if !same_baseline {
            self.relearn(window, scratch).with_alerts_of(saved)
        } else if self.baseline.is_some() && same_features {
            saved
        } else if self.baseline.is_some() {
            let records = self.baseline_records(&saved, window);
            self.relearn(&records, scratch).with_alerts_of(saved)
        } else if same_features && self.reference_ends_with(&saved, window) {
            saved.shrink_to(self, window, scratch);
            saved
        } else {
            self.relearn(window, scratch).with_alerts_of(saved)
        };
        // What outlasts the window cannot be learned again from it.
        if same_baseline && same_features {
            state.memories = memories;
            state.habit = habit;
        }
        state.set_warm(was_warm);
        state
    }

    /// Whether each column's reference ends with exactly the readings of `window` that are in bounds. Only their times
    /// tell, since a fault's values are overwritten.
    fn reference_ends_with(&self, state: &State, window: &Window) -> bool {
        state.channels.iter().zip(&self.domains).enumerate().all(|(column, (channel, domain))| {
            let readings = window.times().iter().zip(window.column(column));
            let admitted =
                readings.filter(|(_, value)| domain.admit(**value).is_some()).map(|(&time, _)| time);
            Vec::from_iter(channel.reference.times().iter()).ends_with(&Vec::from_iter(admitted))
        })
    }

    /// The records of a key's baseline, which may have left the window, and then the later ones of `window`.
    fn baseline_records(&self, state: &State, window: &Window) -> Window {
        let mut records = Window::new(self.names.len(), false);
        let mut values = vec![f64::NAN; self.names.len()];

        // Each column has its own times, which are merged.
        let mut columns = Vec::new();
        for channel in &state.channels {
            let reference = &channel.reference;
            columns.push(reference.times().iter().zip(reference.values()).peekable());
        }
        while let Some(time) = columns.iter_mut().filter_map(|column| Some(column.peek()?.0)).min() {
            for (value, column) in values.iter_mut().zip(&mut columns) {
                *value = column.next_if(|&(next, _)| next == time).map_or(f64::NAN, |(_, &value)| value);
            }
            records.insert(Sample::new(time, &values, 1.0));
        }

        // Records with no reading in bounds left nothing in the reference, but count toward the baseline.
        let end = records.times().last().copied().unwrap_or(i64::MIN);
        values.fill(f64::NAN);
        for _ in records.len()..state.learned {
            records.insert(Sample::new(end, &values, 1.0));
        }

        if state.is_frozen(self) {
            for index in window.times().partition_point(|&time| time <= end)..window.len() {
                records.insert(window.get(index, &mut values));
            }
        }
        records
    }
}
