//! Restarts under other settings, for the estimators of densities, regressions and classes.

use std::collections::BTreeSet;

use clap::{Args, Command, FromArgMatches};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::time::SECOND;
use crate::{
    Answers, Cell, Classify, Clock, Density, Estimator, Mixture, OnChange, Options, Question, Rbf, Rows,
    Sample, Schema, Smooth, Status, Texts, Window,
};

const WINDOW: usize = 48;
/// The records before a restart. The window has turned over by then.
const SAVED: usize = 70;

// In each list, every option differs between some two settings.
const DENSITY: &[&str] = &[
    "",
    "--kernel epanechnikov --bandwidth 4",
    "--bandwidth 4",
    "--bandwidth sj",
    "--bandwidth likelihood",
    "--tolerance 0.01",
    "--grid 3",
    "--explain",
    "--bounds y=0:",
    "--bounds y=-9:2",
    "--circular a=5",
    "--circular b=9",
];
const MIXTURE: &[&str] = &[
    "",
    "--max-components 2",
    "--components 2",
    "--components 3",
    "--covariance diagonal",
    "--forgetting 0.95",
    "--components 2 --parameters",
    "--components 2 --converge",
    "--components 2 --start-slices",
    "--components 2 --start-means 0,0,0,3,3,3",
    "--components 2 --start-means 0,0,0,3,3,3 --start-variances 1,1,1,2,2,2 --start-weights 1,3",
];
const SMOOTH: &[&str] = &[
    "--by a,b",
    "--by a,b --explain",
    "--by a,b --variance pooled",
    "--by a,b --refit 30 --slopes",
    "--by a,b --bandwidth 2",
    "--by a,b --bandwidth 2 --explain",
    "--by a,b --bandwidth 2 --inclusive --equivalent-kernel",
    "--by a,b --bandwidth 2 --fitted",
    "--by a,b --bandwidth 2 --robust 2",
    "--by a,b --bandwidth 2 --additive",
    "--by a,b --bandwidth 2 --pairs a:b",
    "--by a,b --bandwidth 2 --family poisson",
    "--by a,b --bandwidth 2 --metric 1,2 --degree 0",
    "--by a,b --bandwidth scott --over-time",
    "--by a --linear b",
    "--by a,b --neighbors 20 --kernel gaussian",
    "--by a,b --span 0.5 --standardize",
];
const RBF: &[&str] = &[
    "--by a,b",
    "--by a,b --over-time",
    "--by a,b --centers 3",
    "--by a,b --centers 3 --refine",
    "--by a,b --centers-at 0,0,3,3",
    "--by a,b --kernel tricube",
    "--by a,b --bandwidth 2 --renormalize",
    "--by a,b --ridge 1",
    "--by a,b --refit 20",
    "--by a,b --parameters",
];
const CLASSIFY: &[&str] = &[
    "--label class",
    "--label class --kernel tricube --priors equal --min-probability 0.6",
    "--label class --probabilities --classes low",
    "--label class --bandwidth sj",
    "--label class --bandwidth sj --kernel tricube",
    "--label class --bandwidth 2",
    "--label class --method naive-bayes",
    "--label class --method knn",
    "--label class --method knn --neighbors 5",
    "--label class --method logistic --span 0.8 --shrink 2",
    "--label class --method mixture",
    "--label class --method mixture --components 1",
    "--label class --method mixture --components 1 --converge",
    "--label class --method mixture --covariance spherical",
];

trait Tested: Estimator<Params: Args> {}
impl<E: Estimator<Params: Args>> Tested for E {}

fn command<E: Tested>() -> Command {
    E::Params::augment_args(Command::new(E::NAME).no_binary_name(true))
}

