//! `kernelflow demo`: a pipeline that is posted the sample, an hour at a time.

use std::time::{Duration, Instant};

use crate::SettingError;
use crate::console::{Console, LogFormat};
use crate::error::Error;
use crate::input::{Inbox, InputLocation, Post, Refusal};
use crate::job::{EstimatorEntry, JobPlan};
use crate::pipeline;

const SAMPLE: &str = include_str!("../../examples/data/weather.csv");

/// Hours that are given at once, so that every operator has warmed up when the page opens.
const HEAD_START_HOURS: usize = 21 * 24;

const PIPELINE: &str = r#"
    operator.watch = { kind = "monitor" }
    operator.ahead = { kind = "forecast", horizon = 24 }
    operator.regimes = { kind = "mixture", window = "21d" }
    query.alerts = { kind = "alerts" }
    query.strangest = { kind = "anomalies", limit = 3 }

    [source.weather]
    time = "time"
    key = "station"
    value = ["temp", "dewp", "humidity", "pressure"]
    wide = true
"#;

/// Replay three months of airport weather, to watch on the dashboard
#[derive(clap::Args)]
pub(super) struct DemoOptions {
    /// Serve at HOST:PORT, or at a port of 127.0.0.1; port 0 is any free one
    #[arg(long, value_name = "ADDR", default_value = "0")]
    serve: String,
    /// Hours of weather in a second
    #[arg(long, value_name = "HOURS", default_value_t = 2, allow_negative_numbers = true)]
    speed: usize,
}

impl DemoOptions {
    /// Starts to post the sample, and returns the job that is to take it.
    pub(super) fn start(self, entries: &[EstimatorEntry]) -> Result<JobPlan, Error> {
        SettingError::within("speed", self.speed, 1..=1000)?;
        let mut plan = pipeline::built_in(&format!("serve = 0\n{PIPELINE}"), entries)?;
        let inbox = Inbox::new("the sample");
        let hour = Duration::from_secs(1) / self.speed as u32;
        plan.job.serve = Some(self.serve);
        plan.job.log_format = Some(LogFormat::Plain);
        plan.sources[0].inputs.push(InputLocation::Inbox(inbox.clone()));
        std::thread::spawn(move || {
            let console = Console::new(None, false);
            match replay(&inbox, hour) {
                Ok(()) => console.note("the sample has ended; the dashboard stays until Ctrl-C"),
                Err(Refusal::Stopping) => {}
                Err(refusal) => console.warn(format_args!("the sample was refused: {refusal}")),
            }
        });
        Ok(plan)
    }
}

/// Posts the sample, so that each hour of weather takes `hour`.
fn replay(inbox: &Inbox, hour: Duration) -> Result<(), Refusal> {
    let lines = Vec::from_iter(SAMPLE.lines());
    let (header, rows) = lines.split_first().expect("the sample has a header");
    // The time is a row's first cell.
    let hours = Vec::from_iter(rows.chunk_by(|a, b| a.split(',').next() == b.split(',').next()));
    post(inbox, header, &hours[..HEAD_START_HOURS].concat())?;
    let start = Instant::now();
    for (count, rows) in (1..).zip(&hours[HEAD_START_HOURS..]) {
        std::thread::sleep((hour * count).saturating_sub(start.elapsed()));
        post(inbox, header, rows)?;
    }
    Ok(())
}

/// Posts `rows` as CSV, and waits for the receipt.
fn post(inbox: &Inbox, header: &str, rows: &[&str]) -> Result<(), Refusal> {
    let (reply, receipt) = crossbeam_channel::bounded(1);
    let body = [&[header], rows].concat().join("\n").into_bytes();
    let post = Post { body, syntax: None, idempotency_key: None, id: None };
    inbox.post(post, Box::new(move |outcome| _ = reply.send(outcome)));
    receipt.recv().unwrap_or(Err(Refusal::Stopping))?;
    Ok(())
}
