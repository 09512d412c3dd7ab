//! The dashboard in a browser, the routes that it reads, and the demo. The browser's clock is New York's.

mod alerts;
mod connection;
mod controls;
mod firefox;
mod mqtt;
mod proxy;
mod results;
mod routes;
mod time;
mod view;

use std::fmt::Write as _;
use std::ops::Range;

use crate::support::{Browser, Folder, Noise, Server, wait_until};

const NAMES: &str = "#keys .name";
const LINE: &str = "document.querySelector('#series .line.records').getAttribute('d')";
const LEGEND: &str = "#series-legend li";
const ENTER: &str = "\u{e007}";

/// Noise around 20 for each key, a minute apart.
fn steady(keys: &[&str], minutes: Range<usize>) -> String {
    let (mut text, mut noise) = (String::from("key,time,temp\n"), Noise::new(3));
    for (minute, key) in minutes.flat_map(|minute| keys.iter().map(move |key| (minute, key))) {
        let (hour, minute) = (minute / 60, minute % 60);
        _ = writeln!(text, "{key},2026-01-05T{hour:02}:{minute:02}:00Z,{:.2}", 20.0 + noise.normal());
    }
    text
}

/// A reading of 80 for a `key`, at a `minute` as [`steady`] counts them.
fn spike(key: &str, minute: usize) -> String {
    format!("key,time,temp\n{key},2026-01-05T{:02}:{:02}:00Z,80\n", minute / 60, minute % 60)
}

/// Waits until the chart's line has so many points.
#[track_caller]
fn sees_points(browser: &Browser, count: usize) {
    let line = "document.querySelector('#series .line.records')?.getAttribute('d')";
    browser.await_true(&format!("{line}.match(/[ML]/g).length === {count}"));
}

/// Waits until the address has a range of time other than the one `before`, and returns it.
#[track_caller]
fn new_range(browser: &Browser, before: Option<[f64; 2]>) -> [f64; 2] {
    let ends =
        "['from', 'until'].map(name => parseFloat(new URLSearchParams(location.hash.slice(1)).get(name)))";
    let mut range = None;
    wait_until(|| {
        range = serde_json::from_value(browser.evaluate(ends)).ok();
        range.is_some() && range != before
    });
    range.unwrap()
}

#[test]
fn the_page_follows_a_job_from_its_first_record_to_an_alert() {
    let Some(browser) = Browser::start() else { return };
    let pipeline = "source.s = {}\noperator.watch.kind = 'monitor'\noperator.ahead.kind = 'forecast'";
    let folder = Folder::new().with("job.toml", pipeline);
    let job = folder.serve("run job.toml");
    browser.open(&job);
    browser.sees("#condition, #welcome h2", &["Live", "Waiting for the first record"]);

    job.post(&steady(&["boiler", "fan", "pump"], 0..300));
    browser
        .sees("#operators tr:nth-child(2) td:nth-child(-n+6)", &["watch", "monitor", "3", "0", "0", "900"]);
    browser.await_texts(LEGEND, |entries| entries.iter().any(|entry| entry == "90% interval"));
    browser.sees("#density-legend li", &["Now", "Reference"]);
    browser.await_texts("#regimes-legend li", |all| all.len() == 1 && all[0].ends_with("(100%)"));
    browser.sees("#alerts li, #no-alerts", &["None"]);

    job.post(&spike("pump", 300));
    browser.sees("#keys li:first-child.bad .name", &["pump"]);
    browser.click("#keys li:first-child a");
    browser.sees("#key, #state", &["pump", "Alert"]);
    let alert = browser.await_texts("#alerts p", |texts| texts.len() == 2);
    let when = Vec::from_iter(alert[1].split(" · "));
    assert!(alert[0].contains("temp 80"), "{alert:?}");
    assert!(matches!(when[..], ["Open since 5 Jan 2026, 00:00 EST", _, "watch"]), "{when:?}");
    browser.sees("#summary div:first-child > *", &["Latest temp", "80", "5 Jan 2026, 00:00 EST"]);
    browser.sees_part("#summary div:nth-child(2)", "For 5 Jan 2026, 00:01 EST90% likely");
    browser.sees_part("#summary div:nth-child(3)", "Unusual enough for an alert");
    // The spike is the highest and the last of the 240 points, and the fan lies to its right.
    let line = browser.evaluate(LINE);
    let point = |text: &str| text.trim_end_matches("h0").split_once(',').map(|(x, y)| [x, y].map(number));
    let points = Vec::from_iter(line.as_str().unwrap().split(['M', 'L']).filter_map(point));
    assert!(points.len() == 240 && points[..239].iter().all(|[_, y]| *y > points[239][1] + 50.0));
    let fan = browser.evaluate("document.querySelector('#series .area.forecast').getBBox().x");
    assert!((fan.as_f64().unwrap() - points[239][0]).abs() < 0.1);
    assert_eq!(browser.texts("#series .area.alert").len(), 1);

    // No line is drawn across an outage.
    job.post(&steady(&["pump"], 400..402));
    wait_until(|| browser.evaluate(&format!("{LINE}.match(/M/g).length")) == 2);

    browser.click("#order [value=key]");
    browser.sees(NAMES, &["boiler", "fan", "pump"]);
    browser.type_into("#search", "OIL");
    browser.sees(NAMES, &["boiler"]);
    assert_eq!(browser.complaints(), [""; 0]);
}

