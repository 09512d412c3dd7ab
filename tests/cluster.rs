//! Several real processes on loopback.

use std::io::Write;
use std::net::TcpStream;

use crate::support::{Folder, Noise, Outcome, Relay, Running, fleet, free_hosts, wait_until};

const JOB: &str = "density --window 300 --lateness 2";
const STATE: &str = "--state state --checkpoint-every 1ms";
/// The exit code that asks a supervisor to restart.
const RESTART: Option<i32> = Some(75);

/// Three files with keys of their own.
pub fn folder(steps: usize) -> Folder {
    (0..3).fold(Folder::new(), |folder, part| {
        folder.with(&format!("{part}.csv"), fleet(part * 10..part * 10 + 10, 0..steps))
    })
}

/// Starts a process for each of `inputs`, the last one first. Each writes `out-N.csv`.
fn start(folder: &Folder, hosts: &str, job: &str, inputs: &[&str]) -> Vec<Running> {
    let one = |process: usize| {
        folder.start(&format!(
            "{job} {} --hosts {hosts} --process {process} -o out-{process}.csv",
            inputs[process]
        ))
    };
    let mut processes = Vec::from_iter((0..inputs.len()).rev().map(one));
    processes.reverse();
    processes
}

pub fn finish(mut processes: Vec<Running>) -> Vec<Outcome> {
    processes.iter_mut().for_each(Running::end_input);
    let outcomes = Vec::from_iter(processes.into_iter().map(Running::exit));
    outcomes.iter().for_each(|outcome| _ = outcome.output());
    outcomes
}

/// The rows by key, and each key's in the order written.
fn rows(texts: impl Iterator<Item = String>) -> Vec<String> {
    let mut rows: Vec<_> =
        texts.flat_map(|text| Vec::from_iter(text.lines().skip(1).map(str::to_owned))).collect();
    rows.sort_by_cached_key(|row| row.split(',').next().map(str::to_owned));
    rows
}

pub fn written(folder: &Folder) -> Vec<String> {
    let names = (0..3).map(|process| format!("out-{process}.csv"));
    rows(names.filter(|name| folder.size(name) > 0).map(|name| folder.read(&name)))
}

pub fn alone(folder: &Folder, job: &str) -> Vec<String> {
    rows([folder.run(&format!("{job} 0.csv 1.csv 2.csv")).output().to_owned()].into_iter())
}

/// A key that moves between processes has rows in several files, so only the set can be compared.
#[track_caller]
pub fn assert_same_set(mut actual: Vec<String>, mut expected: Vec<String>) {
    actual.sort_unstable();
    expected.sort_unstable();
    assert!(actual == expected, "{} rows for {}", actual.len(), expected.len());
}

#[test]
fn all_processes_together_write_the_rows_of_one() {
    for (job, inputs) in [
        (format!("{JOB} --workers 2"), &["0.csv", "1.csv 2.csv"][..]),
        ("forecast --horizon 3 --emit last".to_owned(), &["", "0.csv 2.csv", "1.csv"]),
    ] {
        let folder = folder(1500);
        let outcomes = finish(start(&folder, &free_hosts(inputs.len()), &job, inputs));
        assert!(written(&folder) == alone(&folder, &job), "{job}");
        for (process, outcome) in outcomes.iter().enumerate() {
            assert!(folder.read(&format!("out-{process}.csv")).lines().count() > 1);
            outcome.says("45000 rows read");
        }
    }
}

#[test]
fn a_process_whose_file_has_no_rows_leaves_the_columns_to_another() {
    let folder = folder(10).with("0.csv", "time,key,x\n");
    finish(start(&folder, &free_hosts(2), "density --value x", &["0.csv", "1.csv 2.csv"]));
    assert!(written(&folder) == alone(&folder, "density --value x"));
}

#[test]
fn a_live_record_is_answered_while_its_peer_is_idle() {
    let folder = folder(0);
    let mut processes = start(&folder, &free_hosts(2), "density", &["", "-"]);
    processes[1].send(&fleet(0..20, 0..3));
    wait_until(|| folder.size("out-0.csv") > 100 && folder.size("out-1.csv") > 100);
    finish(processes);
    assert_eq!(written(&folder).len(), 60);
}

