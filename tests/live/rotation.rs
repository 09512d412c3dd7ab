//! Every line of a followed file counts once however the file is rotated, or a warning says which are lost.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use flate2::write::GzEncoder;

use super::follow::{HEADER, rows};
use crate::support::{Folder, Running};

/// Only the checkpoint at the start is taken, unless a signal stops the job.
const JOB: &str = "density in.csv --follow --window 5 --state state --checkpoint-every 1h -o out.csv";

fn table(numbers: Range<usize>) -> String {
    HEADER.to_owned() + &rows(numbers)
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

impl Folder {
    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    fn set_modified(&self, name: &str, time: SystemTime) {
        File::options().write(true).open(self.path(name)).unwrap().set_modified(time).unwrap();
    }

    /// Renames `in.csv.N` to `in.csv.N+1`, for each N from the highest down to 1.
    fn shift(&self) {
        for number in (1..9).rev().filter(|number| self.path(&format!("in.csv.{number}")).exists()) {
            self.rename(&format!("in.csv.{number}"), &format!("in.csv.{}", number + 1));
        }
    }

    /// Rotates by renaming, and begins a new file with this `text`.
    fn rotate(&self, text: &str) {
        self.shift();
        self.rename("in.csv", "in.csv.1");
        self.write("in.csv", text);
    }

    fn copy_and_truncate(&self, text: &str) {
        self.shift();
        self.write("in.csv.1", self.read("in.csv"));
        self.write("in.csv", text);
    }

    /// A job that has written the row with this number.
    #[track_caller]
    fn follow_to(&self, number: usize) -> Running {
        let mut job = self.start(JOB);
        job.await_text("in.csv", 1);
        self.await_number(&mut job, number);
        job
    }

    #[track_caller]
    fn await_number(&self, job: &mut Running, number: usize) {
        job.until(|_| self.size("out.csv") > 0 && self.read("out.csv").contains(&format!("\na,{number},")));
    }

    /// Stops a job once it has all the rows up to `count`, which it must have once each, and with no talk of loss.
    #[track_caller]
    fn assert_takes(&self, mut job: Running, count: usize) {
        self.await_number(&mut job, count - 1);
        let said = job.terminate().says(&format!("{count} rows read: {count} accepted")).stderr.clone();
        assert!(!said.contains("lost"), "{said}");
        self.assert_counts_to(count);
    }

    /// Stops a job once it has the last of these ranges of rows. It must have no others, and have given the `warning`.
    #[track_caller]
    fn assert_loses(&self, mut job: Running, taken: [Range<usize>; 2], warning: &str) {
        self.await_number(&mut job, taken[1].end - 1);
        let expected = Vec::from_iter(taken.into_iter().flatten().map(|number| number as f64));
        job.terminate().says(warning).says(&format!("{} rows read", expected.len()));
        assert_eq!(self.table("out.csv").numbers("v"), expected);
    }
}

#[test]
fn a_kill_before_any_position_loses_no_rotation_and_reads_no_older_one() {
    for rotate in [Folder::rotate, Folder::copy_and_truncate] {
        let folder = Folder::new().with("in.csv.2", table(70..80)).with("in.csv.1", HEADER);
        folder.write("in.csv", table(0..3));
        folder.follow_to(2).kill();
        rotate(&folder, &table(3..6));
        rotate(&folder, &table(6..9));
        folder.assert_takes(folder.start(JOB), 9);
    }
}

#[test]
fn a_job_that_is_killed_before_its_first_row_has_begun_all_the_same() {
    for first in [None, Some(""), Some(HEADER), Some("key,ti")] {
        let folder = Folder::new().with("in.csv.1", table(70..80));
        if let Some(text) = first {
            folder.write("in.csv", text);
        }
        let mut job = folder.start(JOB);
        job.until(|_| folder.state_entries("followed-").iter().any(|name| name.ends_with("json")));
        job.kill();
        folder.write("in.csv", table(0..3));
        folder.copy_and_truncate(HEADER);
        folder.rotate("");
        folder.rotate(&table(3..6));
        folder.rotate(HEADER);
        folder.assert_takes(folder.start(JOB), 6);
    }
}

#[test]
fn a_job_that_is_far_behind_goes_through_every_copy() {
    let folder = Folder::new().with("in.csv", table(0..3));
    let mut job = folder.follow_to(2);
    job.signal("STOP");
    folder.append("in.csv", &rows(3..30_000));
    folder.copy_and_truncate(&table(30_000..30_010));
    folder.copy_and_truncate(&table(30_010..30_020));
    job.signal("CONT");
    folder.await_number(&mut job, 4);
    folder.copy_and_truncate(&table(30_020..30_030));
    folder.assert_takes(job, 30_030);
}

#[test]
fn names_give_the_order_when_times_do_not() {
    let schemes = [
        ["in.csv.11.gz", "in.csv.10", "in.csv.9", "in.csv.8"],
        ["in.4.csv.gz", "in.3.csv", "in.2.csv", "in.1.csv"],
        ["in.csv-20251231.gz", "in.csv-20260101", "in.csv-20260102", "in.csv-20260110"],
        ["in-2026-01-31.9.csv.gz", "in-2026-01-31.10.csv", "in-2026-02-01.1.csv", "in-2026-02-01.2.csv"],
    ];
    for names in schemes {
        let folder = Folder::new().with("in.csv", table(0..2));
        folder.follow_to(1).kill();
        folder.write(names[0], gzip(&table(0..3)));
        for (index, name) in names.iter().enumerate().skip(1) {
            folder.write(name, table(index + 2..index + 3));
        }
        folder.write("in.csv", table(6..8));
        for name in names.iter().chain(&["in.csv"]) {
            folder.set_modified(name, SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30));
        }
        let mut job = folder.start(JOB);
        folder.await_number(&mut job, 7);
        // Only the counters from 8 have a hole before the active file.
        assert_eq!(job.terminate().stderr.contains("lost"), names[3] == "in.csv.8");
        folder.assert_counts_to(8);
    }
}

