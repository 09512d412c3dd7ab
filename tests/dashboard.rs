//! The dashboard in Chromium, and the demo.

use std::fmt::Write as _;
use std::ops::Range;

use crate::support::{Browser, Folder, Noise, Server, free_hosts, wait_until};

const NAMES: &str = "#keys .name";
const LINE: &str = "document.querySelector('#series .line.records').getAttribute('d')";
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

#[test]
fn the_page_follows_a_job_from_its_first_record_to_an_alert() {
    let Some(browser) = Browser::start() else { return };
    let pipeline = "source.s = {}\noperator.watch.kind = 'monitor'\noperator.ahead.kind = 'forecast'";
    let folder = Folder::new().with("job.toml", pipeline);
    let job = folder.serve("run job.toml");
    browser.open(&job);
    browser.sees("#condition, #absent", &["Live", "Waiting for the first record."]);

    job.post(&steady(&["boiler", "fan", "pump"], 0..300));
    browser
        .sees("#operators tr:nth-child(2) td:nth-child(-n+6)", &["watch", "monitor", "3", "0", "0", "900"]);
    browser.await_texts("#series-legend li", |entries| entries.iter().any(|entry| entry == "Interval"));
    browser.sees("#density-legend li", &["Now", "Reference"]);
    browser.await_texts("#regimes-legend li", |all| all.len() == 1 && all[0].ends_with("(100%)"));
    browser.sees("#alerts li", &["None"]);

    job.post("key,time,temp\npump,2026-01-05T05:00:00Z,80\n");
    browser.sees("#keys li:first-child.bad .name", &["pump"]);
    browser.click("#keys li:first-child a");
    browser.sees("#key, #state", &["pump", "Alert"]);
    let alert = browser.await_texts("#alerts p", |texts| texts.len() == 2);
    assert!(alert[0].contains("temp 80") && alert[1] == "Open since 5 Jan 2026, 05:00", "{alert:?}");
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
    browser.type_into("#search", "<SCRIPT>");
    browser.sees(NAMES, &[keys[3]]);
    assert_eq!(browser.evaluate("document.querySelectorAll('main :is(img, script, b, i, u)').length"), 0);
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
    browser.sees("#alerts li", &["No monitor watches temp"]);
    browser.click("#more");
    browser.await_texts(NAMES, |names| names.len() == 200);
    browser.type_into("#search", "-999");
    browser.sees("#shown", &["10 matching, among 10,000 keys"]);
    assert!(browser.texts(NAMES).iter().all(|name| name.starts_with("meter-999")));
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn the_page_asks_for_a_token_and_outlasts_a_restart() {
    let Some(browser) = Browser::start() else { return };
    let (folder, host) = (Folder::new(), free_hosts(1));
    let start = |key| {
        std::fs::write(folder.path("in.csv"), steady(&[key], 0..50)).unwrap();
        let mut command = folder.command(&format!("density in.csv --serve {host}"));
        command.env("KERNELFLOW_TOKEN", "sesame");
        Server::start(command)
    };
    let job = start("pump");
    browser.open(&job);
    browser.sees("#login-title, #refused, #keys .name", &["This job needs a token"]);
    browser.type_into("#token", &format!("barley{ENTER}"));
    browser.sees("#refused", &["That token was refused."]);
    browser.type_into("#token", &format!("sesame{ENTER}"));
    browser.sees("#condition, #key, #login-title", &["Live", "pump"]);

    job.process.kill();
    browser.sees("#condition, #trouble", &["Offline", "The job does not answer. Trying again."]);
    let _job = start("fan");
    browser.sees("#condition, #trouble, #keys .name, #absent", &["Live", "fan", "This job has no key pump."]);
}

#[test]
fn a_webhook_is_not_shown_as_connected_before_it_has_answered() {
    let Some(browser) = Browser::start() else { return };
    // This takes connections, and answers nothing.
    let hook = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = Folder::new().with("in.csv", steady(&["pump"], 0..300));
    let url = format!("http://{}/hook", hook.local_addr().unwrap());
    let job = folder.serve(&format!("monitor in.csv --follow -o {url} --send-timeout 1h"));
    browser.open(&job);
    let shown = "#condition, #links tr:last-child td:nth-child(2)";
    browser.sees(shown, &["Live", "not tried yet"]);
    let mut file = std::fs::File::options().append(true).open(folder.path("in.csv")).unwrap();
    std::io::Write::write_all(&mut file, b"pump,2026-01-05T05:00:00Z,80\n").unwrap();
    browser.sees(shown, &["Degraded", "not answering"]);
}

#[test]
fn the_demo_replays_the_whole_sample_from_any_folder() {
    let folder = Folder::new();
    folder.run("demo --speed 0").fails_with("--speed 0");
    let demo = Server::start(folder.command("demo --speed 1000")).ready();
    let get = |route: &str| demo.get(route).json(200);
    wait_until(|| demo.process.said().contains("the sample has ended"));
    let status = get("/v1/status");
    let count = |outcome: &str| status["rows"][outcome].as_u64().unwrap();
    assert_eq!((count("accepted") + count("missing"), count("rejected")), (4 * 6451, 0));
    let portrait = get("/v1/portrait?key=JFK/temp");
    assert!(["forecast", "density", "regimes"].iter().all(|part| portrait[part].is_object()), "{portrait}");
    assert_eq!(demo.stop().output(), "");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 0);
}
