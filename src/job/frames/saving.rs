//! A frame runner as bytes: a line of JSON about its input, its report's sums, and then what [`Runner::save`] writes.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{FrameRunner, Session};
use crate::error::Error;
use crate::input::{FrameSource, ResolvedColumns, zone};
use crate::record::{FrameTypes, zone_name};
use crate::state::FORMAT;
use crate::{JobError, RestoreError, Runner};

/// These names are in users' files, so a new field needs a default.
#[derive(Serialize, Deserialize)]
struct Heading {
    format: u32,
    columns: ResolvedColumns,
    timezone: Option<String>,
    /// The types of the key and the time, as Arrow prints them.
    key_type: Option<String>,
    time_type: Option<String>,
    report_bytes: usize,
    report_xxh3: u64,
}

impl FrameRunner {
    /// Everything that it has learned, which every later version can restore. Results that have not been taken are left out.
    pub fn save(&self) -> Vec<u8> {
        let Some(Session { source, runner, report, .. }) = &self.session else { return Vec::new() };
        let report = report.as_ref().map_or(Vec::new(), |report| report.save());
        let heading = Heading {
            format: FORMAT,
            columns: source.columns.clone(),
            timezone: source.options.timezone.as_ref().map(|zone| zone_name(zone).unwrap_or("UTC".into())),
            key_type: source.types.key.as_ref().map(ToString::to_string),
            time_type: source.types.time.as_ref().map(ToString::to_string),
            report_bytes: report.len(),
            report_xxh3: xxh3_64(&report),
        };
        let heading = serde_json::to_vec(&heading).expect("a heading is plain data");
        [heading, vec![b'\n'], report, runner.save()].concat()
    }

    /// Goes on from what [`save`](Self::save) wrote, in place of all that it has learned. Its options may differ only as
    /// [`Runner::restore`] allows.
    pub fn restore(&mut self, bytes: &[u8]) -> Result<(), JobError> {
        if bytes.is_empty() {
            self.session = None;
            return Ok(());
        }
        let refuse = |error: RestoreError| Error::Refused(error.to_string());
        let damaged = || refuse(RestoreError::Damaged);
        let (heading, rest) = bytes.split_at(memchr::memchr(b'\n', bytes).ok_or_else(damaged)? + 1);
        let heading: Heading = serde_json::from_slice(heading).map_err(|_| damaged())?;
        if heading.format > FORMAT {
            let problem =
                format!("a later version of kernelflow saved this state, in format {}", heading.format);
            return Err(Error::Refused(problem).into());
        }
        let (sums, keys) = rest.split_at_checked(heading.report_bytes).ok_or_else(damaged)?;
        if xxh3_64(sums) != heading.report_xxh3 {
            return Err(damaged().into());
        }
        let parse = |text: Option<String>| text.and_then(|text| text.parse().ok());
        let types = FrameTypes { key: parse(heading.key_type), time: parse(heading.time_type) };
        let mut session = self.resume(heading.columns, heading.timezone.as_deref(), types)?;
        session.runner = Runner::restore(&session.runner.operator, keys).map_err(refuse)?;
        if let Some(report) = session.report.as_mut().filter(|_| !sums.is_empty()) {
            report.load(sums).map_err(|_| damaged())?;
        }
        self.session = Some(session);
        Ok(())
    }

    /// A session without keys, on `columns` that were settled in this `timezone`.
    pub(super) fn resume(
        &self,
        columns: ResolvedColumns,
        timezone: Option<&str>,
        types: FrameTypes,
    ) -> Result<Session, Error> {
        let mut options = self.input.clone();
        let saved = timezone.map(zone).transpose().map_err(|problem| Error::Refused(problem.into()))?;
        if let Some(given) = &options.timezone
            && zone_name(given) != saved.as_ref().and_then(zone_name)
        {
            return Err(Error::Refused(format!(
                "the state was saved with --timezone {}",
                timezone.unwrap_or("UTC")
            )));
        }
        options.timezone = options.timezone.or(saved);
        Session::new(&self.plan, FrameSource::new(options, columns, types), &self.job)
    }
}
