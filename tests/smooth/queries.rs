//! Standing queries at points, through the real service.

use serde_json::json;

use super::reference::folder;
use crate::support::assert_close;

#[test]
fn a_standing_query_follows_the_window_as_at_does() {
    for (flags, at, points) in [
        ("smooth --by x0,x1", json!([[2, 0.5], [7, -1]]), "x0,x1\n2,0.5\n7,-1\n"),
        ("smooth --span 0.4 --robust 2", json!([900, 1100]), "time\n900\n1100\n"),
        ("smooth --by x0 --refit 25", json!([2, 7]), "x0\n2\n7\n"),
        ("rbf --by x0 --centers 6", json!([2, 7]), "x0\n2\n7\n"),
    ] {
        let (mut folder, job) = (folder().with("at.csv", points), format!("{flags} --value y --window 80"));
        let train = folder.read("train.csv");
        let lines = Vec::from_iter(train.split_inclusive('\n'));
        let server = folder.serve(&format!("{job} --time time -o out.csv"));
        server.post(&lines[..31].concat());
        let id = server.add(&json!({"kind": "points", "at": at}));
        for end in [61, 91, 121] {
            server.post(&[&lines[..1], &lines[end - 30..end]].concat().concat());
            folder = folder.with("so-far.csv", lines[..end].concat());
            let expected = folder.run(&format!("{job} so-far.csv --at at.csv")).numbers("estimate");
            let rows = server.rows(&id);
            assert_close(
                &Vec::from_iter(rows.iter().map(|row| row["estimate"].as_f64().unwrap())),
                &expected,
                0.0,
            );
        }
    }
}

#[test]
fn with_a_schedule_a_point_gets_the_answer_that_a_record_would() {
    let (folder, job) = (folder(), "smooth --value y --by x0 --refit 50 --explain");
    let train = folder.read("train.csv");
    let (earlier, last) = train.trim_end().rsplit_once('\n').unwrap();
    let point = format!("{}\n{last}\n", train.lines().next().unwrap());
    let folder = folder.with("earlier.csv", earlier).with("at.csv", point);
    let [asked, scored] =
        ["earlier.csv --at at.csv", "train.csv --emit last"].map(|rest| folder.run(&format!("{job} {rest}")));
    for column in ["estimate", "std_error", "bandwidth_x0"] {
        assert_eq!(asked.numbers(column), scored.numbers(column));
    }
}