fn configure_on<E: Tested>(flags: &str, values: &[&str]) -> (E, Options) {
    let matches = command::<E>().try_get_matches_from(flags.split_whitespace()).unwrap();
    let params = E::Params::from_arg_matches(&matches).unwrap();
    let mut schema = Schema::new(values.iter().copied(), Clock::Dates);
    if E::inputs(&params).label.is_some() {
        schema.texts.push("class".into());
    }
    let estimator = E::new(&params, &schema).unwrap();
    let options = estimator.options(&params).unwrap();
    (estimator, options)
}

fn configure<E: Tested>(flags: &str) -> (E, Options) {
    configure_on(flags, &["y", "a", "b"])
}

/// The names of the options that differ, of those whose change does this.
fn changed<'a>(old: &Options, new: &'a Options, effect: OnChange) -> Vec<&'a str> {
    let differing = old.iter().zip(new.iter()).filter(|(old, new)| old.1 != new.1 && new.2 == effect);
    differing.map(|(_, (name, ..))| name).collect()
}

/// One key of a seeded stream of two clusters.
struct Key<E: Estimator> {
    state: E::State,
    window: Window,
    capacity: usize,
    next: usize,
}

impl<E: Estimator> Key<E> {
    /// A key that has seen the stream's records from `first` up to `end`.
    fn new(estimator: &E, dimensions: usize, capacity: usize, first: usize, end: usize) -> Self {
        let window = Window::new(dimensions, false);
        let mut key = Self { state: estimator.start(), window, capacity, next: first };
        key.feed(estimator, end - first, false);
        key
    }

    fn saved(estimator: &E) -> Self {
        Self::new(estimator, 3, WINDOW, 0, SAVED)
    }

    fn rebuilt(self, estimator: &E, changed: &[&str]) -> Self {
        let state = estimator.rebuild(self.state, &self.window, changed, &mut E::Scratch::default());
        Self { state, ..self }
    }

    /// Learns so many more records. If `asks`, it returns the answer before each.
    fn feed(&mut self, estimator: &E, count: usize, asks: bool) -> Vec<(Status, Vec<Cell>)> {
        let plan = estimator.plan();
        let mut rows = Rows::new(plan.columns.len());
        let mut scratch = E::Scratch::default();
        let mut buffer = Vec::new();
        for index in self.next..self.next + count {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(index as u64);
            let (centre, label) = if random.random() { (3.0, "high") } else { (0.0, "low") };
            let values = [(); 3].map(|()| centre + random.random_range(-1.0..1.0));
            let texts = Texts::join([label]);
            let sample = Sample::new(index as i64 * SECOND, &values[..self.window.dimensions()], 1.0)
                .with_texts(Texts::new(&texts));
            if asks {
                let question =
                    if plan.answers == Answers::Scores { Question::Record(sample) } else { Question::Window };
                rows.about(sample.values);
                estimator.answer(&self.state, &self.window, question, &mut scratch, &mut rows);
            }
            if self.window.len() == self.capacity {
                let removed = self.window.remove(0, &mut buffer);
                estimator.learn(&mut self.state, &self.window, removed.change(), &mut scratch);
            }
            let change = self.window.insert(sample);
            estimator.learn(&mut self.state, &self.window, change, &mut scratch);
        }
        self.next += count;
        rows.iter().map(|row| (row.status.clone(), row.cells.to_vec())).collect()
    }
}

/// Calls `check` with each ordered pair of settings.
fn each_pair(settings: &[&str], mut check: impl FnMut(&str, &str)) {
    for old in settings {
        for new in settings {
            check(old, new);
        }
    }
}

