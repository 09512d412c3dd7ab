//! What the service gives the page, without a browser.

use std::fmt::Write as _;

use serde_json::{Value, json};

use crate::support::{Folder, Noise};

fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

#[test]
fn a_long_window_is_thinned_to_its_extremes_and_a_span_of_it_is_whole() {
    let (mut text, mut noise) = (String::from("key,time,temp\n"), Noise::new(1));
    for step in 0..20_000 {
        let temp = match step {
            7_001 => 50.0,
            7_002 => -50.0,
            _ => noise.normal(),
        };
        _ = writeln!(text, "pump,{step},{temp:.2} °C");
    }
    let folder = Folder::new();
    let job = folder.serve("mixture --window 20000 --components 1 --time time");
    job.post(&text);
    let portrait = |parameters: &str| job.get(&format!("/v1/portrait?key=pump{parameters}")).json(200);

    let whole = portrait("&records=1000000");
    let points = Vec::from_iter(numbers(&whole["times"]).into_iter().zip(numbers(&whole["series"])));
    assert!(points.len() < 1600 && points.is_sorted_by(|a, b| a.0 < b.0));
    assert!(points.contains(&(7_001.0, 50.0)) && points.contains(&(7_002.0, -50.0)));
    assert_eq!((points[0].0, points[points.len() - 1].0), (0.0, 19_999.0));
    assert_eq!(
        [&whole["records"], &whole["label"], &whole["unit"]],
        [&json!(20_000), &json!("temp"), &json!("°C")]
    );

    assert_eq!(
        numbers(&portrait("&from=7000&until=7002")["times"]),
        [6_999.0, 7_000.0, 7_001.0, 7_002.0, 7_003.0]
    );
    assert_eq!(numbers(&portrait("&from=7002&until=7000")["times"]), [7_001.0, 7_002.0]);
    assert_eq!(numbers(&portrait("")["times"]).len(), 512);
    job.get("/v1/portrait?key=pump&alert=7").refuses(400, "alert: it must be an alert's id");
}

#[test]
fn a_search_takes_words_in_any_order_and_names_the_exact_key_on_any_worker() {
    let mut text =
        String::from("key,site,temp\nJFK/temp,Queens,1\nJFK/wind,Queens,1\nCafé,Lyon,1\ncafe,Nice,1\n");
    for number in (1..2000).rev() {
        _ = writeln!(text, "a-sensor-{number},Oslo,1");
    }
    let folder = Folder::new();
    let job = folder.serve("monitor --key key --tag site --workers 3");
    job.post(&(text + "sensor-1,Oslo,1\n"));
    let list = |search: &str| job.get(&format!("/v1/keys?limit=3&search={search}")).json(200);
    let found = |search: &str| {
        Value::from_iter(list(search)["keys"].as_array().unwrap().iter().map(|row| row["key"].clone()))
    };

    assert_eq!(found("temp+JFK"), json!(["JFK/temp"]));
    assert_eq!(found("jfk+"), json!(["JFK/temp", "JFK/wind"]));
    assert_eq!(found("CAFE"), json!(["Café", "cafe"]));
    assert_eq!(found("site+Lyon"), json!(["Café"]));
    assert_eq!(found("Lyon+Nice"), json!([]));

    assert_eq!(found("sensor-1"), json!(["a-sensor-1", "a-sensor-10", "a-sensor-100"]));
    let exact = |search: &str| list(search)["exact"]["key"].take();
    assert_eq!(exact("Sensor-1+"), "sensor-1");
    // A name that is the search to the letter comes before one that differs in case or accents.
    assert_eq!([exact("cafe"), exact("Caf%C3%A9")], ["cafe", "Café"]);
    assert_eq!(exact("sensor"), Value::Null);
}

#[test]
fn the_status_keeps_a_refusal_until_a_post_is_of_use() {
    let folder = Folder::new();
    let job = folder.serve("monitor");
    let refusal = || job.get("/v1/status").json(200)["last_refusal"].take();
    assert_eq!(refusal(), Value::Null);
    let reply = job.send("POST", "/v1/records", &[], "a,b\nx,y\n").json(400);
    assert_eq!(refusal(), reply["error"]);
    job.post("key,temp\npump,1\n");
    assert_eq!(refusal(), Value::Null);
}
