//! Each operator's own picture, and standing queries.

use std::fmt::Write as _;

use serde_json::json;

use super::steady;
use crate::support::{Browser, Folder, Noise};

#[test]
fn each_operator_draws_its_own_result() {
    let Some(browser) = Browser::start() else { return };
    let (mut text, mut noise) = (String::from("key,time,load,speed,mode\n"), Noise::new(2));
    for step in 0..200 {
        let load = f64::from(step * 37 % 100) / 10.0;
        let (speed, mode) = (load.sin() + 0.1 * noise.normal(), if load < 4.0 { "idle" } else { "busy" });
        _ = writeln!(text, "pump,{step},{load},{speed:.3},{mode}");
    }
    let pipeline = "source.s = { input = 'in.csv', key = 'key' }
        operator.curve = { kind = 'smooth', value = 'speed', by = 'load' }
        operator.net = { kind = 'rbf', value = 'speed', by = 'load' }
        operator.modes = { kind = 'classify', label = 'mode', value = ['load', 'speed'] }
        operator.spread = { kind = 'density', value = 'load', bounds = '0:10', bandwidth = 2 }";
    let folder = Folder::new().with("in.csv", text).with("job.toml", pipeline);
    let job = folder.serve("run job.toml");
    browser.open(&job);
    let titles = [
        "curve: speed against load",
        "net: speed against load",
        "modes: speed against load",
        "spread: density against load",
    ];
    browser.sees("#pictures h2", &titles);
    for (place, legend) in [(1, "estimate"), (2, "estimate"), (3, "idle"), (3, "busy"), (4, "density")] {
        let card = format!("#pictures section:nth-child({place})");
        browser.sees_part(&format!("{card} .legend li"), legend);
        browser.await_true(&format!("document.querySelector('{card} path.line').getBBox().width > 50"));
    }
    browser.sees("#result-rows dt", &["curve", "net", "modes", "spread"]);
    browser.sees_part("#result-rows dd", "predicted busy");

    // The density of the key's page keeps to the operator's bounds, within which these loads are uniform.
    let density = job.get("/v1/portrait?key=pump&value=load").json(200)["density"].take();
    let [at, heights] =
        ["at", "reference"].map(|name| serde_json::from_value::<Vec<f64>>(density[name].clone()).unwrap());
    assert_eq!((at[0], at[at.len() - 1]), (0.0, 10.0));
    assert!(heights.iter().all(|height| (height - 0.1).abs() < 0.01), "{heights:?}");

    // The job would ask its density operator, which does not have the column that the form offers first.
    browser.click("[data-page=queries]");
    browser.click("#new-query button");
    browser.sees("#query-title", &["Density of the fleet in speed (curve)"]);
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn standing_queries_are_made_watched_and_removed() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new();
    let job = folder.serve("density");
    job.post(&steady(&["fan", "pump"], 0..50));
    browser.open(&job);
    browser.click("[data-page=queries]");
    browser.click("#new-query button");
    browser.sees("#queries .name, #answer-charts h2", &["Density of the fleet", "The whole fleet"]);
    let listed = || job.get("/v1/queries").json(200)["queries"].take();
    assert_eq!(listed()[0]["query"], json!({"kind": "density", "pool": true, "grid": 128}));
    // The axis follows the pool.
    job.post("key,time,temp\nkiln,2026-01-05T00:00:00Z,110\n");
    browser.await_texts("#answer-charts text", |ticks| ticks.contains(&"100".into()));

    browser.click("[name=kind] [value=forecast]");
    browser.click("#new-query button");
    browser.sees("#query-refusal", &["The job answered: kind: it needs a forecast operator."]);
    browser.click("[name=kind] [value=quantiles]");
    browser.click("[name=scope] [value=key]");
    browser.type_into("#new-query [name=key]", "pump");
    browser.click("#new-query button");
    browser.sees("#query-refusal, #query-title", &["Quantiles of pump"]);
    browser.sees("#answer [data-label=level]", &["0.05", "0.5", "0.95"]);

    browser.click("#remove-query");
    browser.sees("#queries .name, #query-title", &["Density of the fleet"; 2]);
    browser.click("#remove-query");
    browser.sees("#queries .name, #query-title", &["No query is chosen"]);
    assert_eq!(listed(), json!([]));
}
