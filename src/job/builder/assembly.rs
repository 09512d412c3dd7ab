//! Turns a typed job into the same plan as a pipeline file gives.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::{Job, JobOperator, JobSource};
use crate::error::Error;
use crate::input::{InputLocation, InputOptions};
use crate::job::{JobOptions, JobPlan, SinkOptions, SourcePlan, StagePlan};
use crate::{Calendar, SettingError, Span};

pub(super) fn assemble(job: Job) -> Result<JobPlan, Error> {
    check_names(&job)?;
    let options = job_options(&job)?;
    let mut sources = Vec::new();
    for (name, source) in &job.sources {
        sources.push(source_plan(name, source, job.serve.is_some())?);
    }

    let mut estimators = Vec::new();
    let mut stages = Vec::new();
    for (name, operator) in job.operators {
        estimators.push(operator.entry.clone());
        stages.push(connect(name, operator, &sources, &stages)?);
    }
    for (index, source) in sources.iter_mut().enumerate() {
        let reads_it = |stage: &&mut StagePlan| stage.source == index && stage.upstream.is_none();
        let mut readers = Vec::from_iter(stages.iter_mut().filter(reads_it));
        if readers.is_empty() {
            return Err(Error::Refused(format!("no operator reads the source {:?}", source.name)));
        }
        source.request_columns_for(&mut readers);
    }

    let mut plan = JobPlan::new(sources, stages, options);
    plan.estimators = estimators;
    // The stop handle is older than the plan, so the plan takes the handle's flag.
    plan.halt = job.stop.0;
    for source in &mut plan.sources {
        source.options.halt = Arc::clone(&plan.halt);
    }
    Ok(plan)
}

fn check_names(job: &Job) -> Result<(), Error> {
    if job.sources.is_empty() || job.operators.is_empty() {
        return Err(Error::Refused("a job needs a source and an operator".into()));
    }
    let sources = job.sources.iter().map(|(name, _)| name);
    let operators = job.operators.iter().map(|(name, _)| name);
    let mut taken = HashSet::new();
    for name in sources.chain(operators) {
        if !taken.insert(name) {
            return Err(Error::Refused(format!("two sources or operators are called {name:?}")));
        }
    }
    Ok(())
}

fn job_options(job: &Job) -> Result<JobOptions, SettingError> {
    let checkpoint_every = job.checkpoint_every.map(seconds);
    if let (Some(checkpoint_every), None) = (&checkpoint_every, &job.state) {
        return Err(SettingError::new(
            "checkpoint-every",
            checkpoint_every,
            "checkpoints need a state folder",
        ));
    }
    Ok(JobOptions {
        strict: false,
        workers: Some(job.workers),
        quiet: true,
        log_format: None,
        memory: job.memory,
        serve: job.serve.clone(),
        tls_cert: None,
        tls_key: None,
        key_metrics: None,
        state: job.state.clone(),
        local_state: None,
        checkpoint_every,
        drop_operator: job.droppable.clone(),
        // A typed job has no peers to wait for.
        hosts: Vec::new(),
        process: 0,
        connect_timeout: seconds(Duration::from_secs(1)),
    })
}

fn seconds(duration: Duration) -> Span {
    duration.as_secs_f64().to_string().parse().expect("a finite number that is not negative is a span")
}

fn source_plan(name: &str, source: &JobSource, takes_posts: bool) -> Result<SourcePlan, Error> {
    if source.inputs.is_empty() && !takes_posts {
        return Err(Error::Refused(format!("the source {name:?} needs an input, or a job that serves")));
    }
    let mut inputs = Vec::new();
    for path in &source.inputs {
        let input = InputLocation::new(path);
        if input.is_pipe() {
            let problem = "a job in a program cannot read a pipe; name a file or a URL".into();
            return Err(Error::Input { name: input.to_string(), problem });
        }
        inputs.extend(if source.follow { vec![input.followed()] } else { input.expanded() });
    }
    let mut options = InputOptions::default();
    options.time.clone_from(&source.time);
    options.key.clone_from(&source.key);
    options.value.clone_from(&source.values);
    if let Some(name) = &source.timezone {
        options.timezone = Calendar::in_zone(name)?.zone().cloned();
    }
    Ok(SourcePlan { name: name.to_owned(), inputs, options })
}

/// The operator's stage, joined to its outputs and to the source or the `earlier` stage that it reads.
fn connect(
    name: String,
    operator: JobOperator,
    sources: &[SourcePlan],
    earlier: &[StagePlan],
) -> Result<StagePlan, Error> {
    let JobOperator { mut stage, origin, values, outputs, .. } = operator;
    let origin = match (&origin, sources) {
        (Some(origin), _) => origin,
        (None, [only]) => &only.name,
        (None, _) => {
            return Err(Error::Refused(format!("the operator {name:?} must name the source that it reads")));
        }
    };
    if let Some(source) = sources.iter().position(|source| source.name == *origin) {
        stage.source = source;
    } else if let Some(upstream) = earlier.iter().position(|stage| stage.identity.name == *origin) {
        stage.source = earlier[upstream].source;
        stage.upstream = Some(upstream);
    } else {
        let problem =
            format!("the operator {name:?} reads {origin:?}, which is no source or earlier operator");
        return Err(Error::Refused(problem));
    }
    for output in outputs {
        if output == Path::new("-") {
            return Err(
                SettingError::new("output", "-", "a job in a program writes to files and URLs").into()
            );
        }
        stage.sinks.push(SinkOptions::new(output));
    }
    stage.identity.name = name;
    stage.values = Some(values);
    Ok(stage)
}
