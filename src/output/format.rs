//! The columns of the output, and rows as text.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek};
use std::sync::Arc;

use jiff::tz::TimeZone;
use serde_json::json;

use super::cells::id_text;
use super::id::result_id;
use super::line_protocol::{self, write_point};
use super::remote::ResumedAlerts;
use super::remote_write::SeriesFormat;
use super::text::{CellCache, write_csv, write_json};
use crate::engine::Shard;
use crate::record::{Results, write_local_date, write_number, write_reading, write_time};
use crate::{Alert, Cell, Clock, Column, ColumnKind, Schema};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum OutputFormat {
    #[default]
    Csv,
    Jsonl,
    Parquet,
    LineProtocol,
    RemoteWrite,
}

/// How one sink wants its rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Style<'a> {
    pub(crate) kind: OutputFormat,
    /// The name of the operator.
    pub(crate) operator: &'a str,
    /// CSV text is written as it is, even if a spreadsheet would run it.
    pub(crate) raw_text: bool,
    /// Dates in text are written in the schema's zone.
    pub(crate) local_times: bool,
    /// Dates in Parquet are cut to microseconds.
    pub(crate) microseconds: bool,
    /// Rows have a `result_id`.
    pub(crate) ids: bool,
    /// The sink sends open alerts again and again, so it must hear of those in a checkpoint.
    pub(crate) renews: bool,
}

impl Style<'_> {
    /// All the columns of the output. A value whose name is taken, in any case of letters, gains `value_`.
    pub(super) fn columns(&self, schema: &Schema, own: &[Column]) -> Vec<Column> {
        let mut columns = vec![Column::new("key", ColumnKind::Text), Column::new("time", ColumnKind::Time)];
        let mut trailing = own.to_vec();
        if self.ids {
            trailing.push(Column::new("result_id", ColumnKind::Text));
        }
        trailing.push(Column::new("status", ColumnKind::Text));

        let mut taken: HashSet<String> =
            columns.iter().chain(&trailing).map(|column| column.name.to_lowercase()).collect();
        if self.kind == OutputFormat::LineProtocol {
            taken.insert(line_protocol::ROW_TAG.into());
        }
        for name in &schema.values {
            let mut name = name.clone();
            while !taken.insert(name.to_lowercase()) {
                name.insert_str(0, "value_");
            }
            columns.push(Column::new(name, ColumnKind::Number));
        }
        columns.extend(trailing);
        columns
    }

    /// The text that comes before each cell of the column at `index`.
    fn prefix(&self, index: usize, column: &Column) -> Vec<u8> {
        match self.kind {
            OutputFormat::Jsonl => {
                let mut prefix = vec![if index == 0 { b'{' } else { b',' }];
                write_json(&mut prefix, &column.name);
                prefix.push(b':');
                prefix
            }
            OutputFormat::LineProtocol if index == 0 => line_protocol::measurement(self.operator),
            OutputFormat::LineProtocol => line_protocol::field(&column.name),
            OutputFormat::RemoteWrite => Vec::new(),
            OutputFormat::Csv | OutputFormat::Parquet if index == 0 => Vec::new(),
            OutputFormat::Csv | OutputFormat::Parquet => vec![b','],
        }
    }
}

/// How rows are written. Workers share one format, so that formatting runs in parallel.
pub(crate) struct Format {
    pub(super) kind: OutputFormat,
    /// `key`, `time`, the values, the estimator's own, perhaps `result_id`, and `status`.
    pub(super) columns: Vec<Column>,
    /// The index of the first of the estimator's own columns.
    pub(super) first_own_column: usize,
    pub(super) clock: Clock,
    /// The zone of dates in text, unless it is UTC.
    zone: Option<TimeZone>,
    raw_text: bool,
    pub(super) microseconds: bool,
    /// The operator's name, which goes into each id, if rows have ids.
    id_operator: Option<String>,
    /// What comes before each column's cell.
    prefixes: Vec<Vec<u8>>,
    series: Option<SeriesFormat>,
    /// Where the workers leave the open alerts that they have restored, if the sink renews those.
    pub(crate) resumed_alerts: Option<ResumedAlerts>,
}

/// One worker's results, with its rows as text if the format is one of text.
pub(crate) struct RenderedResults {
    pub(crate) results: Arc<Results>,
    pub(super) text: Vec<u8>,
    /// Where each row's text starts, and where the last ends.
    pub(super) bounds: Vec<usize>,
    /// The id of each row, if the format has ids.
    pub(super) ids: Vec<u128>,
}

