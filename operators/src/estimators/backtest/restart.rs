//! Restarts under other settings: the options that are compared, and what survives a change.

use super::{Backtest, BacktestParams, Scratch, State};
use crate::{Estimator, OnChange, Options, Window};

impl Backtest {
    pub(super) fn list_options(&self, params: &BacktestParams) -> Option<Options> {
        let BacktestParams { forecast, skip, every: _, season } = params;
        let mut options = Options::default();
        for (name, value, on_change) in self.forecasts[0].options(forecast)?.iter() {
            // The paths that wait for their outcomes were cut to the old bounds.
            let is_bound = matches!(name, "floor" | "ceiling");
            options.set(name, value, if is_bound { OnChange::Rebuild } else { on_change });
        }
        options.set("skip", Some(skip), OnChange::Keep);
        options.set("every", Some(self.every), OnChange::Keep);
        options.set("season", *season, OnChange::Keep);
        Some(options)
    }

    /// Rebuilds both forecasts as `forecast` would. Waiting paths were made under the old settings,
    /// so they are dropped unscored, and the newest record's path is made again.
    pub(super) fn carry_over(
        &self,
        saved: State,
        window: &Window,
        changed: &[&str],
        scratch: &mut Scratch,
    ) -> State {
        let [tested, plain] = saved.forecasts;
        let forecasts = [
            self.forecasts[0].rebuild(tested, window, changed, &mut scratch.forecast),
            self.forecasts[1].rebuild(plain, window, changed, &mut scratch.forecast),
        ];
        let mut state = State { forecasts, ..saved };
        state.origins.clear();
        if let (Some(&time), Some(&value)) = (window.times().last(), window.column(0).last()) {
            let season = self.season(&state);
            state.seasonal.set_season(season);
            self.issue_if_due(&mut state, window, time, value, scratch);
        }
        state
    }
}
