//! What a frame runner answers without learning.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::{FrameRunner, Session, frames_of};
use crate::engine::{KeyView, Plotted};
use crate::error::Error;
use crate::input::{SideInput, read_points};
use crate::output::FrameWriter;
use crate::record::{Results, RowHead};
use crate::{Capability, Column, JobError, Question, Rows, SettingError, plot};

impl Session {
    /// The `named` keys, which must be known, or else all.
    fn chosen(&self, named: &[String]) -> Result<Vec<String>, Error> {
        let shard = &self.runner.shard;
        if let Some(unknown) = named.iter().find(|name| !shard.has_key(name)) {
            return Err(SettingError::new("key", format!("{unknown:?}"), "no row has had this key").into());
        }
        Ok(if named.is_empty() { shard.key_names().map(str::to_owned).collect() } else { named.to_vec() })
    }

    /// A writer of rows that have these `columns`, and perhaps the values before them.
    fn writer(&self, columns: &[Column], has_values: bool) -> FrameWriter {
        let mut schema = self.runner.operator.schema().clone();
        if !has_values {
            schema.values.clear();
        }
        FrameWriter::new(&schema, columns, &self.source.types)
    }
}

/// Adds `rows` about a `key`, at the time of its newest record.
fn push_rows(writer: &mut FrameWriter, key: &KeyView<'_>, rows: Rows) {
    let mut results = Results::default();
    let head =
        RowHead { time: key.newest().unwrap_or(0), key: results.keys.push(key.name), ..RowHead::default() };
    results.heads.extend((0..rows.len() as u32).map(|row| RowHead { row, ..head }));
    results.rows = rows;
    writer.push(&results, 0..results.heads.len());
}

impl FrameRunner {
    /// The names and the types of the columns of its rows, once those of the input are known.
    pub fn columns(&self) -> Option<SchemaRef> {
        let session = self.session.as_ref()?;
        Some(session.writer(session.runner.operator.columns(), true).take().schema())
    }

    /// The name of the latest input's column that has the keys, if one alone does.
    pub fn key_column(&self) -> Option<&str> {
        self.session.as_ref()?.source.key_column()
    }

    /// Each key's present answer, from its window as it stands. `keys` chooses some; all answer if it is empty.
    pub fn ask(&mut self, keys: &[String]) -> Result<RecordBatch, JobError> {
        let session = self.session()?;
        let mut writer = session.writer(session.runner.operator.columns(), true);
        for name in session.chosen(keys)? {
            if session.runner.operator.predicts() {
                let mut key = session.runner.shard.view(&name).expect("a chosen key is known");
                let rows = key.present();
                push_rows(&mut writer, &key, rows);
            } else {
                let results = session.runner.shard.ask(&name, Question::Window);
                writer.push(&results, 0..results.heads.len());
            }
        }
        Ok(writer.take())
    }

    /// The answers at `points`, which have the columns that a file for `--at` has.
    pub fn ask_at(&mut self, keys: &[String], points: &[RecordBatch]) -> Result<RecordBatch, JobError> {
        let session = self.session()?;
        let operator = &session.runner.operator;
        let shape = operator.points().map_err(Error::from)?;
        let points = read_points(
            SideInput::Frames(&frames_of(points)?),
            shape,
            operator.schema(),
            &session.source.options,
        )?;
        operator.check_points(&points).map_err(Error::from)?;
        let mut writer = session.writer(operator.columns(), true);
        for name in session.chosen(keys)? {
            let results = session.runner.shard.ask(&name, Question::Points(&points));
            writer.push(&results, 0..results.heads.len());
        }
        Ok(writer.take())
    }

    /// The next steps of an operator that forecasts, up to any `horizon`.
    pub fn forecast(&mut self, keys: &[String], horizon: usize) -> Result<RecordBatch, JobError> {
        SettingError::within("horizon", horizon, 1..=crate::limits::HORIZON).map_err(Error::from)?;
        let session = self.session()?;
        let operator = &session.runner.operator;
        if !operator.has(Capability::Forecast) {
            return Err(Error::Refused(format!("{} does not forecast", operator.kind())).into());
        }
        let mut writer = session.writer(operator.columns(), true);
        for name in session.chosen(keys)? {
            let mut key = session.runner.shard.view(&name).expect("a chosen key is known");
            let rows = key.forecast(horizon);
            push_rows(&mut writer, &key, rows);
        }
        Ok(writer.take())
    }

    /// The weights, means and covariances of each key's mixture.
    pub fn parameters(&mut self, keys: &[String]) -> Result<RecordBatch, JobError> {
        let session = self.session()?;
        let mut writer = None;
        for name in session.chosen(keys)? {
            let found = session.runner.shard.view(&name).and_then(|mut key| key.mixture_parameters());
            let Some((columns, rows)) = found else { continue };
            let writer = writer.get_or_insert_with(|| session.writer(&columns, false));
            push_rows(writer, &session.runner.shard.view(&name).expect("a chosen key is known"), rows);
        }
        Ok(writer.ok_or_else(|| Error::Refused("no key has a mixture".into()))?.take())
    }

    /// The table of a backtest so far, or `None` if the runner gives rows instead.
    pub fn report(&mut self) -> Result<Option<RecordBatch>, JobError> {
        let session = self.session()?;
        let Some(report) = &session.report else { return Ok(None) };
        let (table, warning) = (report.table().map_err(Error::Stopped)?, report.warning());
        let mut writer = session.writer(&table.columns, false);
        let results = table.results();
        writer.push(&results, 0..results.heads.len());
        self.warnings.extend(warning);
        Ok(Some(writer.take()))
    }

    /// A frame whose column `key` has the keys, in order of first appearance.
    pub fn keys(&self) -> Option<RecordBatch> {
        self.session.as_ref().map(|session| session.rows.keys_frame(session.runner.shard.key_names()))
    }

    /// Shows `is_kept` each key in that order, and forgets those for which it is false.
    pub fn retain_keys(&mut self, is_kept: impl FnMut(&str) -> bool) {
        if let Some(session) = &mut self.session {
            session.runner.shard.retain_keys(is_kept);
        }
    }

    /// An SVG picture of these `keys`, or of the first six. Those six are drawn as `--plot` draws them. Any other, and
    /// one that has had no record since it was restored, shows its window.
    pub fn plot(&mut self, keys: &[String]) -> Result<String, JobError> {
        let session = self.session()?;
        let most = Plotted(keys.to_vec()).most().min(crate::limits::PLOTTED_KEYS);
        let chosen = session.chosen(keys)?;
        let mut figures =
            Vec::from_iter(chosen.iter().take(most).filter_map(|name| session.runner.shard.draw(name)));
        if let Some(report) = &session.report {
            report.illustrate(&mut figures);
        }
        Ok(plot::to_svg(&figures, session.runner.operator.schema().clock).map_err(Error::io("the plot"))?)
    }
}
