//! The settings under which each registered estimator takes the battery.

use clap::{Args, Command};
use kernelflow::{
    Answers, Backtest, Cell, Classify, Density, Estimator, Forecast, Mixture, Monitor, Question, Rbf, Record,
    Row, Rows, Sample, Schema, Smooth, Status, Texts, Window, WindowSize,
};

use crate::support::{Shape, labelled, schema};

/// The window of every case.
pub const WINDOW: usize = 64;

/// The cells and status of a row.
type Answer = (Vec<Cell>, Status);

pub struct Case {
    /// The flags. `UNIT` stands for one of the data's units.
    pub arguments: &'static str,
    pub dimensions: usize,
    /// The columns that depend on the window alone, and so must equal a fresh fit.
    pub windowed: &'static [&'static str],
    /// The columns, beside the status, that must not change with the units.
    pub decisions: &'static [&'static str],
    /// The estimator in a plain loop.
    pub twin: fn(&str, usize, &[Record]) -> Vec<Answer>,
}

impl Case {
    pub fn schema(&self) -> Schema {
        schema_for(self.arguments, self.dimensions)
    }

    pub fn records(&self, shape: Shape, len: usize) -> Vec<Record> {
        labelled(shape.records(len, self.dimensions, 1), self.schema().texts.len())
    }
}

fn schema_for(arguments: &str, dimensions: usize) -> Schema {
    let mut schema = schema(dimensions);
    let texts = ["--label class", "--discrete shift"].into_iter().filter(|flag| arguments.contains(flag));
    schema.texts.extend(texts.filter_map(|flag| Some(flag.split_once(' ')?.1.to_owned())));
    schema
}

pub fn cases() -> Vec<Case> {
    let forecast = |arguments, windowed| Case {
        arguments,
        dimensions: 1,
        windowed,
        decisions: &["step"],
        twin: plain_loop::<Forecast>,
    };
    let density = |arguments, dimensions| Case {
        arguments,
        dimensions,
        windowed: &["log_density"],
        decisions: &[],
        twin: plain_loop::<Density>,
    };
    let mixture = |arguments, dimensions, windowed| Case {
        arguments,
        dimensions,
        windowed,
        decisions: &["component"],
        twin: plain_loop::<Mixture>,
    };
    let monitor = |arguments, dimensions| Case {
        arguments,
        dimensions,
        windowed: &[],
        decisions: &["state", "event", "episode"],
        twin: plain_loop::<Monitor>,
    };
    let classify = |arguments, dimensions, windowed| Case {
        arguments,
        dimensions,
        windowed,
        decisions: &["predicted"],
        twin: plain_loop::<Classify>,
    };
    let smooth = |arguments, dimensions, windowed| Case {
        arguments,
        dimensions,
        windowed,
        decisions: &[],
        twin: plain_loop::<Smooth>,
    };
    let rbf = |arguments, dimensions| Case { twin: plain_loop::<Rbf>, ..smooth(arguments, dimensions, &[]) };
    vec![
        Case { decisions: &["period", "lags"], ..forecast("forecast --horizon 2 --explain", &[]) },
        Case { dimensions: 2, ..forecast("forecast --with x1 --horizon 30 --level 0.8", &[]) },
        forecast("forecast --lags 1,2,24", &[]),
        forecast("forecast --global", &[]),
        forecast("forecast --order 3 --bandwidth UNIT --shrink 5 --horizon 3", &["forecast"]),
        forecast("forecast --lags 1,2,24 --kernel tricube --span 0.9 --shrink 0", &["forecast"]),
        forecast("forecast --order 2 --bandwidth cv", &[]),
        density("density", 1),
        density("density --bandwidth silverman --kernel epanechnikov", 3),
        density("density --bandwidth UNIT --kernel tricube", 2),
        density("density --bounds 0:", 2),
        Case { windowed: &[], ..density("density --bandwidth likelihood", 2) },
        Case { windowed: &[], ..density("density --bandwidth sheather-jones --kernel uniform", 1) },
        mixture("mixture", 2, &[]),
        mixture("mixture --components 3 --covariance diagonal --forgetting 0.98", 3, &[]),
        mixture("mixture --components 1 --converge --covariance spherical", 2, &["log_density"]),
        classify("classify --label class", 2, &["probability"]),
        classify(
            "classify --label class --kernel tricube --bandwidth UNIT --priors equal",
            1,
            &["probability"],
        ),
        classify("classify --label class --method naive-bayes --discrete shift", 3, &["probability"]),
        classify("classify --label class --method knn --neighbors 6", 2, &["probability"]),
        classify("classify --label class --bandwidth likelihood", 2, &[]),
        classify("classify --label class --method knn --bandwidth sheather-jones", 2, &[]),
        classify("classify --label class --method mixture", 2, &[]),
        classify("classify --label class --method logistic", 2, &["probability"]),
        smooth("smooth", 1, &[]),
        smooth("smooth --by x1 --bandwidth UNIT", 2, &["estimate", "std_error"]),
        smooth("smooth --by x1,x2 --degree 2 --span 0.7", 3, &["estimate"]),
        smooth("smooth --by x1,x2 --degree 0 --neighbors 5 --metric 2,1,1,1", 3, &["estimate"]),
        smooth("smooth --linear x1 --bandwidth scott --slopes --inclusive", 2, &["estimate", "slope_x1"]),
        smooth("smooth --by x1 --robust 2 --bandwidth gcv --explain", 2, &[]),
        smooth("smooth --by x1,x2 --additive --span 0.6", 3, &[]),
        smooth("smooth --by x1 --family poisson --bandwidth silverman", 2, &["estimate"]),
        rbf("rbf", 1),
        rbf("rbf --by x1,x2 --centers 6 --renormalize --bandwidth cv", 3),
        rbf("rbf --by x1 --centers 3 --refine", 2),
        monitor("monitor", 1),
        monitor("monitor --min-deviation UNIT --direction above --stuck-after 20", 3),
        monitor("monitor --baseline 100", 2),
        monitor("monitor --bounds x0=0:", 2),
        Case { twin: plain_loop::<Backtest>, ..forecast("backtest --horizon 2 --season 24", &[]) },
    ]
}

