//! `kernelflow demo`: a pipeline that is posted the sample, an hour at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::SettingError;
use crate::console::{Console, LogFormat};
use crate::error::Error;
use crate::input::{Inbox, InputLocation, Post, PostBody, Refusal};
use crate::job::{EstimatorEntry, JobPlan};
use crate::pipeline;

const SAMPLE: &str = include_str!("../../examples/data/weather.csv");

/// Hours that are given at once, so that every operator has warmed up and alerts are open when the page opens.
const HEAD_START_HOURS: usize = 22 * 24;

/// Each source is posted the same rows. Humidity has one of its own, because only its forecast has a ceiling.
/// The monitor is keener than by default, and three sensors have limits, so that an alert is open nearly all the time.
const PIPELINE: &str = r#"
    source.weather = { time = "time", key = "station", wide = true, value = ["temp", "dewp", "humidity", "pressure"] }
    source.air = { time = "time", key = "station", wide = true, value = ["temp", "dewp", "pressure"] }
    source.humidity = { time = "time", key = "station", wide = true, value = "humidity" }

    operator.watch = { from = "weather", kind = "monitor", false-alarms = 0.001, sensor = [
        "key=*/humidity bounds=0:100",
        "key=EWR/temp limits=32:90",
        "key=JFK/humidity limits=40:85",
        "key=LGA/pressure limits=1005:1025",
    ] }
    operator.ahead = { from = "air", kind = "forecast", horizon = 24, floor = -100 }
    operator.humidity-ahead = { from = "humidity", kind = "forecast", horizon = 24, floor = 0, ceiling = 100 }
    operator.regimes = { from = "weather", kind = "mixture", window = "21d" }

    query.alerts = { kind = "alerts" }
    query.strangest = { kind = "anomalies", limit = 3 }
    query.fleet = { kind = "density", operator = "regimes", group_by = "_field", grid = 128 }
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
        let hour = Duration::from_secs(1) / self.speed as u32;
        plan.job.serve = Some(self.serve);
        plan.job.log_format = Some(LogFormat::Plain);
        let mut inboxes = Vec::new();
        for source in &mut plan.sources {
            let inbox = Inbox::new(format!("the sample for {}", source.name));
            source.inputs.push(InputLocation::Inbox(inbox.clone()));
            inboxes.push(inbox);
        }
        let notice = Arc::clone(&plan.notice);
        std::thread::spawn(move || {
            let console = Console::new(None, false);
            match replay(&inboxes, hour) {
                Ok(()) => {
                    _ = notice.set(
                        "The replay has ended. Its alerts and windows stay here until the demo is stopped."
                            .into(),
                    );
                    console.note("the sample has ended; the dashboard stays until Ctrl-C");
                }
                Err(Refusal::Stopping) => {}
                Err(refusal) => console.warn(format_args!("the sample was refused: {refusal}")),
            }
        });
        Ok(plan)
    }
}

/// Posts the sample, so that each hour of weather takes `hour`.
fn replay(inboxes: &[Inbox], hour: Duration) -> Result<(), Refusal> {
    let lines = Vec::from_iter(SAMPLE.lines());
    let (header, rows) = lines.split_first().expect("the sample has a header");
    // The time is a row's first cell.
    let hours = Vec::from_iter(rows.chunk_by(|a, b| a.split(',').next() == b.split(',').next()));
    post(inboxes, header, &hours[..HEAD_START_HOURS].concat())?;
    let start = Instant::now();
    let rest = &hours[HEAD_START_HOURS..];
    let mut posted = 0;
    while posted < rest.len() {
        std::thread::sleep((hour * (posted as u32 + 1)).saturating_sub(start.elapsed()));
        // A machine that has fallen behind posts all the hours that are due at once.
        let due = (start.elapsed().div_duration_f64(hour) as usize).clamp(posted + 1, rest.len());
        post(inboxes, header, &rest[posted..due].concat())?;
        posted = due;
    }
    Ok(())
}

/// Posts `rows` as CSV to each of the `inboxes`, and waits for the receipts.
fn post(inboxes: &[Inbox], header: &str, rows: &[&str]) -> Result<(), Refusal> {
    let text = [&[header], rows].concat().join("\n");
    for inbox in inboxes {
        let (reply, receipt) = crossbeam_channel::bounded(1);
        let post =
            Post { body: PostBody::Text(text.clone().into_bytes(), None), idempotency_key: None, id: None };
        inbox.post(post, Box::new(move |outcome| _ = reply.send(outcome)));
        receipt.recv().unwrap_or(Err(Refusal::Stopping))?;
    }
    Ok(())
}
