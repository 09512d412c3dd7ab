//! Saved state under a later version of an estimator, and a `Runner`'s under other settings.

use std::fs;

use kernelflow::{
    Answers, Cell, Change, Clock, Column, ColumnKind, Density, DensityParams, Estimator, Job, JobOperator,
    JobSource, Operator, Options, Plan, Question, Record, RestoreError, Rows, Runner, Schema, SettingError,
    Settings, Status, Window, WindowSetting,
};
use serde::{Deserialize, Deserializer};

use super::{files, readings, run_without_effect, two_files};
use crate::support::{Shape, Stored, numbers, operator, schema};

/// A later version of `density`, which only counts records. It migrates the state of the real one if `MIGRATES`,
/// and says that none of its parameters matters if `LISTS_OPTIONS`.
struct Counter<const MIGRATES: bool, const LISTS_OPTIONS: bool = true>;

impl<const MIGRATES: bool, const LISTS_OPTIONS: bool> Estimator for Counter<MIGRATES, LISTS_OPTIONS> {
    const NAME: &'static str = "density";
    const VERSION: u32 = 2;
    type Params = DensityParams;
    type State = i64;
    type Scratch = ();

    fn new(_: &DensityParams, _: &Schema) -> Result<Self, SettingError> {
        Ok(Self)
    }

    fn plan(&self) -> Plan {
        Plan::new(Answers::Updates, vec![Column::new("count", ColumnKind::Integer)])
    }

    fn options(&self, _: &DensityParams) -> Option<Options> {
        LISTS_OPTIONS.then(Options::default)
    }

    fn start(&self) -> i64 {
        0
    }

    fn learn(&self, count: &mut i64, _: &Window, change: Change<'_>, (): &mut ()) {
        *count += i64::from(matches!(change, Change::Inserted(..)));
    }

    fn answer(&self, count: &i64, _: &Window, _: Question<'_>, (): &mut (), rows: &mut Rows) {
        rows.push(Status::OK, [Cell::Integer(*count)]);
    }

    fn migrate<'de, D: Deserializer<'de>>(
        &self,
        version: u32,
        saved: D,
        window: &Window,
    ) -> Result<i64, D::Error> {
        if !MIGRATES || version != 1 {
            return Err(serde::de::Error::custom("no migration"));
        }
        <Density as Estimator>::State::deserialize(saved)?;
        Ok(1_000_000 + window.len() as i64)
    }
}

fn counter<const MIGRATES: bool>(schema: Schema) -> Operator {
    Operator::new::<Counter<MIGRATES>>(&DensityParams::default(), schema, &Settings::default()).unwrap()
}

/// The schema of the stored runner `density`.
fn stored_schema() -> Schema {
    let mut schema = Schema::new(["x", "y"], Clock::Dates);
    schema.tags.push("site".into());
    schema
}

fn mismatch(operator: &Operator, bytes: &[u8]) -> String {
    match Runner::restore(operator, bytes) {
        Err(error @ RestoreError::Mismatch { .. }) => error.to_string(),
        other => panic!("{:?}", other.map(drop)),
    }
}

#[test]
fn a_runner_migrates_an_earlier_version_from_either_format() {
    let mut density = Runner::new(&operator("density", stored_schema()));
    density.push((0..30).map(|step| Record::new("a", step, [step as f64, 1.0])));
    let of_format_1 = fs::read(Stored::copy("0.1.0/runners/density").folder.path("saved")).unwrap();
    for (bytes, window) in [(density.save(), 30), (of_format_1, 600)] {
        let later = counter::<true>(stored_schema());
        let mut runner = Runner::restore(&later, &bytes).unwrap();
        let saved_again = runner.save();
        let (mut rows, _) = runner.push([Record::new("a", 1 << 61, [0.0, 1.0])]);
        rows.extend(runner.finish().0);
        assert_eq!(rows[0].cells, [Cell::Integer(1_000_001 + window)]);

        assert!(mismatch(&counter::<false>(stored_schema()), &bytes).contains("no migration"));
        assert!(mismatch(&operator("density", stored_schema()), &saved_again).contains("density 2"));
    }
}

