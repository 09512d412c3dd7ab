//! Restarts of the built-in estimators under other settings, driven as the engine drives them.

mod backtest;
mod fits;
mod forecast;
mod monitor;

use std::collections::BTreeSet;
use std::f64::consts::TAU;
use std::ops::Range;

use clap::{Args, Command, FromArgMatches};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::time::SECOND;
use crate::{
    Answers, Cell, Clock, Estimator, OnChange, Options, Question, Rows, Sample, Schema, Status, Window,
    WindowSize,
};

const HOUR: i64 = 3600 * SECOND;

/// One row of an answer.
#[derive(Clone, Debug, PartialEq)]
struct Row {
    cells: Vec<Cell>,
    status: Status,
}

impl Row {
    fn number(&self, column: usize) -> f64 {
        self.cells[column].number().expect("the cell holds a number")
    }
}

/// The record of this hour: a daily cycle around 20 with noise, and a second column that follows it.
fn reading(hour: i64) -> [f64; 2] {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(hour as u64);
    let mut noise = || random.random_range(-0.5..0.5) + random.random_range(-0.5..0.5);
    let cycle = 3.0 * (TAU * hour as f64 / 24.0).sin();
    [20.0 + cycle + noise(), 50.0 - cycle + noise()]
}

/// An estimator with one key.
struct Job<E: Estimator> {
    estimator: E,
    options: Options,
    size: WindowSize,
    window: Window,
    state: E::State,
    scratch: E::Scratch,
}

impl<E: Estimator<Params: Args>> Job<E> {
    /// The columns are `x`, or `x` and `y`.
    fn new(flags: &str, columns: usize, size: WindowSize) -> Self {
        let command = E::Params::augment_args(Command::new("test").no_binary_name(true));
        let matches = command.try_get_matches_from(flags.split_whitespace()).unwrap();
        let params = E::Params::from_arg_matches(&matches).unwrap();
        let mut schema = Schema::new(["x", "y"].into_iter().take(columns), Clock::Dates);
        schema.window = Some(size);
        let estimator = E::new(&params, &schema).unwrap();
        Self {
            options: estimator.options(&params).unwrap(),
            state: estimator.start(),
            estimator,
            size,
            window: Window::new(columns, false),
            scratch: E::Scratch::default(),
        }
    }

    fn restart(self, flags: &str) -> Self {
        let size = self.size;
        self.restart_with_window(flags, size)
    }

    /// Keeps or rebuilds the state, as the options that differ say.
    fn restart_with_window(self, flags: &str, size: WindowSize) -> Self {
        let mut next = Self::new(flags, self.window.dimensions(), size);
        next.window = self.window;
        while is_overfull(&next.window, size) {
            next.window.remove(0, &mut Vec::new());
        }
        let mut changed = Vec::new();
        for ((name, value, on_change), (_, before, _)) in next.options.iter().zip(self.options.iter()) {
            if value != before && on_change != OnChange::Keep {
                assert_eq!(on_change, OnChange::Rebuild);
                changed.push(name);
            }
        }
        if size != self.size {
            changed.push("window");
        }
        next.state = if changed.is_empty() {
            self.state
        } else {
            next.estimator.rebuild(self.state, &next.window, &changed, &mut next.scratch)
        };
        assert!(next.estimator.suits(&next.state, &next.window), "{flags}");
        next
    }

    /// Answers and learns the record of this `hour`.
    fn push(&mut self, hour: i64, values: [f64; 2]) -> Vec<Row> {
        let sample = Sample::new(hour * HOUR, &values[..self.window.dimensions()], 1.0);
        let plan = self.estimator.plan();
        let mut rows = Rows::new(plan.columns.len());
        let mut buffer = Vec::new();
        if plan.answers == Answers::Scores {
            self.estimator.answer(
                &self.state,
                &self.window,
                Question::Record(sample),
                &mut self.scratch,
                &mut rows,
            );
        }
        while self.needs_room(sample.time) {
            let removed = self.window.remove(0, &mut buffer);
            self.estimator.learn(&mut self.state, &self.window, removed.change(), &mut self.scratch);
        }
        let change = self.window.insert(sample);
        self.estimator.learn(&mut self.state, &self.window, change, &mut self.scratch);
        if plan.answers == Answers::Updates {
            self.estimator.answer(&self.state, &self.window, Question::Window, &mut self.scratch, &mut rows);
        }
        rows.iter().map(|row| Row { cells: row.cells.to_vec(), status: row.status.clone() }).collect()
    }

