//! Typed jobs, which run inside the test's own process.

#[cfg(target_os = "linux")]
mod threads;

use std::fs::File;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::thread::JoinHandle;
use std::time::Duration;

use kernelflow::{
    Density, Forecast, ForecastParams, Job, JobError, JobOperator, JobOutcome, JobSource, Monitor, Settings,
    StopHandle, WindowSetting,
};

use crate::support::{Folder, free_hosts, wait_until};

const HEADER: &str = "t,k,v\n";

/// Two keys' rows at each of the `steps`.
fn rows(steps: Range<usize>) -> String {
    let value = |step: usize, period: f64| (step as f64 / period).sin() + (step * 7919 % 101) as f64 / 500.0;
    steps.map(|step| format!("{step},a,{}\n{step},b,{}\n", value(step, 5.0), value(step, 9.0))).collect()
}

fn folder_with(steps: Range<usize>) -> Folder {
    Folder::new().with("in.csv", HEADER.to_owned() + &rows(steps))
}

fn append(folder: &Folder, steps: Range<usize>) {
    let mut file = File::options().append(true).open(folder.path("in.csv")).unwrap();
    file.write_all(rows(steps).as_bytes()).unwrap();
}

fn source(folder: &Folder) -> JobSource {
    JobSource::new([folder.path("in.csv")]).time("t").key("k").values(["v"])
}

fn density() -> JobOperator {
    JobOperator::new::<Density>(Default::default(), Settings::default())
}

/// A job that writes the density of `source` to `out.csv`.
fn density_job(folder: &Folder, source: JobSource) -> Job {
    Job::new().source("in", source).operator("scores", density().output(folder.path("out.csv")))
}

/// What the command writes for the same job, on a file of these `steps`.
fn unbroken(steps: Range<usize>) -> String {
    folder_with(steps).run("density in.csv --time t --key k --value v").output().to_owned()
}

/// A job that runs on a thread of the test.
struct Background {
    stop: StopHandle,
    thread: JoinHandle<Result<JobOutcome, JobError>>,
}

impl Background {
    fn start(job: Job) -> Self {
        Self { stop: job.stop_handle(), thread: std::thread::spawn(move || job.run()) }
    }

    #[track_caller]
    fn until(self, mut condition: impl FnMut() -> bool) -> Self {
        wait_until(|| self.thread.is_finished() || condition());
        assert!(!self.thread.is_finished(), "the job ended with {:?}", self.thread.join());
        self
    }

    /// Waits until `out.csv` has both keys' rows for so many `steps`.
    #[track_caller]
    fn until_written(self, folder: &Folder, steps: usize) -> Self {
        self.until(|| folder.size("out.csv") > 0 && folder.read("out.csv").lines().count() == 1 + 2 * steps)
    }

    #[track_caller]
    fn stop(self) {
        self.stop.stop();
        wait_until(|| self.thread.is_finished());
        assert_eq!(self.thread.join().unwrap().unwrap(), JobOutcome::Stopped);
    }
}

#[track_caller]
fn fails(job: Job, exit_code: u8, text: &str) {
    let error = job.run().unwrap_err();
    assert!(error.to_string().contains(text), "{text:?} is not in: {error}");
    assert_eq!(error.exit_code(), exit_code, "{error}");
}

#[test]
fn a_typed_job_gives_the_same_bytes_as_the_command() {
    let folder = folder_with(0..300);
    let mut params = ForecastParams::default();
    params.order = Some(3);
    let mut settings = Settings::default();
    settings.window = Some(WindowSetting::Count(64));
    let mut forecast = JobOperator::new::<Forecast>(params, settings);
    let extensions = ["csv", "jsonl", "parquet"];
    for extension in extensions {
        forecast = forecast.output(folder.path(&format!("typed.{extension}")));
    }
    let job = Job::new().source("in", source(&folder)).operator("forecast", forecast).workers(3);
    assert_eq!(job.run().unwrap(), JobOutcome::Finished);

    for extension in extensions {
        let flags = "--order 3 --window 64 --time t --key k --value v";
        folder.run(&format!("forecast in.csv {flags} -o command.{extension}")).output();
        let bytes = |name| std::fs::read(folder.path(&format!("{name}.{extension}"))).unwrap();
        assert!(bytes("typed") == bytes("command"), "the {extension} files differ");
    }
    assert_eq!(folder.read("typed.csv").lines().count(), 601);
}

