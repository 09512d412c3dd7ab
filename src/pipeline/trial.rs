//! Builds a pipeline's operators on the columns of their inputs, without running them.

use super::arguments::TableParser;
use super::guess::guess;
use super::links::Links;
use super::mistake::Mistake;
use super::paths::Paths;
use super::query;
use super::table::{Section, TomlTable};
use crate::cluster::Membership;
use crate::engine::Stage;
use crate::input::{InputOptions, Preview, preview};
use crate::job::{JobPlan, SourcePlan, StagePlan, is_guessed};
use crate::limits;
use crate::query::{DeclaredQuery, Spec};
use crate::service::Listener;
use crate::state::Folder;

pub(super) struct Trial<'a> {
    pub(super) parser: &'a TableParser<'a>,
    pub(super) links: &'a Links<'a>,
    /// A table for each of the pipeline's stages.
    pub(super) operators: Vec<&'a TomlTable>,
    /// The operators that a mistake has left without a source.
    pub(super) strays: Vec<(&'a TomlTable, StagePlan)>,
    /// The queries whose keys all have the right types.
    pub(super) queries: Vec<(&'a TomlTable, DeclaredQuery)>,
}

impl Trial<'_> {
    /// Adds to `found` every mistake that shows only in the job as a whole, or on its inputs' columns.
    pub(super) fn run(&self, pipeline: &JobPlan, found: &mut Vec<Mistake>) {
        let document = self.parser.document;
        let job = &pipeline.job;
        let paths = Paths::new(self.parser);
        if let Err(error) = Membership::check(&job.hosts, job.process).and_then(|()| pipeline.check()) {
            found.push(paths.blame(&Vec::from_iter(&document.tables), &error.into()));
        }
        if let Some(address) = &job.serve
            && let Err(error) = Listener::resolve(address)
        {
            found.push(Mistake::blaming(&[document.job()], error));
        }
        paths.check_targets(found);

        let mut columns = Vec::new();
        for (table, source) in self.links.sources.iter().zip(&pipeline.sources) {
            columns.push(self.columns(table, source, pipeline, found));
        }
        let stages = self.build_stages(pipeline, &columns, &paths, found);
        let asked = self.check_queries(&stages, found);
        self.check_ends(pipeline, &asked, found);
    }

    /// Builds every operator, on guessed columns where the real ones are unknown. It returns the stages whose
    /// columns are certain.
    fn build_stages(
        &self,
        pipeline: &JobPlan,
        columns: &[Option<Preview>],
        paths: &Paths<'_>,
        found: &mut Vec<Mistake>,
    ) -> Vec<Stage> {
        let mut blame = |tables: &[&TomlTable], error| {
            if !is_guessed(&error) {
                found.push(paths.blame(tables, &error));
            }
        };
        let mut stages = Vec::<Option<Stage>>::new();
        let mut is_certain = Vec::<bool>::new();
        for (&table, plan) in self.operators.iter().zip(&pipeline.stages) {
            let source = self.links.sources[plan.source];
            let previewed = columns[plan.source].as_ref();
            let options =
                previewed.map_or(&pipeline.sources[plan.source].options, |previewed| &previewed.options);
            let upstream = plan.upstream.and_then(|stage| stages[stage].as_ref());
            let schema = match plan.upstream {
                Some(_) => upstream.map(|stage| stage.operator.schema().clone()),
                None => previewed.map(|previewed| previewed.schema.clone()),
            };
            let is_known = schema.is_some();
            let mut stage = None;
            match schema.map(|schema| plan.stage(schema, upstream, options, &pipeline.job)) {
                Some(Ok(built)) => stage = Some(built.stage),
                Some(Err(error)) => blame(&[table, source, self.parser.document.job()], error),
                None => {}
            }
            let is_whole = !table.has_withdrawn("value") && source.withdrawn.is_empty();
            is_certain
                .push(stage.is_some() && is_whole && plan.upstream.is_none_or(|stage| is_certain[stage]));
            // An error for want of `value` may hide others.
            if stage.is_none() && !(is_known && table.key("value").is_some()) {
                let unknown_source = (plan.upstream.is_none() && !is_known).then_some(source);
                match guess(table, unknown_source, plan, options) {
                    Ok(guessed) => stage = Some(guessed),
                    Err(error) => blame(&[table], error),
                }
            }
            stages.push(stage);
        }
        for (table, plan) in &self.strays {
            if let Err(error) = guess(table, None, plan, &InputOptions::default()) {
                blame(&[table], error);
            }
        }
        stages
            .into_iter()
            .zip(is_certain)
            .filter_map(|(stage, is_certain)| if is_certain { stage } else { None })
            .collect()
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
        for (table, DeclaredQuery { spec, .. }) in &self.queries {
            let (name, mut faults) =
                (spec.stage(&operators).map(|at| operators[at].0), spec.check(&operators));
            faults.retain(|fault| are_known || name.as_ref().err() != Some(fault));
            if let (Ok(name), false) = (name, table.has_withdrawn("operator")) {
                let stage = stages.iter().find(|stage| stage.name == name);
                let is_sound = faults.is_empty() && table.withdrawn.is_empty();
                if is_sound && let Some(stage) = stage {
                    faults.extend(spec.fit(stage).err());
                }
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

    /// A source's columns. They are `None` if its files are mistaken, or if only its first records will tell.
    fn columns(
        &self,
        table: &TomlTable,
        source: &SourcePlan,
        pipeline: &JobPlan,
        found: &mut Vec<Mistake>,
    ) -> Option<Preview> {
        let earlier = found.len();
        for input in &source.inputs {
            if let Err(error) = input.check() {
                found.push(table.mistake("input", format!("{input}: {error}")));
            }
        }
        if found.len() > earlier {
            return None;
        }
        let error = match preview(&source.inputs, &source.options) {
            Ok(columns) => return columns,
            Err(error) => error,
        };
        // A checkpoint may settle what these files leave open, and the job is checked against that later.
        if pipeline.job.state_folder().is_some_and(|state| Folder::new(&state).has_checkpoint()) {
            return None;
        }
        let tables = Vec::from_iter([table].into_iter().chain(self.links.readers(table)));
        found.push(match Mistake::blaming(&tables, &error) {
            Mistake { key: None, follows: false, .. } if !error.to_string().contains(" --") => {
                table.mistake("input", error)
            }
            mistake => mistake,
        });
        None
    }

    /// Every source needs something to read, and every operator and query somewhere for its rows to go.
    fn check_ends(&self, pipeline: &JobPlan, asked: &[&str], found: &mut Vec<Mistake>) {
        let document = self.parser.document;
        let links = self.links;
        let job = &pipeline.job;
        let is_served = document.job().mentions("serve");
        let mut has_stdin = false;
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
        let is_used = |operator: &TomlTable| {
            let is_shown = is_served || operator.mentions("plot") || asked.contains(&&*operator.name);
            is_shown || document.tables.iter().any(|table| links.reads(table, operator))
        };
        let unused =
            links.operators.iter().filter(|operator| links.all_known(document) && !is_used(operator));
        found
            .extend(unused.map(|operator| operator.fault("its rows go nowhere; add a [sink.name] for them")));

        let is_mute = |query: &&TomlTable| !is_served && !query.mentions("output");
        let mute = document.section(Section::Query).filter(is_mute);
        found.extend(
            mute.map(|query| query.fault("its answer goes nowhere; give it an `output`, or set `serve`")),
        );

        let is_stdout = |table: &&TomlTable| match table.section {
            Section::Sink if !table.mentions("output") => true,
            _ => table.texts("output") == ["-"],
        };
        let mut printing =
            document.section(Section::Sink).chain(document.section(Section::Query)).filter(is_stdout);
        if let Some(TomlTable { section, name, .. }) = printing.next() {
            let problem =
                format!("the {section} {name:?} writes to standard output; name a file in `output`");
            found.extend(printing.map(|table| table.mistake("output", &problem)));
        }
    }
}