#[test]
fn kills_and_rescaling_from_one_to_three_to_two_lose_nothing() {
    let (folder, mut noise) = (folder(6000), Noise::new(1));
    let (expected, job) = (alone(&folder, JOB), format!("{JOB} {STATE}"));
    let total = expected.iter().map(|row| row.len() as f64).sum::<f64>();
    let size = || (0..3).map(|process| folder.size(&format!("out-{process}.csv"))).sum::<u64>() as f64;
    // The pipe keeps each round from ending before its kill.
    let shares: [&[&str]; 3] =
        [&["0.csv 1.csv 2.csv -"], &["2.csv", "0.csv -", "1.csv"], &["1.csv 0.csv", "2.csv -"]];
    for (round, inputs) in [0, 1, 1, 2, 1, 2].map(|share| shares[share]).into_iter().enumerate() {
        let (hosts, workers) = (free_hosts(inputs.len()), 1 + round % 2);
        let generation = || std::fs::read(folder.path("state/generation")).ok();
        let (before, mut processes) =
            (generation(), start(&folder, &hosts, &format!("{job} --workers {workers}"), inputs));
        let target = total * (round as f64 + noise.uniform()) / 7.0;
        wait_until(|| generation() != before && size() > target);
        let victim = (noise.uniform() * inputs.len() as f64) as usize;
        assert_eq!(processes.remove(victim).kill().code, None);
        for outcome in processes.into_iter().map(Running::exit) {
            assert_eq!(outcome.says(&format!("process {victim} (127.0.0.1:")).code, RESTART);
        }
    }
    finish(start(&folder, &free_hosts(2), &job, shares[2]));
    assert_same_set(written(&folder), expected);
}

#[test]
fn a_kill_during_the_first_checkpoint_skips_nothing() {
    let folder = folder(2000);
    let job = format!("{JOB} {STATE}");
    let mut processes = start(&folder, &free_hosts(2), &job, &["0.csv 1.csv -", "2.csv"]);
    wait_until(|| {
        !folder.state_entries("partial").is_empty() || !folder.state_entries("checkpoint").is_empty()
    });
    processes.remove(1).kill();
    assert_eq!(processes.remove(0).exit().code, RESTART);
    // However far it got, a checkpoint that was never published is there too.
    std::fs::create_dir_all(folder.path("state/partial-00000099-0")).unwrap();
    std::fs::write(folder.path("state/partial-00000099-0/keys-0"), "torn").unwrap();
    finish(start(&folder, &free_hosts(3), &job, &["0.csv", "1.csv", "2.csv"]));
    assert_same_set(written(&folder), alone(&folder, JOB));
    assert!(folder.state_entries("partial").is_empty());
}

#[test]
fn a_signal_to_one_process_checkpoints_all() {
    let folder = folder(4000);
    let (job, inputs) = (format!("{JOB} --state state --checkpoint-every 1h"), ["0.csv 1.csv -", "2.csv"]);
    let mut processes = start(&folder, &free_hosts(2), &job, &inputs);
    wait_until(|| folder.size("out-1.csv") > 1000);
    processes[1].signal("TERM");
    processes.remove(1).exit().says("stopped by a signal").output();
    assert_eq!(processes.remove(0).exit().says("a signal to another process").code, RESTART);
    assert!(
        folder
            .run("state state")
            .output()
            .contains(&format!("out-0.csv: {} bytes", folder.size("out-0.csv")))
    );
    finish(start(&folder, &free_hosts(2), &job, &inputs));
    assert!(written(&folder) == alone(&folder, JOB));
}

#[test]
fn a_paused_peer_is_named_and_ends_when_it_wakes() {
    let folder = folder(100);
    let mut processes = start(&folder, &free_hosts(2), JOB, &["0.csv -", "1.csv"]);
    wait_until(|| folder.size("out-0.csv") > 1000);
    processes[1].signal("STOP");
    assert_eq!(processes.remove(0).exit().says("process 1 (").says("no heartbeat").code, RESTART);
    processes[0].signal("CONT");
    assert_eq!(processes.remove(0).exit().says("process 0 (").code, RESTART);
}

#[test]
fn a_peer_that_never_starts_is_named() {
    for process in [0, 1] {
        let job =
            format!("{JOB} 0.csv --hosts {} --process {process} --connect-timeout 200ms", free_hosts(2));
        assert_eq!(
            folder(10).run(&job).says(&format!("process {} (", 1 - process)).says("did not join").code,
            RESTART
        );
    }
}