#[test]
fn counters_may_run_upwards() {
    let folder = Folder::new().with("in.1.csv", table(70..80)).with("in.csv", table(0..3));
    folder.follow_to(2).kill();
    for (name, next) in [("in.2.csv", 3..6), ("in.3.csv", 6..9)] {
        folder.rename("in.csv", name);
        folder.write("in.csv", table(next));
    }
    folder.assert_takes(folder.start(JOB), 9);
}

#[test]
fn files_that_are_only_named_alike_are_left_alone() {
    let folder = Folder::new().with("in.csv", table(0..3));
    folder.follow_to(2).terminate();
    folder.rotate(&table(3..6));
    for name in ["in-2.csv", "in.1.csv", "in.csv.bak", "input.csv"] {
        folder.write(name, table(70..80));
    }
    folder.assert_takes(folder.start(JOB), 6);
}

#[test]
fn generations_that_begin_with_the_same_rows_are_told_apart() {
    let folder = Folder::new().with("in.csv.1", "v\n7\n7\n99\n").with("in.csv", "v\n7\n7\n");
    let mut job = folder.start(JOB);
    job.await_rows(&folder, 2);
    job.signal("STOP");
    folder.append("in.csv", "1\n");
    folder.copy_and_truncate("v\n7\n7\n2\n");
    job.signal("CONT");
    job.await_rows(&folder, 6);
    job.kill();
    folder.rotate("v\n7\n7\n3\n");
    let mut job = folder.start(JOB);
    job.await_rows(&folder, 9);
    job.terminate();
    assert_eq!(folder.table("out.csv").numbers("v"), [7.0, 7.0, 1.0, 7.0, 7.0, 2.0, 7.0, 7.0, 3.0]);
}

#[test]
fn a_deleted_generation_is_not_silently_mistaken_for_one_that_begins_alike() {
    let folder = Folder::new().with("in.csv", "v\n7\n");
    let mut job = folder.start(JOB);
    job.await_rows(&folder, 1);
    job.terminate();
    folder.append("in.csv", "1\n");
    folder.rotate("v\n7\n2\n");
    folder.rotate("v\n7\n3\n");
    folder.remove("in.csv.2");
    let mut job = folder.start(JOB);
    job.await_rows(&folder, 4);
    job.terminate().says("just before those now in in.csv.1, are lost");
    assert_eq!(folder.table("out.csv").numbers("v"), [7.0, 2.0, 7.0, 3.0]);
}

#[test]
fn a_copy_or_an_archive_that_is_still_being_made_is_no_generation() {
    let folder = Folder::new().with("in.csv", table(0..3));
    folder.follow_to(2).terminate();
    folder.rotate(&table(3..6));
    folder.rotate(&table(6..9));
    folder.shift();
    let archive = gzip(&folder.read("in.csv.2"));
    folder.write("in.csv.2.gz", &archive[..archive.len() / 2]);
    folder.write("in.csv.3.zst", zstd::encode_all(folder.read("in.csv.3").as_bytes(), 0).unwrap());
    folder.write("in.csv.1", table(6..8));
    let job = folder.follow_to(8);
    folder.write("in.csv.1", table(6..10));
    folder.write("in.csv", table(10..12));
    folder.assert_takes(job, 12);
}

#[test]
fn a_file_that_is_compressed_and_deleted_while_it_is_read_is_read_to_its_end() {
    let folder = Folder::new().with("in.csv", table(0..30_000));
    let job = folder.follow_to(1);
    folder.rotate(&table(30_000..30_003));
    folder.write("in.csv.1.gz", gzip(&folder.read("in.csv.1")));
    folder.remove("in.csv.1");
    folder.assert_takes(job, 30_003);
}