/// A rebuild for only the options in `carried` keeps the model, and so need not equal a fresh fit.
fn check_restarts<E: Tested>(settings: &[&str], carried: &[&str]) {
    let mut never_changed = BTreeSet::from_iter(long_flags::<E>());
    each_pair(settings, |old_flags, new_flags| {
        let case = format!("{} from {old_flags:?} to {new_flags:?}", E::NAME);
        let (old, old_options) = configure::<E>(old_flags);
        let (new, new_options) = configure::<E>(new_flags);
        let rebuilding = changed(&old_options, &new_options, OnChange::Rebuild);
        let free = changed(&old_options, &new_options, OnChange::Keep);
        never_changed.retain(|name| !rebuilding.contains(&&**name) && !free.contains(&&**name));

        let mut key = Key::saved(&old);
        if !rebuilding.is_empty() {
            key = key.rebuilt(&new, &rebuilding);
        }
        assert!(new.suits(&key.state, &key.window), "{case}");
        let rows = key.feed(&new, 8, true);
        assert!(rows.len() >= 8 && rows.iter().all(|row| row.0 != Status::WARMING_UP), "{case}");

        if rebuilding.iter().any(|name| !carried.contains(name)) {
            let mut fresh = Key::new(&new, 3, WINDOW, SAVED - WINDOW, SAVED);
            assert_eq!(rows, fresh.feed(&new, 8, true), "{case}");
        } else if rebuilding.is_empty() && !free.contains(&"refit") {
            assert_eq!(rows, Key::saved(&new).feed(&new, 8, true), "{case}");
        }
    });
    // These would change the schema too.
    never_changed.retain(|name| !["by", "label", "discrete"].contains(&&**name));
    assert!(never_changed.is_empty(), "{}: {never_changed:?}", E::NAME);
}

#[test]
fn a_restart_stays_warm_and_equals_a_run_under_the_new_settings() {
    check_restarts::<Density>(DENSITY, &[]);
    check_restarts::<Mixture>(MIXTURE, &["forgetting"]);
    check_restarts::<Smooth>(SMOOTH, &["explain", "variance"]);
    check_restarts::<Rbf>(RBF, &[]);
    check_restarts::<Classify>(CLASSIFY, &[]);
}

fn check_suits<E: Tested>(settings: &[&str]) {
    let mut refused = 0;
    each_pair(settings, |old_flags, new_flags| {
        let (old, _) = configure::<E>(old_flags);
        let (new, _) = configure::<E>(new_flags);
        for records in [0, 2, 9, SAVED] {
            let mut key = Key::new(&old, 3, WINDOW, 0, records);
            if new.suits(&key.state, &key.window) {
                key.feed(&new, 2, true);
                key.feed(&new, WINDOW, false);
            } else {
                assert_ne!(old_flags, new_flags, "{} after {records} records", E::NAME);
                refused += 1;
            }
        }
    });
    assert!(refused > 0, "{}", E::NAME);
}

#[test]
fn a_state_that_suits_other_settings_runs_under_them() {
    check_suits::<Density>(DENSITY);
    check_suits::<Mixture>(MIXTURE);
    check_suits::<Smooth>(SMOOTH);
    check_suits::<Rbf>(RBF);
    check_suits::<Classify>(CLASSIFY);
}

fn long_flags<E: Tested>() -> Vec<String> {
    let command = command::<E>();
    let mut flags =
        Vec::from_iter(command.get_arguments().filter_map(|arg| arg.get_long()).map(String::from));
    flags.sort();
    flags
}

#[test]
fn the_options_are_exactly_the_flags() {
    fn check<E: Tested>(settings: &[&str]) {
        for flags in settings {
            let (_, options) = configure::<E>(flags);
            assert_eq!(Vec::from_iter(options.iter().map(|(name, ..)| name)), long_flags::<E>());
        }
    }
    check::<Density>(DENSITY);
    check::<Mixture>(MIXTURE);
    check::<Smooth>(SMOOTH);
    check::<Rbf>(RBF);
    check::<Classify>(CLASSIFY);
}