fn number(text: &str) -> f64 {
    text.parse().unwrap()
}

#[test]
fn keys_tags_and_columns_that_look_like_markup_stay_text() {
    let Some(browser) = Browser::start() else { return };
    let keys = [
        "\"><img src=x>",
        "&lt;b&gt;",
        "../status?key=a#b",
        "<script>1</script>",
        "__proto__",
        "a+b  100%",
        "温度",
    ];
    let (tag, columns) = ("<i>north</i>", ["<b>temp</b>", "<u>flow</u>"]);
    let mut file = csv::Writer::from_writer(Vec::new());
    file.write_record(["key", "time", "site", columns[0], columns[1]]).unwrap();
    let mut noise = Noise::new(5);
    for (time, key) in (0..=200).flat_map(|time| keys.map(|key| (time, key))) {
        let values =
            [if time == 200 { 90.0 } else { noise.normal() }, noise.normal()].map(|it| it.to_string());
        file.write_record([key, &time.to_string(), tag, &values[0], &values[1]]).unwrap();
    }
    let folder = Folder::new().with("in.csv", file.into_inner().unwrap());
    let job = folder.serve("monitor in.csv --tag site");
    browser.open(&job);
    browser.click("#order [value=key]");
    browser.sees(NAMES, &keys);
    browser.sees("#keys .note", &["alert · site <i>north</i>"; 7]);
    for (place, key) in (1..).zip(keys) {
        browser.click(&format!("#keys li:nth-child({place}) a"));
        browser.sees("#key, #keys [aria-current=true] .name", &[key, key]);
    }
    browser.await_texts("#alerts p", |texts| texts.iter().any(|text| text.contains(columns[0])));
    browser.sees("#values button", &columns);
    browser.click("#values button:last-child");
    browser.sees("#series-legend .records", &[columns[1]]);
    browser.await_true(&format!("document.title.endsWith('{} · kernelflow')", keys[6]));

    browser.click("[data-page=alerts]");
    browser
        .await_texts("#fleet-alerts .name", |names| keys.iter().all(|key| names.contains(&key.to_string())));
    browser.click("#fleet-alerts [value=acknowledge]");
    browser.type_into("#command-dialog input", &format!("{tag}{ENTER}"));
    browser.sees("#fleet-alerts .verdict", &["Acknowledged: <i>north</i>"]);
    job.add(&serde_json::json!({"kind": "density", "group_by": "site", "value": columns[0], "grid": 16}));
    browser.click("[data-page=queries]");
    browser.sees("#query-title, #answer-charts h2", &["Density by site in <b>temp</b>", tag]);

    browser.click("[data-page=keys]");
    browser.type_into("#search", "<SCRIPT>");
    browser.sees(NAMES, &[keys[3]]);
    assert_eq!(
        browser.evaluate("document.querySelectorAll(':is(main, dialog) :is(img, script, b, i, u)').length"),
        0
    );
    assert_eq!(browser.complaints(), [""; 0]);

    // The policy would stop a slip in the page's own code.
    let slip = "(() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } })()";
    assert_eq!(browser.evaluate(slip), "TypeError");
}

