use serde::de::IntoDeserializer;
use serde::de::value::{Error, U32Deserializer};
use serde::{Deserialize, Deserializer};

use super::{Job, assert_lists_every_flag, assert_stays_warm, options, unsuited};
use crate::{
    Answers, Backtest, BacktestParams, Change, Clock, Estimator, Folds, FoldsParams, Forecast, Monitor,
    OnChange, Plan, Question, Rows, Schema, SettingError, Window, WindowSize,
};

const SETTINGS: [&str; 9] = [
    "",
    "--horizon 4 --level 0.5 --every 3",
    "--floor 18 --ceiling 22 --skip 50 --season 12",
    "--lags 1,24 --max-gap 0 --interval 1h",
    "--order 2 --bandwidth 1 --kernel tricube",
    "--neighbors 30 --shrink 5",
    "--order 2 --span 0.5",
    "--global",
    "--quantiles 0.1 --point mean --emit-every 2h --emit-at 01:00",
];

#[test]
fn options_are_the_flags() {
    assert_lists_every_flag::<Backtest>();
    assert_lists_every_flag::<Folds<Monitor>>();
    assert_eq!(options::<Backtest>("", 1), options::<Backtest>("--every 1 --skip 0", 1));
}

#[test]
fn no_change_brings_a_new_warm_up() {
    assert_stays_warm::<Backtest>(&SETTINGS, 1, &["with", "known", "holidays", "residuals", "explain"]);
}

#[test]
fn a_state_that_suits_can_be_run() {
    assert!(unsuited::<Backtest>(&SETTINGS, 1).contains(&(SETTINGS[4], "")));
}

#[test]
fn only_forecasts_under_the_new_settings_are_scored() {
    let size = WindowSize::Count(100);
    for flags in ["--horizon 3 --floor 30", "--horizon 3 --order 2", "--horizon 3 --level 0.5"] {
        let mut forecast = Job::<Forecast>::new("--horizon 3", 1, size).after(130).restart(flags);
        let issued = forecast.run(130..131);

        let mut backtest = Job::<Backtest>::new("--horizon 3", 1, size).after(130).restart(flags);
        assert_eq!(backtest.run(130..131).len(), 1);
        let scored = backtest.run(131..132);
        assert_eq!(scored.len(), 2);
        assert_eq!(scored[0].cells[1..4], issued[0].cells[2..5]);
    }
}

#[test]
fn without_folds_the_options_are_the_tested_estimators() {
    let mut expected = options::<Monitor>("--baseline 50", 1);
    expected.set("folds", None::<usize>, OnChange::Keep);
    assert_eq!(options::<Folds<Monitor>>("--baseline 50", 1), expected);
}

/// An estimator whose state shows which hook made it.
struct Marker;

impl Estimator for Marker {
    const NAME: &'static str = "marker";
    const VERSION: u32 = 2;
    type Params = BacktestParams;
    type State = u32;
    type Scratch = ();

    fn new(_: &BacktestParams, _: &Schema) -> Result<Self, SettingError> {
        Ok(Self)
    }

    fn plan(&self) -> Plan {
        Plan::new(Answers::Scores, Vec::new())
    }

    fn start(&self) -> u32 {
        0
    }

    fn learn(&self, _: &mut u32, _: &Window, _: Change<'_>, (): &mut ()) {}

    fn answer(&self, _: &u32, _: &Window, _: Question<'_>, (): &mut (), _: &mut Rows) {}

    fn rebuild(&self, saved: u32, _: &Window, changed: &[&str], (): &mut ()) -> u32 {
        saved + changed.len() as u32
    }

    fn relearn(&self, _: &Window, (): &mut ()) -> u32 {
        1
    }

    fn warm_start(&self, _: &Window, (): &mut ()) -> u32 {
        2
    }

    fn migrate<'de, D: Deserializer<'de>>(
        &self,
        version: u32,
        saved: D,
        _: &Window,
    ) -> Result<u32, D::Error> {
        Ok(u32::deserialize(saved)? + version)
    }

    fn suits(&self, state: &u32, _: &Window) -> bool {
        *state == 0
    }
}

#[test]
fn folds_pass_every_hook_on() {
    let params = FoldsParams { tested: BacktestParams::default(), folds: Some(3) };
    let folds = Folds::<Marker>::new(&params, &Schema::new(["x"], Clock::Dates)).unwrap();
    let window = Window::new(1, false);
    assert_eq!(folds.options(&params), None);
    assert_eq!(folds.rebuild(10, &window, &["window"], &mut ()), 11);
    assert_eq!(folds.relearn(&window, &mut ()), 1);
    assert_eq!(folds.warm_start(&window, &mut ()), 2);
    let saved: U32Deserializer<Error> = 20u32.into_deserializer();
    assert_eq!(folds.migrate(1, saved, &window), Ok(21));
    assert!(folds.suits(&0, &window) && !folds.suits(&1, &window));
}
