//! Real processes, killed and signalled, end with the output of one that was left alone.

use std::io::Write;
use std::ops::Range;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::support::{Folder, Noise, fleet, wait_until};

const STATE: &str = "--state state --checkpoint-every 1ms";

/// A long remark on each row makes an epoch short, so that many checkpoints fall within a run.
fn wordy(keys: Range<usize>, steps: Range<usize>) -> String {
    let remark = format!(",{}\n", "all is well ".repeat(40));
    fleet(keys, steps).replace('\n', &remark).replacen(&remark, ",comment\n", 1)
}

/// Kills `job` again and again: as it starts, as it writes, and as it takes a checkpoint.
fn survives_kills(folder: &Folder, job: &str, extension: &str, seed: u64) {
    let (whole, out) = (format!("whole.{extension}"), format!("out.{extension}"));
    let alone = folder.run(&format!("{job} -o {whole} --rejects whole.rejects"));
    let (size, mut noise, mut resumed_midway) = (folder.size(&whole) as f64, Noise::new(seed), 0);
    let command =
        |workers: usize| format!("{job} -o {out} --rejects out.rejects {STATE} --workers {workers}");
    for round in 0..12 {
        let mut process = folder.start(&command(1 + (noise.uniform() * 4.0) as usize));
        let target = size * (f64::from(round) + noise.uniform()) / 12.0;
        if round % 3 == 2 {
            std::thread::sleep(Duration::from_secs_f64(0.03 * noise.uniform()));
        } else {
            let is_saving = || round % 3 == 0 || !folder.state_entries("partial").is_empty();
            wait_until(|| process.has_exited() || (folder.size(&out) as f64 > target && is_saving()));
        }
        let outcome = process.kill();
        assert!(matches!(outcome.code, None | Some(0)), "{outcome:?}");
        resumed_midway += usize::from(outcome.stderr.contains("going on from line"));
    }
    let last = folder.run(&command(2));
    assert_eq!((alone.code, last.code), (Some(0), Some(0)), "{}", last.stderr);
    assert!(resumed_midway > 0, "no kill interrupted {job}");
    assert!(folder.rows(&out) == folder.rows(&whole), "{job}");
    assert!(folder.read("out.rejects") == folder.read("whole.rejects"), "{job}");
    assert!(folder.state_entries("checkpoint").len() <= 2 && folder.state_entries("partial").is_empty());
    let counts = alone.stderr.lines().find(|line| line.contains("rows read")).unwrap();
    assert!(folder.run("state state").output().contains(counts), "{counts}");
}

#[test]
fn kills_change_no_byte_of_a_forecast() {
    let folder = Folder::new().with("in.csv", wordy(0..30, 0..400));
    survives_kills(&folder, "forecast in.csv --horizon 12 --window 100 --lateness 3", "csv", 1);
}

#[test]
fn kills_change_no_byte_of_alerts_from_several_files() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(wordy(0..30, 500..1000).as_bytes()).unwrap();
    let folder = Folder::new().with("a.csv", wordy(0..25, 0..500)).with("b.gz", gzip.finish().unwrap());
    survives_kills(&folder, "monitor a.csv b.gz --window 200 --silent-after 2", "jsonl", 2);
}

#[test]
fn kills_change_no_row_of_parquet() {
    let folder = Folder::new().with("in.csv", wordy(0..30, 0..1000));
    survives_kills(&folder, "mixture in.csv --components 2 --window 64 --resample 2", "parquet", 3);
}

#[test]
fn kills_change_no_byte_of_sorted_or_reversed_files() {
    let folder = Folder::new().with("a.csv", fleet(0..30, 1500..3000)).with("b.csv", fleet(0..30, 0..1500));
    survives_kills(&folder, "density a.csv b.csv --sort --window 500", "csv", 4);
    let text = fleet(0..30, 0..3000);
    let reversed = Vec::from_iter(text.lines().take(1).chain(text.lines().rev().take(90_000))).join("\n");
    survives_kills(&Folder::new().with("in.csv", reversed), "density in.csv --window 500", "csv", 5);
}

#[test]
fn kills_change_no_byte_of_the_last_rows() {
    let folder = Folder::new().with("in.csv", fleet(0..400, 0..100));
    let job = "density in.csv --grid 300";
    folder.run(&format!("{job} -o whole.csv")).output();
    let mut process = folder.start(&format!("{job} -o out.csv {STATE} --workers 3"));
    wait_until(|| process.has_exited() || folder.size("out.csv") > 100_000);
    process.kill();
    for _ in 0..2 {
        folder.run(&format!("{job} -o out.csv {STATE}")).output();
        assert!(folder.read("out.csv") == folder.read("whole.csv"));
    }
}

