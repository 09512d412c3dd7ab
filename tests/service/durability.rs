//! What was acknowledged survives `kill -9`, and counts once.

use std::fs;
use std::time::Duration;

use crate::support::{Folder, Noise, Server, fleet, wait_until};

#[test]
fn acknowledged_posts_survive_kills_and_retries_count_once() {
    let posts = Vec::from_iter((0..120).map(|post| fleet(0..8, post * 5..post * 5 + 5)));
    let all = String::from_iter(
        posts
            .iter()
            .enumerate()
            .map(|(index, post)| &post[if index == 0 { 0 } else { "time,key,x\n".len() }..]),
    );
    let (folder, mut noise, mut next) = (Folder::new().with("all.csv", all), Noise::new(1), 0usize);
    let job = "density --window 50";
    for round in 0.. {
        let (every, workers) = (["1h", "3ms"][round % 2], 1 + round % 3);
        let server = folder
            .serve(&format!("{job} --state state -o out.csv --checkpoint-every {every} --workers {workers}"));
        let post = |index: usize| {
            let headers = [("idempotency-key", &*format!("post {index}"))];
            server
                .try_send("POST", "/v1/records", &headers, posts[index].as_bytes())
                .ok()
                .map(|reply| reply.json(200))
        };
        if let Some(known) = next.checked_sub(1) {
            assert_eq!(post(known).unwrap()["duplicate"], true);
        }
        if next == posts.len() {
            server.stop().output();
            break;
        }
        let (goal, pause) =
            ((next + 15).min(posts.len() - 1), Duration::from_secs_f64(0.01 * noise.uniform()));
        (next..=goal).for_each(|index| _ = post(index).unwrap());
        next = std::thread::scope(|scope| {
            let posting = scope.spawn(|| (goal + 1..posts.len()).find(|&index| post(index).is_none()));
            std::thread::sleep(pause);
            server.process.signal("KILL");
            posting.join().unwrap().unwrap_or(posts.len())
        });
    }
    // A reading whose clock is in doubt is released at the end of a file, but not by a signal.
    let (served, replayed) = (folder.read("out.csv"), folder.run(&format!("{job} all.csv")));
    assert_eq!(
        served,
        String::from_iter(replayed.output().split_inclusive('\n').take(served.lines().count()))
    );
    assert!(replayed.output().lines().count() - served.lines().count() <= 1);
}

#[test]
fn a_followed_file_and_posts_keep_their_order_through_a_kill() {
    let folder = Folder::new()
        .with("in.csv", "time,key,x\n1,a,1\n2,a,2\n")
        .with("all.csv", "time,key,x\n1,a,1\n2,a,2\n3,a,3\n4,a,4\n");
    let job = "density in.csv --follow --state state --checkpoint-every 1h -o out.csv";
    let accepts =
        |server: &Server, count: u64| wait_until(|| super::status(server)["rows"]["accepted"] == count);
    let server = folder.serve(job);
    accepts(&server, 2);
    server.post("time,key,x\n3,a,3\n");
    server.process.kill();
    fs::write(folder.path("in.csv"), "time,key,x\n1,a,1\n2,a,2\n4,a,4\n").unwrap();
    let server = folder.serve(job);
    wait_until(|| folder.read("out.csv").contains("a,4,"));
    server.stop().output();
    assert_eq!(folder.read("out.csv"), folder.run("density all.csv").output());
}

const LOGGED_JOB: &str = "density --state state --checkpoint-every 1h -o out.csv";
const SEGMENT: &str = "state/log-0-0/00000000000000000000";

/// The folder of a job that was killed after ten posts, and the offsets at which the log's frames end.
fn killed_after_ten_posts() -> (Folder, Vec<usize>) {
    let folder = Folder::new();
    let server = folder.serve(LOGGED_JOB);
    for number in 0..10 {
        server.post(&format!("time,key,x\n{number},a,{number}\n"));
    }
    wait_until(|| folder.read("out.csv").contains("a,9,"));
    server.process.kill();
    let bytes = fs::read(folder.path(SEGMENT)).unwrap();
    let mut ends = Vec::new();
    for _ in 0..11 {
        let start = ends.last().copied().unwrap_or(0);
        ends.push(start + 16 + u32::from_le_bytes(*bytes[start..].first_chunk().unwrap()) as usize);
    }
    (folder, ends)
}

fn edit_segment(folder: &Folder, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(folder.path(SEGMENT)).unwrap();
    edit(&mut bytes);
    fs::write(folder.path(SEGMENT), bytes).unwrap();
}

/// Restarts the job for one more post, and returns its warnings. It must then have read so many `rows`.
#[track_caller]
fn go_on(folder: &Folder, rows: usize) -> String {
    let server = folder.serve(LOGGED_JOB);
    server.post("time,key,x\n10,a,10\n");
    let stopped = server.stop();
    stopped.says(&format!("info: {rows} rows read")).output();
    stopped.stderr.lines().filter(|line| line.contains(" warning: ")).collect()
}

