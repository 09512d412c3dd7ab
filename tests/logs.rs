//! What a job logs and where, and what ends it.

use std::io::Write;
use std::process::Command;
use std::sync::{Arc, Mutex};

use kernelflow::{Density, Job, JobOperator, JobSource, Settings};
use serde_json::Value;

use crate::support::{Folder, Server, run, wait_until};

const ROWS: &str = "time,x\n1,1\n2,oops\n3,2\n4,4\n5,3\n";

#[test]
fn a_long_running_job_dates_every_line_and_outlives_a_hangup() {
    let folder = Folder::new();
    let mut command = folder.command("density --value x --serve 0");
    command.env("KERNELFLOW_TOKEN", "");
    let server = Server::start(command).ready();
    server.process.signal("HUP");
    wait_until(|| server.process.said().contains("SIGHUP is ignored"));
    assert_eq!(server.post(ROWS)["accepted"], 4);
    let outcome = server.stop();
    outcome.says(" warning: KERNELFLOW_TOKEN is empty").says(" info:   1 bad_value").output();
    for line in outcome.stderr.lines() {
        let (time, rest) = line.split_once(' ').unwrap();
        assert!(
            time.parse::<jiff::Timestamp>().is_ok()
                && (rest.starts_with("info: ") || rest.starts_with("warning: ")),
            "{line}"
        );
    }
}

#[test]
fn a_log_in_json_has_an_object_for_each_message_and_for_the_failure() {
    let levels = |arguments: &str| {
        let outcome = run(&format!("density --value x --log-format json {arguments}"), ROWS);
        let level = |line: &str| {
            let entry: Value = serde_json::from_str(line).unwrap();
            assert!(
                entry["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok()
                    && entry["message"].is_string()
            );
            entry["level"].as_str().unwrap().to_owned()
        };
        Vec::from_iter(outcome.stderr.lines().map(level))
    };
    assert_eq!(levels(""), ["info", "info"]);
    assert_eq!(levels("--strict"), ["info", "error"]);
    assert_eq!(levels("--workers 0"), ["error"]);
    assert!(levels("--quiet").is_empty());
    assert!(run("density --value x", ROWS).stderr.starts_with("in.csv: "));
}

#[derive(Clone, Default)]
struct Captured(Arc<Mutex<Vec<u8>>>);

impl Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_program_gets_its_jobs_messages_through_tracing() {
    let folder = Folder::new().with("in.csv", ROWS);
    let scores =
        JobOperator::new::<Density>(Default::default(), Settings::default()).output(folder.path("out.csv"));
    let job = Job::new()
        .source("in", JobSource::new([folder.path("in.csv")]).values(["x"]))
        .operator("scores", scores);
    let captured = Captured::default();
    let writer = captured.clone();
    let subscriber = tracing_subscriber::fmt().with_writer(move || writer.clone()).finish();
    // A byte of memory leaves room for no key.
    tracing::subscriber::with_default(subscriber, || job.memory(1).run().unwrap_err());
    let log = String::from_utf8(captured.0.lock().unwrap().clone()).unwrap();
    assert!(
        log.contains("INFO kernelflow: 5 rows read")
            && log.contains("WARN kernelflow: the records of some new keys"),
        "{log}"
    );
}

#[test]
fn only_the_closed_pipe_of_the_only_output_is_a_success() {
    let rows = (0..100_000)
        .map(|step| if step % 3 == 2 { format!("{step},oops\n") } else { format!("{step},{}\n", step % 7) });
    let operator =
        "[source.in]\ninput = 'in.csv'\nvalue = 'x'\n[operator.scores]\nkind = 'density'\nwindow = 4\n";
    let folder = Folder::new()
        .with("in.csv", "time,x\n".to_owned() + &String::from_iter(rows))
        .with("two.toml", format!("{operator}[sink.a]\noutput = '-'\n[sink.b]\noutput = 'all.csv'\n"));
    let code = |script: &str| {
        let mut command = Command::new("bash");
        command
            .args(["-o", "pipefail", "-c", script, env!("CARGO_BIN_EXE_kernelflow")])
            .current_dir(folder.path(""));
        command.output().unwrap().status.code()
    };
    let job = r#""$0" density --value x --window 4 in.csv"#;
    assert_eq!(code(&format!("{job} --rejects rejects.csv | head -1")), Some(0));
    assert_eq!(code(&format!("{job} -o >(head -1)")), Some(0));
    assert_eq!(code(&format!("{job} -o part.csv --rejects >(head -1)")), Some(1));
    assert_eq!(code(r#""$0" run two.toml | head -1"#), Some(1));
}
