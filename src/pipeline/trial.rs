//! Builds a pipeline's operators on the columns of their inputs, without running them.

use super::arguments::Parser;
use super::guess::{guess, is_guessed};
use super::links::Links;
use super::mistake::Mistake;
use super::paths::Paths;
use super::query;
use super::table::{Section, Table};
use crate::Schema;
use crate::cluster::Membership;
use crate::engine::Stage;
use crate::error::Error;
use crate::input::{InputOptions, preview};
use crate::job::{JobPlan, SourcePlan, StagePlan};
use crate::limits;
use crate::query::{Declared, Spec};
use crate::service::Listener;

pub(super) struct Trial<'a> {
    pub(super) parser: &'a Parser<'a>,
    pub(super) links: &'a Links<'a>,
    /// One for each of the pipeline's stages.
    pub(super) operators: Vec<&'a Table>,
    /// The operators that a mistake has left without a source.
    pub(super) strays: Vec<(&'a Table, StagePlan)>,
    /// Those whose keys all have the right types.
    pub(super) queries: Vec<(&'a Table, Declared)>,
}

/// The columns of a source, and its options with what was inferred.
type Columns = (Schema, InputOptions);

impl Trial<'_> {
    pub(super) fn run(&self, pipeline: &JobPlan, found: &mut Vec<Mistake>) {
        let (document, job, paths) = (self.parser.document, &pipeline.job, Paths::new(self.parser));
        let tables = Vec::from_iter(&document.tables);
        let checked = Membership::check(&job.hosts, job.process).and_then(|()| pipeline.check());
        found.extend(checked.err().map(|error| paths.blame(&tables, &error.into())));
        let unserved = job.serve.as_deref().and_then(|address| Listener::resolve(address).err());
        found.extend(unserved.map(|error| Mistake::blaming(&[document.job()], error)));
        paths.check_targets(found);

        let open = |(table, source): (&&Table, _)| self.columns(table, source, pipeline, found);
        let columns = Vec::from_iter(self.links.sources.iter().zip(&pipeline.sources).map(open));
        let (mut stages, mut is_sure) = (Vec::<Option<Stage>>::new(), Vec::<bool>::new());
        let mut blame = |tables: &[&Table], error| {
            found.extend(
                Some(error).filter(|error| !is_guessed(error)).map(|error| paths.blame(tables, &error)),
            );
        };
        for (&table, plan) in self.operators.iter().zip(&pipeline.stages) {
            let (source, own) = (self.links.sources[plan.source], &columns[plan.source]);
            let options = own.as_ref().map_or(&pipeline.sources[plan.source].options, |own| &own.1);
            let upstream = plan.upstream.and_then(|stage| stages[stage].as_ref());
            let schema = match plan.upstream {
                Some(_) => upstream.map(|stage| stage.operator.schema().clone()),
                None => own.as_ref().map(|own| own.0.clone()),
            };
            let (is_known, source_if_read) =
                (schema.is_some(), Some(source).filter(|_| plan.upstream.is_none()));
            let built = schema.map(|schema| plan.stage(schema, upstream, options, job));
            let mut stage = built
                .and_then(|built| built.map_err(|error| blame(&[table, source, document.job()], error)).ok())
                .map(|built| built.0);
            let is_whole = !table.has_withdrawn("value") && source.withdrawn.is_empty();
            is_sure.push(stage.is_some() && is_whole && plan.upstream.is_none_or(|stage| is_sure[stage]));
            // An error for want of `value` may hide others.
            if stage.is_none() && !(is_known && table.key("value").is_some()) {
                let guessed = guess(table, source_if_read.filter(|_| !is_known), plan, options);
                stage = guessed.map_err(|error| blame(&[table], error)).ok();
            }
            stages.push(stage);
        }
        for (table, plan) in &self.strays {
            _ = guess(table, None, plan, &InputOptions::default()).map_err(|error| blame(&[table], error));
        }
        let sure = stages.into_iter().zip(is_sure).filter_map(|(stage, is_sure)| stage.filter(|_| is_sure));
        let asked = self.check_queries(&Vec::from_iter(sure), found);
        self.check_ends(pipeline, &asked, found);
    }

    /// Fits the queries to the `stages` whose columns are known. Returns the operators that they
    /// ask, or may have been meant to.
    fn check_queries(&self, stages: &[Stage], found: &mut Vec<Mistake>) -> Vec<&str> {
        let kind = |table| match self.parser.grammar.kind(table) {
            Ok(kind) if kind.name == Spec::BACKTEST_DENSITY => Spec::BACKTEST_DENSITY,
            kind => kind.map_or("", |kind| kind.entry.name),
        };
        let operators = Vec::from_iter(self.links.operators.iter().map(|&table| (&*table.name, kind(table))));
        let are_known = !operators.is_empty() && operators.iter().all(|(_, kind)| !kind.is_empty());
        let mut asked = Vec::new();
        for (table, Declared { spec, .. }) in &self.queries {
            let (name, mut faults) =
                (spec.stage(&operators).map(|at| operators[at].0), spec.check(&operators));
            faults.retain(|fault| are_known || name.as_ref().err() != Some(fault));
            if let (Ok(name), false) = (name, table.has_withdrawn("operator")) {
                let stage = stages.iter().find(|stage| stage.name == name);
                let is_sound = faults.is_empty() && table.withdrawn.is_empty();
                faults.extend(stage.filter(|_| is_sound).and_then(|stage| spec.fit(stage).err()));
                asked.push(name);
            }
            found.extend(faults.iter().map(|fault| query::blame(table, fault)));
        }
        let mut wide = self.queries.iter().filter(|(table, _)| !table.mentions("key"));
        found.extend(wide.nth(limits::WIDE_QUERIES).map(|(table, _)| {
            table.fault(format!("a job has at most {} queries without a `key`", limits::WIDE_QUERIES))
        }));
        let is_complete = asked.len() == self.parser.document.section(Section::Query).count();
        if is_complete { asked } else { operators.into_iter().map(|(name, _)| name).collect() }
    }

    /// `None` if its files are mistaken, or if only its first records will tell.
    fn columns(
        &self,
        table: &Table,
        source: &SourcePlan,
        pipeline: &JobPlan,
        found: &mut Vec<Mistake>,
    ) -> Option<Columns> {
        let missing = source.inputs.iter().filter_map(|input| Some((input, input.check().err()?)));
        let missing =
            Vec::from_iter(missing.map(|(input, error)| table.mistake("input", format!("{input}: {error}"))));
        if !missing.is_empty() {
            found.extend(missing);
            return None;
        }
        // A checkpoint may settle what these files leave open.
        let resumes =
            self.parser.document.will_run && pipeline.job.state.as_ref().is_some_and(|state| state.exists());
        let tables = Vec::from_iter([table].into_iter().chain(self.links.readers(table)));
        let blame = |error: Error| match Mistake::blaming(&tables, &error) {
            Mistake { key: None, follows: false, .. } if !error.to_string().contains(" --") => {
                table.mistake("input", error)
            }
            mistake => mistake,
        };
        preview(&source.inputs, &source.options)
            .map_err(|error| found.extend((!resumes).then(|| blame(error))))
            .ok()?
    }

    /// Every source needs something to read, and every operator and query somewhere for its rows to go.
    fn check_ends(&self, pipeline: &JobPlan, asked: &[&str], found: &mut Vec<Mistake>) {
        let (document, links, job) = (self.parser.document, self.links, &pipeline.job);
        let (mut has_stdin, is_served) = (false, document.job().mentions("serve"));
        for table in &links.sources {
            let (inputs, processes) = (table.texts("input"), job.hosts.len().max(1));
            let is_stdin = inputs.iter().any(|input| input == "-");
            if inputs.is_empty() && !is_served {
                found.push(table.mistake("input", "it needs an `input`, or posts through `serve`"));
            } else if is_stdin && std::mem::replace(&mut has_stdin, true) {
                found.push(table.mistake("input", "another source reads standard input"));
            }
            let is_absent =
                |process: &String| process.parse().is_ok_and(|process: usize| process >= processes);
            if table.texts("process").iter().any(is_absent) {
                let mistake = table.mistake(
                    "process",
                    format!("`process` must be below {processes}, the number of `hosts`"),
                );
                found.push(Mistake { follows: document.job().has_withdrawn("hosts"), ..mistake });
            }
        }
        let is_used = |operator: &Table| {
            let is_shown = is_served || operator.mentions("plot") || asked.contains(&&*operator.name);
            is_shown || document.tables.iter().any(|table| links.reads(table, operator))
        };
        let unused =
            links.operators.iter().filter(|operator| links.all_known(document) && !is_used(operator));
        found
            .extend(unused.map(|operator| operator.fault("its rows go nowhere; add a [sink.name] for them")));

        let is_mute = |query: &&Table| !is_served && !query.mentions("output");
        let mute = document.section(Section::Query).filter(is_mute);
        found.extend(
            mute.map(|query| query.fault("its answer goes nowhere; give it an `output`, or set `serve`")),
        );

        let is_stdout = |table: &&Table| match table.section {
            Section::Sink if !table.mentions("output") => true,
            _ => table.texts("output") == ["-"],
        };
        let mut printing =
            document.section(Section::Sink).chain(document.section(Section::Query)).filter(is_stdout);
        if let Some(Table { section, name, .. }) = printing.next() {
            let problem =
                format!("the {section} {name:?} writes to standard output; name a file in `output`");
            found.extend(printing.map(|table| table.mistake("output", &problem)));
        }
    }
}
