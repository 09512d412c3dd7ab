//! A job's operators, and what each of them reads.

use std::sync::{Arc, RwLock};

use super::{Description, Projection};
use crate::{
    Answers, Change, Clock, Estimator, Operator, Plan, Question, Rows, Schema, SettingError, Settings, Window,
};

const POISONED: &str = "nothing panics while it holds the lock";

/// One of a job's operators, with its place in the job. A stage comes after the one that it reads.
#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub(crate) name: String,
    pub(crate) operator: Operator,
    /// The source that its records come from, perhaps through other stages.
    pub(crate) source: usize,
    /// The stage whose rows are its records. Without one it reads the source itself.
    pub(crate) upstream: Option<usize>,
    /// The stage's columns among those that it reads; `None` if the source is read for this stage alone.
    pub(crate) projection: Option<Projection>,
    /// While the source waits for the first record, which settles its columns: the name and the version of the
    /// estimator that is to be built. The operator is then a stand-in, which is never given a record.
    pub(crate) unbuilt: Option<(String, u32)>,
}

impl Stage {
    /// A stage that has the job's first source to itself.
    pub(crate) fn alone(name: String, operator: Operator) -> Self {
        Self { name, operator, source: 0, upstream: None, projection: None, unbuilt: None }
    }

    /// A stand-in for a stage of this `estimator`, by its name and version.
    pub(crate) fn stand_in(
        name: String,
        estimator: (String, u32),
        source: usize,
        upstream: Option<usize>,
    ) -> Self {
        let schema = Schema::new(["value"], Clock::Positions);
        let operator =
            Operator::new::<StandIn>(&(), schema, &Settings::default()).expect("the defaults are valid");
        Self { name, operator, source, upstream, projection: None, unbuilt: Some(estimator) }
    }

    /// The stage's operator, as a checkpoint records it.
    pub(crate) fn description(&self) -> Description {
        match self.unbuilt.clone() {
            Some((estimator, version)) => Description { estimator, version, ..Description::default() },
            None => Description::of(&self.operator),
        }
    }
}

/// A process's stages as far as they have been built. Clones share them.
#[derive(Clone)]
pub(crate) struct StageTable(Arc<RwLock<Arc<[Stage]>>>);

impl StageTable {
    pub(crate) fn new(stages: impl Into<Arc<[Stage]>>) -> Self {
        Self(Arc::new(RwLock::new(stages.into())))
    }

    pub(crate) fn get(&self) -> Arc<[Stage]> {
        Arc::clone(&self.0.read().expect(POISONED))
    }

    pub(crate) fn set(&self, stages: Vec<Stage>) {
        *self.0.write().expect(POISONED) = stages.into();
    }
}

/// The estimator of a stage that has not been built.
struct StandIn;

impl Estimator for StandIn {
    const NAME: &'static str = "stand-in";
    const VERSION: u32 = 1;
    type Params = ();
    type State = ();
    type Scratch = ();

    fn new((): &(), _: &Schema) -> Result<Self, SettingError> {
        Ok(Self)
    }

    fn plan(&self) -> Plan {
        Plan::new(Answers::Updates, Vec::new())
    }

    fn start(&self) {}

    fn learn(&self, (): &mut (), _: &Window, _: Change<'_>, (): &mut ()) {}

    fn answer(&self, (): &(), _: &Window, _: Question<'_>, (): &mut (), _: &mut Rows) {}
}