    fn needs_room(&self, time: i64) -> bool {
        match self.size {
            WindowSize::Count(count) => self.window.len() >= count,
            WindowSize::Span(span) => self.window.times().first().is_some_and(|oldest| time - oldest >= span),
            WindowSize::All => false,
        }
    }

    /// The rows of the usual readings of these `hours`.
    fn run(&mut self, hours: Range<i64>) -> Vec<Row> {
        let mut rows = Vec::new();
        for hour in hours {
            rows.extend(self.push(hour, reading(hour)));
        }
        rows
    }

    /// The job after the usual readings of its first `hours`.
    fn after(mut self, hours: i64) -> Self {
        self.run(0..hours);
        self
    }
}

fn is_overfull(window: &Window, size: WindowSize) -> bool {
    match (size, window.times()) {
        (WindowSize::Count(count), times) => times.len() > count,
        (WindowSize::Span(span), [oldest, .., newest]) => newest - oldest >= span,
        _ => false,
    }
}

fn options<E: Estimator<Params: Args>>(flags: &str, columns: usize) -> Options {
    Job::<E>::new(flags, columns, WindowSize::All).options
}

fn assert_lists_every_flag<E: Estimator<Params: Args>>() {
    let command = E::Params::augment_args(Command::new("test"));
    let mut flags: BTreeSet<&str> = command.get_arguments().filter_map(clap::Arg::get_long).collect();
    let params = E::Params::from_arg_matches(&command.clone().get_matches_from(["test"])).unwrap();
    flags.extend(E::inputs(&params).holidays.then_some("holidays"));
    let options = options::<E>("", 1);
    assert_eq!(options.iter().map(|(name, ..)| name).collect::<BTreeSet<_>>(), flags);
}

/// Restarts a warm job from each of `settings` to each other, and checks that it goes on answering.
/// Between them, the settings must change every option but the `fixed` ones.
fn assert_stays_warm<E: Estimator<Params: Args>>(settings: &[&str], columns: usize, fixed: &[&str]) {
    let mut varied: BTreeSet<String> = fixed.iter().map(|&name| name.to_owned()).collect();
    for before in settings {
        for after in settings {
            let job = Job::<E>::new(before, columns, WindowSize::Count(100)).after(130);
            let old_options = job.options.clone();
            let mut job = job.restart(after);
            assert_eq!(before == after, old_options == job.options, "{before} to {after}");
            for (new, old) in job.options.iter().zip(old_options.iter()) {
                if new.1 != old.1 {
                    varied.insert(new.0.to_owned());
                }
            }
            let rows = job.run(130..150);
            assert!(!rows.is_empty() || after.contains("events-only"), "{before} to {after}");
            for row in rows {
                assert_eq!(row.status, Status::OK, "{before} to {after}");
            }
        }
    }
    assert_eq!(varied, options::<E>("", 1).iter().map(|(name, ..)| name.to_owned()).collect());
}

/// Gives a state unchanged to each of the other `settings`, and runs those that say it suits them.
/// Returns the pairs that do not suit.
fn unsuited<'a, E: Estimator<Params: Args>>(settings: &[&'a str], columns: usize) -> Vec<(&'a str, &'a str)> {
    let mut unsuited = Vec::new();
    for &before in settings {
        for &after in settings {
            let saved = Job::<E>::new(before, columns, WindowSize::Count(100)).after(130);
            let mut job = Job::<E>::new(after, columns, saved.size);
            job.window = saved.window;
            job.state = saved.state;
            if job.estimator.suits(&job.state, &job.window) {
                job.run(130..170);
            } else {
                assert_ne!(before, after);
                unsuited.push((before, after));
            }
        }
    }
    unsuited
}
