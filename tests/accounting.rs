//! Every row is accounted for, and input past a limit is refused.

use crate::support::{Folder, run};

#[test]
fn unusable_numbers_are_counted_out_beside_a_healthy_key() {
    let rows = ["4", "NaN", "1e999", "-inf", "6", "8"].iter().zip(1..);
    let input: String = rows.map(|(x, time)| format!("{time},a,{x}\n{time},b,{time}.5\n")).collect();
    let outcome = run("density", format!("time,key,x\n{input}"));
    outcome.says("12 rows read: 9 accepted, 1 missing, 0 replaced, 2 rejected; 9 results written");
    assert!(outcome.numbers("log_density")[7].is_finite());
    let of_b = |text: &str| text.lines().filter(|line| line.contains("b,")).collect::<Vec<_>>().join("\n");
    assert_eq!(
        of_b(outcome.output()),
        of_b(run("density", format!("time,key,x\n{}", of_b(&input))).output())
    );
}

const SIX: &[u8] = b"time,x\n1,1.5\n2,1.2.3\n3,2.5\r\n4,\xff\n5,3.5\n6,4.5\n";

#[test]
fn rejects_are_kept_with_their_place_and_reason() {
    let folder = Folder::new().with("in.csv", SIX);
    assert_eq!(folder.run("density in.csv --rejects bad.csv").numbers("x"), [1.5, 2.5, 3.5, 4.5]);
    let rejects = folder.read("bad.csv");
    let rows = csv::Reader::from_reader(rejects.as_bytes()).into_records().map(Result::unwrap);
    let kept = Vec::from_iter(rows.map(|row| [0, 1, 2, 4].map(|cell| &row[cell]).join(" ")));
    assert_eq!(kept, ["in.csv 3 bad_value 2,1.2.3", "in.csv 5 encoding 4,\\xff"]);
}

#[test]
fn strict_stops_at_the_first_bad_row() {
    for workers in [1, 3] {
        let outcome = run(&format!("density --strict --workers {workers}"), SIX);
        assert_eq!(outcome.fails_with("in.csv, line 3").stdout.lines().count(), 2);
    }
}

#[test]
fn a_stray_quote_costs_one_row() {
    run("density", "time,key,x\n1,a,1\n2,\"a,2\n3,a,3\n4,a,4\n").says("3 accepted").says("line 3");
}

#[test]
fn a_run_of_mostly_unusable_rows_fails_and_says_why() {
    let input = "time,x\n1,1.5\n2,20 C\n3,21 C\n4,22 C\n5,2.5\n";
    run("density --value x", input).fails_with("most rows were unusable").says("\"20 C\"");
    run("density --value x", "time,x\n1,NA\n2,NA\n").fails_with("error");
}

#[test]
fn input_past_a_limit_is_refused() {
    let long = "9".repeat(3 << 20);
    run("density", &long).fails_with("longer than the limit of 1048576 bytes");
    let later = run("density", format!("x\n1\n2\n3\n{long}\n"));
    assert_eq!(later.fails_with("line 5: a line is longer than the limit").stdout.lines().count(), 4);
    run("density --wide", "1,".repeat(20_000) + "1\n").fails_with("more columns than the limit of 16384");
    run("density --max-keys 2", "key,x\na,1\nb,1\nc,1\n").fails_with("more than 2 keys");
    run("density", format!("key,x\na,1\nb,1\n{},1\n", "k".repeat(5000))).says("limit of 4096 bytes");
    let deep = format!("{{\"x\":1}}\n{{\"x\":2}}\n{{\"x\":{}1{}}}\n", "[".repeat(100), "]".repeat(100));
    run("density", deep).says("nests deeper than 32");
}
