//! Queries on a user's own estimator, and stored queries under a changed job.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::descriptor::QueryDescriptor;
use super::lookup::{ChartRequest, Lookup};
use super::shared::SharedQuery;
use super::*;
use crate::console::Console;
use crate::engine::{Chain, Stage, StageTable};
use crate::memory::MemoryBudget;
use crate::state::QueryFiles;
use crate::{
    Alert, Answers, Capability, Cell, Change, Clock, Column, ColumnKind, Distribution, Estimator, Operator,
    Plan, Question, Record, Registry, Rows, Schema, SettingError, Settings, Status, Window,
};

/// Scores a key by its newest value, is in alert while that is above 10, and forecasts that it stays.
struct Threshold;

/// The uniform distribution from 0 to this number.
struct Uniform(f64);

impl Distribution for Uniform {
    fn log_density(&self, point: &[f64]) -> Option<f64> {
        Some(if (0.0..=self.0).contains(&point[0]) { -self.0.ln() } else { f64::NEG_INFINITY })
    }

    fn probability(&self, low: f64, high: f64) -> Option<f64> {
        Some((high.clamp(0.0, self.0) - low.clamp(0.0, self.0)) / self.0)
    }

    fn quantile(&self, level: f64) -> Option<f64> {
        Some(level * self.0)
    }
}

impl Estimator for Threshold {
    const NAME: &'static str = "threshold";
    const VERSION: u32 = 1;
    const CAPABILITIES: &'static [Capability] =
        &[Capability::AnomalyScore, Capability::Alerts, Capability::Forecast, Capability::Distribution];
    type Params = ();
    /// The newest record's time and value.
    type State = (i64, f64);
    type Scratch = ();

    fn new((): &(), _: &Schema) -> Result<Self, SettingError> {
        Ok(Self)
    }

    fn plan(&self) -> Plan {
        let mut columns = vec![Column::new("target_time", ColumnKind::Time)];
        columns.extend(["forecast", "lower", "upper"].map(|name| Column::new(name, ColumnKind::Number)));
        Plan::new(Answers::Updates, columns)
    }

    fn start(&self) -> (i64, f64) {
        (0, 0.0)
    }

    fn learn(&self, state: &mut (i64, f64), _: &Window, change: Change<'_>, (): &mut ()) {
        if let Change::Inserted(_, sample) = change {
            *state = (sample.time, sample.values[0]);
        }
    }

    fn answer(&self, state: &(i64, f64), window: &Window, _: Question<'_>, (): &mut (), rows: &mut Rows) {
        self.forecast(state, window, 1, &mut (), rows);
    }

    fn anomaly_score(&self, &(_, value): &(i64, f64), _: &Window) -> Option<f64> {
        Some(value)
    }

    fn alerts<'a>(&'a self, &(time, value): &'a (i64, f64)) -> Vec<Alert<'a>> {
        if value > 10.0 { vec![Alert::new(1, time, None, "too high")] } else { Vec::new() }
    }

    fn forecast(
        &self,
        &(time, value): &(i64, f64),
        _: &Window,
        horizon: usize,
        (): &mut (),
        rows: &mut Rows,
    ) {
        for step in 1..=horizon as i64 {
            let [forecast, lower, upper] = [value, value - 1.0, value + 1.0].map(Cell::Number);
            rows.push(Status::OK, [Cell::Time(time + step), forecast, lower, upper]);
        }
    }

    fn distribution<'a>(
        &'a self,
        &(_, value): &'a (i64, f64),
        _: &'a Window,
    ) -> Option<Box<dyn Distribution + 'a>> {
        Some(Box::new(Uniform(value)))
    }
}

fn stage(name: &str, estimator: &str, column: &str) -> Stage {
    let schema = Schema::new([column], Clock::Numbers { decimals: 0 });
    let operator = match estimator {
        Threshold::NAME => Operator::new::<Threshold>(&(), schema, &Settings::default()).unwrap(),
        built_in => Registry::default().operator([built_in], schema).unwrap(),
    };
    Stage::alone(name.into(), operator)
}

fn descriptor(query: Value) -> QueryDescriptor {
    QueryDescriptor::new("query", &serde_json::from_value(query).unwrap(), None)
}

