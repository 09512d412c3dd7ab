//! Prometheus's text format, and its replies to queries.

use serde_json::json;

use super::JOB;
use crate::support::{Folder, WriteRequest, run};

const SCRAPE: &str = r#"# HELP fan_turns_total How often each fan has turned.
# TYPE fan_turns_total counter
fan_turns_total{room="b",fan="1"} 50
fan_turns_total{room="a \"x\"",fan="2"} 7e1
# TYPE room_celsius gauge
room_celsius 21.5
"#;

fn range_reply() -> String {
    let series = |name: &str, host: &str, values: [&str; 2]| json!({"metric": {"__name__": name, "host": host}, "values": [[1_767_225_600, values[0]], [1_767_225_610, values[1]]]});
    let result = [series("load", "a", ["1.5", "NaN"]), series("hits_total", "b", ["100", "130"])];
    format!(r#"{{"status":"success","data":{{"resultType":"matrix","result":{}}}}}"#, json!(result))
}

#[test]
fn a_scrape_has_a_series_for_each_line() {
    let keys = [
        r#"fan_turns_total{fan="1",room="b"}"#,
        r#"fan_turns_total{fan="2",room="a \"x\""}"#,
        "room_celsius",
    ];
    let counts = run(&format!("{JOB} --rate=none"), SCRAPE);
    assert_eq!(counts.column("key"), keys);
    assert_eq!(counts.numbers("value"), [50.0, 70.0, 21.5]);
    // One count gives no rate, but its series still shows.
    assert_eq!(run(JOB, SCRAPE).column("key"), [keys[2], keys[0], keys[1]]);
}

#[test]
fn declared_counters_become_rates_and_gauges_do_not() {
    let text = "# TYPE sent counter\nsent 10 1767225600000\nsent 40 1767225610000\n\
                # TYPE disk_total gauge\ndisk_total 500 1767225600000\n\
                # TYPE wait histogram\nwait_count 4 1767225600000\nwait_count 9 1767225610000\n";
    assert_eq!(
        run(JOB, text).readings(),
        [
            "sent 2026-01-01T00:00:10Z 3.0",
            "disk_total 2026-01-01T00:00:00Z 500.0",
            "wait_count 2026-01-01T00:00:10Z 0.5"
        ]
    );
}

#[test]
fn a_reply_to_a_query_has_its_series_at_their_times() {
    let expected =
        [r#"load{host="a"} 2026-01-01T00:00:00Z 1.5"#, r#"hits_total{host="b"} 2026-01-01T00:00:10Z 3.0"#];
    for flags in ["", "--wide"] {
        assert_eq!(run(&format!("{JOB} {flags}"), range_reply()).says("1 missing").readings(), expected);
    }
    let spaced = run(JOB, range_reply().replace("load", "größte Last"));
    assert_eq!(spaced.column("key")[0], r#"größte Last{host="a"}"#);
    let refusal = r#"{"status":"error","errorType":"bad_data","error":"parse error"}"#;
    run(JOB, refusal).fails_with("refusal of a query: parse error");
}

#[test]
fn a_job_that_is_warmed_from_a_reply_goes_on_with_the_same_keys() {
    let folder = Folder::new().with("history.json", range_reply());
    let server = folder.serve(&format!("{JOB} history.json --value hits_*"));
    let request =
        WriteRequest::default().with("hits_total host=b", &[(20, 180.0)]).with("load host=a", &[(20, 1.0)]);
    assert_eq!(request.send(&server).status, 204);
    let outcome = server.stop();
    assert_eq!(outcome.says("3 dropped").column("key"), [r#"hits_total{host="b"}"#; 2]);
    assert_eq!(outcome.numbers("value"), [3.0, 5.0]);
}

#[test]
fn a_pattern_that_names_none_of_a_files_metrics_draws_a_warning() {
    run(&format!("{JOB} --value room_*,rom_*"), SCRAPE).says("--value=rom_* names none of the metrics in it");
    run(&format!("{JOB} --where value>1000"), SCRAPE).says("every reading was dropped");
}

#[test]
fn a_reply_may_have_been_pasted_with_a_comment_or_a_fence() {
    let plain = run(JOB, range_reply()).readings();
    for pasted in
        [format!("# from production\n{}\n", range_reply()), format!("```json\n{}\n```\n", range_reply())]
    {
        assert_eq!(run(JOB, pasted).readings(), plain);
    }
}
