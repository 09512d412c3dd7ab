//! One operator of a typed job, with what it reads and where it writes.

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use crate::flags::Flags;
use crate::job::{EstimatorEntry, Identity, NoReport, StageOptions, StagePlan};
use crate::{Estimator, OnChange, Operator, Settings};

/// An estimator in a [`Job`](crate::Job), with its settings, what it reads and where it writes.
#[must_use = "an operator does nothing until it is added to a job"]
pub struct JobOperator {
    /// The stage as far as the estimator and its settings decide it.
    pub(super) stage: StagePlan,
    /// The estimator's flags, by which a checkpoint of format 1 describes it.
    pub(super) entry: EstimatorEntry,
    pub(super) origin: Option<String>,
    pub(super) values: Vec<String>,
    pub(super) outputs: Vec<PathBuf>,
}

impl JobOperator {
    /// The estimator `E`, which may be one of your own. `params` and `settings` are checked once the columns
    /// of its input are known.
    pub fn new<E>(params: E::Params, settings: Settings) -> Self
    where
        E: Estimator<Params: clap::Args + Debug + Send + Sync + 'static>,
    {
        Self {
            stage: stage_plan::<E>(params, settings),
            entry: EstimatorEntry::new::<E, NoReport>(),
            origin: None,
            values: Vec::new(),
            outputs: Vec::new(),
        }
    }

    /// Names the source, or the earlier operator, that this one reads. A job with one source needs no name.
    pub fn reads(mut self, name: impl Into<String>) -> Self {
        self.origin = Some(name.into());
        self
    }

    /// Chooses the value columns among those that it reads. This is needed for another operator's rows.
    pub fn values(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.values = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Names a file that lists holidays, as `--holidays` does.
    pub fn holidays(mut self, file: impl Into<PathBuf>) -> Self {
        self.stage.options.holidays = Some(file.into());
        self
    }

    /// Adds an output: a broker's topic, InfluxDB or a webhook by its URL, or a file. A file is JSON Lines,
    /// Parquet or line protocol if it ends in `.jsonl`, `.parquet` or `.lp`, and otherwise CSV.
    pub fn output(mut self, file_or_url: impl Into<PathBuf>) -> Self {
        self.outputs.push(file_or_url.into());
        self
    }
}

/// The estimator as a stage that has no name, input or sink of its own yet.
fn stage_plan<E: Estimator<Params: Debug + Send + Sync + 'static>>(
    params: E::Params,
    settings: Settings,
) -> StagePlan {
    let name = E::NAME.to_owned();
    StagePlan {
        identity: Identity { estimator: (name.clone(), E::VERSION), name, flags: Flags::default() },
        source: 0,
        upstream: None,
        values: None,
        wanted: E::inputs(&params),
        build: Arc::new(move |schema, _| {
            let mut operator = Operator::new::<E>(&params, schema, &settings)?;
            if !operator.lists_own_options {
                operator.options.set("params", Some(format_args!("{params:?}")), OnChange::Rebuild);
            }
            Ok((operator, None))
        }),
        options: StageOptions {
            at: None,
            holidays: None,
            plot: None,
            plot_key: Vec::new(),
            rejects: None,
            also_read: None,
        },
        sinks: Vec::new(),
    }
}
