//! What a record does to its key's state: earlier forecasts are scored, the series and its
//! models move on, and a new forecast is issued.

use super::ensemble::Outcome;
use super::keeping_time::Retiming;
use super::path::Path;
use super::regression::Regression;
use super::scoring::{IssuedStep, Scoring};
use super::series::RegularSeries;
use super::tuned::{Tuner, TunerConfig};
use super::{Forecast, Scratch, State};
use crate::{Sample, Window};

impl Forecast {
    /// Scores the forecasts that were made for the newest record, and learns it.
    pub(super) fn append(
        &self,
        state: &mut State,
        window: &Window,
        sample: Sample<'_>,
        scratch: &mut Scratch,
    ) {
        let retiming = self.review_timing(state, window);
        if retiming == Retiming::Steps {
            self.forget_models(state, window.len());
            return self.reload_series(state, window, scratch);
        }
        let spacing = self.spacing(state.layout(), &state.timetable);
        if spacing.is_closed(sample.time) {
            return;
        }
        let steps = state.series.steps_to(spacing, sample.time);
        if let Some(ensemble) = &mut state.ensemble {
            ensemble.count = ensemble.count.saturating_add(steps);
        }
        if retiming == Retiming::Clock || steps < 0 {
            self.reload_series(state, window, scratch);
            return self.lay_out_regression(state, scratch);
        }

        let config = self.tuner_config(state);
        let State { series, tuner, scoring, plain, .. } = state;
        scoring.score_due(spacing, self.level, sample, tuner.as_deref_mut());
        let added = series.push(spacing, sample, window.len());
        let Some(tuner) = tuner else { return };
        tuner.extend(series, added, config, &mut scratch.tuned);
        if let Some(plain) = plain {
            plain.scoring.score_due(spacing, self.level, sample, Some(&mut plain.tuner));
            // The gap has been filled in once already.
            plain.tuner.extend(series, added, TunerConfig { blended: false, ..config }, &mut scratch.tuned);
        }
        series.limit(spacing, window.len());
        for tuner in [&mut **tuner].into_iter().chain(plain.as_mut().map(|plain| &mut plain.tuner)) {
            tuner.trim(series);
            tuner.update(series, config, &mut scratch.tuned);
        }
        if added > 0 {
            self.teach_ensemble(state, sample, steps, scratch);
        }
    }

    /// Starts every model afresh, for a key that has had so many `records`.
    fn forget_models(&self, state: &mut State, records: usize) {
        state.scoring = Scoring::default();
        if let Some(tuner) = &mut state.tuner {
            **tuner = Tuner::new(self.covariates.len(), records);
        }
        state.plain = self.new_plain(records);
        state.ensemble = self.new_ensemble();
        state.regression = None;
    }

    /// Scores the ensemble's offers for the slot that `sample` has opened so many `steps` after the one before, and
    /// has the regression learn it.
    fn teach_ensemble(&self, state: &mut State, sample: Sample<'_>, steps: i64, scratch: &mut Scratch) {
        let cycle = self.wants_regression(state).then(|| self.cycle(state));
        let spacing = self.spacing(state.layout(), &state.timetable);
        let value = sample.values[0];
        let outcome = Outcome {
            time: sample.time,
            value,
            range: state.range,
            bounds: self.bounds_of(state),
            regression: self.regression_member(sample.time),
            horizon: self.horizon,
            sampled: (self.sampled_paths(state) / self.horizon as f64).min(1.0),
        };
        let State { series, ensemble: Some(ensemble), regression, tuner, .. } = state else { return };
        if state.upgrade_wait == 0 {
            state.scoring.residual = state.issued.filter(|_| steps == 1).map(|issued| value - issued);
        }
        let setting = cycle.map(|cycle| self.setting(series, spacing, cycle, ensemble.count));
        let slot = series.len() - 1;
        if let (Some(regression), Some(setting)) = (&mut *regression, setting) {
            regression.meet(setting, slot, &mut scratch.regression);
        }
        let has_inputs =
            sample.values[self.first_known()..][..self.known.len()].iter().all(|value| !value.is_nan());
        if sample.weight > 0.0 {
            let regression = regression.as_ref().filter(|_| has_inputs);
            ensemble.score(spacing, &outcome, |snapshot, index| {
                regression?.hindcast(snapshot, index, &scratch.regression)
            });
        }
        if let Some(period) = tuner.as_ref().and_then(|tuner| tuner.periods().next()) {
            ensemble.period = period;
        }

        let Some(setting) = setting else { return };
        match regression {
            Some(fitted) if !fitted.is_stale(setting.cycle) => {
                if has_inputs {
                    fitted.learn(series, slot, &mut scratch.regression);
                }
            }
            _ => self.lay_out_regression(state, scratch),
        }
    }

