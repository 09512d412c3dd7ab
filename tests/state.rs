//! Runs that follow each other on one state folder, and what they refuse.

use std::fs;

use crate::support::{Folder, fleet};

const JOB: &str = "density --window 50 --state state";

/// A folder after a finished run over `a.csv` into `out.csv`. `b.csv` is the next day's file.
fn after_first_day() -> Folder {
    let folder = Folder::new().with("a.csv", fleet(0..5, 0..100)).with("b.csv", fleet(0..6, 100..200));
    folder.run(&format!("{JOB} a.csv -o out.csv")).output();
    folder
}

fn both_days(folder: &Folder) -> String {
    folder.run("density --window 50 a.csv b.csv").output().to_owned()
}

fn edit(folder: &Folder, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(folder.path(name)).unwrap();
    change(&mut bytes);
    fs::write(folder.path(name), bytes).unwrap();
}

#[test]
fn the_next_file_goes_on_from_warm_windows_whether_or_not_the_first_is_named() {
    for inputs in ["b.csv", "a.csv b.csv", "b.csv a.csv --workers 3"] {
        let folder = after_first_day();
        folder.run(&format!("{JOB} {inputs} -o out.csv")).says("600 rows read").output();
        assert_eq!(folder.read("out.csv"), both_days(&folder));
    }
}

#[test]
fn another_output_gets_the_new_rows_and_the_old_one_stays() {
    let folder = after_first_day();
    let first = folder.read("out.csv");
    folder.run(&format!("{JOB} b.csv -o next.csv")).output();
    folder.run(&format!("{JOB} a.csv -o out.csv")).output();
    assert_eq!(folder.read("out.csv"), first);
    assert_eq!(first + folder.read("next.csv").split_once('\n').unwrap().1, both_days(&folder));
}

#[test]
fn a_grown_file_is_continued_and_a_renamed_one_is_known() {
    let folder = after_first_day();
    let whole = both_days(&folder);
    edit(&folder, "a.csv", |bytes| bytes.extend(folder.read("b.csv").split_once('\n').unwrap().1.bytes()));
    fs::rename(folder.path("a.csv"), folder.path("rotated.csv")).unwrap();
    folder.run(&format!("{JOB} rotated.csv -o out.csv")).says("going on from line 502").output();
    assert_eq!(folder.read("out.csv"), whole);
}

#[test]
fn a_job_can_be_moved_with_its_files() {
    let (old, new) = (after_first_day(), Folder::new());
    for name in ["a.csv", "b.csv", "out.csv", "state"] {
        fs::rename(old.path(name), new.path(name)).unwrap();
    }
    new.run(&format!("{JOB} a.csv b.csv -o out.csv")).output();
    assert_eq!(new.read("out.csv"), both_days(&new));
}

#[test]
fn what_was_inferred_holds_as_a_file_grows() {
    let folder = Folder::new().with("in.csv", "time;x\n2026-01-05;1,5\n2026-01-06;2,5");
    let job = format!("{JOB} in.csv --rejects rejects.csv");
    folder.run(&job).output();
    // The last line had no end, and decimal points now outnumber the commas.
    edit(&folder, "in.csv", |bytes| {
        bytes.extend(b"5\n2026-01-07;1,250\n2026-01-08;1.5\n2026-01-09;2.5\n2026-01-10;3.5\n")
    });
    let rows = folder.run(&job).stdout;
    assert!(rows.lines().nth(1).unwrap().starts_with(",2026-01-07T00:00:00Z,1.25,"), "{rows}");
    assert!(folder.read("rejects.csv").contains("in.csv,3,malformed,\"it continues a line"));
}

#[test]
fn restarts_with_no_input_change_nothing() {
    let folder = after_first_day();
    let snapshot =
        || (folder.run("state state").stdout, folder.read("out.csv"), folder.state_entries("checkpoint"));
    let before = snapshot();
    assert!(
        before.0.contains("keys        5, in") && before.0.contains("density --window 50"),
        "{}",
        before.0
    );
    for inputs in ["", "a.csv", "", "a.csv --workers 2", "-"] {
        folder.run(&format!("{JOB} {inputs} -o out.csv")).output();
        assert_eq!(snapshot(), before);
    }
}

#[test]
fn last_rows_are_written_for_the_keys_that_had_records() {
    let folder = after_first_day().with("c.csv", fleet(3..4, 100..110));
    assert_eq!(folder.run(&format!("{JOB} c.csv --emit last")).column("key"), ["sensor3"]);
}

