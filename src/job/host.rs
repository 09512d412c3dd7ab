//! A running job's stages and outputs, as the dataflow sees them. Those of a source that starts late are built here.

use std::sync::{Arc, Mutex, MutexGuard, Once};

use super::inputs::check_stages;
use super::outputs::{StageOutputs, formats};
use super::plan::JobPlan;
use super::wiring::BuiltStage;
use crate::cluster::Cluster;
use crate::console::Console;
use crate::dataflow::{OutputHost, StageHost};
use crate::engine::{Stage, StageTable};
use crate::error::Error;
use crate::input::{Admission, InputLocation, InputOptions, Reader, ResolvedColumns};
use crate::locking::locked;
use crate::memory::{MemoryBudget, SourceKeys};
use crate::output::{DeliveryContext, Format, Writer};
use crate::query::QueryManager;
use crate::record::{slot_of_key, worker_of_slot};

pub(super) struct JobStages {
    plan: Arc<JobPlan>,
    table: StageTable,
    built: Mutex<Built>,
    /// For each source, the keys that this process has.
    keys: Vec<Arc<SourceKeys>>,
    manager: Option<Arc<QueryManager>>,
    process: usize,
    processes: usize,
    console: Console,
}

struct Built {
    /// For each stage, the formats of its sinks.
    formats: Vec<Vec<Arc<Format>>>,
    /// For each source that started late, its columns.
    late_columns: Vec<Option<ResolvedColumns>>,
}

/// Gives a stage's operator what it needs of the job around it.
fn connect(stage: &mut Stage, plan: &JobPlan, keys: &[Arc<SourceKeys>], console: &Console) {
    stage.operator.gate = Some(Arc::clone(&keys[stage.source]) as _);
    stage.operator.is_resumable = plan.job.state.is_some();
    let (console, first_time) = (console.clone(), Once::new());
    stage.operator.warn_of_late_key = Some(Arc::new(move |key| {
        let series = if key.is_empty() { "the series".to_owned() } else { format!("the key {key:?}") };
        first_time.call_once(|| {
            console.warn(format_args!(
                "most records of {series} now come late, and get no result; it may be several series in one, or out \
                 of order; see --key, --time, --sort and --lateness"
            ))
        });
    }));
}

impl JobStages {
    /// The job starts with these `stages`, each with the formats of its sinks.
    pub(super) fn new(
        plan: &Arc<JobPlan>,
        (mut stages, formats): (Vec<Stage>, Vec<Vec<Arc<Format>>>),
        budget: &Arc<MemoryBudget>,
        manager: Option<Arc<QueryManager>>,
        cluster: &Cluster,
        console: &Console,
    ) -> Self {
        let mut keys = Vec::new();
        for source in &plan.sources {
            keys.push(SourceKeys::new(Arc::clone(budget), source.inputs.iter().any(InputLocation::is_live)));
        }
        for stage in &mut stages {
            connect(stage, plan, &keys, console);
        }
        Self {
            plan: Arc::clone(plan),
            table: StageTable::new(stages),
            built: Mutex::new(Built { formats, late_columns: vec![None; keys.len()] }),
            keys,
            manager,
            process: cluster.process,
            processes: cluster.processes(),
            console: console.clone(),
        }
    }

    fn built(&self) -> MutexGuard<'_, Built> {
        locked(&self.built)
    }

    /// A place for each of the job's stages, in which those of one source are built.
    fn build_source(
        &self,
        source: usize,
        columns: &ResolvedColumns,
    ) -> Result<Vec<Option<BuiltStage>>, Error> {
        let mut options = self.plan.sources[source].options.clone();
        options.adopt(columns);
        let mut built = Vec::new();
        for stage in &self.plan.stages {
            built.push(if stage.source == source {
                Some(self.plan.build_stage(stage, columns.schema(), &built, &options)?)
            } else {
                None
            });
        }
        Ok(built)
    }
}

impl StageHost for JobStages {
    fn table(&self) -> &StageTable {
        &self.table
    }

    fn formats(&self, stage: usize) -> Vec<Arc<Format>> {
        self.built().formats[stage].clone()
    }

    fn check(&self, source: usize, columns: &ResolvedColumns, options: &InputOptions) -> Result<(), Error> {
        check_stages(&self.plan, source, columns, options)
    }

    fn build(&self, source: usize, columns: &ResolvedColumns) -> Result<(), Error> {
        let mut built = self.built();
        if built.late_columns[source].is_some() {
            return Ok(());
        }
        let mut stages = self.table.get().to_vec();
        for (index, new) in self.build_source(source, columns)?.into_iter().enumerate() {
            let Some(BuiltStage { mut stage, report }) = new else { continue };
            connect(&mut stage, &self.plan, &self.keys, &self.console);
            built.formats[index] =
                if report.is_none() { formats(&self.plan.stages[index], &stage)? } else { Vec::new() };
            stages[index] = stage;
        }
        if let Some(manager) = &self.manager {
            manager.check(&stages)?;
        }
        self.table.set(stages);
        built.late_columns[source] = Some(columns.clone());
        self.console.note(format_args!(
            "the source {} has had its first record, and starts",
            self.plan.sources[source].name
        ));
        Ok(())
    }

    fn configure(&self, source: usize, reader: &mut Reader) {
        let stages = self.table.get();
        let operators = stages.iter().filter(|stage| stage.source == source).map(|stage| &stage.operator);
        let rows_per_record =
            operators.clone().map(|operator| operator.rows_per_record()).sum::<usize>().max(1);
        let idle_limit = operators.clone().filter_map(|operator| operator.shortest_idle_limit()).min();
        reader.pace(rows_per_record, self.plan.job.state.is_some(), idle_limit);

        let source_plan = &self.plan.sources[source];
        if source_plan.inputs.iter().any(InputLocation::is_live) {
            let (process, processes, workers) = (self.process, self.processes, self.plan.workers());
            let is_own_key = move |key: &str| {
                processes == 1 || worker_of_slot(slot_of_key(key), processes * workers) / workers == process
            };
            reader.admit_by(Admission {
                keys: Arc::clone(&self.keys[source]),
                is_own_key: Box::new(is_own_key),
                key_bytes: operators.map(|operator| operator.new_key_bytes() as u64).sum(),
                rows_per_record: rows_per_record as u64,
                is_wide: source_plan.options.wide,
                is_strict: self.plan.job.strict,
            });
        }
    }
}

/// The outputs of all the stages, in their order.
pub(super) struct JobOutputs<'a, 'plan> {
    pub(super) outputs: &'a mut [StageOutputs<'plan>],
    pub(super) stages: &'a JobStages,
    pub(super) dispatch: &'a DeliveryContext<'a>,
}

impl OutputHost for JobOutputs<'_, '_> {
    fn writers(&mut self) -> Vec<Writer<'_>> {
        self.outputs.iter_mut().map(StageOutputs::writer).collect()
    }

    fn open_built(&mut self, source: usize) -> Result<(), Error> {
        // A worker that could not build the source has failed the job already.
        let Some(columns) = self.stages.built().late_columns[source].clone() else { return Ok(()) };
        // A report stays on the writer's thread, so this thread builds its own.
        for (outputs, built) in self.outputs.iter_mut().zip(self.stages.build_source(source, &columns)?) {
            if let Some(BuiltStage { stage, report }) = built {
                outputs.take_built(&stage, report, self.dispatch)?;
            }
        }
        Ok(())
    }
}