#[test]
fn a_state_folder_passes_between_a_typed_job_and_a_pipeline_file() {
    let pipeline = r#"
        source.in = { input = "in.csv", time = "t", key = "k", value = ["v"] }
        operator.scores = { kind = "density" }
        operator.watch = { kind = "monitor", from = "scores", value = ["log_density"] }
        sink.first = { from = "scores", output = "out.csv" }
        sink.second = { from = "watch", output = "watch.csv" }
    "#;
    let folder = folder_with(0..100).with("job.toml", pipeline);
    let run_typed = || {
        let monitor = JobOperator::new::<Monitor>(Default::default(), Settings::default());
        let watch = monitor.reads("scores").values(["log_density"]).output(folder.path("watch.csv"));
        let job = density_job(&folder, source(&folder)).operator("watch", watch).state(folder.path("state"));
        assert_eq!(job.run().unwrap(), JobOutcome::Finished);
    };
    run_typed();
    append(&folder, 100..200);
    folder.run("run job.toml --state state").says("going on from line 202").output();
    append(&folder, 200..300);
    run_typed();

    let whole = folder_with(0..300).with("job.toml", pipeline);
    whole.run("run job.toml").output();
    assert_eq!(folder.read("out.csv"), whole.read("out.csv"));
    assert_eq!(folder.read("watch.csv"), whole.read("watch.csv"));
}

#[test]
fn a_followed_file_is_stopped_by_the_handle_and_resumed_by_a_second_job() {
    let folder = folder_with(0..100);
    let address = free_hosts(1);
    let start = || {
        let job = density_job(&folder, source(&folder).follow()).state(folder.path("state")).serve(&address);
        Background::start(job.checkpoint_every(Duration::from_secs(3600)).workers(2))
    };
    let job = start().until_written(&folder, 100);
    let _idle_client = TcpStream::connect(&address).unwrap();
    append(&folder, 100..150);
    job.until_written(&folder, 150).stop();
    // A process that another test is starting may hold a copy of the socket for a moment.
    wait_until(|| TcpStream::connect(&address).is_err());
    // Only the stop can have saved these rows.
    assert!(folder.run("state state").output().contains("300 rows read"));

    append(&folder, 150..300);
    start().until_written(&folder, 300).stop();
    assert_eq!(folder.read("out.csv"), unbroken(0..300));
}

#[test]
fn a_stop_may_come_before_the_run() {
    let folder = folder_with(0..100);
    let job = || density_job(&folder, source(&folder)).state(folder.path("state"));
    let stopped = job();
    stopped.stop_handle().stop();
    assert_eq!(stopped.run().unwrap(), JobOutcome::Stopped);
    assert_eq!(job().run().unwrap(), JobOutcome::Finished);
    assert_eq!(folder.read("out.csv"), unbroken(0..100));
}

#[test]
fn mistakes_in_the_description_come_back_as_values() {
    let folder = folder_with(0..10);
    let job = || density_job(&folder, source(&folder));
    fails(Job::new(), 2, "needs a source and an operator");
    fails(job().operator("in", density()), 2, "two sources or operators are called \"in\"");
    fails(job().operator("more", density().reads("more")), 2, "no source or earlier operator");
    fails(job().source("other", source(&folder)), 2, "\"scores\" must name the source");
    let two_sources = Job::new().source("a", source(&folder)).source("b", source(&folder));
    fails(two_sources.operator("scores", density().reads("a")), 2, "no operator reads the source \"b\"");
    fails(density_job(&folder, JobSource::new([""; 0])), 2, "needs an input");
    fails(density_job(&folder, JobSource::new(["-"])), 2, "cannot read a pipe");
    fails(job().operator("more", density().output("-")), 2, "writes to files and URLs");
    fails(job().operator("more", density().output(folder.path("in.csv"))), 2, "it is also an input");
    fails(job().workers(0), 2, "--workers 0");
    fails(job().checkpoint_every(Duration::from_secs(1)), 2, "need a state folder");
    fails(job().state(folder.path("state")).checkpoint_every(Duration::ZERO), 2, "--checkpoint-every 0");
    fails(density_job(&folder, source(&folder).time("clock")), 2, "clock");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    fails(job().serve(taken.local_addr().unwrap().to_string()), 2, "--serve");
    assert!(!folder.path("out.csv").exists());
}
