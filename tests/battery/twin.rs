//! Every estimator, recursive or not, equals its plain sequential twin.
//!
//! The twin drives one key through the [`Estimator`] trait alone. It has no batches, sequencer or trait
//! objects, and no scratch space that outlives a call.

use clap::{Args, Command, FromArgMatches};
use kernelflow::{
    Answers, Backtest, Classify, Density, Estimator, Forecast, Mixture, Monitor, Question, Rbf, Rows, Sample,
    Settings, Smooth, Status, Texts, Window, WindowSize,
};

use super::comparison::count_numbers;
use super::trial::{Compared, TRIALS, Trial, check_each};

#[test]
fn every_estimator_equals_its_sequential_twin() {
    check_each(&*TRIALS, Trial::quota, compare_with_twin);
}

fn compare_with_twin(trial: &Trial) -> Compared {
    let twin = match trial.case.estimator() {
        Backtest::NAME => plain_loop::<Backtest>(trial),
        Classify::NAME => plain_loop::<Classify>(trial),
        Density::NAME => plain_loop::<Density>(trial),
        Forecast::NAME => plain_loop::<Forecast>(trial),
        Mixture::NAME => plain_loop::<Mixture>(trial),
        Monitor::NAME => plain_loop::<Monitor>(trial),
        Rbf::NAME => plain_loop::<Rbf>(trial),
        Smooth::NAME => plain_loop::<Smooth>(trial),
        other => panic!("add {other} to this list"),
    };
    for (index, (row, wanted)) in trial.rows().iter().zip(twin.iter()).enumerate() {
        if row.cells != wanted.cells || row.status != *wanted.status {
            return Err(format!("row {index} is {row:?}, and the twin's is {wanted:?}"));
        }
    }
    if trial.rows().len() != twin.len() {
        return Err(format!("there are {} rows, and the twin has {}", trial.rows().len(), twin.len()));
    }
    Ok(trial.rows().iter().map(count_numbers).sum())
}

fn estimator<E: Estimator<Params: Args>>(trial: &Trial) -> E {
    let command = Settings::augment_args(E::Params::augment_args(Command::new(E::NAME)));
    let matches = command.get_matches_from(trial.flags(1.0).split(' '));
    let mut schema = trial.schema();
    if !trial.is_at_default_window() {
        schema.window = Some(WindowSize::Count(trial.window));
    }
    E::new(&E::Params::from_arg_matches(&matches).unwrap(), &schema).unwrap()
}

fn plain_loop<E: Estimator<Params: Args>>(trial: &Trial) -> Rows {
    let estimator = estimator::<E>(trial);
    let plan = estimator.plan();
    let mut state = estimator.start();
    let mut window = Window::new(trial.case.dimensions, false);
    let mut rows = Rows::new(plan.columns.len());
    let mut buffer = Vec::new();
    for record in &trial.records {
        let texts = Texts::join(&record.texts);
        let sample = Sample::new(record.time, &record.values, 1.0).with_texts(Texts::new(&texts));
        let is_late = window.times().last().is_some_and(|&newest| record.time < newest);
        rows.about(sample.values);
        if is_late && !plan.sparse {
            rows.push(Status::LATE, []);
        }
        if !is_late && plan.answers == Answers::Scores {
            estimator.answer(&state, &window, Question::Record(sample), &mut Default::default(), &mut rows);
        }
        if window.len() == trial.window {
            let removed = window.remove(0, &mut buffer);
            estimator.learn(&mut state, &window, removed.change(), &mut Default::default());
        }
        let change = window.insert(sample);
        estimator.learn(&mut state, &window, change, &mut Default::default());
        if !is_late && plan.answers != Answers::Scores {
            estimator.answer(&state, &window, Question::Window, &mut Default::default(), &mut rows);
        }
    }
    rows
}