#[test]
fn among_ten_thousand_keys_the_page_holds_only_the_strangest() {
    let Some(browser) = Browser::start() else { return };
    let keys = Vec::from_iter((0..10_000).map(|key| format!("meter-{key:04}")));
    let readings = steady(&Vec::from_iter(keys.iter().map(String::as_str)), 0..12);
    let folder = Folder::new().with("in.csv", readings + "meter-7351,2026-01-05T00:12:00Z,500\n");
    let job = folder.serve("density in.csv --workers 2 -o out.csv");
    browser.open(&job);
    browser.sees("#keys li:first-child .name, #shown", &["meter-7351", "100 of 10,000 keys"]);
    browser.sees("#alerts li, #no-alerts", &["No monitor watches temp"]);
    browser.click("#more");
    browser.await_texts(NAMES, |names| names.len() == 200);
    browser.type_into("#search", "-999");
    browser.sees("#shown", &["10 matching, among 10,000 keys"]);
    assert!(browser.texts(NAMES).iter().all(|name| name.starts_with("meter-999")));
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn an_empty_job_gives_a_command_that_feeds_it_and_tells_why_a_post_was_refused() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new();
    let job = folder.serve("monitor");
    browser.open(&job);
    browser.sees("#welcome h2, #refusal", &["Waiting for the first record"]);
    job.send("POST", "/v1/records", &[], "a,b\nx,y\n").refuses(400, "no column holds numbers");
    browser.sees_part("#refusal", "The latest post was refused: no column holds numbers");

    browser.click("#copy");
    let command = browser.evaluate("getSelection().toString()");
    let words = shlex::split(command.as_str().unwrap()).unwrap();
    assert_eq!(words[..3], ["curl", &format!("http://{}/v1/records", job.address), "-d"]);
    job.send("POST", "/v1/records", &[("content-type", "application/x-www-form-urlencoded")], &words[3])
        .json(200);
    browser.sees("#welcome, #key", &["boiler"]);
    browser.sees_part("#summary", "warm-up: it has 1 of 128 readings");
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn the_demo_opens_on_alerts_and_has_the_fleets_densities() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new();
    let demo = Server::start(folder.command("demo --speed 1")).ready();
    browser.open(&demo);
    browser.await_texts("#keys .bad", |keys| !keys.is_empty());
    let at_first = demo.get("/v1/alerts?from=2013-01-23T05:00:00Z&until=2013-01-23T05:30:00Z").json(200);
    assert!(at_first["matching"].as_u64().unwrap() > 0);
    browser.click("[data-page=queries]");
    browser.sees("#answer-charts h2", &["dewp", "humidity", "pressure", "temp"]);
}

#[test]
fn the_demo_replays_the_whole_sample_from_any_folder() {
    let folder = Folder::new();
    folder.run("demo --speed 0").fails_with("--speed 0");
    let demo = Server::start(folder.command("demo --speed 1000")).ready();
    let get = |route: &str| demo.get(route).json(200);
    wait_until(|| demo.process.said().contains("the sample has ended"));
    // While the workers are busy with the last posts, the status has earlier counts.
    let count = |outcome: &str| get("/v1/status")["rows"][outcome].as_u64().unwrap();
    wait_until(|| count("accepted") + count("missing") >= 4 * 6451);
    assert_eq!((count("accepted") + count("missing"), count("rejected")), (4 * 6451, 0));
    let portrait = get("/v1/portrait?key=JFK/temp");
    assert!(["forecast", "density", "regimes"].iter().all(|part| portrait[part].is_object()), "{portrait}");
    for station in ["EWR", "JFK", "LGA"] {
        let fan = &get(&format!("/v1/portrait?key={station}/humidity"))["forecast"];
        assert!(fan["upper"].as_array().unwrap().iter().all(|end| end.as_f64().unwrap() <= 100.0), "{fan}");
    }
    if let Some(browser) = Browser::start() {
        browser.open(&demo);
        browser.sees_part("#notice", "The replay has ended");
    }
    assert_eq!(demo.stop().output(), "");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 0);
}
