//! The first rows of an input as cells, with the kind of thing that each column holds.

use foldhash::HashMap;

use super::kind::CellKind;
use super::{InferError, names, table};
use crate::input::InputOptions;
use crate::input::cells::{Field, Numbers};
use crate::input::frame::is_calendar_partition;
use crate::input::layout::excerpt;
use crate::input::syntax::{Delimiter, Lines, SYNTAX_PROBE_LINES, Syntax, is_comment};
use crate::input::text::too_long;
use crate::limits;

/// The most rows that inference looks at.
const MAX_ROWS: usize = 2000;
/// The most cells that inference looks at. Objects with ever new fields make rows very wide.
const MAX_CELLS: usize = 500 * MAX_ROWS;

/// The most rows of so many `columns` that inference looks at.
pub(in crate::input) fn most_sampled_rows(columns: usize) -> usize {
    MAX_ROWS.min(MAX_CELLS / columns.max(1)).max(1)
}

#[derive(Debug)]
pub(crate) struct RowSample {
    pub(crate) syntax: Syntax,
    pub(crate) names: Vec<String>,
    /// The columns of named fields, under every spelling seen.
    pub(crate) fields: HashMap<String, usize>,
    /// Rows of the right form, with a cell for each name.
    pub(crate) rows: Vec<Vec<String>>,
    pub(super) kinds: Vec<CellKind>,
    /// The offset and the number of the first line of data.
    pub(crate) data_offset: usize,
    pub(crate) data_line: u64,
    /// The offset after the last line that was sampled.
    pub(crate) end_offset: usize,
    /// The number of the header's line.
    pub(crate) header: Option<u64>,
    /// Lines before the data that are not the header, blank or a comment.
    pub(super) skipped: Vec<u64>,
}

impl RowSample {
    /// Samples the start of a file or a pipe. `complete` says that no more bytes follow `prefix`.
    pub(crate) fn of_prefix(
        prefix: &[u8],
        complete: bool,
        options: &InputOptions,
    ) -> Result<Self, InferError> {
        check_text(prefix, complete)?;
        let named_syntax = if options.delimiter.is_none() { named_syntax(prefix, complete)? } else { None };
        let mut sample = match named_syntax {
            Some(syntax) => Self::empty(syntax),
            None => Self::of_outline(table::outline(prefix, complete, options)?),
        };
        let data = &prefix[sample.data_offset..];
        sample.add_rows(Lines::new(data, sample.syntax.delimiter(), sample.data_line, complete), options)?;
        Ok(sample)
    }

    /// Samples a message's rows, whose syntax is known, and whose `names` are too if it is delimited.
    pub(crate) fn of_message(
        syntax: Syntax,
        names: Vec<String>,
        has_header: bool,
        rows: &[u8],
        options: &InputOptions,
    ) -> Result<Self, InferError> {
        let mut sample = Self { names, header: has_header.then_some(1), ..Self::empty(syntax) };
        sample.add_rows(Lines::new(rows, syntax.delimiter(), 1, true), options)?;
        Ok(sample)
    }

    /// Samples `rows` of typed cells. So many of the last columns stand for `partitions`.
    pub(crate) fn of_fields(
        names: Vec<String>,
        rows: &[Vec<Field<'_>>],
        partitions: usize,
        options: &InputOptions,
    ) -> Result<Self, InferError> {
        table::check_width(names.len())?;
        let has_numbers =
            rows.iter().flatten().any(|field| matches!(field, Field::Number(_) | Field::Integer(_)));
        let cell = |field: &Field<'_>| match *field {
            // Flags are values only where nothing else can be.
            Field::Flag(flag) if !has_numbers => u8::from(flag).to_string(),
            _ => excerpt(&field.short_text()).to_owned(),
        };
        let width = names.len();
        let syntax = Syntax::Delimited { delimiter: Delimiter::Byte(b','), width, fewest: width };
        let rows = rows.iter().map(|row| row.iter().map(cell).collect()).collect();
        let mut sample = Self { names, rows, header: Some(1), ..Self::empty(syntax) };
        sample.judge_kinds(options);
        for column in width - partitions..width {
            let is_calendar = is_calendar_partition(&sample.names[column]);
            sample.kinds[column] = if is_calendar { CellKind::Partition } else { CellKind::Text };
        }
        // The rows of the future need no column for the value that they lack.
        if let Some(value) = options.adopted.as_ref().and_then(|adopted| adopted.values.first())
            && options.wanted.known > 0
            && !options.wide
            && !sample.has_column(value)
        {
            sample.add_blank_column(value);
        }
        Ok(sample)
    }

    fn of_outline(outline: table::Outline) -> Self {
        let table::Outline { syntax, names, data_offset, data_line, header, skipped } = outline;
        Self { names, data_offset, data_line, header, skipped, ..Self::empty(syntax) }
    }