#[test]
fn a_damaged_archive_is_reported_and_passed() {
    let folder = Folder::new().with("in.csv", table(0..3));
    folder.follow_to(2).terminate();
    folder.rotate(&table(3..6));
    folder.rotate(&table(6..9));
    folder.write("in.csv.1.gz", &gzip(&folder.read("in.csv.1"))[..14]);
    folder.remove("in.csv.1");
    folder.assert_loses(folder.start(JOB), [0..3, 6..9], "in.csv.1.gz cannot be read");
}

#[test]
fn deleted_rotations_are_reported() {
    for (deleted, taken, warning) in [
        ("in.csv.2", [0..3, 4..9], "any lines that followed line 4 are lost, up to the first that in.csv.1"),
        ("in.csv.1", [0..4, 6..9], "which came just before those now in in.csv, are lost"),
    ] {
        let folder = Folder::new().with("in.csv", table(0..3));
        folder.follow_to(2).terminate();
        folder.append("in.csv", &rows(3..4));
        folder.rotate(&table(4..6));
        folder.rotate(&table(6..9));
        folder.remove(deleted);
        folder.assert_loses(folder.start(JOB), taken, warning);
    }
}

#[test]
fn an_empty_copy_shows_that_a_file_without_rows_may_have_had_some() {
    let folder = Folder::new().with("in.csv", HEADER);
    let mut job = folder.start(JOB);
    job.until(|_| folder.state_entries("followed-").iter().any(|name| name.ends_with("json")));
    job.kill();
    // The job is down for longer than it may go without a look.
    std::thread::sleep(Duration::from_millis(300));
    folder.append("in.csv", &rows(0..3));
    folder.copy_and_truncate(HEADER);
    folder.copy_and_truncate(&table(3..6));
    folder.remove("in.csv.2");
    folder.assert_loses(folder.start(JOB), [0..0, 3..6], "just before those now in in.csv, are lost");
}

#[test]
fn a_renamed_file_may_have_been_copied_and_truncated_first() {
    let folder = Folder::new().with("in.csv.1", table(70..80)).with("in.csv", HEADER);
    let mut job = folder.start(JOB);
    job.until(|_| folder.state_entries("followed-").iter().any(|name| name.ends_with("json")));
    job.kill();
    std::thread::sleep(Duration::from_millis(300));
    folder.append("in.csv", &rows(0..3));
    folder.copy_and_truncate(&table(3..6));
    folder.rotate(&table(6..9));
    folder.remove("in.csv.3");
    folder.remove("in.csv.2");
    folder.assert_loses(folder.start(JOB), [0..0, 3..9], "just before those now in in.csv.1, are lost");
}

#[test]
fn a_copy_that_lacks_the_last_lines_is_not_read_again() {
    let folder = Folder::new().with("in.csv", table(0..5));
    let job = folder.follow_to(4);
    folder.write("in.csv.1", table(0..3));
    folder.write("in.csv", table(6..9));
    folder.assert_loses(job, [0..5, 6..9], "a copy and is not read; any lines that followed line 6 are lost");
}

#[test]
fn a_writer_may_go_on_in_the_renamed_file_until_the_new_one_has_rows() {
    let folder = Folder::new().with("in.csv", table(0..3));
    let mut job = folder.follow_to(2);
    folder.rotate(HEADER);
    std::thread::sleep(Duration::from_millis(1300));
    folder.append("in.csv.1", &rows(3..5));
    folder.await_number(&mut job, 4);
    folder.append("in.csv", &rows(5..7));
    folder.await_number(&mut job, 6);
    assert!(!job.said().contains("warning"));

    folder.append("in.csv.1", &rows(7..8));
    job.await_text("in.csv.1 has grown", 1);
    folder.append("in.csv", &rows(8..9));
    folder.assert_loses(job, [0..7, 8..9], "its lines after line 6 are lost");
}

#[test]
fn a_rotation_may_lack_its_last_line_end_and_a_truncated_file_its_header() {
    let folder = Folder::new().with("in.csv", table(0..4).trim_end());
    let mut job = folder.follow_to(2);
    folder.copy_and_truncate(&rows(4..6));
    folder.await_number(&mut job, 5);
    job.terminate().says("line 5, the last of in.csv.1, has no end");
    // A writer that does not append goes on at its old offset.
    folder.copy_and_truncate(&("\0".repeat(100) + &rows(6..9)));
    folder.assert_takes(folder.start(JOB), 9);
}

#[test]
fn a_file_that_is_renamed_as_the_job_starts_stops_nothing() {
    let folder = Folder::new().with("in.csv", table(0..3));
    folder.follow_to(2).terminate();
    for round in 0..12 {
        let mut job = folder.start(JOB);
        // The name comes and goes throughout the start.
        while !job.said().contains("going on") && !job.has_exited() {
            folder.rename("in.csv", "in.csv.1");
            folder.rename("in.csv.1", "in.csv");
            std::thread::sleep(Duration::from_micros(200));
        }
        folder.append("in.csv", &rows(round + 3..round + 4));
        folder.assert_takes(job, round + 4);
    }
}