    pub(super) fn lay_out_regression(&self, state: &mut State, scratch: &mut Scratch) {
        if self.wants_regression(state) {
            let spacing = self.spacing(state.layout(), &state.timetable);
            let setting = self.setting(&state.series, spacing, self.cycle(state), state.ensemble().count);
            state.regression = Regression::lay_out(setting, &mut scratch.regression).map(Box::new);
        }
    }

    /// Lays the series out afresh, after a change other than at its ends.
    pub(super) fn reload_series(&self, state: &mut State, window: &Window, scratch: &mut Scratch) {
        let config = self.tuner_config(state);
        let spacing = self.spacing(state.layout(), &state.timetable);
        state.series.rebuild(spacing, window, &mut scratch.values);
        for tuner in
            state.tuner.as_deref_mut().into_iter().chain(state.plain.as_mut().map(|plain| &mut plain.tuner))
        {
            tuner.rebuild(&state.series, config, &mut scratch.tuned);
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
    pub(super) fn issue(&self, state: &mut State, window: &Window, time: i64, scratch: &mut Scratch) {
        let whole = state.scoring.pending.sample(self.horizon, self.sampled_paths(state));
        let slots = if whole { self.horizon } else { 1 };
        self.fill_path(state, slots, scratch);
        let State { series, scoring, tuner, plain, .. } = state;
        self.keep_path(&scratch.path, time, series, tuner.as_deref(), scoring);
        state.first_step = scratch
            .path
            .values
            .first()
            .map(|&first| (first, scratch.path.status(0, scoring.novelty.unfamiliar)));
        if let Some(plain) = plain {
            self.keep_path(&scratch.plain_path, time, series, Some(&plain.tuner), &mut plain.scoring);
        }
        if state.ensemble.is_some() {
            self.issue_offers(state, window, time, slots, scratch);
        }
    }

    #[inline]
    fn keep_path(
        &self,
        path: &Path,
        time: i64,
        series: &RegularSeries,
        tuner: Option<&Tuner>,
        scoring: &mut Scoring,
    ) {
        if path.values.is_empty() {
            return;
        }
        scoring.calibration.limit(path.observed.range());
        scoring.range = path.observed.range().min(tuner.map_or(f64::INFINITY, Tuner::inlier_range));
        scoring.novelty.learn(path.nearest.unwrap_or(0.0), scoring.range);
        let half_widths = scoring.calibration.half_widths(self.level, series.values());
        let steps = half_widths.take(path.values.len()).enumerate().map(|(index, half_width)| IssuedStep {
            forecast: self.bounded(path.values[index]),
            half_width,
            members: path.members.get(index).map(|members| members.map(|member| self.bounded(member))),
        });
        scoring.pending.keep(time, steps, self.max_waiting(), |()| ());
    }

    /// Keeps the ensemble's offers for so many `slots`. The scratch has the blends' paths.
    fn issue_offers(
        &self,
        state: &mut State,
        window: &Window,
        time: i64,
        slots: usize,
        scratch: &mut Scratch,
    ) {
        if state.regression.is_some() {
            self.list_targets(state, window, slots, &mut scratch.targets);
        }
        self.gather_offers(state, window, slots, scratch);
        let bounds = self.bounds_of(state);
        let State { ensemble: Some(ensemble), regression, series, .. } = state else { return };
        let Some(&first) = scratch.offers.first() else { return };
        let has_blend = !scratch.path.values.is_empty();
        state.range = if has_blend { state.scoring.range } else { scratch.path.observed.range() };
        ensemble.observe(series.values(), state.range);
        ensemble.keep(time, &scratch.offers, bounds, self.max_waiting(), |snapshot| {
            if let Some(regression) = regression.as_deref() {
                regression.save(snapshot);
            }
        });
        let (median, status) = self.median(state, &first, 0, &scratch.path);
        state.issued = Some(self.point_forecast(state, &first, median, 0));
        state.first_offers = Some((first, median, status));
    }

    /// About how many whole paths are to wait at a time. A short series needs all the outcomes that it can get.
    fn sampled_paths(&self, state: &State) -> f64 {
        const LONG_SERIES: usize = 256;
        if state.uses_ensemble() && state.series.len() >= LONG_SERIES { self.paths / 3.0 } else { self.paths }
    }

    /// The most whole paths that wait at a time.
    fn max_waiting(&self) -> usize {
        2 * self.paths.ceil() as usize
    }

    fn tuner_config(&self, state: &State) -> TunerConfig<'_> {
        TunerConfig {
            lags: self.lags.as_deref(),
            blended: self.single.is_none(),
            kernel: self.kernel,
            calendar: self.calendar_cycles(state),
            min_slots: self.warm_up,
            staggered_from: state.staggered_from,
        }
    }
}