    fn empty(syntax: Syntax) -> Self {
        Self {
            syntax,
            names: Vec::new(),
            fields: HashMap::default(),
            rows: Vec::new(),
            kinds: Vec::new(),
            data_offset: 0,
            data_line: 1,
            end_offset: 0,
            header: None,
            skipped: Vec::new(),
        }
    }

    /// Fills the sample from the lines of data, and judges the kind of each column.
    fn add_rows(&mut self, lines: Lines<'_>, options: &InputOptions) -> Result<(), InferError> {
        let mut cells = Vec::new();
        // Fields whose names differ only in case or padding share a column.
        let mut columns = HashMap::<String, usize>::default();
        self.end_offset = self.data_offset;
        for line in lines {
            if self.rows.len() == MAX_ROWS || self.rows.len() * self.names.len() > MAX_CELLS {
                break;
            }
            self.end_offset = self.data_offset + line.offset + line.bytes.len();
            let Ok(text) = str::from_utf8(line.bytes) else { continue };
            let split = self.syntax.split(text, &mut cells, 0, |name| {
                let column = *columns.entry(name.trim().to_lowercase()).or_insert_with(|| {
                    self.names.push(name.trim().to_owned());
                    self.names.len() - 1
                });
                Some(*self.fields.entry(name.to_owned()).or_insert(column))
            });
            table::check_width(self.names.len())?;
            // Exports of several tables repeat their header.
            let like_header = cells.iter().zip(&self.names).filter(|(cell, name)| cell == name).count();
            if split.is_ok()
                && 2 * like_header <= self.names.len()
                && cells.iter().any(|cell| !cell.is_empty())
                && (!is_comment(text) || self.rows.is_empty())
            {
                self.rows.push(cells.iter().map(|cell| cell.to_string()).collect());
            }
        }
        for row in &mut self.rows {
            row.resize(self.names.len(), String::new());
        }
        self.judge_kinds(options);
        Ok(())
    }

    fn judge_kinds(&mut self, options: &InputOptions) {
        let numbers = Numbers::new(None, &options.missing);
        self.kinds =
            (0..self.names.len()).map(|column| CellKind::of_column(self.column(column), &numbers)).collect();
    }

    /// Adds a column whose cells are all missing.
    pub(super) fn add_blank_column(&mut self, name: &str) {
        self.names.push(name.to_owned());
        self.kinds.push(CellKind::Missing);
        for row in &mut self.rows {
            row.push(String::new());
        }
    }

    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().map(move |row| row[column].as_str())
    }

    pub(super) fn has_column(&self, name: &str) -> bool {
        names::find(&self.names, name, "value").is_ok()
    }

    /// A column's name, folded and without its unit or path.
    pub(super) fn stem(&self, column: usize) -> String {
        names::stem(&self.names[column])
    }

    /// How much a column is called like a key: lower is likelier, and `None` is not at all.
    pub(super) fn key_rank(&self, column: usize) -> Option<usize> {
        names::key_rank(&self.stem(column))
    }

    /// Whether any column is called like a key.
    pub(crate) fn has_key_name(&self) -> bool {
        (0..self.names.len()).any(|column| self.key_rank(column).is_some())
    }
}

/// Fails for a prefix that is not lines of UTF-8.
fn check_text(prefix: &[u8], complete: bool) -> Result<(), InferError> {
    if prefix.len() > limits::LINE_BYTES {
        let first = Lines::new(prefix, None, 1, complete).next();
        if first.is_none_or(|line| line.bytes.len() > limits::LINE_BYTES) {
            return Err(InferError::NeedsOption(too_long()));
        }
    }
    if prefix.iter().take(64).filter(|&&byte| byte == 0).count() > 4 {
        return Err(InferError::NeedsOption(
            "it is not UTF-8 text; name its encoding with --encoding, such as utf-16le".into(),
        ));
    }
    Ok(())
}

/// The syntax with named fields that most of the first lines have, if there is one.
fn named_syntax(prefix: &[u8], complete: bool) -> Result<Option<Syntax>, InferError> {
    let lines: Vec<_> = Lines::new(prefix, None, 1, complete)
        .filter_map(|line| str::from_utf8(line.bytes).ok())
        .map(str::trim)
        .filter(|text| !text.is_empty() && !is_comment(text))
        .take(SYNTAX_PROBE_LINES)
        .collect();
    for syntax in [Syntax::Json, Syntax::LineProtocol] {
        let fitting = lines.iter().filter(|line| syntax.split(line, &mut Vec::new(), 0, |_| None).is_ok());
        if 2 * fitting.count() > lines.len() {
            return Ok(Some(syntax));
        }
    }
    if starts_like_json(lines.first().map_or(prefix, |line| line.as_bytes())) {
        return Err(InferError::NeedsOption(
            "JSON must be an array of objects, or have one whole object on each line".into(),
        ));
    }
    Ok(None)
}

fn starts_like_json(text: &[u8]) -> bool {
    let start: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(2).collect();
    matches!(&start[..], b"[" | b"[]" | b"[[" | b"{" | b"{\"")
}
