//! What was acknowledged survives `kill -9`, and counts once.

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
    std::fs::write(folder.path("in.csv"), "time,key,x\n1,a,1\n2,a,2\n4,a,4\n").unwrap();
    let server = folder.serve(job);
    wait_until(|| folder.read("out.csv").contains("a,4,"));
    server.stop().output();
    assert_eq!(folder.read("out.csv"), folder.run("density all.csv").output());
}
