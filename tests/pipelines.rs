//! Pipeline files give the rows of the one-line commands that they are made of.

mod mistakes;
mod queries;

use std::fmt::Write as _;

use serde_json::Value;

use crate::support::{Folder, Noise, Outcome, Running, free_hosts, wait_until};

/// Two operators share a source, and a chain of two more reads the first.
const CHAIN: &str = r#"
[source.plant]
input = "in.csv"
tag = "site"

[operator.odd]
kind = "density"
from = "ahead"
value = "residual"
window = 50

[operator.ahead]
kind = "forecast"
value = "a"
order = 2
lateness = 2
residuals = true

[operator.both]
kind = "monitor"
value = ["A", "b"]

[operator.summary]
kind = "mixture"
from = "odd"
value = "residual,log_density"
parameters = true

[sink]
ahead = { from = "ahead", output = "ahead-{process}.csv" }
again = { from = "ahead", output = "again-{process}.jsonl" }
both = { from = "both", output = "both-{process}.csv" }
odd = { from = "odd", output = "odd-{process}.csv" }
summary = { from = "summary", output = "summary-{process}.csv" }
"#;

/// The files of [`CHAIN`], and the commands that write the same.
const COMMANDS: [(&str, &str); 5] = [
    ("ahead-0.csv", "forecast in.csv --value a --order 2 --lateness 2 --residuals"),
    ("again-0.jsonl", "forecast in.csv --value a --order 2 --lateness 2 --residuals --format jsonl"),
    ("both-0.csv", "monitor in.csv --value a,b"),
    ("odd-0.csv", "density ahead-0.csv --time time --value residual --window 50"),
    ("summary-0.csv", "mixture odd-0.csv --time time --value residual,log_density --parameters"),
];

/// Twelve keys. Cells are lacking here and there, and nobody reads the column `junk`.
fn readings(steps: usize) -> String {
    let (mut text, mut noise) = (String::from("time,key,site,a,b,junk\n"), Noise::new(7));
    for (step, key) in (0..steps).flat_map(|step| (0..12).map(move |key| (step, key))) {
        let mut cell = |every| match (step + key) % every {
            0 => String::new(),
            _ => format!("{:.3}", (step as f64 / 9.0).sin() + 0.1 * noise.normal()),
        };
        let junk = if step == 30 { "1.2.3" } else { "1" };
        _ = writeln!(text, "{step},k{key},s{},{},{},{junk}", key % 2, cell(41), cell(29));
    }
    text
}

fn chain(steps: usize) -> Folder {
    Folder::new().with("in.csv", readings(steps)).with("job.toml", CHAIN)
}

fn sorted(texts: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut rows =
        Vec::from_iter(texts.into_iter().flat_map(|text| Vec::from_iter(text.lines().map(str::to_owned))));
    rows.retain(|row| !row.starts_with("key,"));
    rows.sort_unstable();
    rows
}

/// One column of numbers in a CSV file.
#[track_caller]
fn column(folder: &Folder, file: &str, name: &str) -> Vec<f64> {
    Outcome { code: Some(0), stdout: folder.read(file), stderr: String::new() }.numbers(name)
}

fn cluster(folder: &Folder, arguments: &str) -> Vec<Outcome> {
    let hosts = free_hosts(2);
    let processes =
        [0, 1].map(|process| folder.start(&format!("{arguments} --hosts {hosts} --process {process}")));
    processes.into_iter().map(Running::exit).inspect(|outcome| _ = outcome.output()).collect()
}

#[test]
fn every_sink_gets_the_rows_of_a_one_line_command_with_any_number_of_workers() {
    let folder = chain(1200);
    for workers in [1, 3] {
        folder.run(&format!("run job.toml --workers {workers}")).says("odd: ").output();
        for (file, command) in COMMANDS {
            assert!(folder.read(file).lines().count() > 12, "{file}");
            assert!(folder.read(file) == folder.run(command).output(), "{file} with {workers} workers");
        }
    }
}

