//! A state in a real S3 server, MinIO, on loopback.

use std::net::TcpStream;
use std::process::Command;

use serde_json::json;

use crate::cluster;
use crate::support::{
    Folder, Noise, Relay, Running, Server, Weather, fleet, free_hosts, program, wait_until,
};

const JOB: &str = "density --window 300 --lateness 2";
const STATE: &str = "--state s3://plant/jobs/one";
const USER: &str = "tester";
const PASSWORD: &str = "not-a-secret";

struct Minio {
    address: String,
    /// The jobs reach the server through this.
    relay: Relay,
    _process: Running,
    _data: Folder,
}

impl Minio {
    /// A server with the bucket `plant`, or `None` if the test is to be skipped.
    fn start() -> Option<Self> {
        program("curl")?;
        let (data, address) = (Folder::new(), free_hosts(1));
        let mut command = Command::new(program("minio")?);
        command.args(["server", "--address", &address, "objects"]).current_dir(data.path(""));
        command.envs([("MINIO_ROOT_USER", USER), ("MINIO_ROOT_PASSWORD", PASSWORD)]);
        command.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")]).env("HOME", data.path(""));
        let minio =
            Self { relay: Relay::to(&address), address, _process: Running::start(command), _data: data };
        wait_until(|| TcpStream::connect(&minio.address).is_ok());
        wait_until(|| minio.request("PUT", "", "").is_some());
        Some(minio)
    }

