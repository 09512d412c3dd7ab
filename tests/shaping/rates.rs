//! Counters as rates.

use super::JOB;
use crate::support::{Folder, run};

/// The rates of one key whose `counts` have these seconds.
fn rates(flags: &str, counts: &[(u32, u32)]) -> Vec<f64> {
    let rows = String::from_iter(counts.iter().map(|(second, count)| format!("{second},{count}\n")));
    run(&format!("{JOB} --rate {flags}"), format!("time,n\n{rows}")).numbers("n")
}

#[test]
fn a_reset_counts_from_zero_and_a_small_dip_gives_no_rate() {
    assert_eq!(rates("", &[(0, 1000), (10, 1050), (20, 30), (30, 70)]), [5.0, 3.0, 4.0]);
    assert_eq!(rates("", &[(0, 1000), (10, 1050), (20, 1049), (30, 1069)]), [5.0, 2.0]);
}

#[test]
fn a_gap_has_its_mean_rate_unless_the_key_has_expired() {
    let counts = [(0, 0), (10, 10), (110, 310), (120, 330)];
    assert_eq!(rates("", &counts), [1.0, 3.0, 2.0]);
    assert_eq!(rates("--expire-after 1m", &counts), [1.0, 2.0]);
}

#[test]
fn counts_are_put_in_order_first_and_rates_are_resampled_afterwards() {
    let counts = [(0, 0), (20, 30), (10, 10), (30, 70)];
    assert_eq!(rates("--lateness 15s", &counts), [1.0, 2.0, 4.0]);
    assert_eq!(rates("--lateness 15s --resample 20s", &counts), [1.0, 3.0]);
    // A count that comes too late is no reset.
    assert_eq!(rates("", &counts), [1.5, 4.0]);
}

#[test]
fn only_the_named_columns_are_counters() {
    let input = "time,bytes_in,temp\n0,100,20\n10,300,21\n";
    assert_eq!(
        run(&format!("{JOB} --wide --rate=bytes_*"), input).readings(),
        ["temp 0 20.0", "bytes_in 10 20.0", "temp 10 21.0"]
    );
    run(&format!("{JOB} --wide --rate=bites_*"), input).says("--rate=bites_* names none of its columns");
}

#[test]
fn a_restart_keeps_the_last_count_and_refuses_to_mix_counts_with_rates() {
    let folder = Folder::new().with("in.csv", "time,n\n0,100\n10,150\n");
    let job = format!("{JOB} in.csv --state state -o out.csv");
    folder.run(&format!("{job} --rate")).output();
    let folder = folder.with("in.csv", "time,n\n0,100\n10,150\n20,170\n");
    folder.run(&job).fails_with("rate");
    folder.run(&format!("{job} --rate")).output();
    assert_eq!(folder.table("out.csv").numbers("n"), [5.0, 2.0]);
}

#[test]
fn counts_that_are_replayed_after_a_kill_are_still_counts() {
    let (folder, job) = (Folder::new(), format!("{JOB} --rate --state state -o out.csv"));
    let server = folder.serve(&job);
    server.post("time,n\n0,100\n10,150\n");
    server.process.kill();
    let server = folder.serve(&format!("{job} --workers 3"));
    server.post("time,n\n20,170\n");
    server.stop().output();
    assert_eq!(folder.table("out.csv").numbers("n"), [5.0, 2.0]);
}

#[test]
fn a_monitor_finds_in_a_counter_what_it_finds_in_its_rate() {
    let increase = |step: u32| if step == 400 { 90 } else { 20 + step * 7 % 3 };
    let (mut counts, mut increases, mut total) = ("time,n\n0,0\n".to_owned(), "time,n\n".to_owned(), 0);
    for step in 1..500 {
        // The counter is reset on the way.
        total = if step == 300 { 0 } else { total } + increase(step);
        counts += &format!("{step},{total}\n");
        increases += &format!("{step},{}\n", increase(step));
    }
    let expected = run("monitor --events-only", increases);
    assert_eq!(expected.column("time")[0], "400");
    assert_eq!(run("monitor --events-only --rate", counts).output(), expected.output());
}
