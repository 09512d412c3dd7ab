//! K-fold cross-validation of any estimator that scores records.
//!
//! Record `i` of a key, counting from 0 in time order, is in fold `i mod K`. For each fold a new
//! state learns all the other records and then scores the fold's. It costs K runs of the estimator.

use serde::Deserializer;

use crate::{
    Answers, Cell, Change, Column, ColumnKind, Estimator, Inputs, OnChange, Options, Panel, Plan, Question,
    Rows, Schema, SettingError, Trace, Window, WindowSize, limits,
};

/// An estimator's own settings, and how to test it.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct FoldsParams<P: clap::Args> {
    /// The estimator under test.
    #[command(flatten)]
    pub tested: P,
    /// Cross-validate in K folds, for data whose order means nothing [default: predict each record, then learn it]
    #[arg(long, value_name = "K")]
    pub folds: Option<usize>,
}

/// Without folds, this is `E` itself. With them, every record gets its rows after the key's last,
/// from a fit to the other folds, and a last column `fold` that counts from 1.
///
/// `Folds` has none of `E`'s [`CAPABILITIES`](Estimator::CAPABILITIES), so queries see only its windows and
/// its rows.
#[derive(Debug)]
pub struct Folds<E> {
    tested: E,
    folds: Option<usize>,
    /// The number of the tested estimator's columns.
    width: usize,
}

impl<E: Estimator> Folds<E> {
    /// Fits the records that are not held out, and answers those that are. Returns their rows, and
    /// the offsets between one record's rows and the next's.
    fn hold_out(
        &self,
        window: &Window,
        is_held: impl Fn(usize) -> bool,
        scratch: &mut E::Scratch,
    ) -> (Rows, Vec<usize>) {
        let mut training = Window::new(window.dimensions(), window.weights().is_some());
        let mut state = self.tested.start();
        let mut values = Vec::new();
        for index in (0..window.len()).filter(|&index| !is_held(index)) {
            let change = training.insert(window.get(index, &mut values));
            self.tested.learn(&mut state, &training, change, scratch);
        }
        let mut rows = Rows::new(self.width);
        let mut ends = vec![0];
        for index in (0..window.len()).filter(|&index| is_held(index)) {
            let sample = window.get(index, &mut values);
            rows.about(sample.values);
            self.tested.answer(&state, &training, Question::Record(sample), scratch, &mut rows);
            ends.push(rows.len());
        }
        (rows, ends)
    }
}

impl<E: Estimator<Params: clap::Args>> Estimator for Folds<E> {
    const NAME: &'static str = E::NAME;
    const VERSION: u32 = E::VERSION;
    type Params = FoldsParams<E::Params>;
    type State = E::State;
    type Scratch = E::Scratch;

    fn inputs(params: &Self::Params) -> Inputs {
        E::inputs(&params.tested)
    }

    fn new(params: &Self::Params, schema: &Schema) -> Result<Self, SettingError> {
        let tested = E::new(&params.tested, schema)?;
        let plan = tested.plan();
        if let Some(folds) = params.folds {
            SettingError::within("folds", folds, 2..=limits::FOLDS)?;
            if plan.answers != Answers::Scores {
                let allowed = format!("with these settings {} does not predict records", E::NAME);
                return Err(SettingError::new("folds", folds, allowed));
            }
        }
        Ok(Self { tested, folds: params.folds, width: plan.columns.len() })
    }

    fn plan(&self) -> Plan {
        let mut plan = self.tested.plan();
        if self.folds.is_none() {
            return plan;
        }
        plan.columns.push(Column::new("fold", ColumnKind::Integer));
        Plan {
            window: WindowSize::All,
            event_column: plan.event_column,
            ..Plan::new(Answers::Summary, plan.columns)
        }
    }

    fn start(&self) -> E::State {
        self.tested.start()
    }

    fn learn(&self, state: &mut E::State, window: &Window, change: Change<'_>, scratch: &mut E::Scratch) {
        self.tested.learn(state, window, change, scratch);
    }

    fn fall_silent(&self, state: &mut E::State, time: i64) {
        self.tested.fall_silent(state, time);
    }

    fn answer(
        &self,
        state: &E::State,
        window: &Window,
        question: Question<'_>,
        scratch: &mut E::Scratch,
        rows: &mut Rows,
    ) {
        let Some(folds) = self.folds else {
            self.tested.answer(state, window, question, scratch, rows);
            return;
        };
        let mut held_out = Vec::new();
        for fold in 0..folds.min(window.len()) {
            held_out.push(self.hold_out(window, |index| index % folds == fold, scratch));
        }
        for (index, &time) in window.times().iter().enumerate() {
            let fold = index % folds;
            let place = index / folds;
            let (answers, ends) = &held_out[fold];
            rows.date(time);
            for row in (ends[place]..ends[place + 1]).map(|row| answers.get(row)) {
                rows.about(row.values);
                rows.push(
                    row.status.clone(),
                    row.cells.iter().cloned().chain([Cell::Integer(fold as i64 + 1)]),
                );
            }
        }
    }

    fn options(&self, params: &Self::Params) -> Option<Options> {
        let FoldsParams { tested, folds } = params;
        let mut options = self.tested.options(tested)?;
        // The state learns every record, with or without folds.
        options.set("folds", *folds, OnChange::Keep);
        Some(options)
    }

    fn rebuild(
        &self,
        saved: E::State,
        window: &Window,
        changed: &[&str],
        scratch: &mut E::Scratch,
    ) -> E::State {
        self.tested.rebuild(saved, window, changed, scratch)
    }

    fn relearn(&self, window: &Window, scratch: &mut E::Scratch) -> E::State {
        self.tested.relearn(window, scratch)
    }

    fn warm_start(&self, window: &Window, scratch: &mut E::Scratch) -> E::State {
        self.tested.warm_start(window, scratch)
    }

    fn migrate<'de, D: Deserializer<'de>>(
        &self,
        version: u32,
        saved: D,
        window: &Window,
    ) -> Result<E::State, D::Error> {
        self.tested.migrate(version, saved, window)
    }

    fn suits(&self, state: &E::State, window: &Window) -> bool {
        self.tested.suits(state, window)
    }

    fn trace(&self, state: &E::State, numbers: &mut Vec<f64>) {
        self.tested.trace(state, numbers);
    }

    fn draw(&self, state: &E::State, window: &Window, trace: &Trace, scratch: &mut E::Scratch) -> Vec<Panel> {
        self.tested.draw(state, window, trace, scratch)
    }
}
