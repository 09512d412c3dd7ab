//! Tests of a whole job that takes posts.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use super::backtest::NoReport;
use super::entry::Entry;
use super::run::run;
use crate::Forecast;
use crate::alarm::Alarm;
use crate::cluster::Membership;
use crate::flags::Flags;
use crate::input::{Console, Inbox, Post, Receipt, Refusal, Source};

struct Job {
    inbox: Inbox,
    halt: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Job {
    fn start(folder: &Path, more: &[&str]) -> Self {
        let (entry, inbox) = (Entry::new::<Forecast, NoReport>(), Inbox::new("posts"));
        let paths = [("--state", "state"), ("--output", "out.csv")]
            .map(|(flag, name)| format!("{flag}={}", folder.join(name).display()));
        let arguments = ["forecast", "-", "--checkpoint-every=1h", &paths[0], &paths[1]];
        let mut pipeline =
            entry.pipeline(&entry.command(true).get_matches_from([&arguments, more].concat())).unwrap();
        pipeline.sources[0].inputs = vec![Source::Inbox(inbox.clone())];
        fs::create_dir_all(folder.join("state")).unwrap();
        let halt = Arc::clone(&pipeline.halt);
        let thread = std::thread::spawn(move || {
            let (alarm, _outcomes) = Alarm::new();
            let cluster =
                Membership::new(Vec::new(), 0, Duration::ZERO).unwrap().join("", Flags::default(), &alarm);
            assert!(
                !run(&pipeline, &Arc::new(cluster.unwrap()), &Console::new(&[], true), &alarm, || {})
                    .unwrap()
            );
        });
        Self { inbox, halt, thread }
    }

    fn post(&self, body: &str, key: Option<&str>) -> Result<Receipt, Refusal> {
        let (sender, reply) = crossbeam_channel::bounded(1);
        let post = Post { body: body.into(), syntax: None, idempotency_key: key.map(str::to_owned) };
        self.inbox.post(post, Box::new(move |outcome| sender.send(outcome).unwrap()));
        reply.recv_timeout(Duration::from_secs(60)).unwrap()
    }

    /// The keys and times of its rows.
    fn stop(self, folder: &Path) -> Vec<String> {
        self.halt.store(true, Relaxed);
        self.thread.join().unwrap();
        let rows = fs::read_to_string(folder.join("out.csv")).unwrap();
        rows.lines().skip(1).map(|row| Vec::from_iter(row.split(',').take(2)).join("@")).collect()
    }
}

fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        return fs::copy(from, to).map(drop).unwrap();
    }
    fs::create_dir_all(to).unwrap();
    fs::read_dir(from).unwrap().flatten().for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())));
}

#[test]
fn a_post_that_the_job_cannot_start_from_is_refused_and_a_bad_line_costs_no_good_one() {
    let folder = tempfile::tempdir().unwrap();
    let job = Job::start(folder.path(), &["--window", "1h", "--max-keys", "2"]);
    assert!(matches!(job.post("hello", None), Err(Refusal::Unreadable(_))));
    assert!(matches!(job.post("key,time,a,b\nx,2026-01-01,1,2\n", None), Err(Refusal::Unreadable(_))));
    let receipt = job
        .post("key,time,v\nx,2026-01-01,1\nx,2026-01-02,1.2.3\ny,2026-01-02,3\nx,2026-01-03,3\n", None)
        .unwrap();
    assert_eq!((receipt.accepted, receipt.rejected, receipt.bad_lines[0].line), (3, 1, 3));
    assert_eq!(job.post(r#"{"key":"one too many","time":"2026-01-04","v":4}"#, None).unwrap().accepted, 1);
    assert_eq!(job.post(r#"{"key":"y","time":"2026-01-03","v":4}"#, None).unwrap().accepted, 1);
    let days = Vec::from_iter(job.stop(folder.path()).iter().map(|row| row[..12].to_owned()));
    assert_eq!(days, ["x@2026-01-01", "y@2026-01-02", "x@2026-01-03", "y@2026-01-03"]);
}

#[test]
fn an_acknowledged_post_outlasts_a_crash_and_counts_once() {
    let folder = tempfile::tempdir().unwrap();
    let [state, crashed] = ["state", "crashed"].map(|name| folder.path().join(name));
    let job = Job::start(folder.path(), &[]);
    let body = "key,time,v\nx,1,1\nx,2,2\n";
    assert!(!job.post(body, Some("first")).unwrap().duplicate);
    assert!(job.post(body, Some("first")).unwrap().duplicate);
    copy(&state, &crashed);
    job.stop(folder.path());
    fs::remove_dir_all(&state).unwrap();
    fs::rename(crashed, state).unwrap();

    let job = Job::start(folder.path(), &[]);
    assert!(job.post(body, Some("first")).unwrap().duplicate);
    assert!(!job.post("key,time,v\nx,3,3\n", Some("second")).unwrap().duplicate);
    assert_eq!(job.stop(folder.path()), ["x@1", "x@2", "x@3"]);
}
