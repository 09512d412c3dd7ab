//! Event time: order, lateness, equal times, wrong clocks, resampling and expiry.

use crate::support::{Folder, Live, Noise, Outcome, SECOND, Shape, csv, run};

/// A density over records given as (time, value).
fn density(flags: &str, records: &[(i64, f64)]) -> Outcome {
    let rows: String = records.iter().map(|(time, x)| format!("{time},{x}\n")).collect();
    run(&format!("density --bandwidth 1 {flags}"), format!("time,x\n{rows}"))
}

fn last_score(outcome: &Outcome) -> f64 {
    *outcome.numbers("log_density").last().unwrap()
}

#[test]
fn a_key_that_starts_over_in_time_gets_what_it_would_alone() {
    let (a, b) = (Shape::Cycle.records(1440, 1, 1), Shape::Spiky.records(1440, 1, 2));
    let both = run("density --window 2h", csv(&[a, b.clone()].concat()));
    assert!(
        both.output().ends_with(run("density --window 2h", csv(&b)).output().split_once('\n').unwrap().1)
    );
}

#[test]
fn a_window_of_time_holds_what_is_younger_than_its_span() {
    let outcome = density("--window 10s", &[(0, 5.0), (1, 1.0), (5, 2.0), (10, 1.0)]);
    assert_eq!(last_score(&outcome), last_score(&density("", &[(1, 1.0), (5, 2.0), (10, 1.0)])));
}

#[test]
fn lateness_and_sorting_restore_the_order() {
    let (ordered, mut noise) = (Shape::Cycle.records(300, 1, 1), Noise::new(1));
    let mut shuffled = ordered.clone();
    shuffled.sort_by_cached_key(|record| record.time + (noise.uniform() * 300.0) as i64 * SECOND);
    let expected = run("density", csv(&ordered));
    for flags in ["--lateness 5m", "--sort"] {
        assert_eq!(run(&format!("density {flags}"), csv(&shuffled)).output(), expected.output(), "{flags}");
    }
    assert!(run("density", csv(&shuffled)).says("came late").column("status").contains(&"late".to_owned()));
}

#[test]
fn sorting_and_reversing_work_beyond_memory() {
    let file = |times: &mut dyn Iterator<Item = u64>| {
        "time,x\n".to_owned() + &times.map(|time| format!("{time},{}\n", time % 7)).collect::<String>()
    };
    let expected = run("density --window 3", file(&mut (0..300_007)));
    assert!(run("density --window 3", file(&mut (0..300_007).rev())).output() == expected.output());
    let scrambled = file(&mut (0..300_007).map(|index| index * 7919 % 300_007));
    assert!(run("density --window 3 --sort", scrambled).output() == expected.output());
}

#[test]
fn a_late_record_joins_its_window_unless_that_has_moved_on() {
    let late = density("--window 3", &[(1, 1.0), (2, 2.0), (4, 4.0), (3, 3.0), (0, 9.0), (5, 2.5), (6, 3.5)]);
    assert_eq!(late.says("1 too_old").column("status"), ["warming_up", "ok", "ok", "late", "ok", "ok"]);
    let ordered = density("--window 3", &[(1, 1.0), (2, 2.0), (3, 3.0), (4, 4.0), (5, 2.5), (6, 3.5)]);
    assert_eq!(late.numbers("log_density")[4..], ordered.numbers("log_density")[4..]);
}

#[test]
fn equal_times_follow_the_policy() {
    let input = [(10, 3.0), (10, 9.0), (10, 9.0), (11, 4.0)];
    for (policy, kept, account) in [
        ("keep", &input[..3], "4 accepted"),
        ("first", &input[..1], "2 duplicate"),
        ("last", &input[2..3], "2 replaced"),
    ] {
        let expected = density("", &[kept, &input[3..]].concat());
        let outcome = density(&format!("--duplicates {policy} --strict"), &input);
        assert_eq!(last_score(outcome.says(account)), last_score(&expected), "{policy}");
    }
    let corrected = density("--duplicates last", &[(1, 1.0), (2, 99.0), (3, 3.0), (2, 2.0), (4, 2.5)]);
    assert_eq!(last_score(&corrected), last_score(&density("", &[(1, 1.0), (2, 2.0), (3, 3.0), (4, 2.5)])));
}

#[test]
fn wrong_clocks_are_rejected_and_change_nothing_else() {
    let good = csv(&Shape::Cycle.records(100, 1, 1));
    let expected = run("forecast --order 2", &good);
    for (first, second) in [(30, 60), (30, 31), (2, 3)] {
        for years in [[2099, 1970], [1970, 2099]] {
            let mut lines = Vec::from_iter(good.lines().map(str::to_owned));
            lines.insert(first, format!("{}-01-01T00:00:00Z,Cycle,20", years[0]));
            lines.insert(second, format!("{}-01-01T00:00:00Z,Cycle,20", years[1]));
            let outcome = run("forecast --order 2", lines.join("\n"));
            assert_eq!(outcome.says("2 wrong_clock").output(), expected.output(), "{years:?} at {first}");
        }
    }
}

#[test]
fn a_first_record_can_be_refuted() {
    let good = csv(&Shape::Cycle.records(50, 1, 1));
    for year in [1970, 2099] {
        let outcome = run("density", good.replacen('\n', &format!("\n{year}-01-01T00:00:00Z,Cycle,20\n"), 1));
        let expected = run("density", &good).column("log_density");
        assert_eq!(
            outcome.says("1 wrong_clock, first at in.csv, line 2").column("log_density")[1..],
            expected
        );
    }
}

#[test]
fn a_real_outage_is_accepted() {
    let mut records = Shape::Cycle.records(60, 1, 1);
    records[30..].iter_mut().for_each(|record| record.time += 500 * 86_400 * SECOND);
    run("density", csv(&records)).says("60 accepted");
    let jump = [(1, 1.0), (2, 1.0), (60, 1.0), (3, 1.0)];
    density("", &jump).says("4 accepted");
    density("--max-jump 30s", &jump).says("1 wrong_clock");
}

#[test]
fn resampling_takes_each_intervals_mean() {
    let outcome = density("--resample 1m", &[(61, 1.0), (70, 2.0), (119, 6.0), (250, 4.0), (100, 9.0)]);
    assert_eq!((outcome.numbers("time"), outcome.numbers("x")), (vec![60.0, 240.0], vec![3.0, 4.0]));
    outcome.says("4 accepted").says("resampling interval is closed");
}

#[test]
fn an_idle_key_expires_in_its_own_time() {
    let outcome = density("--expire-after 1m", &[(0, 1.0), (60, 1.0), (121, 1.0), (122, 1.0)]);
    assert_eq!(outcome.column("status"), ["warming_up", "ok", "warming_up", "ok"]);
}

#[test]
fn an_idle_key_of_a_live_feed_expires_with_no_record_at_all() {
    let folder = Folder::new();
    let mut live = Live::start(folder.command("density - -q --emit last --expire-after 300ms --max-keys 1"));
    live.send("time,key,x\n1,a,5\n");
    assert_eq!([live.line(), live.line()], ["key,time,x,log_density,status", "a,1,5.0,,warming_up"]);
    live.send("2,b,6\n");
    assert_eq!(live.finish(), ["b,2,6.0,,warming_up"]);
}

#[test]
fn a_late_record_is_no_event() {
    let outcome = run("monitor --events-only", "time,x\n1,1\n3,1\n2,1\n");
    assert!(outcome.says("1 of the accepted came late").column("status").is_empty());
}