/// The updates that a command gives on a job whose second operator is a `Threshold` with three keys.
fn run_command(command: Command) -> (Updates, StageTable) {
    let stages: Arc<[Stage]> = Arc::new([stage("first", "mixture", "x"), stage("mine", "threshold", "x")]);
    let mut chain = Chain::new(Arc::clone(&stages));
    let records = [("a", 1, 2.0), ("a", 2, 4.0), ("b", 3, 20.0), ("c", 4, 8.0)];
    let records = records.map(|(key, time, value)| Record::new(key, time, [value]));
    chain.shards[1].process(1, stages[1].operator.batch(records, 0));
    let mut evaluator =
        QueryEvaluator::new(Arc::clone(&stages), true, Arc::new(Pacer::new(1)), MemoryBudget::new(None, 1));
    evaluator.execute(2, command, &mut chain, &|| false);
    while evaluator.is_behind() {
        evaluator.execute(3, Command::WorkOnBacklogs, &mut chain, &|| false);
    }
    (evaluator.take_updates().unwrap(), StageTable::new(stages))
}

fn rows_of(items: impl IntoIterator<Item = ResultItem>) -> Vec<Value> {
    let mut rows = Vec::new();
    for item in items {
        match item {
            ResultItem::Row(row) => rows.push(serde_json::from_str(&row.json).unwrap()),
            ResultItem::Reply(json) => rows.push(serde_json::from_str(&json).unwrap()),
            _ => {}
        }
    }
    rows
}

fn replies_to(command: Command) -> Vec<Value> {
    rows_of(run_command(command).0.items.into_iter().map(|((_, item), _)| item))
}

fn answer(query: Value) -> Vec<Value> {
    replies_to(Command::Add(descriptor(query)))
}

#[test]
fn a_users_estimator_gives_alerts() {
    let expected = json!({"key": "b", "episode": 1, "opened": 3, "reason": "too high", "status": "ok"});
    assert_eq!(answer(json!({"kind": "alerts"})), [expected]);
}

#[test]
fn a_users_score_ranks_the_anomalies() {
    let (updates, stages) = run_command(Command::Add(descriptor(json!({"kind": "anomalies", "limit": 2}))));
    let mut summaries =
        Vec::from_iter(updates.ranks.into_iter().map(|((_, entry), _)| GroupSummary::Ranked(entry)));
    summaries.sort();
    let ((_, query), _) = &updates.queries[0];
    let rows = rows_of(group_answer(query, &mut PlanCache::new(stages), &"".into(), summaries.iter()));
    let ranking = Vec::from_iter(rows.iter().map(|row| (row["key"].as_str(), row["score"].as_f64())));
    assert_eq!(ranking, [(Some("b"), Some(20.0)), (Some("c"), Some(8.0))]);
}

#[test]
fn a_users_estimator_gives_a_forecast_and_a_distribution() {
    let numbers = |query: Value, field: &str| {
        Vec::from_iter(answer(query).iter().map(|row| row[field].as_f64().unwrap()))
    };
    assert_eq!(numbers(json!({"kind": "forecast", "key": "a", "horizon": 2}), "target_time"), [3.0, 4.0]);
    assert_eq!(numbers(json!({"kind": "quantiles", "key": "a", "levels": 0.25}), "quantile"), [1.0]);
    assert_eq!(numbers(json!({"kind": "probability", "key": "a", "low": 3}), "probability"), [0.25]);
    assert_eq!(numbers(json!({"kind": "density", "key": "a", "at": [1, 5]}), "density"), [0.25, 0.0]);
    assert_eq!(
        numbers(json!({"kind": "density", "key": "a", "grid": "-1:3:3"}), "density"),
        [0.0, 0.25, 0.25]
    );
    // A bandwidth asks for a kernel density of the window, whose values are 2 and 4.
    assert_eq!(
        numbers(json!({"kind": "quantiles", "key": "a", "levels": 0.5, "bandwidth": 1}), "quantile")[0]
            .round(),
        3.0
    );
}

#[test]
fn a_users_alerts_and_forecast_are_on_the_keys_page() {
    let request = ChartRequest { key: "b".into(), ..Default::default() };
    let chart = &replies_to(Command::Lookup(0, Lookup::Chart(request)))[0]["Ok"];
    assert_eq!(chart["alerts"][0]["reason"], "too high");
    assert_eq!(chart["forecast"]["upper"][0], 21.0);
    assert_eq!(replies_to(Command::Lookup(0, Lookup::Stats))[0][1]["alerts"], 1);
}

