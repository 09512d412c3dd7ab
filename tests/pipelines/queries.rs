//! Standing queries that a pipeline file declares.

use serde_json::{Value, json};

use super::{column, readings};
use crate::support::{Folder, Server, assert_close, wait_until};

#[test]
fn the_density_of_residuals_is_that_of_two_commands() {
    let pipeline = r#"
        source.plant = { input = "in.csv", tag = "site" }
        operator.ahead = { kind = "forecast", value = "a", order = 2, residuals = true }
        operator.odd = { kind = "density", from = "ahead", value = "residual", window = 50 }
        query.errors = { kind = "density", key = "k3", at = [-0.1, 0, 0.2], output = "errors.csv" }
        query.sites = { kind = "quantiles", group-by = "site", levels = 0.5, output = "-" }
    "#;
    let folder = Folder::new().with("in.csv", readings(300)).with("job.toml", pipeline);
    assert_eq!(folder.run("run job.toml --workers 2").column("group"), ["s0", "s1"]);

    let folder = folder.with("at.csv", "residual\n-0.1\n0\n0.2\n");
    folder.run("forecast in.csv --value a --order 2 --residuals -o ahead.csv").output();
    let all = folder.run("density ahead.csv --time time --value residual --window 50 --at at.csv");
    let own = all.column("key").into_iter().zip(all.numbers("log_density")).filter(|(key, _)| key == "k3");
    let expected = Vec::from_iter(own.map(|(_, log_density)| log_density.exp()));
    assert_eq!(expected.len(), 3);
    assert_close(&column(&folder, "errors.csv", "density"), &expected, 1e-12);
}

#[test]
fn a_served_pipeline_needs_no_input_and_no_sink() {
    let pipeline = r#"
        serve = 0
        source.posted = {}
        operator.d = { kind = "density", bandwidth = 1 }
        query.middle = { kind = "quantiles", key = "a", levels = 0.5, output = "middle.csv" }
    "#;
    let folder = Folder::new().with("job.toml", pipeline);
    assert!(folder.run("check job.toml").output().ends_with("1 source, 1 operator, 1 query\n"));
    let job = Server::start(folder.command("run job.toml")).ready();
    for (records, middle) in [("a,1,9\na,2,10\na,3,11\n", 10.0), ("a,4,12\na,5,13\n", 11.0)] {
        job.post(&format!("key,time,v\n{records}"));
        let served = job.rows("middle")[0]["quantile"].as_f64().unwrap();
        assert_close(&[served], &[middle], 1e-6);
        wait_until(|| folder.size("middle.csv") > 0 && column(&folder, "middle.csv", "quantile") == [served]);
    }
}

#[test]
fn the_schema_describes_a_query() {
    let text = Folder::new().run("schema").output().to_owned();
    let schema: Value = serde_json::from_str(&text).unwrap();
    let query = &schema["properties"]["query"]["additionalProperties"];
    assert_eq!((&query["required"], &query["additionalProperties"]), (&json!(["kind"]), &json!(false)));
    for key in ["kind", "at", "group-by", "group_by", "output"] {
        assert!(query["properties"][key]["description"].is_string(), "{key}");
    }
    assert!(!query.to_string().contains("$ref"), "nothing would define it");
    assert!(schema["properties"]["serve"].is_object());
}