#[test]
fn a_peer_with_other_settings_is_named() {
    for (other, difference) in [
        ("density --window 99", "--window 99"),
        ("density --workers 2", "--workers 2"),
        ("density --state state", "--state"),
        ("mixture", "mixture"),
    ] {
        let (folder, hosts) = (folder(10), free_hosts(2));
        let first = folder.start(&format!("density 0.csv --hosts {hosts} --process 0"));
        folder
            .run(&format!("{other} 1.csv --hosts {hosts} --process 1"))
            .fails_with("process 0 (")
            .says(difference);
        first.exit().fails_with("process 1 (").says(&format!("runs with {difference}"));
    }
}

#[test]
fn strays_and_a_wrong_secret_are_turned_away_and_stop_nothing() {
    let (folder, hosts) = (folder(300), free_hosts(2));
    let with_secret = |process: usize, secret: &str| {
        let inputs = ["0.csv -", "1.csv 2.csv"][process];
        let mut command = folder
            .command(&format!("{JOB} {inputs} --hosts {hosts} --process {process} -o out-{process}.csv"));
        command.env("KERNELFLOW_SECRET", secret);
        Running::start(command)
    };
    let stray = |bytes: &[u8]| {
        let mut stream = None;
        wait_until(|| stream.insert(TcpStream::connect(hosts.split(',').next().unwrap())).is_ok());
        _ = stream.as_ref().unwrap().as_ref().unwrap().write_all(bytes);
        stream
    };
    let first = with_secret(0, "open sesame");
    let oversized = [&b"kernelflow tls1\n"[..], &[0xff; 100]].concat();
    let _strays =
        [&b""[..], b"GET / HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n", &oversized].map(stray);
    with_secret(1, "open barley").exit().fails_with("has another KERNELFLOW_SECRET");
    with_secret(1, "").exit().fails_with("has another KERNELFLOW_SECRET");
    let second = with_secret(1, "open sesame");
    wait_until(|| folder.size("out-0.csv") > 1000);
    stray(b"too late");
    finish(vec![first, second]);
    assert!(written(&folder) == alone(&folder, JOB));
}

#[test]
fn a_cluster_that_cannot_work_is_refused() {
    let folder = folder(10);
    for (flags, message) in [
        (
            "--hosts 127.0.0.1:1,peer.invalid:1 --process 0",
            "off loopback, every process needs the same secret",
        ),
        ("--hosts 127.0.0.1,127.0.0.2 --process 0", "its own HOST:PORT"),
        ("--hosts 127.0.0.1:1,127.0.0.1:2 --process 2", "it must be from 0 to 1"),
    ] {
        let mut command = folder.command(&format!("density 0.csv {flags}"));
        command.env_remove("KERNELFLOW_SECRET");
        Running::start(command).exit().fails_with(message);
    }
    for (inputs, message) in [
        (["0.csv", "0.csv"], "0.csv is given to the processes 0 and 1"),
        (["0.csv --rejects bad.csv", "1.csv --rejects bad.csv"], "0 and 1 would both write bad.csv"),
        (["0.csv --rejects 1.csv", "1.csv"], "1.csv is one of the job's inputs"),
        (["", ""], "no process has an input"),
        (["0.csv --state one", "1.csv --state another"], "all must share one folder"),
    ] {
        for process in start(&folder, &free_hosts(2), JOB, &inputs) {
            assert_ne!(process.exit().says(message).code, Some(0));
        }
    }
}

#[test]
fn with_a_secret_nothing_can_be_read_on_the_way() {
    for secret in ["", "open sesame"] {
        let (folder, hosts) = (folder(300), free_hosts(2));
        let (first, second) = hosts.split_once(',').unwrap();
        let relay = Relay::to(first);
        let start = |process: usize, first: &str, inputs: &str| {
            let place = format!("--hosts {first},{second} --process {process}");
            let mut command = folder.command(&format!("{JOB} {inputs} {place} -o out-{process}.csv"));
            command.env("KERNELFLOW_SECRET", secret);
            Running::start(command)
        };
        finish(vec![start(0, first, "0.csv"), start(1, &relay.address, "1.csv 2.csv")]);
        assert!(written(&folder) == alone(&folder, JOB));
        assert_eq!(["density", "sensor1"].map(|text| relay.has_passed(text)), [secret.is_empty(); 2]);
    }
}