#[test]
fn a_job_migrates_its_state_or_is_refused_before_anything_is_touched() {
    let folder = two_files();
    folder.run("density --value y a.csv --state state").output();
    let job = |operator: JobOperator| {
        let source = JobSource::new([folder.path("b.csv")]).values(["y"]);
        Job::new()
            .source("plant", source)
            .operator("density", operator.output(folder.path("out.csv")))
            .state(folder.path("state"))
    };
    let before = files(&folder.path(""));
    let refusal =
        job(JobOperator::new::<Counter<false>>(Default::default(), Settings::default())).run().unwrap_err();
    assert!(refusal.to_string().contains("no migration") && refusal.exit_code() == 2, "{refusal}");
    assert!(files(&folder.path("")) == before);

    job(JobOperator::new::<Counter<true>>(Default::default(), Settings::default())).run().unwrap();
    assert!(folder.read("out.csv").ends_with(",1000600,ok\n"));
    run_without_effect(&folder, "density --value y --state state")
        .fails_with("saved with version 2 of density");
}

#[test]
fn a_job_rebuilds_an_estimator_that_lists_no_options_when_a_parameter_changes() {
    let folder = two_files().with("c.csv", readings(600..601));
    let last_count = |input: &str, tolerance: f64| {
        let mut params = DensityParams::default();
        params.tolerance = tolerance;
        let mut settings = Settings::default();
        settings.window = Some(WindowSetting::Count(10));
        let counter =
            JobOperator::new::<Counter<true, false>>(params, settings).output(folder.path("out.csv"));
        let source = JobSource::new([folder.path(input)]).values(["y"]);
        Job::new()
            .source("plant", source)
            .operator("count", counter)
            .state(folder.path("state"))
            .run()
            .unwrap();
        folder.read("out.csv").lines().last().unwrap().split(',').nth(3).unwrap().to_owned()
    };
    assert_eq!(last_count("a.csv", 0.0), "400");
    assert_eq!(last_count("b.csv", 0.0), "600");
    assert_eq!(last_count("c.csv", 0.01), "11");
}

#[test]
fn a_runner_takes_options_that_keep_its_state_and_refuses_the_others() {
    let records = Shape::Cycle.records(200, 1, 1);
    let mut runner = Runner::new(&operator("forecast --order 2 --bandwidth 1 --window 4096", schema(1)));
    runner.push(records[..199].to_vec());
    let saved = runner.save();
    assert!(
        mismatch(&operator("forecast", schema(1)), &saved).contains("saved by forecast with --bandwidth 1")
    );

    let explaining = operator("forecast --order 2 --bandwidth 1.0 --window 4096 --explain", schema(1));
    let (rows, _) = Runner::restore(&explaining, &saved).unwrap().push(records[199..].to_vec());
    let (expected, _) = Runner::new(&explaining).push(records);
    assert_eq!(numbers(&explaining, &rows, "forecast"), numbers(&explaining, &expected[199..], "forecast"));
}

#[test]
fn a_runner_of_format_1_is_a_mismatch_under_settings_that_its_state_does_not_suit() {
    let blend = fs::read(Stored::copy("0.1.0/runners/forecast").folder.path("saved")).unwrap();
    let single = operator("forecast --order 2 --bandwidth 1 --window 4096", Schema::new(["x"], Clock::Dates));
    assert!(mismatch(&single, &blend).contains("other settings"));
}

#[test]
fn a_clock_whose_unit_overflows_is_refused() {
    let on = |decimals| {
        Operator::new::<Density>(
            &Default::default(),
            Schema::new(["x"], Clock::Numbers { decimals }),
            &Settings::default(),
        )
    };
    assert!(on(18).is_ok());
    assert!(on(19).unwrap_err().to_string().contains("at most 18 decimals"));
}