#[test]
fn a_log_that_has_lost_acknowledged_posts_is_refused_until_that_is_accepted() {
    type Fault = fn(&Folder, &[usize]);
    let faults: [(Fault, &str, usize); 7] = [
        (|folder, ends| edit_segment(folder, |log| log.truncate(ends[5])), "the last 5 of the 10", 5),
        (|folder, ends| edit_segment(folder, |log| log.truncate(ends[5] + 9)), "the last 5 of the 10", 5),
        (|folder, ends| edit_segment(folder, |log| log[ends[10] - 2] ^= 1), "the last 1 of the 10", 9),
        (|folder, ends| edit_segment(folder, |log| log[ends[4] - 2] ^= 1), "at its entry 3", 3),
        (|folder, _| fs::remove_file(folder.path(SEGMENT)).unwrap(), "the last 10 of the 10", 0),
        (|folder, _| fs::remove_dir_all(folder.path("state/log-0-0")).unwrap(), "the last 10 of the 10", 0),
        (|folder, _| fs::remove_file(folder.path("state/log-0-0/identity")).unwrap(), "at its entry 0", 0),
    ];
    for (fault, problem, left) in faults {
        let (folder, ends) = killed_after_ten_posts();
        let rows = folder.read("out.csv");
        fault(&folder, &ends);
        folder.run("state state").fails_with(problem);
        folder.start(&format!("{LOGGED_JOB} --serve 0")).exit().fails_with(problem).says("--accept-loss");
        assert_eq!(folder.read("out.csv"), rows);

        folder.run("state state --accept-loss").says(problem).says("state/lost-1").output();
        assert!(folder.read("state/lost-1/output-0-out.csv").ends_with(rows.split_once('\n').unwrap().1));
        assert_eq!(go_on(&folder, left + 1), "");
    }
}

#[test]
fn the_entries_after_a_lost_segment_are_kept() {
    let (folder, ends) = killed_after_ten_posts();
    edit_segment(&folder, |log| _ = log.drain(ends[0]..ends[4]));
    fs::rename(folder.path(SEGMENT), folder.path("state/log-0-0/00000000000000000004")).unwrap();
    folder.run("state state").fails_with("has lost its entries 0 to 3");
    folder.run("state state --accept-loss").output();
    assert_eq!(go_on(&folder, 7), "");
}

#[test]
fn a_torn_entry_that_was_never_acknowledged_is_dropped_quietly() {
    let (folder, ends) = killed_after_ten_posts();
    edit_segment(&folder, |log| log.copy_within(ends[9]..ends[9] + 25, ends[10]));
    let described = folder.run("state state");
    assert_eq!((described.code, &*described.stderr), (Some(0), ""));
    assert_eq!(go_on(&folder, 11), "");
}

#[test]
fn without_a_count_the_outputs_show_the_loss_and_their_rows_are_kept() {
    let (folder, _) = killed_after_ten_posts();
    fs::remove_dir_all(folder.path("state/log-0-0")).unwrap();
    fs::remove_file(folder.path("state/count-0-0")).unwrap();
    let warning = "log-0-0 is empty or gone, and out.csv has rows from after the checkpoint";
    folder.run("state state").says(warning).output();
    assert!(go_on(&folder, 1).contains(warning));
    assert!(folder.read("state/lost-1/output-0-out.csv").contains("a,9,"));
}

#[test]
fn an_output_that_is_rotated_under_the_job_begins_again_and_is_resumed() {
    let rotations: [fn(&Folder); 2] = [
        |folder| fs::rename(folder.path("out.csv"), folder.path("old.csv")).unwrap(),
        |folder| {
            fs::copy(folder.path("out.csv"), folder.path("old.csv")).unwrap();
            fs::write(folder.path("out.csv"), "").unwrap();
        },
    ];
    for rotate in rotations {
        let folder = Folder::new().with("all.csv", "time,key,x\n1,a,1\n2,a,2\n3,a,3\n");
        let server = folder.serve(LOGGED_JOB);
        server.post("time,key,x\n1,a,1\n");
        wait_until(|| folder.read("out.csv").contains("a,1,"));
        rotate(&folder);
        server.post("time,key,x\n2,a,2\n");
        server.stop().says("warning: out.csv has been moved, deleted or truncated").output();
        let server = folder.serve(LOGGED_JOB);
        server.post("time,key,x\n3,a,3\n");
        server.stop().output();

        let (old, new) = (folder.read("old.csv"), folder.read("out.csv"));
        let (header, rows) = new.split_once('\n').unwrap();
        assert!(old.starts_with(header));
        assert_eq!(old + rows, folder.run("density all.csv").output());
    }
}