#[test]
fn a_signal_takes_a_checkpoint_and_releases_nothing() {
    let folder = Folder::new().with("in.csv", wordy(0..20, 0..1500));
    let job = "density in.csv - --lateness 50 --window 200";
    folder.run(&format!("{job} -o whole.csv")).output();
    let command = format!("{job} -o out.csv --state state --checkpoint-every 1h");
    for (signal, size) in [("INT", 1000), ("TERM", folder.size("whole.csv") / 2)] {
        let process = folder.start(&command);
        wait_until(|| folder.path("state/running").exists() && folder.size("out.csv") > size);
        process.signal(signal);
        process.exit().says("stopped by a signal").output();
        // The file ends exactly where the checkpoint says, short of the records that are held.
        let described = folder.run("state state");
        assert!(described.output().contains(&format!("out.csv: {} bytes", folder.size("out.csv"))));
        assert!(folder.size("out.csv") < folder.size("whole.csv"));
    }
    folder.run(&command).output();
    assert!(folder.read("out.csv") == folder.read("whole.csv"));
}

#[test]
fn a_second_signal_ends_a_job_whose_sink_has_stalled() {
    let folder = Folder::new().with("in.csv", fleet(0..20, 0..1000));
    let mut command = folder.command("density in.csv --state state -q");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| !folder.state_entries("checkpoint").is_empty());
    let mut first_rows = [0; 1000];
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut first_rows).unwrap();
    wait_until(|| {
        Command::new("sh").args(["-c", &format!("kill {}; sleep 0.2", child.id())]).status().unwrap();
        child.try_wait().unwrap().is_some()
    });
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn a_signal_keeps_what_was_taken_from_a_pipe() {
    let (first, second) = (fleet(0..3, 0..100), fleet(0..3, 100..200));
    let folder = Folder::new().with("a.csv", &first).with("b.csv", &second);
    let job = "density -o out.csv --state state --checkpoint-every 1h";
    let mut process = folder.start(job);
    process.send(&first);
    wait_until(|| folder.size("out.csv") > 1000);
    process.signal("TERM");
    process.exit().output();
    let mut process = folder.start(job);
    process.send(&second);
    process.finish().output();
    assert_eq!(folder.read("out.csv"), folder.run("density a.csv b.csv").output());
}

#[test]
fn an_open_alert_and_a_pending_silence_outlast_a_kill() {
    let mut noise = Noise::new(6);
    let mut rows = |key: &str, times: std::ops::Range<u32>, level: f64| -> String {
        times.map(|time| format!("{time},{key},{}\n", level + noise.normal())).collect()
    };
    let history = rows("a", 0..300, 20.0) + &rows("a", 300..301, 80.0) + &rows("b", 0..300, 20.0);
    let folder = Folder::new().with("in.csv", format!("time,key,x\n{history}"));
    let job = format!("monitor in.csv - --events-only --silent-after 5s -o out.csv {STATE}");
    let process = folder.start(&job);
    folder.await_checkpoint("read to its end");
    process.kill();

    // No record comes for `b` after the restart, and `a` returns to normal.
    let mut process = folder.start(&job);
    process.send(&format!("time,key,x\n{}", rows("a", 301..600, 20.0)));
    wait_until(|| folder.read("out.csv").contains("\nb,"));
    process.finish().output();
    let events = |key: &str| -> Vec<(String, String)> {
        let rows = csv::Reader::from_path(folder.path("out.csv")).unwrap().into_records().flatten();
        rows.filter(|row| &row[0] == key).map(|row| (row[5].to_owned(), row[7].to_owned())).collect()
    };
    let event = |name: &str| (name.to_owned(), "1".to_owned());
    assert_eq!(events("a")[..2], [event("open"), event("close")]);
    assert_eq!(events("b"), [event("open")]);
    assert!(folder.read("out.csv").contains("silent"));
}

#[test]
fn a_full_disk_leaves_the_last_checkpoint() {
    let folder = Folder::new().with("a.csv", fleet(0..2, 0..50)).with("b.csv", fleet(0..200, 50..300));
    let job = "density --emit last --state state";
    folder.run(&format!("{job} a.csv")).output();
    // No file may grow past 100 blocks, and a write that would fails.
    let script = format!("trap '' XFSZ; ulimit -f 100; exec \"$0\" {job} b.csv");
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_kernelflow")]).current_dir(folder.path(""));
    crate::support::Running::start(command).finish().fails_with("the state folder state");
    let described = folder.run("state state").stdout;
    assert!(described.contains("keys        2, in") && described.contains("b.csv: not read"), "{described}");
    assert!(folder.state_entries("partial").is_empty());
    let resumed = folder.run(&format!("{job} b.csv"));
    assert_eq!(resumed.output(), folder.run("density --emit last a.csv b.csv").output());
}
