//! Queries that cost too much, fall behind or outgrow their memory.

use serde_json::{Value, json};

use super::admission::keys;
use super::{JOB, status};
use crate::support::{Folder, wait_until};

#[test]
fn a_query_is_refused_for_its_total_size_and_nothing_is_stored() {
    let folder = Folder::new();
    let server = folder.serve(&format!("{JOB} --workers 2 --state state -o /dev/null"));
    server.post(&keys(1, 0..20_000));
    server.send("POST", "/v1/queries", &[], r#"{"kind":"density","grid":256}"#).refuses(409, "5120000 rows");
    assert_eq!(status(&server)["memory"]["refused_queries"], 1);
    assert_eq!(std::fs::read_dir(folder.path("state/queries")).into_iter().flatten().count(), 0);
    assert_eq!(server.rows(&server.add(&json!({"kind": "density", "grid": 256, "key": "k7"}))).len(), 256);
}

#[test]
fn a_heavy_query_falls_behind_by_itself_and_says_how_far() {
    let folder = Folder::new();
    let server =
        folder.serve("density --time time --key key --value x --bounds 0:10 --emit last -o /dev/null");
    for time in 0..3 {
        server.post(&keys(time, 0..10_000));
    }
    let light = server.add(&json!({"kind": "probability", "key": "new", "low": 5}));
    // A kernel as wide as the bounds is reflected twenty times, so each key takes milliseconds.
    let levels = Vec::from_iter((1..100).map(|level| f64::from(level) / 100.0));
    let heavy = server.add(&json!({"kind": "quantiles", "levels": levels, "bandwidth": 10}));
    let answer = server.get(&format!("/v1/queries/{heavy}")).json(200);
    let Some(waiting) = answer["behind"]["keys"].as_u64() else { panic!("it is not behind") };
    assert!(waiting > 0 && answer["behind"]["seconds"].as_f64().unwrap() >= 1.0);

    assert_eq!(
        server.post(
            "time,key,x
1,new,7
2,new,8
3,new,8.5
"
        )["accepted"],
        3
    );
    assert!(server.rows(&light)[0]["probability"].as_f64().unwrap() > 0.9);
    assert!(status(&server)["query_lag_seconds"].as_f64().unwrap() >= 1.0);
    server.remove(&heavy);
    assert_eq!(status(&server)["query_lag_seconds"], 0.0);
}

#[test]
fn a_query_that_has_fallen_behind_catches_up_to_the_answer_of_a_fresh_one() {
    let folder = Folder::new();
    let server = folder.serve(&format!("{JOB} --workers 2 --window 4 -o /dev/null"));
    let queries = [
        json!({"kind": "density", "grid": 8}),
        json!({"kind": "outliers"}),
        json!({"kind": "quantiles", "levels": [0.2, 0.7], "pool": true}),
    ];
    let ids = queries.each_ref().map(|query| server.add(query));
    let mut changes = server.follow(&ids[0]);
    for time in 0..6 {
        server.post(&keys(time, 0..2000));
    }
    changes.assert_sum_to(&server.answer(&ids[0]));
    for (query, id) in queries.iter().zip(&ids) {
        assert!(server.rows(id) == server.rows(&server.add(query)), "{query}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_query_that_outgrows_its_memory_leaves_keys_out_and_says_so_after_a_restart_too() {
    let folder = Folder::new();
    let job = format!("{JOB} --memory 128M --state state -o /dev/null");
    let server = folder.serve(&job);
    let id = server.add(&json!({"kind": "density", "grid": "0:9:256"}));
    assert_eq!(server.post(&keys(1, 0..5000))["accepted"], 5000);
    server.process.kill();

    let server = folder.serve(&job);
    let behind = || server.get("/v1/queries").json(200)["queries"][0]["behind"].clone();
    wait_until(|| behind()["keys"] == 0);
    assert!((4000..5000).contains(&behind()["omitted_keys"].as_u64().unwrap()), "{}", behind());
    assert!(server.get("/healthz").json(200)["problems"].as_array().unwrap().contains(&"query".into()));
    server.remove(&id);
    assert_eq!(behind(), Value::Null);
    assert_eq!(server.rows(&server.add(&json!({"kind": "density", "at": 1, "key": "k4999"}))).len(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_query_by_groups_that_outgrows_its_memory_leaves_groups_out() {
    let folder = Folder::new();
    let server = folder.serve(&format!("{JOB} --tag site --memory 128M -o /dev/null"));
    let id = server.add(&json!({"kind": "density", "grid": "0:9:256", "group_by": "site"}));
    let rows = String::from_iter((0..2000).map(|key| format!("1,k{key},s{key},1\n2,k{key},s{key},2\n")));
    assert_eq!(server.post(&format!("time,key,site,x\n{rows}"))["accepted"], 4000);
    let behind = || server.get("/v1/queries").json(200)["queries"][0]["behind"].clone();
    wait_until(|| behind()["keys"] == 0);
    assert!((1600..2000).contains(&behind()["omitted_keys"].as_u64().unwrap()), "{}", behind());
    server.remove(&id);
}

#[cfg(target_os = "linux")]
#[test]
fn a_pool_of_too_many_cells_sheds_keys_and_takes_them_back_whole() {
    let folder = Folder::new();
    let server = folder.serve(&format!("{JOB} --window 100 --memory 256M -o /dev/null"));
    let post = |times: std::ops::Range<usize>, value: fn(usize, usize) -> usize| {
        let mut rows = "time,key,x\n".to_owned();
        for time in times {
            rows.extend((0..1000).map(|key| format!("{time},k{key},{}\n", value(time, key))));
        }
        server.post(&rows);
    };
    post(0..1, |_, _| 0);
    let fine = json!({"kind": "density", "pool": true, "at": 1, "bandwidth": 0.01});
    let coarse = json!({"kind": "density", "pool": true, "at": 1, "bandwidth": 1e5});
    let (fine_id, coarse_id) = (server.add(&fine), server.add(&coarse));
    let omitted = |id: &str| {
        let answer = server.get(&format!("/v1/queries/{id}")).json(200);
        answer["behind"]["omitted_keys"].as_u64().unwrap_or(0)
    };
    for start in (1..101).step_by(10) {
        post(start..start + 10, |time, key| time * 1000 + key);
    }
    assert!((100..1000).contains(&omitted(&fine_id)), "{}", omitted(&fine_id));
    assert_eq!(omitted(&coarse_id), 0);

    for start in (101..221).step_by(10) {
        post(start..start + 10, |time, _| time % 3);
    }
    let fresh_id = server.add(&fine);
    assert_eq!(server.rows(&fine_id), server.rows(&fresh_id));
}
