//! Joins the tables of a document into a pipeline.

use clap::{ArgMatches, Command};

use super::arguments::{TableParser, is_path};
use super::document::Document;
use super::grammar::{Grammar, OperatorKind, SourceKeys, name};
use super::links::Links;
use super::mistake::Mistake;
use super::table::{Section, TomlTable};
use super::trial::Trial;
use crate::flags::Flags;
use crate::job::SinkOptions;
use crate::job::{InputList, JobOptions};
use crate::job::{JobPlan, SourcePlan, StagePlan};
use crate::job::{input_flags, parsed};

/// The job, as far as its tables are sound. The job may only be run if nothing was `found`.
pub(super) fn assemble(
    document: &Document,
    grammar: &Grammar<'_>,
    found: &mut Vec<Mistake>,
) -> Option<JobPlan> {
    let parser = TableParser { document, grammar };
    let mut queries = Vec::new();
    let mut matches = Vec::new();
    for table in &document.tables {
        let mut own = None;
        if table.section == Section::Query {
            match parser.query(table) {
                Ok(query) => queries.push((table, query)),
                Err(mistakes) => found.extend(mistakes),
            }
        } else {
            match grammar.command(table).map(|command| parser.parse(table, command)) {
                Ok(Ok(parsed)) => own = Some(parsed),
                Ok(Err(mistakes)) => found.extend(mistakes),
                Err(mistake) => found.push(mistake),
            }
        }
        matches.push(own);
    }
    // The rest waits until those keys have been withdrawn.
    if found.iter().any(|mistake| mistake.key.is_some()) {
        return None;
    }

    let links = Links::new(document, found);
    let job: JobOptions = parsed(matches[0].as_ref()?);
    let mut sources = Vec::new();
    let mut flags = Vec::new();
    for table in &links.sources {
        let matches = matches[table.index].as_ref()?;
        sources.push(source(table, matches, &job));
        flags.push(input_flags(matches));
    }
    let mut trial =
        Trial { parser: &parser, links: &links, operators: Vec::new(), strays: Vec::new(), queries };
    let mut stages = Vec::<StagePlan>::new();
    for &table in &links.operators {
        let (Ok(kind), Some(own)) = (grammar.kind(table), &matches[table.index]) else { continue };
        let mut stage = stage(table, kind, own);
        let sinks = document.section(Section::Sink).filter(|sink| links.reads(sink, table));
        stage.sinks.extend(sinks.filter_map(|sink| matches[sink.index].as_ref().map(parsed::<SinkOptions>)));
        let among = |tables: &[&TomlTable]| tables.iter().position(|origin| links.reads(table, origin));
        match (among(&links.sources), among(&trial.operators)) {
            (Some(source), _) => stage.source = source,
            (_, Some(upstream)) => {
                stage.source = stages[upstream].source;
                stage.upstream = Some(upstream);
            }
            _ => {
                trial.strays.push((table, stage));
                continue;
            }
        }
        stages.push(stage);
        trial.operators.push(table);
    }
    for (index, (source, flags)) in sources.iter_mut().zip(flags).enumerate() {
        let reads = |stage: &&mut StagePlan| stage.source == index && stage.upstream.is_none();
        let mut readers = Vec::from_iter(stages.iter_mut().filter(reads));
        for stage in &mut readers {
            add_source_flags(stage, &flags);
        }
        source.request_columns_for(&mut readers);
    }
    if stages.len() > 1 {
        for (stage, table) in stages.iter_mut().zip(&trial.operators) {
            let origin = links.origin(table).map(|origin| origin.name.clone());
            stage.identity.flags.0.insert("from".into(), Vec::from_iter(origin));
        }
    }
    let mut pipeline = JobPlan::new(sources, stages, job);
    pipeline.queries = trial.queries.iter().map(|(_, query)| query.clone()).collect();
    trial.run(&pipeline, found);
    Some(pipeline)
}

fn source(table: &TomlTable, matches: &ArgMatches, job: &JobOptions) -> SourcePlan {
    let SourceKeys { process } = parsed(matches);
    let is_own = process.is_none_or(|process| process == job.process);
    let inputs = if is_own { parsed::<InputList>(matches).sources() } else { Vec::new() };
    SourcePlan { name: table.name.clone(), inputs, options: parsed(matches) }
}

fn stage(table: &TomlTable, kind: &OperatorKind<'_>, matches: &ArgMatches) -> StagePlan {
    let mut stage = (kind.entry.plan)(matches);
    let values = table.texts("value");
    stage.identity.name.clone_from(&table.name);
    if !values.is_empty() {
        stage.identity.flags.0.insert("value".into(), values.clone());
    }
    stage.values = Some(values);
    restore_paths(&mut stage.identity.flags, table, &kind.command);
    stage
}

/// Puts paths as the file has them, so that they do not depend on the folder that it is run from.
fn restore_paths(flags: &mut Flags, table: &TomlTable, command: &Command) {
    for key in command.get_arguments().filter(|arg| is_path(arg)).map(name) {
        flags.0.entry(key.to_owned()).and_modify(|values| *values = table.texts(key));
    }
}

/// The options of its source decide a stage's results too.
fn add_source_flags(stage: &mut StagePlan, source: &Flags) {
    let own = &mut stage.identity.flags.0;
    for (name, values) in &source.0 {
        let name = if own.contains_key(name) { format!("source-{name}") } else { name.clone() };
        own.insert(name, values.clone());
    }
}