impl From<Arc<Results>> for RenderedResults {
    fn from(results: Arc<Results>) -> Self {
        Self { results, text: Vec::new(), bounds: Vec::new(), ids: Vec::new() }
    }
}

impl Format {
    /// A format for rows that echo the schema's values and have the estimator's `own` columns.
    pub(crate) fn new(style: Style<'_>, schema: &Schema, own: &[Column]) -> Self {
        let columns = style.columns(schema, own);
        let prefixes =
            columns.iter().enumerate().map(|(index, column)| style.prefix(index, column)).collect();
        Self {
            kind: style.kind,
            columns,
            first_own_column: 2 + schema.values.len(),
            clock: schema.clock,
            zone: schema
                .calendar
                .zone()
                .filter(|_| style.local_times && schema.clock == Clock::Dates)
                .cloned(),
            raw_text: style.raw_text,
            microseconds: style.microseconds
                && style.kind == OutputFormat::Parquet
                && schema.clock == Clock::Dates,
            id_operator: style.ids.then(|| style.operator.to_owned()),
            prefixes,
            series: (style.kind == OutputFormat::RemoteWrite)
                .then(|| SeriesFormat::new(style.operator, schema, own)),
            resumed_alerts: style.renews.then(ResumedAlerts::default),
        }
    }

    /// A description of what must stay the same throughout a file, such as `csv with --ids`.
    pub(crate) fn contents(&self) -> String {
        let raw = if self.raw_text && self.kind == OutputFormat::Csv { " with --raw-text" } else { "" };
        let ids = if self.id_operator.is_some() { " with --ids" } else { "" };
        let unit = if self.microseconds { " with --microseconds" } else { "" };
        format!("{:?}{raw}{ids}{unit}", self.kind).to_lowercase()
    }

    /// Whether more rows may follow those in a `file` of the same [`contents`](Self::contents), whose last mark
    /// has this `trailer`. CSV and Parquet state their columns once, and the other formats in every row.
    pub(super) fn can_continue(&self, mut file: &File, trailer: &[u8]) -> bool {
        match self.kind {
            OutputFormat::Csv => {
                let header = self.header();
                let mut start = vec![0; header.len()];
                file.rewind().and_then(|()| file.read_exact(&mut start)).is_ok() && start == header
            }
            OutputFormat::Parquet => super::parquet::has_columns(trailer, self),
            OutputFormat::Jsonl | OutputFormat::LineProtocol | OutputFormat::RemoteWrite => true,
        }
    }

    /// Tells a sink that renews open alerts of those in a `shard` that has just been restored.
    pub(crate) fn note_open_alerts(&self, shard: &mut Shard) {
        let Some(resumed) = &self.resumed_alerts else { return };
        shard.view_each(|key| {
            let Some(Alert { episode, opened, reason, .. }) = key.open_alert() else { return };
            let mut time = Vec::new();
            write_time(&mut time, opened, self.clock, key.places());
            let time = String::from_utf8_lossy(&time);
            let row =
                json!({"key": key.name, "time": time, "event": "open", "episode": episode, "reason": reason});
            resumed
                .lock()
                .expect("nothing panics while it holds the lock")
                .push((row, key.tags().joined().to_owned()));
        });
    }

    /// What a file starts with.
    pub(super) fn header(&self) -> Vec<u8> {
        let mut line = Vec::new();
        if self.kind == OutputFormat::Parquet {
            line.extend(super::parquet::MAGIC);
        } else if self.kind == OutputFormat::Csv {
            for (column, prefix) in self.columns.iter().zip(&self.prefixes) {
                line.extend_from_slice(prefix);
                self.write_text(&mut line, &column.name);
            }
            line.push(b'\n');
        }
        line
    }

    /// Does all the work for these rows that a worker can: their ids, and their text unless it is Parquet.
    pub(crate) fn render(&self, results: Arc<Results>) -> RenderedResults {
        let mut piece = RenderedResults::from(Arc::clone(&results));
        if let Some(operator) = &self.id_operator {
            let mut scratch = Vec::new();
            piece.ids =
                results.heads.iter().map(|head| result_id(operator, &results, head, &mut scratch)).collect();
        }
        if self.kind != OutputFormat::Parquet {
            piece.text.reserve(results.heads.len() * self.columns.len() * 16);
            piece.bounds.reserve(results.heads.len() + 1);
            piece.bounds.push(0);
        }
        match self.kind {
            OutputFormat::Csv => self.render_text::<false>(piece),
            OutputFormat::Jsonl => self.render_text::<true>(piece),
            OutputFormat::LineProtocol | OutputFormat::RemoteWrite => self.render_points(piece),
            OutputFormat::Parquet => piece,
        }
    }