#[test]
fn a_wrong_clock_at_the_end_of_a_run_is_refuted_by_the_next() {
    let rows =
        |times: std::ops::Range<u32>| String::from_iter(times.map(|time| format!("{time},{}\n", time % 7)));
    for (window, next) in [("50", 100), ("50s", 100), ("50", 99_999_999)] {
        let folder = Folder::new()
            .with("a.csv", format!("time,x\n{}99999998,1\n", rows(0..100)))
            .with("b.csv", format!("time,x\n{}", rows(next..next + 100)));
        let job = format!("density --window {window}");
        assert_eq!(folder.run(&format!("{job} a.csv --state state")).column("time")[100], "99999998");
        let (second, whole) =
            (folder.run(&format!("{job} b.csv --state state")), folder.run(&format!("{job} a.csv b.csv")));
        assert_eq!(second.says("100 accepted").column("status").len(), 100);
        assert!(whole.output().ends_with(second.output().split_once('\n').unwrap().1));
    }
}

#[test]
fn a_day_whose_run_was_killed_is_not_passed_over_in_silence() {
    let folder = after_first_day().with("c.csv", fleet(0..6, 200..210));
    let killed = folder.start(&format!("{JOB} b.csv - -o out.csv --checkpoint-every 1h"));
    folder.await_checkpoint("b.csv: not read");
    killed.kill();
    folder
        .run(&format!("{JOB} c.csv -o out.csv -q"))
        .says("before it had taken b.csv from line 1 on")
        .output();
}

#[test]
fn a_file_without_rows_settles_nothing() {
    let folder = Folder::new().with("e.csv", "time,key,x\n").with("a.csv", fleet(0..5, 0..100));
    for input in ["e.csv", "a.csv"] {
        folder.run(&format!("{JOB} --value x {input} -o out.csv")).output();
    }
    assert_eq!(folder.read("out.csv"), folder.run("density --window 50 a.csv").output());
}

#[test]
fn the_order_of_day_and_month_is_remembered() {
    let folder = Folder::new()
        .with("a.csv", "time,x\n31/01/2026 00:00,1\n")
        .with("b.csv", "time,x\n01/02/2026 00:00,2\n");
    folder.run(&format!("{JOB} a.csv")).output();
    assert_eq!(folder.run(&format!("{JOB} b.csv")).column("time"), ["2026-02-01T00:00:00Z"]);
}

#[test]
fn an_output_that_was_moved_away_is_begun_afresh_or_continued_under_its_new_name() {
    let moved = || {
        let folder = after_first_day();
        fs::rename(folder.path("out.csv"), folder.path("old.csv")).unwrap();
        folder
    };
    let folder = moved();
    // This run ends after it has created the file, and before its first checkpoint.
    folder.run(&format!("{JOB} b.csv -o out.csv --rejects nowhere/bad.csv")).fails_with("nowhere/bad.csv");
    folder.run(&format!("{JOB} b.csv -o out.csv")).output();
    assert_eq!(
        folder.read("old.csv") + folder.read("out.csv").split_once('\n').unwrap().1,
        both_days(&folder)
    );
    let folder = moved();
    folder.run(&format!("{JOB} b.csv -o old.csv")).output();
    assert_eq!(folder.read("old.csv"), both_days(&folder));
}

#[test]
fn a_run_that_is_refused_destroys_nothing() {
    let folder = after_first_day();
    folder.run(&format!("{JOB} b.csv -o a.csv")).fails_with("a.csv is one of the job's inputs");
    folder.run(&format!("{JOB} b.csv -o out.parquet")).output();
    let rows = folder.rows("out.parquet");
    folder.run(&format!("{JOB} -o out.parquet --plot nowhere/a.svg")).fails_with("nowhere/a.svg");
    folder
        .state_entries("checkpoint")
        .iter()
        .for_each(|entry| fs::remove_dir_all(folder.path(entry)).unwrap());
    folder.run(&format!("{JOB} a.csv -o out.parquet")).fails_with("its checkpoints are gone");
    assert_eq!(folder.rows("out.parquet"), rows);
}