#[test]
fn equal_settings_have_equal_options() {
    fn check<E: Tested>(one: &str, other: &str) {
        assert_eq!(configure::<E>(one).1, configure::<E>(other).1);
    }
    check::<Density>("", "--kernel GAUSSIAN --bandwidth scott --tolerance 0.0");
    check::<Density>("--bandwidth 0.50 --grid 5", "--bandwidth .5,.5,.5 --grid 5,5,5");
    check::<Density>("--bounds 0:9", "--bounds b=0:9.0,y=-0:9 --bounds a=0:9");
    check::<Mixture>("--components 2", "--components 2 --max-components 5 --forgetting 1.0");
    let start = "--components 2 --start-means 0,0,0,3,3,3";
    check::<Mixture>(start, &format!("{start} --start-weights 4,4"));
    check::<Smooth>("--by a,b", "--by 2,3 --degree 1 --bandwidth loo --kernel gaussian");
    check::<Smooth>("--by a,b --metric 1,2", "--by a,b --metric 1,0,0,2");
    check::<Smooth>("--by a,b --pairs b:a", "--by a,b --additive --pairs a:b --variance pooled");
    check::<Rbf>("--by a,b", "--by 2,3 --centers 16 --ridge 1e-3 --bandwidth gcv");
    check::<Classify>("--label class --method knn", "--label 4 --method knn --neighbors 15");
    check::<Classify>("--label class --priors low=0.90,high=0.1", "--label class --priors high=.1,low=.9");
    for flags in ["--bandwidth 360m", "--bandwidth 6h --over-time", "--bandwidth 21600"] {
        let (_, options) = configure_on::<Smooth>(flags, &["y"]);
        assert_eq!(options, configure_on::<Smooth>("--bandwidth 6h", &["y"]).1);
        assert!(options.iter().any(|option| option == ("bandwidth", Some("6h"), OnChange::Rebuild)));
    }
}

#[test]
fn explaining_a_smoother_changes_no_estimate() {
    let (plain, _) = configure::<Smooth>("--by a,b");
    let (explained, _) = configure::<Smooth>("--by a,b --explain");
    let rows = Key::saved(&plain).rebuilt(&explained, &["explain"]).feed(&explained, 8, true);
    for (row, unbroken) in rows.iter().zip(Key::saved(&plain).feed(&plain, 8, true)) {
        assert_eq!(row.1[..2], unbroken.1);
        assert!(!row.1.contains(&Cell::Empty), "{row:?}");
    }
}

#[test]
fn a_mixture_keeps_its_components_when_its_records_change() {
    let (old, _) = configure::<Mixture>("--components 2");
    let unbroken = Key::saved(&old).feed(&old, 20, true);
    assert_eq!(Key::saved(&old).rebuilt(&old, &["window"]).feed(&old, 20, true), unbroken);

    let (new, _) = configure::<Mixture>("--components 2 --forgetting 0.97");
    let shorter = Key::new(&new, 3, WINDOW / 2, 0, SAVED);
    let mut key = Key { state: Key::saved(&old).state, ..shorter }.rebuilt(&new, &["forgetting", "window"]);
    assert!(new.suits(&key.state, &key.window));
    for (row, unbroken) in key.feed(&new, 20, true).iter().zip(&unbroken) {
        assert_eq!(row.1[0], unbroken.1[0]);
    }
}

#[test]
fn a_lattice_is_rebuilt_for_another_tolerance() {
    let configure = |flags| configure_on::<Density>(flags, &["y"]).0;
    let (old, new, exact) = (configure("--tolerance 0.1"), configure("--tolerance 1e-6"), configure(""));
    let saved = Key::new(&old, 1, 600, 0, 700);
    assert!(old.suits(&saved.state, &saved.window) && !exact.suits(&saved.state, &saved.window));
    let rows = saved.rebuilt(&new, &["tolerance"]).feed(&new, 50, true);
    for (row, exact) in rows.iter().zip(Key::new(&exact, 1, 600, 0, 700).feed(&exact, 50, true)) {
        assert!((row.1[0].number().unwrap() - exact.1[0].number().unwrap()).abs() < 1e-6);
    }
}