    /// Renders line protocol or remote write.
    fn render_points(
        &self,
        RenderedResults { results, mut text, mut bounds, ids }: RenderedResults,
    ) -> RenderedResults {
        let mut ids_left = ids.iter().copied();
        let now = jiff::Timestamp::now().as_nanosecond() as i64;
        for answer in results.heads.chunk_by(|a, b| (a.order, a.key, a.time) == (b.order, b.key, b.time)) {
            for (head, row_number) in answer.iter().zip(1..) {
                match &self.series {
                    Some(series) => series.write_row(&mut text, &results, head, row_number as usize, now),
                    None => {
                        write_point(&mut text, &self.prefixes, &results, head, row_number, ids_left.next())
                    }
                }
                bounds.push(text.len());
            }
        }
        RenderedResults { results, text, bounds, ids }
    }

    /// Renders JSON Lines or CSV.
    fn render_text<const JSON: bool>(
        &self,
        RenderedResults { results, mut text, mut bounds, ids }: RenderedResults,
    ) -> RenderedResults {
        let mut keys = vec![CellCache::default(); results.keys.len()];
        // One cache is for the row's own time, and one for times among its cells.
        let mut times = [CellCache::default(); 2];
        let mut statuses = CellCache::default();
        for (index, head) in results.prefetched_heads(0..results.heads.len()) {
            let row = results.row(head);
            let mut prefixes = self.prefixes.iter();
            let mut start_cell = |text: &mut Vec<u8>| {
                if JSON {
                    text.extend_from_slice(prefixes.next().map_or(&[], Vec::as_slice));
                } else {
                    text.push(b',');
                }
            };
            let mut write_cached_time = |text: &mut Vec<u8>, cache: usize, time| {
                times[cache].write(text, (time, head.places), |text| {
                    let is_quoted = JSON && self.clock == Clock::Dates;
                    if is_quoted {
                        text.push(b'"');
                    }
                    match &self.zone {
                        Some(zone) => write_local_date(text, time, zone),
                        None => write_time(text, time, self.clock, head.places),
                    }
                    if is_quoted {
                        text.push(b'"');
                    }
                });
            };
            if JSON {
                start_cell(&mut text);
            }
            keys[head.key as usize]
                .write(&mut text, (), |text| self.write_text(text, results.keys.get(head.key)));
            start_cell(&mut text);
            write_cached_time(&mut text, 0, head.time);
            for value in row.values {
                start_cell(&mut text);
                if !value.is_nan() {
                    write_reading(&mut text, *value);
                } else if JSON {
                    text.extend_from_slice(b"null");
                }
            }
            for cell in row.cells {
                start_cell(&mut text);
                match cell {
                    Cell::Empty if JSON => text.extend_from_slice(b"null"),
                    Cell::Empty => {}
                    Cell::Number(number) => write_number(&mut text, *number),
                    Cell::Integer(integer) => {
                        text.extend_from_slice(itoa::Buffer::new().format(*integer).as_bytes())
                    }
                    Cell::Time(time) => write_cached_time(&mut text, 1, *time),
                    Cell::Text(cell) => self.write_text(&mut text, cell),
                    _ => unreachable!("every kind of cell has an arm"),
                }
            }
            if let Some(&id) = ids.get(index) {
                start_cell(&mut text);
                self.write_text(&mut text, &id_text(id));
            }
            start_cell(&mut text);
            let status = row.status.as_str();
            // A status is known again by its address, which is quicker to compare than its text.
            statuses.write(&mut text, (status.as_ptr(), status.len()), |text| self.write_text(text, status));
            text.extend_from_slice(if JSON { b"}\n" } else { b"\n" });
            bounds.push(text.len());
        }
        RenderedResults { results, text, bounds, ids }
    }

    #[inline]
    fn write_text(&self, line: &mut Vec<u8>, text: &str) {
        if self.kind == OutputFormat::Jsonl {
            write_json(line, text)
        } else {
            write_csv(line, text, self.raw_text)
        }
    }
}