#[test]
fn a_changed_input_or_output_is_refused_by_name() {
    type Change = fn(&mut Vec<u8>);
    let changes: [(&str, Change, &str); 5] = [
        ("a.csv", |bytes| bytes.truncate(5000), "a.csv: it has been replaced, changed or truncated"),
        ("a.csv", |bytes| bytes[7000] ^= 1, "a.csv: it has been replaced, changed or truncated"),
        ("out.csv", |bytes| bytes.truncate(5000), "out.csv: it has been truncated"),
        ("out.csv", |bytes| bytes.reverse(), "out.csv: it has been changed or replaced"),
        ("out.csv", |bytes| bytes.extend(b"my own note\n"), "out.csv: something else has added to it"),
    ];
    for (name, change, message) in changes {
        let folder = after_first_day();
        edit(&folder, name, change);
        let before = fs::read(folder.path("out.csv")).unwrap();
        folder.run(&format!("{JOB} a.csv b.csv -o out.csv")).fails_with(message);
        assert_eq!(fs::read(folder.path("out.csv")).unwrap(), before);
    }
}

#[test]
fn a_damaged_checkpoint_falls_back_loudly_or_fails() {
    type Damage = fn(&mut Vec<u8>);
    let damages: [Damage; 4] = [
        Vec::clear,
        |bytes| _ = bytes.drain(bytes.len() / 2..),
        |bytes| bytes[0] ^= 1,
        |bytes| bytes[200] ^= 1,
    ];
    for (file, damage) in
        ["manifest.json", "keys-0-0"].into_iter().flat_map(|file| damages.map(|damage| (file, damage)))
    {
        let folder = after_first_day();
        let job = format!("{JOB} a.csv b.csv -o out.csv -q");
        folder.run(&job).output();
        edit(&folder, &format!("{}/{file}", folder.state_entries("checkpoint")[1]), damage);
        folder.run(&job).says(&format!("is damaged: {file}")).says("falling back").output();
        assert_eq!(folder.read("out.csv"), both_days(&folder));

        for checkpoint in folder.state_entries("checkpoint") {
            edit(&folder, &format!("{checkpoint}/{file}"), damage);
        }
        folder.run(&job).fails_with("no checkpoint is intact");
        folder.run("state state").fails_with(file);
        assert_eq!(folder.read("out.csv"), both_days(&folder));
    }
}

#[test]
fn a_fall_back_also_cuts_back_an_output_that_the_killed_run_began() {
    let folder = after_first_day();
    let killed = folder.start(&format!("{JOB} b.csv - -o second.csv --checkpoint-every 1h"));
    crate::support::wait_until(|| {
        folder.size("second.csv") > 0 && folder.read("second.csv").lines().count() > 1
    });
    killed.kill();
    edit(&folder, &format!("{}/manifest.json", folder.state_entries("checkpoint")[1]), Vec::clear);
    folder.run(&format!("{JOB} b.csv -o third.csv")).says("falling back").output();
    assert!(folder.read("second.csv").lines().count() <= 1);
    assert!(folder.read("third.csv").lines().count() > 1);
}

#[test]
fn a_parquet_file_gets_its_footer_back_from_a_run_that_was_killed_as_it_began() {
    let folder = after_first_day();
    folder.run(&format!("{JOB} b.csv -o out.parquet")).output();
    let rows = folder.rows("out.parquet");
    folder.run(&format!("{JOB} b.csv -o out.csv")).output();
    // A run that names the file again does this before its first checkpoint.
    fs::write(folder.path("state/running"), "").unwrap();
    edit(&folder, "out.parquet", |bytes| {
        let footer = u32::from_le_bytes(*bytes[..bytes.len() - 4].last_chunk().unwrap());
        bytes.truncate(bytes.len() - 8 - footer as usize);
    });
    folder.run(&format!("{JOB} b.csv -o out.csv")).output();
    assert_eq!(folder.rows("out.parquet"), rows);
}

#[test]
fn a_later_format_is_refused() {
    let folder = after_first_day();
    let name = format!("{}/manifest.json", folder.state_entries("checkpoint")[1]);
    fs::write(folder.path(&name), folder.read(&name).replace("{\"format\":2", "{\"format\":99")).unwrap();
    folder.run(&format!("{JOB} b.csv")).fails_with("it has format 99");
}

#[test]
fn two_jobs_cannot_share_a_folder() {
    let folder = after_first_day();
    let first = folder.start(&format!("{JOB} b.csv - --checkpoint-every 1ms"));
    folder.await_checkpoint("b.csv: read to its end");
    folder.run(&format!("{JOB} b.csv")).fails_with("the state folder state: it is in use by another job");
    first.finish().output();
}

#[test]
fn what_cannot_be_checkpointed_is_refused() {
    let folder = after_first_day();
    folder.run("density --sort --state other").fails_with("a pipe cannot be sorted again");
    folder.run("backtest a.csv --state other").fails_with("invalid --state with backtest");
    folder.run("state other").fails_with("it holds no checkpoint");
}
