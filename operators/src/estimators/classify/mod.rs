//! Classification of each record from the labelled ones before it.
//!
//! Every method gives each class `k` a score: `π̂ₖ fₖ(x)` from its share of the window and its
//! [density](densities), its vote among the [`neighbors`], or its odds in a local [`logistic`]
//! fit. Given [`priors`] multiply that by `πₖ / π̂ₖ`, and the probabilities are the scores over
//! their sum. A mixture costs O(1) a record in the window's length, and the others O(window).

mod classes;
mod densities;
mod logistic;
mod neighbors;
mod output;
mod params;
mod picture;
mod priors;
mod restart;
mod scales;

use crate::bandwidth::Selector;
use crate::{
    Answers, Bandwidth, Capability, Change, Column, Estimator, Inputs, Kernel, Mixture, Options, Panel, Plan,
    Points, Question, Rows, Schema, SettingError, Status, Texts, Trace, Window, limits,
};
use classes::State;
use logistic::Logistic;
use neighbors::{Neighbors, RecordDistances};
use output::OutputLayout;
pub use params::{ClassifyParams, Method};
pub use priors::Priors;
use scales::Scales;

/// The window holds more classes than the method can tell apart in reasonable time.
const TOO_MANY_CLASSES: Status = Status::new("too_many_classes");

/// The `classify` estimator. Its columns echo the label and the discrete features, and go on with
/// `predicted` and `probability`.
#[derive(Debug)]
pub struct Classify {
    classifier: Classifier,
    kernel: Kernel,
    bandwidth: Bandwidth,
    selector: Option<Selector>,
    priors: Priors,
    /// The numeric features.
    names: Vec<String>,
    /// The label's column, and then the discrete features.
    text_names: Vec<String>,
    /// The number of discrete features.
    discrete: usize,
    weighted: bool,
    /// The kernel's standard deviation, in bandwidths.
    deviation: f64,
    /// The log of the kernel's volume, in as many dimensions as it has.
    log_volume: f64,
    layout: OutputLayout,
    columns: Vec<Column>,
}

/// A [`Method`] with its checked settings.
#[derive(Debug)]
enum Classifier {
    Kde,
    NaiveBayes,
    Knn(Neighbors),
    Mixture(Box<Mixture>),
    /// Without neighbours, the bandwidth is the width.
    Logistic {
        neighbors: Option<Neighbors>,
        shrink: f64,
    },
}

/// A worker's buffers.
#[derive(Default)]
pub struct Scratch {
    /// A record's numeric features, and then the [codes](Texts::code) of its discrete ones.
    features: Vec<f64>,
    scales: Scales,
    /// For each class: the log of its score and then its probability, and its log density.
    scores: Vec<f64>,
    log_densities: Vec<f64>,
    neighborhood: RecordDistances,
    logistic: Logistic,
    mixture: <Mixture as Estimator>::Scratch,
    mixture_rows: Option<Rows>,
}

/// Puts a record's values, and the codes of the text after its label, in `features`.
fn encode(values: &[f64], texts: Texts<'_>, discrete: usize, features: &mut Vec<f64>) {
    values.clone_into(features);
    features.extend((1..=discrete).map(|column| Texts::code(texts.get(column))));
}

impl Classify {
    /// Puts each class's probability at `scratch.features` in `scratch.scores`, once the scales are
    /// found. Without any, the status is the error.
    fn posterior(&self, state: &State, scratch: &mut Scratch) -> Result<Status, Status> {
        if state.classes.len() > limits::CLASSES {
            return Err(TOO_MANY_CLASSES);
        }
        let given = matches!(self.bandwidth, Bandwidth::Fixed(_));
        if state.classes.is_empty() || !(given || state.moments.has_spread()) {
            return Err(Status::WARMING_UP);
        }
        if !given {
            state.ignore_flat_columns(&mut scratch.features[..self.names.len()]);
        }
        scratch.scores.clear();
        scratch.log_densities.clear();
        let status = match self.classifier {
            Classifier::Knn(neighbors) => self.vote(neighbors, state, scratch)?,
            Classifier::Logistic { neighbors, shrink } => self.regress(neighbors, shrink, state, scratch)?,
            _ => self.weigh_densities(state, scratch)?,
        };
        let scores = &mut scratch.scores;
        self.priors.apply(state, scores);
        let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        for score in scores.iter_mut() {
            *score = (*score - top).exp();
        }
        let sum: f64 = scores.iter().sum();
        for score in scores {
            *score /= sum;
        }
        if sum.is_finite() { Ok(status) } else { Err(Status::NO_SUPPORT) }
    }

    fn points(&self) -> Points {
        Points { texts: 1..1 + self.discrete, ..Points::of(0..self.names.len()) }
    }
}

impl Estimator for Classify {
    const NAME: &'static str = "classify";
    const VERSION: u32 = 1;
    const CAPABILITIES: &'static [Capability] = &[Capability::Picture];
    type Params = ClassifyParams;
    type State = State;
    type Scratch = Scratch;

    fn inputs(params: &ClassifyParams) -> Inputs {
        Inputs {
            all_numeric: true,
            label: Some(params.label.clone()),
            texts: params.discrete.iter().map(|list| ("discrete", list.clone())).collect(),
            worded: true,
            ..Inputs::default()
        }
    }

    fn new(params: &ClassifyParams, schema: &Schema) -> Result<Self, SettingError> {
        params.checked(schema)
    }

    fn plan(&self) -> Plan {
        Plan {
            points: Some(self.points()),
            rows_per_answer: if self.layout.every_class { limits::CLASSES } else { 1 },
            ..Plan::new(Answers::Scores, self.columns.clone())
        }
    }

    fn start(&self) -> State {
        State::new(self)
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, scratch: &mut Scratch) {
        state.learn(self, window, change, scratch);
    }

    fn answer(
        &self,
        state: &State,
        window: &Window,
        question: Question<'_>,
        scratch: &mut Scratch,
        rows: &mut Rows,
    ) {
        if let Question::Record(sample) = question {
            self.find_scales(state, None, &mut scratch.scales);
            encode(sample.values, sample.texts, self.discrete, &mut scratch.features);
            let texts = (0..=self.discrete).map(|column| sample.texts.get(column));
            self.report(state, texts, scratch, rows);
            return;
        }
        self.find_scales(state, Some(window), &mut scratch.scales);
        let shape = self.points();
        for point in shape.split(question.points()) {
            shape.echo(point, rows);
            point.clone_into(&mut scratch.features);
            let levels = state.levels.iter().zip(&point[self.names.len()..]);
            let texts = [""].into_iter().chain(levels.map(|(levels, &code)| levels.name(code)));
            self.report(state, texts, scratch, rows);
        }
    }

    fn options(&self, params: &ClassifyParams) -> Option<Options> {
        Some(restart::options(self, params))
    }

    fn suits(&self, state: &State, _: &Window) -> bool {
        restart::suits(self, state)
    }

    fn draw(&self, state: &State, window: &Window, _: &Trace, scratch: &mut Scratch) -> Vec<Panel> {
        self.find_scales(state, Some(window), &mut scratch.scales);
        self.picture(state, scratch)
    }
}
