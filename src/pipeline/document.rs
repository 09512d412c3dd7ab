//! A pipeline file as a list of tables, and the mistakes that have been found in it.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::mistake::{Mistake, suggestion};
use super::table::{Key, Section, Table};
use crate::error::Error;
use crate::limits;

pub(super) struct Document {
    pub(super) path: PathBuf,
    /// The job's comes first.
    pub(super) tables: Vec<Table>,
    pub(super) mistakes: Vec<Mistake>,
    /// Whether its syntax is sound enough to tell which table each key is in.
    pub(super) is_legible: bool,
    /// Otherwise it is only checked.
    pub(super) will_run: bool,
    /// Where each line of its text starts.
    starts: Vec<usize>,
}

impl Document {
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let refuse = |problem: String| Error::Input { name: path.display().to_string(), problem };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(limits::PIPELINE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| refuse(error.to_string()))?;
        if bytes.len() > limits::PIPELINE_BYTES {
            return Err(refuse(format!("a pipeline has at most {} bytes", limits::PIPELINE_BYTES)));
        }
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(Self::parse(path, &text)),
            _ => Err(refuse("it is not UTF-8, as TOML must be".into())),
        }
    }

    pub(super) fn parse(path: &Path, text: &str) -> Self {
        let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut document = Self {
            path: path.to_owned(),
            tables: Vec::new(),
            mistakes: Vec::new(),
            is_legible: true,
            will_run: true,
            starts,
        };
        let (root, errors) = DeTable::parse_recoverable(text);
        let mut root = root.into_inner();
        let sections = Section::NAMED.map(|(word, section)| (section, root.remove_entry(word)));
        document.add(Section::Job, "", 1, &root);
        for (section, entry) in sections {
            entry.iter().for_each(|(word, tables)| document.add_section(section, word, tables.get_ref()));
        }
        for error in errors.iter().take(limits::MISTAKES) {
            document.add_syntax_error(text, error);
        }
        document
    }

    fn line<T>(&self, item: &Spanned<T>) -> usize {
        self.starts.partition_point(|&start| start <= item.span().start)
    }

    fn add(&mut self, section: Section, name: &str, line: usize, table: &DeTable<'_>) {
        let keys = table.iter().map(|(key, value)| Key {
            name: key.get_ref().to_string(),
            value: json(value.get_ref()),
            line: Some(self.line(key)),
        });
        let (index, name, keys) = (self.tables.len(), name.to_owned(), keys.collect());
        self.tables.push(Table { index, section, name, line, keys, withdrawn: Vec::new() });
    }

    fn add_section<T>(&mut self, section: Section, word: &Spanned<T>, tables: &DeValue<'_>) {
        let tables =
            tables.as_table().filter(|tables| tables.values().all(|table| table.get_ref().is_table()));
        let problem = match tables {
            None => format!("each {section} is a table with a name of its own, such as [{section}.name]"),
            Some(tables) if tables.len() > limits::TABLES => {
                format!("a pipeline has at most {} tables of one section", limits::TABLES)
            }
            Some(tables) => {
                let tables =
                    tables.iter().filter_map(|(name, table)| Some((name, table.get_ref().as_table()?)));
                return tables
                    .for_each(|(name, table)| self.add(section, name.get_ref(), self.line(name), table));
            }
        };
        self.mistakes.push(Mistake::at_line(self.line(word), problem));
        self.is_legible = false;
    }

    /// The key on its line is withdrawn. If there is none, the rest cannot be trusted.
    fn add_syntax_error(&mut self, text: &str, error: &toml::de::Error) {
        let span = error.span().unwrap_or_default();
        let line = self.line(&Spanned::new(span, ()));
        if self.mistakes.iter().any(|mistake| mistake.line == Some(line)) {
            return;
        }
        self.mistakes.push(Mistake::at_line(line, error.message()));
        let is_key = |key: &&str| key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let key = text[self.starts[line - 1]..].split_once('=').map(|(key, _)| key.trim_matches([' ', '\t']));
        let table = self.tables.iter_mut().filter(|table| table.line <= line).max_by_key(|table| table.line);
        match (key.filter(is_key), table) {
            (Some(key), Some(table)) => _ = table.withdraw(key),
            _ => self.is_legible = false,
        }
    }

    pub(super) fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub(super) fn job(&self) -> &Table {
        &self.tables[0]
    }

    pub(super) fn section(&self, section: Section) -> impl Iterator<Item = &Table> + Clone {
        self.tables.iter().filter(move |table| table.section == section)
    }

    /// Such as "1 source, 2 operators, 1 sink".
    pub(super) fn contents(&self) -> String {
        let counts = Section::NAMED.into_iter().filter_map(|(word, section)| {
            let count = self.section(section).count();
            (count > 0).then(|| counted(count, word))
        });
        Vec::from_iter(counts).join(", ")
    }

    /// The processes of a cluster share a file, so it is checked for the first unless one is named.
    pub(super) fn check_only(&mut self) {
        self.will_run = false;
        if let Some(hosts) = self.job().key("hosts").filter(|_| !self.job().mentions("process")) {
            let key = Key { name: "process".into(), value: 0.into(), line: hosts.line };
            self.tables[0].keys.push(key);
        }
    }

    /// Keeps the mistakes that are new, and tells whether any key has been taken out for them.
    pub(super) fn withdraw(&mut self, found: Vec<Mistake>) -> bool {
        let mut changed = false;
        for mistake in found {
            for key in mistake.key.iter().chain(&mistake.meant) {
                changed |= self.tables[mistake.table].withdraw(key);
            }
            if !mistake.follows && !self.mistakes.contains(&mistake) {
                self.mistakes.push(mistake);
            }
        }
        changed
    }

    /// A line for each mistake, in the form that editors jump to.
    pub(super) fn report(mut self) -> String {
        self.mistakes.sort_by_key(|mistake| mistake.line);
        let more = if self.mistakes.len() >= limits::MISTAKES { " or more" } else { "" };
        self.mistakes.truncate(limits::MISTAKES);
        let mut report = format!("{} has {}{more}", self.name(), counted(self.mistakes.len(), "mistake"));
        for Mistake { table, line, text, .. } in &self.mistakes {
            let place = line.map_or("the command line".to_owned(), |line| format!("{}:{line}", self.name()));
            _ = match &self.tables[*table] {
                Table { section: Section::Job, .. } => write!(report, "\n{place}: {text}"),
                Table { section, name, .. } => write!(report, "\n{place}: [{section}.{name}] {text}"),
            };
        }
        report
    }

    /// The table of one of these sections that `table` names in `from`. It may be left out if
    /// there is only one of the first section.
    pub(super) fn origin(&self, table: &Table, sections: &[Section]) -> Result<&Table, Mistake> {
        let candidates = || sections.iter().flat_map(|&section| self.section(section));
        let usual = Vec::from_iter(self.section(sections[0]));
        let names = Vec::from_iter(candidates().map(|table| table.name.as_str()));
        let wanted = Vec::from_iter(sections.iter().map(Section::to_string)).join(" or ");
        let problem = match &table.texts("from")[..] {
            [] if usual.len() == 1 && !table.has_withdrawn("from") => return Ok(usual[0]),
            _ if usual.is_empty() => format!("there is no [{}.name] for it to read", sections[0]),
            [name] => match candidates().find(|table| table.name == *name) {
                Some(origin) => return Ok(origin),
                None => format!("there is no {wanted} called {name:?}; {}", suggestion(name, &names)),
            },
            _ => format!("`from` must name one {wanted}: {}", names.join(", ")),
        };
        Err(table.mistake("from", problem))
    }
}

fn counted(count: usize, word: &str) -> String {
    match word.strip_suffix('y') {
        _ if count == 1 => format!("1 {word}"),
        Some(stem) => format!("{count} {stem}ies"),
        None => format!("{count} {word}s"),
    }
}

/// What JSON cannot hold becomes text, for its option to judge.
fn json(value: &DeValue<'_>) -> Value {
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| number.to_string().into(), Value::from),
        DeValue::Float(number) => {
            let finite = number.as_str().parse().ok().filter(|number: &f64| number.is_finite());
            finite.map_or_else(|| number.as_str().into(), Value::from)
        }
        DeValue::Boolean(switch) => (*switch).into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Array(items) => items.iter().map(|item| json(item.get_ref())).collect(),
        DeValue::Table(table) => {
            table.iter().map(|(key, value)| (key.get_ref().to_string(), json(value.get_ref()))).collect()
        }
    }
}
