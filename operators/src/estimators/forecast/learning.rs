//! What a record does to its key's state: earlier forecasts are scored, the series and its
//! model move on, and a new forecast is issued.

use super::cadence::calendar_period;
use super::origins::Issued;
use super::review::Review;
use super::series::Spacing;
use super::tuned::{Brief, Tuner};
use super::{Forecast, Scratch, State};
use crate::{Clock, Interval, Sample, Window};

impl Forecast {
    /// Scores the forecasts that were made for the newest record, and learns it.
    pub(super) fn append(
        &self,
        state: &mut State,
        window: &Window,
        sample: Sample<'_>,
        scratch: &mut Scratch,
    ) {
        let gap =
            window.times().iter().nth_back(1).map_or(0, |&previous| sample.time.saturating_sub(previous));
        if gap > 0 && self.interval.is_none() && state.cadence.observe(gap, self.clock) {
            // Lags and steps now mean other lengths of time.
            state.review = Review::default();
            state
                .tuner
                .iter_mut()
                .for_each(|tuner| **tuner = Tuner::new(self.covariates.len(), window.len()));
            return self.reload_series(state, window, scratch);
        }
        let (spacing, brief) = (self.spacing(state), self.brief(state));
        state.review.settle(spacing, self.level, sample, state.tuner.as_deref_mut());
        let added = state.series.push(spacing, sample, window.len());
        if let Some(tuner) = &mut state.tuner {
            tuner.extend(&mut state.series, added, brief, &mut scratch.tuned);
            state.series.limit(spacing, window.len());
            tuner.trim(&state.series);
            tuner.update(&state.series, brief, &mut scratch.tuned);
        }
    }

    /// Lays the series out afresh, after a change other than at its ends.
    pub(super) fn reload_series(&self, state: &mut State, window: &Window, scratch: &mut Scratch) {
        let brief = self.brief(state);
        state.series.rebuild(self.spacing(state), window, &mut scratch.values);
        if let Some(tuner) = &mut state.tuner {
            tuner.rebuild(&state.series, &mut scratch.tuned);
            tuner.update(&state.series, brief, &mut scratch.tuned);
        }
    }

    /// Renews a cross-validated width, when that is due.
    #[inline]
    pub(super) fn resize(&self, state: &mut State, window: &Window, scratch: &mut Scratch) {
        let Some((single, mut sizing)) = self.single.as_ref().zip(state.sizing.take()) else { return };
        single.resize(&mut sizing, &state.series, self.single_lags(state), window.len(), &mut scratch.pairs);
        state.sizing = Some(sizing);
    }

    /// Forecasts from the newest record, at `time`, and keeps the result to be scored.
    pub(super) fn issue(&self, state: &mut State, time: i64, scratch: &mut Scratch) {
        let whole = state.review.origins.sample(self.horizon, self.paths);
        self.forecast(state, if whole { self.horizon } else { 1 }, scratch);
        let (path, review) = (&scratch.path, &mut state.review);
        let Some(&first) = path.values.first() else { return };
        review.calibration.limit(path.ground.range());
        let tame = state.tuner.as_ref().map_or(f64::INFINITY, |tuner| tuner.tame_range());
        review.range = path.ground.range().min(tame);
        review.novelty.learn(path.nearest.unwrap_or(0.0), review.range);
        state.first_step = Some((first, path.status(0, review.novelty.unfamiliar)));
        let half_widths = review.calibration.half_widths(self.level, state.series.values());
        let steps =
            path.values.iter().zip(half_widths).enumerate().map(|(index, (&forecast, half_width))| Issued {
                forecast: self.bounded(forecast),
                half_width,
                members: path.members.get(index).map(|members| members.map(|member| self.bounded(member))),
            });
        review.origins.keep(time, steps, 2 * self.paths.ceil() as usize);
    }

    fn spacing(&self, state: &State) -> Spacing {
        Spacing {
            ticks: self.interval(state).map_or(1, Interval::ticks),
            max_gap: self.max_gap,
            cycle: state.tuner.as_ref().map(|tuner| tuner.cycle()),
        }
    }

    fn brief(&self, state: &State) -> Brief<'_> {
        Brief {
            lags: self.lags.as_deref(),
            blended: self.single.is_none(),
            kernel: self.kernel,
            calendar: self.interval(state).filter(|_| self.clock == Clock::Dates).and_then(calendar_period),
            fewest: self.warm_up,
        }
    }
}
