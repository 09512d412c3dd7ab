//! `--follow`: files that grow, are rotated and are truncated, while the job runs or is down.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use flate2::write::GzEncoder;

use crate::support::{Folder, Running, Server, fleet, run, wait_until};

pub(super) const HEADER: &str = "key,time,v\n";

pub(super) fn rows(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("a,{number},{number}\n")).collect()
}

impl Folder {
    pub(super) fn append(&self, name: &str, text: &str) {
        File::options()
            .create(true)
            .append(true)
            .open(self.path(name))
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    pub(super) fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// A job that has written so many rows.
    #[track_caller]
    fn follow(&self, rows: usize) -> Running {
        let mut job = self.start("density in.csv --follow --state state -o out.csv --rejects bad.csv");
        job.await_rows(self, rows);
        job
    }
}

#[test]
fn half_a_line_is_one_reading_and_a_rotated_file_is_drained_before_the_next_header() {
    let folder = Folder::new().with("in.csv", HEADER.to_owned() + &rows(0..10) + "a,10,1");
    let mut job = folder.follow(10);
    std::thread::sleep(std::time::Duration::from_millis(400));
    folder.append("in.csv", "0\n");
    job.await_rows(&folder, 11);
    folder.rename("in.csv", "in.csv.1");
    folder.append("in.csv", "");
    // Its writer has yet to open the new one.
    folder.append("in.csv.1", &rows(11..13));
    folder.append("in.csv", "v,key,time\n13,a,13\n14,a,14\n");
    job.await_rows(&folder, 15);
    job.terminate().says("15 rows read: 15 accepted");
    folder.assert_counts_to(15);
}

#[test]
fn rotations_while_the_job_is_down_lose_nothing() {
    let folder = Folder::new().with("in.csv", HEADER.to_owned() + &rows(0..5));
    folder.follow(5).terminate();
    let mut oldest = GzEncoder::new(File::create(folder.path("in.csv.2.gz")).unwrap(), Default::default());
    oldest.write_all((folder.read("in.csv") + &rows(5..8)).as_bytes()).unwrap();
    let yesterday = std::time::SystemTime::now() - std::time::Duration::from_secs(86_400);
    oldest.finish().unwrap().set_modified(yesterday).unwrap();
    let folder = folder
        .with("in.csv.1", HEADER.to_owned() + &rows(8..12))
        .with("in.csv", HEADER.to_owned() + &rows(12..14));
    assert!(!folder.follow(14).terminate().stderr.contains("warning"));
    folder.assert_counts_to(14);
}

#[test]
fn a_file_that_is_truncated_in_place_goes_on_in_its_copy_or_with_a_warning() {
    let folder = Folder::new().with("in.csv", HEADER.to_owned() + &rows(0..5));
    let mut job = folder.follow(5);
    let copy = folder.read("in.csv") + &rows(5..7);
    let folder = folder.with("in.csv.1", copy).with("in.csv", HEADER.to_owned() + &rows(7..20));
    job.await_rows(&folder, 20);
    assert!(!job.said().contains("warning"));
    let folder = folder.with("in.csv", HEADER.to_owned() + &rows(20..22));
    job.await_rows(&folder, 22);
    job.terminate().says("any lines that followed line 14 are lost");
    folder.assert_counts_to(22);
}

#[test]
fn kills_change_no_result() {
    let (folder, text) = (Folder::new().with("in.csv", ""), fleet(0..5, 0..600));
    let whole = run("density --max-jump 1d", &text);
    let start = || {
        folder.start("density in.csv --follow --max-jump 1d --state state --checkpoint-every 5ms -o out.csv")
    };
    let mut job = start();
    for (round, part) in text.as_bytes().chunks(text.len() / 4 + 1).enumerate() {
        folder.append("in.csv", str::from_utf8(part).unwrap());
        job.await_rows(&folder, round * 700 + 1);
        job.kill();
        job = start();
    }
    job.until(|_| folder.read("out.csv") == whole.output());
}

#[test]
fn the_log_of_posts_holds_nothing_that_the_file_gives_again() {
    let folder = Folder::new().with("in.csv", HEADER.to_owned() + &rows(0..5));
    let job = "density in.csv --follow --state state --checkpoint-every 1h -o out.csv";
    let mut server = folder.serve(job);
    server.process.await_rows(&folder, 5);
    server.post("key,time,v\nb,0,0\n");
    server.process.kill();
    folder.append("in.csv", &rows(5..6));
    let mut server = folder.serve(job);
    server.process.until(|_| folder.read("out.csv").contains("a,5,"));
    server.stop().says("7 rows read: 7 accepted");
}

#[test]
fn a_file_may_be_read_to_its_end_and_followed_in_turn() {
    let folder = Folder::new().with("in.csv", HEADER.to_owned() + &rows(0..3));
    let plain = || folder.run("density in.csv --state state -o out.csv").output().len();
    plain();
    folder.append("in.csv", &rows(3..6));
    folder.follow(6).terminate();
    folder.append("in.csv", &rows(6..9));
    plain();
    folder.assert_counts_to(9);
}

#[test]
fn it_waits_for_files_and_passes_over_an_endless_line() {
    let folder = Folder::new();
    let mut job = folder.start("density never.csv in.csv --follow -o out.csv --rejects bad.csv");
    job.await_text("there is no such file", 2);
    folder.append("in.csv", &(HEADER.to_owned() + &rows(0..3)));
    job.await_rows(&folder, 3);
    folder.append("in.csv", &("9".repeat(3 << 20) + "\n" + &rows(3..5)));
    job.await_rows(&folder, 5);
    folder.assert_counts_to(5);
    assert_eq!(folder.table("bad.csv").column("line"), ["5"]);
}

#[test]
fn what_cannot_be_followed_is_refused() {
    let folder = Folder::new().with("in.csv", "key,time,v,w\na,1,2,3\na,2,3,5\n");
    folder.run("density in.csv --follow").fails_with("--value");
    folder.run("density in.csv --follow --sort").fails_with("sorting needs an end");
    folder.run("density in.csv --follow -o in.csv").fails_with("would be overwritten");
    folder.run("density . --follow").fails_with("it is a folder");
}

#[test]
fn the_link_says_when_the_file_is_missing_and_when_the_job_is_far_behind() {
    let folder = Folder::new().with("in.csv", HEADER.to_owned() + &rows(0..3));
    assert!(Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    let job = "density in.csv --follow --window 5 --state state -o pipe --serve 0";
    let mut server = Server::start(folder.command(job));
    let mut results = File::open(folder.path("pipe")).unwrap();
    let mut await_health = |status: &str, error: &str| {
        wait_until(|| {
            assert!(!server.process.has_exited());
            server.get("/healthz").text.contains(status) && server.process.said().contains(error)
        })
    };
    await_health("ok", "");
    folder.rename("in.csv", "in.csv.1");
    await_health("degraded", "there is no such file");
    folder.append("in.csv", &(HEADER.to_owned() + &rows(3..6)));
    await_health("ok", "it works again");

    // Nothing reads the results, so the job stalls.
    folder.append("in.csv", &rows(6..100_000));
    await_health("degraded", "behind it");
    std::thread::spawn(move || std::io::copy(&mut results, &mut std::io::sink()));
    await_health("ok", "caught up");
}

#[test]
fn a_rotation_with_other_columns_is_passed_over_with_a_warning() {
    let folder = Folder::new().with("in.csv", HEADER.to_owned() + &rows(0..5));
    folder.follow(5).terminate().output();
    folder.rename("in.csv", "in.csv.2");
    folder.append("in.csv.1", "foo,bar\n1,2\n");
    folder.append("in.csv", &(HEADER.to_owned() + &rows(5..8)));
    folder.follow(8).terminate().says("in.csv.1 cannot be read").output();
    folder.assert_counts_to(8);
}

#[test]
fn a_source_whose_rows_are_all_rejected_degrades_the_job_until_one_is_used() {
    let folder = Folder::new().with("in.csv", HEADER.to_owned() + &rows(0..5));
    let server = folder.serve("density in.csv --follow -o out.csv");
    wait_until(|| folder.size("out.csv") > 0 && folder.read("out.csv").contains("a,4,"));
    folder.append("in.csv", &"a,5,oops\n".repeat(10));
    wait_until(|| server.process.said().contains("warning: in.csv: none of its latest rows can be used"));
    assert_eq!(server.get("/healthz").json(200)["status"], "degraded");
    folder.append("in.csv", &rows(5..6));
    wait_until(|| server.get("/healthz").json(200)["status"] == "ok");
}
