//! However a typed job ends, it leaves no thread, open file or socket behind.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::{Duration, Instant};

use kernelflow::{
    Answers, Change, Column, ColumnKind, Estimator, Job, JobOperator, JobOutcome, JobSource, Plan, Question,
    Rows, Schema, SettingError, Settings, Status, Window, WindowSetting,
};

use super::{Background, density, density_job, fails, folder_with, source};
use crate::support::{Folder, Running, free_hosts, wait_until};

/// Set in a process that runs one test alone.
const ALONE: &str = "KERNELFLOW_TEST_ALONE";

/// Other tests share this process, so the calling test is run again in one of its own. There, the threads
/// and descriptors after `jobs` must be those before.
#[track_caller]
fn leaves_nothing(jobs: impl FnOnce()) {
    if std::env::var_os(ALONE).is_none() {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]).env(ALONE, "1");
        let outcome = Running::start(command).exit();
        assert!(outcome.output().contains("1 passed"), "{outcome:?}");
        return;
    }
    let count = |folder| std::fs::read_dir(folder).unwrap().count();
    let threads = count("/proc/self/task");
    let descriptors = count("/proc/self/fd");
    jobs();
    assert_eq!(count("/proc/self/fd"), descriptors);
    // The kernel lists a thread for a moment after it has been joined.
    let deadline = Instant::now() + Duration::from_secs(1);
    wait_until(|| count("/proc/self/task") == threads || Instant::now() > deadline);
    assert_eq!(count("/proc/self/task"), threads);
}

#[derive(Debug, clap::Args)]
struct FaultyParams {}

/// Panics at a key's hundredth record.
struct Faulty;

impl Estimator for Faulty {
    const NAME: &'static str = "faulty";
    const VERSION: u32 = 1;
    type Params = FaultyParams;
    type State = ();
    type Scratch = ();

    fn new(_: &FaultyParams, _: &Schema) -> Result<Self, SettingError> {
        Ok(Self)
    }

    fn plan(&self) -> Plan {
        Plan::new(Answers::Updates, vec![Column::new("nothing", ColumnKind::Number)])
    }

    fn start(&self) {}

    fn learn(&self, (): &mut (), window: &Window, _: Change<'_>, (): &mut ()) {
        assert!(window.len() < 100, "on purpose");
    }

    fn answer(&self, (): &(), _: &Window, _: Question<'_>, (): &mut (), rows: &mut Rows) {
        rows.push(Status::WARMING_UP, []);
    }
}

/// A webhook that answers its first request with `status`, and is gone from then on.
fn webhook(status: u16) -> (String, std::thread::JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/hook", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        // A job that is slow to start probes the address, with a connection that has no request.
        let has_request = |stream: &TcpStream| stream.peek(&mut [0; 1]).unwrap() > 0;
        let mut stream = listener.incoming().map(Result::unwrap).find(has_request).unwrap();
        write!(stream, "HTTP/1.1 {status} No\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").unwrap();
        _ = stream.read_to_end(&mut Vec::new());
    });
    (url, server)
}

#[test]
fn after_success() {
    leaves_nothing(|| {
        for workers in [1, 3] {
            let folder = folder_with(0..300);
            let job = density_job(&folder, source(&folder)).state(folder.path("state")).workers(workers);
            assert_eq!(job.run().unwrap(), JobOutcome::Finished);
        }
    });
}

#[test]
fn after_a_stop() {
    leaves_nothing(|| {
        let folder = folder_with(0..100);
        let job = density_job(&folder, source(&folder).follow()).state(folder.path("state"));
        Background::start(job.serve("0").workers(2)).until_written(&folder, 100).stop();
    });
}

#[test]
fn after_a_stop_before_the_first_record() {
    leaves_nothing(|| {
        let folder = Folder::new().with("empty.csv", "");
        let broker = TcpListener::bind("127.0.0.1:0").unwrap();
        let silent_broker = format!("mqtt://{}/topic", broker.local_addr().unwrap());
        let sources = [
            JobSource::new([""; 0]),
            JobSource::new([folder.path("empty.csv")]).follow(),
            JobSource::new([folder.path("absent.csv")]).follow(),
            JobSource::new([silent_broker]),
        ];
        for source in sources {
            let address = free_hosts(1);
            let job = Background::start(density_job(&folder, source).serve(&address));
            job.until(|| TcpStream::connect(&address).is_ok()).stop();
        }
    });
}

#[test]
fn after_bad_settings_and_unreadable_input() {
    leaves_nothing(|| {
        let folder = folder_with(0..100).with("broken.csv.gz", [0x1f, 0x8b, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
        let with_service = |job: Job| job.state(folder.path("state")).serve("0");
        let mut settings = Settings::default();
        settings.window = Some(WindowSetting::Count(0));
        let windowless = JobOperator::new::<Faulty>(FaultyParams {}, settings);
        let job = Job::new().source("in", source(&folder).follow()).operator("scores", windowless);
        fails(with_service(job), 2, "--window 0");
        for name in ["absent.csv", "broken.csv.gz"] {
            fails(with_service(density_job(&folder, JobSource::new([folder.path(name)]))), 1, name);
        }
    });
}

#[test]
fn after_a_failed_output() {
    leaves_nothing(|| {
        // The input is long enough for its reader to be waiting for credits when the output fails.
        let folder = folder_with(0..100_000);
        let job = |output: &str| {
            let operator = density().output(output);
            Job::new().source("in", source(&folder)).operator("scores", operator).serve("0").workers(2)
        };
        fails(job("/dev/full"), 1, "/dev/full");
        let (url, server) = webhook(403);
        fails(job(&url), 1, "it answered 403");
        server.join().unwrap();
    });
}

#[test]
fn after_a_panic_in_an_estimator() {
    leaves_nothing(|| {
        for workers in [1, 3] {
            let folder = folder_with(0..100_000);
            let faulty = JobOperator::new::<Faulty>(FaultyParams {}, Settings::default());
            let job = density_job(&folder, source(&folder).follow()).operator("faulty", faulty);
            fails(job.state(folder.path("state")).serve("0").workers(workers), 1, "a thread failed");
        }
    });
}