#[test]
fn copies_of_a_query_from_another_process_share_one_plan() {
    let (updates, stages) = run_command(Command::Add(descriptor(json!({"kind": "anomalies"}))));
    let ((_, query), _) = &updates.queries[0];
    let bytes = bincode::serialize(query).unwrap();
    let [first, second]: [SharedQuery; 2] = [(); 2].map(|()| bincode::deserialize(&bytes).unwrap());
    assert_eq!(first, *query);
    let mut plans = PlanCache::new(stages);
    assert!(std::ptr::eq(plans.plan(&first), plans.plan(&second)));
}

/// A state folder with one query, `q`, whose file does not record an operator.
fn folder_with(query: Value) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    QueryFiles::new(folder.path()).save("q", &query.to_string(), None).unwrap();
    folder
}

fn saved_density(name: &str, new_name: Option<&str>, is_changed: bool) -> OperatorFate {
    OperatorFate {
        name: name.into(),
        estimator: "density".into(),
        new_name: new_name.map(Into::into),
        is_changed,
        is_dropped: new_name.is_none(),
    }
}

/// Restarts a job with a manager, and returns the query's file if it is still there.
fn restart(folder: &Path, saved: &[OperatorFate], stages: &[Stage]) -> Result<Option<Value>, String> {
    let manager =
        QueryManager::open(Vec::new(), Vec::new(), Some(folder), (0, 1), MemoryBudget::new(None, 1)).unwrap();
    let changes = check_stored(folder, saved, stages).map_err(|error| error.to_string())?;
    changes.apply(Some(&manager), &Console::warnings_only()).unwrap();
    let file: Option<Value> = std::fs::read(folder.join("queries/q.json"))
        .ok()
        .map(|bytes| serde_json::from_slice(&bytes).unwrap());

    manager.mark_new_job();
    let listed = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(manager.list());
    assert_eq!(listed.len(), usize::from(file.is_some()));
    if let Some(file) = &file {
        assert_eq!(listed[0].0.operator.as_deref(), file["operator"].as_str());
    }
    Ok(file)
}

#[test]
fn a_stored_query_keeps_its_operator_when_the_default_changes() {
    let query = json!({"kind": "density", "at": 1});
    let folder = folder_with(query.clone());
    let stages = [stage("new", "density", "x"), stage("old", "density", "x")];
    let expected = Ok(Some(json!({"format": 1, "query": query, "operator": "old"})));
    assert_eq!(restart(folder.path(), &[saved_density("old", Some("old"), false)], &stages), expected);
    let saved = ["new", "old"].map(|name| saved_density(name, Some(name), false));
    assert_eq!(restart(folder.path(), &saved, &stages), expected);

    let stored = QueryDescriptor { operator: Some("old".into()), ..descriptor(query) };
    assert_eq!(stored.plan(&stages).unwrap().unwrap().stage, 1);
}

#[test]
fn a_stored_query_follows_a_renamed_operator_even_through_a_crash() {
    let folder = folder_with(json!({"kind": "density", "at": 1, "operator": "old"}));
    for _ in 0..2 {
        let file = restart(
            folder.path(),
            &[saved_density("old", Some("new"), false)],
            &[stage("new", "density", "x")],
        );
        assert_eq!(file.unwrap().unwrap()["query"]["operator"], "new");
    }
}

#[test]
fn a_stored_query_goes_with_a_dropped_operator() {
    let folder = folder_with(json!({"kind": "density", "at": 1}));
    let stages = [stage("other", "density", "x")];
    assert_eq!(restart(folder.path(), &[saved_density("old", None, false)], &stages), Ok(None));
}

#[test]
fn a_job_that_would_break_a_stored_query_is_refused() {
    let folder = folder_with(json!({"kind": "density", "at": 1, "value": "x", "operator": "old"}));
    let refusal = restart(folder.path(), &[], &[stage("other", "density", "x")]).unwrap_err();
    assert!(refusal.contains("asks the operator old, which the job no longer has"), "{refusal}");

    let stages = [stage("old", "density", "y")];
    let refusal = restart(folder.path(), &[saved_density("old", Some("old"), true)], &stages).unwrap_err();
    assert!(refusal.contains(r#"value: "x" is not among y"#) && refusal.ends_with("q.json"), "{refusal}");
    // If the operator has not changed, the query never fitted it.
    assert!(restart(folder.path(), &[saved_density("old", Some("old"), false)], &stages).unwrap().is_some());
}

#[test]
fn checking_stored_queries_creates_nothing() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("state");
    assert!(check_stored(&folder, &[], &[stage("a", "density", "x")]).is_ok());
    assert!(!folder.exists());
}
