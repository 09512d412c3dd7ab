//! The first rows of an input as cells, with the kind of thing that each column holds.

use std::borrow::Cow;
use std::collections::HashSet;

use foldhash::HashMap;
use kernelflow_operators::labels::MetricKey;

use super::kind::CellKind;
use super::{InferError, names, table};
use crate::input::InputOptions;
use crate::input::cells::{Field, NumberCell, Numbers, Spelling, flag, letter_flag};
use crate::input::frame::is_calendar_partition;
use crate::input::layout::excerpt;
use crate::input::shaping::{RowKind, Shaping};
use crate::input::syntax::{Delimiter, Lines, SERIES_FIELD, SYNTAX_PROBE_LINES, Syntax, is_comment};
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
    /// The columns of text that hold numbers all the same, in order.
    pub(super) spellings: Vec<(usize, Spelling)>,
    pub(super) kind: RowKind,
    /// The columns that `--derive` fills, and those of them that it has added.
    pub(super) derived: Vec<usize>,
    pub(super) added: Vec<usize>,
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
        let mut sample =
            Self { names, header: has_header.then_some(1), kind: RowKind::Message, ..Self::empty(syntax) };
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
        let cell = |field: &Field<'_>| {
            let field = if options.has_whole_keys { field.as_whole() } else { *field };
            excerpt(&field.short_text()).to_owned()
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
            spellings: Vec::new(),
            kind: RowKind::File,
            derived: Vec::new(),
            added: Vec::new(),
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
        // Fields whose names differ only in case or padding share a column, unless one line has both.
        let mut columns = HashMap::<String, usize>::default();
        self.end_offset = self.data_offset;
        for line in lines {
            if self.rows.len() == MAX_ROWS || self.rows.len() * self.names.len() > MAX_CELLS {
                break;
            }
            self.end_offset = self.data_offset + line.offset + line.bytes.len();
            let Ok(text) = str::from_utf8(line.bytes) else { continue };
            let mut filled = HashSet::<usize>::default();
            let split = self.syntax.split(text, &mut cells, 0, |name| {
                let column = self.fields.get(name).copied().unwrap_or_else(|| {
                    let alike = *columns.entry(name.trim().to_lowercase()).or_insert(self.names.len());
                    if alike < self.names.len() && !filled.contains(&alike) {
                        return alike;
                    }
                    self.names.push(name.trim().to_owned());
                    self.names.len() - 1
                });
                filled.insert(column);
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
        if self.syntax == Syntax::LineProtocol {
            for column in self.tag_columns() {
                // A tag may be a number, as in `cpu=0`, but it is no value.
                if self.kinds[column] == CellKind::Number {
                    self.kinds[column] = CellKind::Text;
                }
            }
        }
        self.spellings.clear();
        for column in (0..self.names.len()).filter(|&column| self.kinds[column] == CellKind::Text) {
            self.spellings
                .extend(self.spelling_of(column, &numbers, options).map(|spelling| (column, spelling)));
        }
    }

    /// The columns of line protocol's tags.
    pub(super) fn tag_columns(&self) -> HashSet<usize> {
        let mut columns = HashSet::new();
        let Some(&series) = self.fields.get(SERIES_FIELD).filter(|_| self.syntax == Syntax::LineProtocol)
        else {
            return columns;
        };
        for cell in self.column(series) {
            // The slash keeps any in a tag from being taken for the start of a field.
            let key = format!("{cell}/");
            columns.extend(MetricKey::new(&key).labels().filter_map(|(name, _)| self.fields.get(&*name)));
        }
        columns
    }

    fn spelling_of(&self, column: usize, numbers: &Numbers, options: &InputOptions) -> Option<Spelling> {
        if let Some((_, unit)) = options.units.iter().find(|(name, _)| *name == self.names[column]) {
            return Some(Spelling::Unit(unit.clone()));
        }
        let cells = self.column(column).filter(|cell| numbers.read(cell) != NumberCell::Missing);
        if self.syntax == Syntax::LineProtocol
            && cells.clone().all(|cell| flag(cell).or(letter_flag(cell)).is_some())
        {
            return Some(Spelling::Flags);
        }
        // A later message may have another prefix, and only the job's first input can settle which counts.
        let may_choose_unit = self.kind != RowKind::Message || options.adopted.is_none() && !options.wide;
        Spelling::of_column(cells, numbers).filter(|spelling| *spelling == Spelling::Flags || may_choose_unit)
    }

    pub(super) fn spelling(&self, column: usize) -> Option<&Spelling> {
        self.spellings.iter().find(|(own, _)| *own == column).map(|(_, spelling)| spelling)
    }

    /// Whether a column holds numbers, be they bare or not.
    pub(crate) fn holds_numbers(&self, column: usize) -> bool {
        self.kinds[column] == CellKind::Number || self.spelling(column).is_some()
    }

    /// Fills in the columns of `--derive`, unless that has been done.
    pub(super) fn derive(&mut self, options: &InputOptions) -> Result<(), InferError> {
        if !options.shaping.derives() || !self.derived.is_empty() {
            return Ok(());
        }
        let width = self.names.len();
        let shaping = Shaping::deriving(&options.shaping, &mut self.names, self.kind)?;
        let mut numbers = Numbers::new(options.decimal, &options.missing);
        numbers.spellings.clone_from(&self.spellings);
        for row in &mut self.rows {
            let mut cells = Vec::from_iter(row.drain(..).map(Cow::Owned));
            cells.resize(self.names.len(), Cow::Borrowed(""));
            for (index, column) in shaping.derived_columns().enumerate() {
                cells[column] = shaping.derive(index, &cells[..], &numbers).unwrap_or_default().into();
            }
            row.extend(cells.into_iter().map(Cow::into_owned));
        }
        self.derived = shaping.derived_columns().collect();
        self.added = Vec::from_iter(width..self.names.len());
        self.kinds.resize(self.names.len(), CellKind::Missing);
        for &column in &self.derived {
            self.kinds[column] = match CellKind::of_column(self.column(column), &numbers) {
                // Its rows say what is wrong with it.
                CellKind::Missing if self.kind == RowKind::File => CellKind::Number,
                kind => kind,
            };
        }
        Ok(())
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
    for syntax in [Syntax::Metrics, Syntax::Json, Syntax::LineProtocol] {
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