    /// The reply to a request about the bucket, if it worked.
    fn request(&self, method: &str, path: &str, body: &str) -> Option<String> {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--fail", "--noproxy", "*", "--request", method, "--data-binary", body]);
        curl.args(["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", &format!("{USER}:{PASSWORD}")]);
        curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        let output = curl.arg(format!("http://{}/plant{path}", self.address)).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    fn objects(&self) -> Vec<String> {
        let listing = self.request("GET", "", "").unwrap();
        listing.split("<Key>").skip(1).map(|rest| rest.split('<').next().unwrap().to_owned()).collect()
    }

    fn head(&self) -> serde_json::Value {
        let text = self.request("GET", "/jobs/one/head.json", "");
        text.map_or(json!({}), |text| serde_json::from_str(&text).unwrap())
    }

    fn command(&self, folder: &Folder, arguments: &str) -> Command {
        let mut command = folder.command(arguments);
        command.envs([("AWS_ACCESS_KEY_ID", USER), ("AWS_SECRET_ACCESS_KEY", PASSWORD), ("no_proxy", "*")]);
        command.env("AWS_ENDPOINT_URL", format!("http://{}", self.relay.address));
        command.env_remove("AWS_ENDPOINT_URL_S3").env_remove("AWS_SESSION_TOKEN");
        command
    }

    fn job(&self, folder: &Folder, arguments: &str) -> Running {
        Running::start(self.command(folder, &format!("{JOB} {STATE} {arguments}")))
    }

    fn serve(&self, folder: &Folder, arguments: &str) -> Server {
        Server::of(self.job(folder, &format!("--serve 0 {arguments}"))).ready()
    }
}

/// The rows of a job that is sent these `posts`, and has no state.
fn rows_of(posts: &[String]) -> String {
    let folder = Folder::new();
    let job = folder.serve(JOB);
    for post in posts {
        job.post(post);
    }
    job.stop().output().to_owned()
}

fn posts(count: usize) -> Vec<String> {
    (0..count).map(|part| fleet(0..5, part * 40..part * 40 + 40)).collect()
}

#[test]
fn kills_and_rescaling_lose_nothing_with_no_shared_folder() {
    let Some(minio) = Minio::start() else { return };
    let (folder, mut noise) = (cluster::folder(6000), Noise::new(2));
    let expected = cluster::alone(&folder, JOB);
    let total = expected.iter().map(|row| row.len() as f64).sum::<f64>();
    let size = || (0..3).map(|process| folder.size(&format!("out-{process}.csv"))).sum::<u64>() as f64;
    let start = |inputs: &[&str], workers: usize| {
        let hosts = free_hosts(inputs.len());
        let one = |(process, inputs): (usize, &&str)| {
            let place = format!("--hosts {hosts} --process {process} --workers {workers}");
            minio.job(&folder, &format!("{inputs} {place} --checkpoint-every 1ms -o out-{process}.csv"))
        };
        Vec::from_iter(inputs.iter().enumerate().map(one))
    };
    // The pipe keeps each round from ending before its kill.
    let shares: [&[&str]; 3] =
        [&["0.csv 1.csv 2.csv -"], &["2.csv", "0.csv -", "1.csv"], &["1.csv 0.csv", "2.csv -"]];
    for (round, inputs) in [0, 1, 2, 1].map(|share| shares[share]).into_iter().enumerate() {
        let before = minio.head()["checkpoints"][0]["number"].as_u64().unwrap_or(0);
        let mut processes = start(inputs, 1 + round % 2);
        let target = total * (round as f64 + noise.uniform()) / 5.0;
        wait_until(|| {
            size() > target && (round > 1 || minio.head()["checkpoints"][0]["number"].as_u64() > Some(before))
        });
        processes.remove((noise.uniform() * inputs.len() as f64) as usize).kill();
        for process in processes {
            assert_eq!(process.exit().code, Some(75));
        }
    }
    cluster::finish(start(shares[2], 1));
    cluster::assert_same_set(cluster::written(&folder), expected);
    // The head, and two checkpoints, of which the older may be from three processes of two workers.
    let objects = minio.objects();
    assert_eq!(objects.iter().filter(|name| name.ends_with("manifest.json")).count(), 2, "{objects:?}");
    assert!(objects.len() <= 1 + 3 + 7, "{objects:?}");
}

#[test]
fn a_job_moves_to_another_machine_with_its_queries() {
    let Some(minio) = Minio::start() else { return };
    let (folder, posts) = (Folder::new(), posts(3));
    let first = minio.serve(&folder, "--local-state here -o out.csv");
    first.post(&posts[0]);
    let query = json!({"kind": "density", "at": [20.0]});
    let (kept, removed) = (first.add(&query), first.add(&query));
    wait_until(|| minio.objects().iter().filter(|name| name.contains("/queries/")).count() == 2);
    first.remove(&removed);
    let rows = first.rows(&kept);
    first.stop().output();

    let second = minio.serve(&folder, "--local-state there -o out.csv");
    assert!(!rows.is_empty() && second.rows(&kept) == rows);
    assert_eq!(second.get(&format!("/v1/queries/{removed}")).status, 404);
    second.post(&posts[1]);
    second.stop().output();

    let third = minio.serve(&folder, "--local-state here -o out.csv");
    third.post(&posts[2]);
    third.stop().says("its old logs are kept in").output();
    assert!(folder.read("out.csv") == rows_of(&posts));
    let described = Running::start(minio.command(&folder, "state s3://plant/jobs/one")).exit();
    assert!(described.output().contains("keys        5,"), "{described:?}");
}

#[test]
fn a_stalled_or_broken_store_holds_up_no_post_and_loses_none() {
    let Some(minio) = Minio::start() else { return };
    let (folder, posts) = (Folder::new(), posts(5));
    let job = "--checkpoint-every 20ms -o out.csv";
    let server = minio.serve(&folder, job);
    server.post(&posts[0]);
    minio.relay.set(Weather::Stalled);
    server.post(&posts[1]);
    wait_until(|| server.get("/healthz").json(200)["status"] == "degraded");
    minio.relay.set(Weather::Broken);
    server.post(&posts[2]);
    wait_until(|| server.get("/v1/status").json(200).to_string().contains(r#""condition":"down""#));
    server.process.kill().says("trying again");
    assert_eq!(minio.job(&folder, &format!("--serve 0 {job}")).exit().code, Some(75));

    minio.relay.set(Weather::Clear);
    let server = minio.serve(&folder, job);
    server.post(&posts[3]);
    // An idle job only renews the head, and a renewal whose reply is lost must not pass for another job's.
    wait_until(|| {
        let described = Running::start(minio.command(&folder, "state s3://plant/jobs/one")).exit();
        described.stdout.contains("800 rows read")
    });
    minio.relay.set(Weather::RepliesLost);
    wait_until(|| minio.relay.lost_replies() >= 2);
    minio.relay.set(Weather::Clear);
    server.post(&posts[4]);
    server.stop().says("it works again").output();
    assert!(folder.read("out.csv") == rows_of(&posts));
}

#[test]
fn two_jobs_never_both_publish() {
    let Some(minio) = Minio::start() else { return };
    let (here, there, posts) = (Folder::new(), Folder::new(), posts(3));
    let first = minio.serve(&here, "--checkpoint-every 1h");
    first.post(&posts[0]);
    minio.job(&there, "--serve 0").exit().fails_with("it is in use by another job");

    first.process.signal("STOP");
    let second = minio.serve(&there, "--checkpoint-every 1h");
    second.post(&posts[1]);
    second.stop().says("acknowledged after the checkpoint are lost").output();
    let head = minio.head();
    first.process.signal("TERM");
    first.process.signal("CONT");
    first.process.exit().fails_with("another job has taken it over");
    assert_eq!(minio.head(), head);
    assert_eq!(Running::start(minio.command(&there, "state s3://plant/jobs/one")).exit().stderr, "");
}

#[test]
fn a_start_that_fails_elsewhere_costs_a_crashed_job_no_post() {
    let Some(minio) = Minio::start() else { return };
    let (here, there, posts) = (Folder::new(), Folder::new(), posts(2));
    let job = "--checkpoint-every 1h -o out.csv";
    let first = minio.serve(&here, job);
    first.post(&posts[0]);
    first.process.kill();

    let other = Running::start(minio.command(&there, &format!("mixture {STATE} --serve 0")));
    other.exit().fails_with("it was saved with density");
    assert_eq!(minio.head()["is_held"], false);
    minio.job(&there, "--serve 0 -o nowhere/out.csv").exit().fails_with("nowhere");

    let again = minio.serve(&here, job);
    again.post(&posts[1]);
    again.stop().output();
    assert!(here.read("out.csv") == rows_of(&posts));
}

#[test]
fn a_cluster_that_crashed_does_not_shrink_away_from_its_logs() {
    let Some(minio) = Minio::start() else { return };
    let (folder, posts) = (Folder::new(), posts(2));
    let start = || {
        let hosts = free_hosts(2);
        let one = |process| {
            let place = format!("--hosts {hosts} --process {process} -o out-{process}.csv");
            minio.job(&folder, &format!("--serve 0 --checkpoint-every 1h {place}"))
        };
        [0, 1].map(one).map(|process| Server::of(process).ready())
    };
    let [first, second] = start();
    second.post(&posts[0]);
    second.process.kill();
    first.process.exit();
    minio.job(&folder, "--serve 0").exit().fails_with("start all 2 processes");
    let [first, second] = start();
    first.stop().output();
    second.process.exit();
    let alone = minio.serve(&folder, "-o out-0.csv");
    alone.post(&posts[1]);
    alone.stop().output();
    cluster::assert_same_set(
        cluster::written(&folder),
        rows_of(&posts).lines().skip(1).map(Into::into).collect(),
    );
}

#[test]
fn a_damaged_checkpoint_gives_way_to_the_one_before_and_a_large_one_goes_in_pieces() {
    let Some(minio) = Minio::start() else { return };
    // Each record has 40 values of 8 bytes, so the key file has more than one piece.
    let names = Vec::from_iter((0..40).map(|column| format!("x{column}"))).join(",");
    let rows = |steps: std::ops::Range<usize>| {
        let row = |step: usize| format!("{step}{}\n", format!(",{}", step % 7).repeat(40));
        format!("time,{names}\n{}", String::from_iter(steps.map(row)))
    };
    let folder = Folder::new().with("a.csv", rows(0..110_000)).with("b.csv", rows(110_000..110_010));
    let job =
        format!("monitor --time time --value {names} --window 1000000 --baseline 32 --emit last {STATE}");
    let run = |inputs: &str| Running::start(minio.command(&folder, &format!("{job} {inputs}"))).exit();
    run("a.csv").output();
    let whole = run("a.csv b.csv");
    assert!(minio.relay.has_passed("partNumber=2"));
    let newest = minio.objects().into_iter().rfind(|name| name.contains("/keys-")).unwrap();
    minio.request("PUT", &format!("/{newest}"), "damage").unwrap();
    assert_eq!(run("a.csv b.csv").says("falling back").output(), whole.output());
}

#[test]
fn a_store_that_cannot_serve_is_refused_by_name() {
    let Some(minio) = Minio::start() else { return };
    let folder = Folder::new().with("in.csv", "x\n1\n");
    let run = |state: &str, password: &str| {
        let mut command = minio.command(&folder, &format!("density in.csv --state {state}"));
        command.env("AWS_SECRET_ACCESS_KEY", password);
        Running::start(command).exit()
    };
    run("s3://absent/job", PASSWORD).fails_with("NoSuchBucket");
    run("s3://plant/job", "wrong").fails_with("SignatureDoesNotMatch");
    run("gs://plant/job", PASSWORD).fails_with("s3://BUCKET/PREFIX");
    assert!(!run("s3://user:hidden@plant/job", PASSWORD).fails_with("AWS_").stderr.contains("hidden"));
    run("state --local-state other", PASSWORD).fails_with("s3://");
}
