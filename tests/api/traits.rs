//! The traits, as a program implements them and as it calls them.

use kernelflow::timely::dataflow::StreamVec;

use super::*;

/// Has only the required items. Its types have only the required traits, so no bound can be added.
struct Minimal(std::marker::PhantomPinned, Box<dyn Send + Sync>);

struct MinimalParams(*const u8);

#[derive(serde::Serialize, serde::Deserialize)]
struct MinimalState(std::cell::Cell<u8>);

#[derive(Default)]
struct MinimalScratch(std::cell::Cell<u8>);

impl Estimator for Minimal {
    const NAME: &'static str = "minimal";
    const VERSION: u32 = 1;
    type Params = MinimalParams;
    type State = MinimalState;
    type Scratch = MinimalScratch;

    fn new(_: &MinimalParams, _: &Schema) -> Result<Self, SettingError> {
        unimplemented!()
    }

    fn plan(&self) -> Plan {
        unimplemented!()
    }

    fn start(&self) -> MinimalState {
        unimplemented!()
    }

    fn learn(&self, _: &mut MinimalState, _: &Window, _: Change<'_>, _: &mut MinimalScratch) {}

    fn answer(&self, _: &MinimalState, _: &Window, _: Question<'_>, _: &mut MinimalScratch, _: &mut Rows) {}
}

/// Has every item, and passes each on to another estimator.
struct Full<E>(E);

impl<E: Estimator> Estimator for Full<E> {
    const NAME: &'static str = E::NAME;
    const VERSION: u32 = E::VERSION;
    type Params = E::Params;
    type State = E::State;
    type Scratch = E::Scratch;

    fn inputs(params: &E::Params) -> Inputs {
        E::inputs(params)
    }

    fn new(params: &E::Params, schema: &Schema) -> Result<Self, SettingError> {
        E::new(params, schema).map(Self)
    }

    fn plan(&self) -> Plan {
        self.0.plan()
    }

    fn start(&self) -> E::State {
        self.0.start()
    }

    fn learn(&self, state: &mut E::State, window: &Window, change: Change<'_>, scratch: &mut E::Scratch) {
        self.0.learn(state, window, change, scratch);
    }

    fn fall_silent(&self, state: &mut E::State, time: i64) {
        self.0.fall_silent(state, time);
    }

    fn answer(
        &self,
        state: &E::State,
        window: &Window,
        question: Question<'_>,
        scratch: &mut E::Scratch,
        rows: &mut Rows,
    ) {
        self.0.answer(state, window, question, scratch, rows);
    }

    fn trace(&self, state: &E::State, numbers: &mut Vec<f64>) {
        self.0.trace(state, numbers);
    }

    fn draw(&self, state: &E::State, window: &Window, trace: &Trace, scratch: &mut E::Scratch) -> Vec<Panel> {
        self.0.draw(state, window, trace, scratch)
    }
}

/// Generic code may rely on the trait's own bounds, and `Folds` takes any estimator that has flags.
fn bounds<E: Estimator<Params: Args>>() {
    implements!(E: Sized + Send + Sync + 'static);
    implements!(E::State: Serialize + DeserializeOwned + Send + 'static);
    implements!(E::Scratch: Default + Send + 'static);
    implements!(Folds<E>: Estimator);
}

fn estimate<'scope>(
    records: StreamVec<'scope, u64, Record>,
    operator: &Operator,
) -> (StreamVec<'scope, u64, Row>, StreamVec<'scope, u64, Reject>) {
    records.estimate(operator)
}

/// `Estimate` is not sealed.
struct OwnStream<'scope>(StreamVec<'scope, u64, Record>);

impl<'scope> Estimate<'scope> for OwnStream<'scope> {
    fn estimate(self, operator: &Operator) -> (StreamVec<'scope, u64, Row>, StreamVec<'scope, u64, Reject>) {
        self.0.estimate(operator)
    }
}