#[test]
fn a_cluster_writes_the_rows_of_one_process() {
    let (alone, folder) =
        (chain(600), chain(600).with("job.toml", CHAIN.replace("tag =", "process = 1\ntag =")));
    alone.run("run job.toml").output();
    cluster(&folder, "run job.toml --workers 2 --state state");
    for (file, _) in COMMANDS {
        let parts = [folder.read(file), folder.read(&file.replace('0', "1"))];
        assert!(parts.iter().all(|part| part.lines().count() > 1), "{file}");
        assert!(sorted(parts) == sorted([alone.read(file)]), "{file}");
    }
}

#[test]
fn a_pipeline_that_is_killed_goes_on_to_the_same_files() {
    let (whole, folder) = (chain(3000), chain(3000));
    whole.run("run job.toml").output();
    let job = "run job.toml --state state --checkpoint-every 1ms";
    for (workers, share) in [(2, 4), (3, 2)] {
        let running = folder.start(&format!("{job} --workers {workers}"));
        wait_until(|| folder.size("odd-0.csv") > whole.size("odd-0.csv") / share);
        running.kill();
    }
    folder.run(job).says("resuming from").output();
    COMMANDS.iter().for_each(|(file, _)| assert!(folder.read(file) == whole.read(file), "{file}"));

    for (old, new, complaint) in [
        (r#"["A", "b"]"#, r#""b""#, "both was saved with the columns a, b, and this run has b"),
        ("tag = \"site\"", "", "saved with --tag site, and this run has no --tag"),
        ("both", "all", "it holds the operator both, which this job lacks"),
    ] {
        std::fs::write(folder.path("job.toml"), CHAIN.replace(old, new)).unwrap();
        folder.run(job).fails_with(complaint);
    }
}

#[test]
fn sources_are_read_side_by_side_from_the_files_folder() {
    let pipeline = r#"
        source.piped = { input = "-", time = "none" }
        source.stored = { input = ["a.csv", "b.csv"], wide = true }
        operator.ahead = { kind = "forecast", from = "piped", order = 1, residuals = true }
        operator.odd = { kind = "density", from = "ahead", value = "residual" }
        operator.wide = { kind = "density", from = "stored" }
        operator.regimes = { kind = "mixture", from = "stored" }
        sink.odd = { from = "odd" }
        sink.wide = { from = "wide", output = "wide.csv" }
        sink.regimes = { from = "regimes", output = "regimes.csv" }
    "#;
    let folder = Folder::new();
    std::fs::create_dir(folder.path("jobs")).unwrap();
    let folder = (folder.with("jobs/job.toml", pipeline))
        .with("jobs/a.csv", "time,x,y\n1,1,5\n2,2,\n3,4,7\n")
        .with("jobs/b.csv", "time,y,x\n4,6,3\n");
    let mut running = folder.start("run jobs/job.toml");
    (0..60).for_each(|step| running.send(&format!("{}\n", step * step % 17)));
    // A row that is made from another keeps its position.
    let times = running.finish().numbers("time");
    assert!(times[0] > 0.0 && times.last() == Some(&59.0), "{times:?}");
    assert_eq!(folder.read("jobs/wide.csv"), folder.run("density jobs/a.csv jobs/b.csv --wide").output());
    assert_eq!(folder.read("jobs/regimes.csv"), folder.run("mixture jobs/a.csv jobs/b.csv --wide").output());
}

#[test]
fn an_operator_of_a_shared_source_gets_its_own_extra_columns_and_report() {
    let pipeline = r#"
        source.plant.input = "in.csv"
        operator.helped = { kind = "forecast", value = "a", with = "b", lags = [1, 2] }
        operator.scores = { kind = "backtest", value = "b", order = 1 }
        sink.helped = { from = "helped", output = "helped.csv" }
        sink.scores = { from = "scores" }
    "#;
    let folder = chain(200).with("job.toml", pipeline);
    assert_eq!(
        folder.run("run job.toml").output(),
        folder.run("backtest in.csv --value b --order 1").output()
    );
    assert!(
        folder.read("helped.csv") == folder.run("forecast in.csv --value a --with b --lags 1,2").output()
    );
}

/// A copy of `examples/`, as far as this pipeline needs it.
fn example(name: &str) -> Folder {
    let folder = Folder::new();
    ["data", "out"].iter().for_each(|name| std::fs::create_dir(folder.path(name)).unwrap());
    for file in [name, "data/weather.csv"] {
        std::fs::copy(format!("{}/examples/{file}", env!("CARGO_MANIFEST_DIR")), folder.path(file)).unwrap();
    }
    assert!(folder.run(&format!("check {name}")).output().contains("no mistakes"));
    assert_eq!(std::fs::read_dir(folder.path("out")).unwrap().count(), 0);
    folder
}

#[test]
fn the_example_of_forecasting_runs() {
    let folder = example("forecast.toml");
    let forecasts = folder.run("run forecast.toml").numbers("forecast");
    assert!(forecasts.len() == 3 * 24 && forecasts.iter().all(|degrees| (25.0..70.0).contains(degrees)));
    assert!(folder.read("out/surprises.csv").starts_with("key,time,residual,log_density,status\n"));
    assert!(folder.read("out/surprises.csv").lines().count() > 6000 && folder.size("out/tomorrow.svg") > 0);
    // Three densities, at steps of a quarter.
    let mass = column(&folder, "out/errors.csv", "density").iter().sum::<f64>() / 4.0;
    assert!((2.9..3.01).contains(&mass), "{mass}");
    let errors = column(&folder, "out/usual-errors.csv", "quantile");
    assert!(errors[0] < -1.0 && errors[1].abs() < 0.5 && errors[2] > 1.0, "{errors:?}");
}

#[test]
fn the_example_of_monitoring_runs() {
    let folder = example("monitor.toml");
    let events = folder.run("run monitor.toml").column("event");
    assert!(events.iter().any(|event| event == "open"));
    assert_eq!(folder.read("out/alerts.jsonl").lines().count(), events.len());
    assert_eq!(folder.rows("out/regimes.parquet").lines().count(), 6451);
    let count = |name| events.iter().filter(|event| *event == name).count();
    assert_eq!(folder.read("out/open.jsonl").lines().count(), count("open") - count("close"));
    assert_eq!(column(&folder, "out/strangest.csv", "rank"), [1.0, 2.0, 3.0]);
    let frost = column(&folder, "out/frost.csv", "probability");
    assert!(frost.len() == 3 && frost.iter().all(|share| (0.02..0.3).contains(share)), "{frost:?}");
}

#[test]
fn the_example_of_a_cluster_runs() {
    let folder = example("cluster.toml");
    cluster(&folder, "run cluster.toml");
    let alone = folder.run("forecast data/weather.csv --value pressure --residuals").output().to_owned();
    let written = |name| [0, 1].map(|process| folder.read(&format!("out/{name}-{process}.csv")));
    assert!(sorted(written("pressure")) == sorted([alone]));
    assert!(sorted(written("jumps")).len() > 5000);
    let fleet = column(&folder, "out/fleet.csv", "quantile");
    assert!(fleet.is_sorted() && (1010.0..1020.0).contains(&fleet[1]), "{fleet:?}");
}

#[test]
fn the_schema_has_a_key_for_every_flag() {
    let folder = Folder::new();
    let schema: Value = serde_json::from_str(folder.run("schema").output()).unwrap();
    let section = |name: &str| &schema["properties"][name]["additionalProperties"];
    for kind in section("operator")["properties"]["kind"]["enum"].as_array().unwrap() {
        let kind = kind.as_str().unwrap();
        let tables = [&schema, section("source"), section("sink"), &schema["$defs"][kind.replace(' ', "-")]];
        let help = folder.run(&format!("{kind} --help"));
        let options = help.output().lines().filter(|line| line.get(6..8) == Some("--"));
        let flags = Vec::from_iter(options.filter_map(|line| line[8..].split([' ', '[']).next()));
        assert!(flags.len() > 30, "{flags:?}");
        for flag in flags.into_iter().filter(|&flag| flag != "help") {
            assert!(
                tables.iter().any(|table| table["properties"][flag]["description"].is_string()),
                "{flag}"
            );
        }
    }
    let forecast = &schema["$defs"]["forecast"]["properties"];
    assert_eq!(
        (&forecast["horizon"]["type"], &forecast["horizon"]["default"]),
        (&"integer".into(), &1.into())
    );
    assert_eq!(forecast["lags"]["anyOf"][1]["type"], "array");
    assert!(forecast["kernel"]["enum"].as_array().unwrap().contains(&"tricube".into()));
}
