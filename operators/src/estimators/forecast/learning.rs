//! What a record does to its key's state: earlier forecasts are scored, the series and its
//! model move on, and a new forecast is issued.

use super::pending::IssuedStep;
use super::scoring::Scoring;
use super::series::Spacing;
use super::tuned::{Tuner, TunerConfig};
use super::{Forecast, Scratch, State};
use crate::{Interval, Sample, Window};

impl Forecast {
    /// Scores the forecasts that were made for the newest record, and learns it.
    pub(super) fn append(
        &self,
        state: &mut State,
        window: &Window,
        sample: Sample<'_>,
        scratch: &mut Scratch,
    ) {
        let gap = match window.times() {
            [.., previous, _] => sample.time.saturating_sub(*previous),
            _ => 0,
        };
        if gap > 0 && self.interval.is_none() && state.cadence.observe(gap, self.clock) {
            // Lags and steps now mean other lengths of time.
            state.scoring = Scoring::default();
            if let Some(tuner) = &mut state.tuner {
                **tuner = Tuner::new(self.covariates.len(), window.len());
            }
            self.reload_series(state, window, scratch);
            return;
        }
        let spacing = self.spacing(state);
        let config = self.tuner_config(state);
        state.scoring.score_due(spacing, self.level, sample, state.tuner.as_deref_mut());
        let added = state.series.push(spacing, sample, window.len());
        if let Some(tuner) = &mut state.tuner {
            tuner.extend(&mut state.series, added, config, &mut scratch.tuned);
            state.series.limit(spacing, window.len());
            tuner.trim(&state.series);
            tuner.update(&state.series, config, &mut scratch.tuned);
        }
    }

    /// Lays the series out afresh, after a change other than at its ends.
    pub(super) fn reload_series(&self, state: &mut State, window: &Window, scratch: &mut Scratch) {
        let config = self.tuner_config(state);
        state.series.rebuild(self.spacing(state), window, &mut scratch.values);
        if let Some(tuner) = &mut state.tuner {
            tuner.rebuild(&state.series, &mut scratch.tuned);
            tuner.update(&state.series, config, &mut scratch.tuned);
        }
    }

    /// Renews a cross-validated width, when that is due.
    #[inline]
    pub(super) fn update_width(&self, state: &mut State, window: &Window, scratch: &mut Scratch) {
        let Some(single) = &self.single else { return };
        // The width is taken out of the state while the lags borrow from it.
        let Some(mut adaptive_width) = state.adaptive_width.take() else { return };
        single.update_width(
            &mut adaptive_width,
            &state.series,
            self.single_lags(state),
            window.len(),
            &mut scratch.pairs,
        );
        state.adaptive_width = Some(adaptive_width);
    }

    /// Forecasts from the newest record, at `time`, and keeps the result to be scored.
    pub(super) fn issue(&self, state: &mut State, time: i64, scratch: &mut Scratch) {
        let whole = state.scoring.pending.sample(self.horizon, self.paths);
        self.fill_path(state, if whole { self.horizon } else { 1 }, scratch);
        let path = &scratch.path;
        let scoring = &mut state.scoring;
        let Some(&first) = path.values.first() else { return };
        scoring.calibration.limit(path.observed.range());
        let inlier_range = state.tuner.as_ref().map_or(f64::INFINITY, |tuner| tuner.inlier_range());
        scoring.range = path.observed.range().min(inlier_range);
        scoring.novelty.learn(path.nearest.unwrap_or(0.0), scoring.range);
        state.first_step = Some((first, path.status(0, scoring.novelty.unfamiliar)));
        let half_widths = scoring.calibration.half_widths(self.level, state.series.values());
        let steps = half_widths.take(path.values.len()).enumerate().map(|(index, half_width)| IssuedStep {
            forecast: self.bounded(path.values[index]),
            half_width,
            members: path.members.get(index).map(|members| members.map(|member| self.bounded(member))),
        });
        scoring.pending.keep(time, steps, 2 * self.paths.ceil() as usize);
    }

    fn spacing(&self, state: &State) -> Spacing {
        Spacing {
            ticks: self.interval(state).map_or(1, Interval::ticks),
            max_gap: self.max_gap,
            cycle: state.tuner.as_ref().map(|tuner| tuner.cycle()),
        }
    }

    fn tuner_config(&self, state: &State) -> TunerConfig<'_> {
        TunerConfig {
            lags: self.lags.as_deref(),
            blended: self.single.is_none(),
            kernel: self.kernel,
            calendar: self.calendar_period(state),
            min_slots: self.warm_up,
            staggered_from: state.staggered_from,
        }
    }
}
