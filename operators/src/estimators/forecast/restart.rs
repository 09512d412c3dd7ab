//! Restarts under other settings: the options that are compared, and what survives a change.

use super::single::WidthRule;
use super::{Forecast, ForecastParams, Point, Scratch, State};
use crate::regression::Criterion;
use crate::setting::comma_list;
use crate::{Clock, Estimator, Interval, OnChange, Options, Window};

/// The options that the series and its fitted models do not depend on.
const INDEPENDENT_OF_MODEL: [&str; 4] = ["level", "horizon", "floor", "ceiling"];
/// Those that do not bear on them either, and that only an ensemble heeds.
const FOR_THE_ENSEMBLE: [&str; 3] = ["quantiles", "point", "holidays"];

impl Forecast {
    pub(super) fn list_options(&self, params: &ForecastParams) -> Options {
        // The ignored fields are listed in their resolved form, from `self`.
        let ForecastParams {
            order: _,
            lags: _,
            horizon,
            level,
            floor,
            ceiling,
            with,
            known,
            quantiles: _,
            point,
            emit_every: _,
            emit_at: _,
            residuals,
            explain,
            kernel,
            bandwidth: _,
            neighbors,
            span,
            global,
            shrink: _,
            interval: _,
            max_gap,
        } = params;
        let mut options = Options::default();

        // Adding zero turns -0 into 0.
        options.set("floor", floor.map(|floor| floor + 0.0), OnChange::Keep);
        options.set("ceiling", ceiling.map(|ceiling| ceiling + 0.0), OnChange::Keep);
        options.switch("residuals", *residuals, OnChange::Keep);
        options.switch("explain", *explain, OnChange::Keep);
        // The engine refuses a change of columns before it compares options.
        options.set("with", (!with.is_empty()).then(|| comma_list(with)), OnChange::Keep);

        options.set("emit-every", self.issuing.map(|issuing| issuing.every), OnChange::Keep);
        let at = self.issuing.map(|issuing| issuing.at).filter(|&at| at > 0);
        options.set("emit-at", at.map(Interval::Fixed), OnChange::Keep);

        options.set("known", (!known.is_empty()).then(|| comma_list(known)), OnChange::Rebuild);
        let quantiles = (!self.quantiles.is_empty()).then(|| comma_list(&self.quantiles));
        options.set("quantiles", quantiles, OnChange::Rebuild);
        options.set("point", (*point == Point::Mean).then_some("mean"), OnChange::Rebuild);
        options.set("holidays", self.calendar.holidays_digest(), OnChange::Rebuild);
        options.set("horizon", Some(horizon), OnChange::Rebuild);
        options.set("level", Some(level), OnChange::Rebuild);
        options.set("max-gap", Some(max_gap), OnChange::Rebuild);
        let interval = if self.clock == Clock::Positions { None } else { self.interval };
        options.set("interval", interval, OnChange::Rebuild);

        // The lags 1 to P are listed as `--order P`, whichever way they were given.
        let (order, lags) = match &self.lags {
            Some(lags) if lags.last() == Some(&lags.len()) => (Some(lags.len()), None),
            Some(lags) => (None, Some(comma_list(lags))),
            None => (None, None),
        };
        options.set("order", order, OnChange::Rebuild);
        options.set("lags", lags, OnChange::Rebuild);

        options.switch("global", *global, OnChange::Rebuild);
        options.set("bandwidth", self.resolved_bandwidth(), OnChange::Rebuild);
        options.set("neighbors", *neighbors, OnChange::Rebuild);
        options.set("span", *span, OnChange::Rebuild);
        // A global fit weighs all pairs alike, whatever the kernel and the shrinkage.
        let weighting = if *global { OnChange::Keep } else { OnChange::Rebuild };
        options.set("kernel", Some(kernel), weighting);
        options.set("shrink", self.single.as_ref().map(|single| single.shrink + 0.0), weighting);
        options
    }

    /// The value of `--bandwidth` that gives this forecast, if a bandwidth sizes its fit.
    fn resolved_bandwidth(&self) -> Option<String> {
        match &self.single.as_ref()?.width_rule {
            WidthRule::Bandwidth(bandwidth) => Some(bandwidth.to_string()),
            WidthRule::Search(Criterion::LeaveOneOut) => Some("cv".to_owned()),
            WidthRule::Search(Criterion::Generalized) => Some("gcv".to_owned()),
            WidthRule::Neighbors(_) | WidthRule::Share(_) | WidthRule::Global => None,
        }
    }

    /// Keeps the `saved` model if no `changed` option bears on it, and otherwise relearns the window.
    pub(super) fn carry_over(
        &self,
        mut saved: State,
        window: &Window,
        changed: &[&str],
        scratch: &mut Scratch,
    ) -> State {
        // A regression is calibrated with its holidays, and a key that awaits its ensemble gets it at once.
        let has_first_holidays = changed.contains(&"holidays") && saved.regression.is_none();
        let is_ready = saved.upgrade_wait == 0 && !has_first_holidays;
        let keeps_model = changed
            .iter()
            .all(|name| INDEPENDENT_OF_MODEL.contains(name) || (is_ready && FOR_THE_ENSEMBLE.contains(name)));
        if !keeps_model || !self.has_shape(&saved) {
            let relearned = self.relearn(window, scratch);
            return State { was_negative: relearned.was_negative || saved.was_negative, ..relearned };
        }
        saved.first_offers = None;
        if changed.contains(&"holidays") {
            saved.regression = None;
            self.lay_out_regression(&mut saved, scratch);
        }
        if changed.contains(&"level") {
            // Calibration is relative to the level's own quantile, so it carries over. A miss of an
            // interval that was issued at the old level says nothing about the new one.
            for issued in saved.scoring.pending.steps_mut() {
                issued.half_width = 0.0;
            }
        }
        if changed.contains(&"horizon") {
            self.change_horizon(&mut saved, window, scratch);
        }
        saved
    }

    /// Forgets the steps beyond the horizon, and calibrates new ones by replaying the window.
    fn change_horizon(&self, state: &mut State, window: &Window, scratch: &mut Scratch) {
        state.scoring.pending.truncate(self.horizon);
        state.scoring.calibration.truncate(self.horizon);
        if let Some(tuner) = &mut state.tuner {
            tuner.truncate_blend(self.horizon);
        }
        if state.scoring.calibration.len() == self.horizon {
            return;
        }
        let replayed = self.relearn(window, scratch);
        state.scoring.calibration.extend_from(&replayed.scoring.calibration);
        if let (Some(tuner), Some(replayed)) = (&mut state.tuner, &replayed.tuner) {
            tuner.extend_blend_from(replayed);
        }
        if let (Some(plain), Some(replayed)) = (&mut state.plain, &replayed.plain) {
            plain.tuner.extend_blend_from(&replayed.tuner);
        }
        if let (Some(ensemble), Some(replayed)) = (&mut state.ensemble, &replayed.ensemble) {
            ensemble.extend_from(replayed);
        }
    }

    /// Whether `state` has the parts and the columns that these settings give a key.
    pub(super) fn has_shape(&self, state: &State) -> bool {
        let needs_width = self.single.as_ref().is_some_and(|single| single.adaptive_width().is_some());
        state.tuner.is_some() == self.needs_tuner()
            && state.adaptive_width.is_some() == needs_width
            && state.series.covariates() == self.covariates.len() + self.known.len()
            && state.ensemble.is_some() == self.single.is_none()
    }
}