pub fn answers(rows: Vec<Row>) -> Vec<Answer> {
    rows.into_iter().map(|row| (row.cells, row.status)).collect()
}

/// One key through the trait alone: no batches, sequencer or trait objects, and no scratch space
/// that outlives a call.
fn plain_loop<E: Estimator<Params: Args>>(
    arguments: &str,
    dimensions: usize,
    records: &[Record],
) -> Vec<Answer> {
    let matches = E::Params::augment_args(Command::new(E::NAME)).get_matches_from(arguments.split(' '));
    let mut schema = schema_for(arguments, dimensions);
    schema.window = Some(WindowSize::Count(WINDOW));
    let estimator = E::new(&clap::FromArgMatches::from_arg_matches(&matches).unwrap(), &schema).unwrap();
    let (plan, mut state, mut window) = (estimator.plan(), estimator.start(), Window::new(dimensions, false));
    let (mut rows, mut buffer) = (Rows::new(plan.columns.len()), Vec::new());
    for record in records {
        let texts = Texts::join(&record.texts);
        let sample = Sample::new(record.time, &record.values, 1.0).with_texts(Texts::new(&texts));
        rows.about(sample.values);
        if plan.answers == Answers::Scores {
            estimator.answer(&state, &window, Question::Record(sample), &mut Default::default(), &mut rows);
        }
        if window.len() == WINDOW {
            let removed = window.remove(0, &mut buffer);
            estimator.learn(&mut state, &window, removed.change(), &mut Default::default());
        }
        let change = window.insert(sample);
        estimator.learn(&mut state, &window, change, &mut Default::default());
        if plan.answers == Answers::Updates {
            estimator.answer(&state, &window, Question::Window, &mut Default::default(), &mut rows);
        }
    }
    rows.iter().map(|row| (row.cells.to_vec(), row.status.clone())).collect()
}
