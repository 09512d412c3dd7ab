//! A pipeline file as a list of tables, and the mistakes that have been found in it.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::mistake::Mistake;
use super::spelling::suggestion;
use super::table::{Section, TomlKey, TomlTable};
use crate::error::Error;
use crate::limits;

pub(super) struct Document {
    pub(super) path: PathBuf,
    /// Every table of the file. The job's own table comes first.
    pub(super) tables: Vec<TomlTable>,
    pub(super) mistakes: Vec<Mistake>,
    /// Whether the file's syntax is sound enough to tell which table each key is in.
    pub(super) is_legible: bool,
    /// The byte offset at which each line of the file starts.
    line_starts: Vec<usize>,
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
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            return Err(refuse("it is not UTF-8, as TOML must be".into()));
        }
        Ok(Self::parse(path, &text))
    }

    /// Reads as much of `text` as its syntax allows, and notes the rest as mistakes.
    pub(super) fn parse(path: &Path, text: &str) -> Self {
        let mut line_starts = vec![0];
        line_starts.extend(text.match_indices('\n').map(|(offset, _)| offset + 1));
        let mut document = Self {
            path: path.to_owned(),
            tables: Vec::new(),
            mistakes: Vec::new(),
            is_legible: true,
            line_starts,
        };
        let (root, errors) = DeTable::parse_recoverable(text);
        let mut root = root.into_inner();
        // What is left of the root without its sections is the job's table.
        let mut sections = Vec::new();
        for (word, section) in Section::NAMED {
            if let Some((header, tables)) = root.remove_entry(word) {
                sections.push((section, document.line_of(&header), tables));
            }
        }
        document.add_table(Section::Job, "", 1, &root);
        for (section, line, tables) in sections {
            if let Err(problem) = document.add_section(section, tables.get_ref()) {
                document.mistakes.push(Mistake::at_line(line, problem));
                document.is_legible = false;
            }
        }
        for error in errors.iter().take(limits::MISTAKES) {
            document.add_syntax_error(text, error);
        }
        document
    }

    /// The line on which `item` starts, counted from 1.
    fn line_of<T>(&self, item: &Spanned<T>) -> usize {
        self.line_starts.partition_point(|&start| start <= item.span().start)
    }

    fn add_table(&mut self, section: Section, name: &str, line: usize, table: &DeTable<'_>) {
        let keys = table.iter().map(|(key, value)| TomlKey {
            name: key.get_ref().to_string(),
            value: to_json(value.get_ref()),
            line: Some(self.line_of(key)),
        });
        self.tables.push(TomlTable {
            index: self.tables.len(),
            section,
            name: name.to_owned(),
            line,
            keys: keys.collect(),
            withdrawn: Vec::new(),
        });
    }

    /// Adds all the tables of a section, or fails and adds none.
    fn add_section(&mut self, section: Section, contents: &DeValue<'_>) -> Result<(), String> {
        let misshapen =
            || format!("each {section} is a table with a name of its own, such as [{section}.name]");
        let mut tables = Vec::new();
        for (name, value) in contents.as_table().ok_or_else(misshapen)? {
            tables.push((name, value.get_ref().as_table().ok_or_else(misshapen)?));
        }
        if tables.len() > limits::TABLES {
            return Err(format!("a pipeline has at most {} tables of one section", limits::TABLES));
        }
        for (name, table) in tables {
            self.add_table(section, name.get_ref(), self.line_of(name), table);
        }
        Ok(())
    }

    /// Notes the first error of each line, and withdraws the key on that line. If the line has no
    /// key, the rest of the file cannot be trusted.
    fn add_syntax_error(&mut self, text: &str, error: &toml::de::Error) {
        let span = error.span().unwrap_or_default();
        let line = self.line_of(&Spanned::new(span, ()));
        if self.mistakes.iter().any(|mistake| mistake.line == Some(line)) {
            return;
        }
        self.mistakes.push(Mistake::at_line(line, error.message()));
        let key = leading_key(&text[self.line_starts[line - 1]..]);
        let table = self.tables.iter_mut().filter(|table| table.line <= line).max_by_key(|table| table.line);
        if let (Some(key), Some(table)) = (key, table) {
            table.withdraw(key);
        } else {
            self.is_legible = false;
        }
    }

    pub(super) fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub(super) fn job(&self) -> &TomlTable {
        &self.tables[0]
    }

    pub(super) fn section(&self, section: Section) -> impl Iterator<Item = &TomlTable> + Clone {
        self.tables.iter().filter(move |table| table.section == section)
    }

    /// The number of tables in each section, such as "1 source, 2 operators, 1 sink".
    pub(super) fn contents(&self) -> String {
        let mut counts = Vec::new();
        for (word, section) in Section::NAMED {
            let count = self.section(section).count();
            if count > 0 {
                counts.push(counted(count, word));
            }
        }
        counts.join(", ")
    }

    /// Marks the pipeline as one that will not be run. The processes of a cluster share a file, so
    /// it is checked for process 0 unless another is named.
    pub(super) fn check_only(&mut self) {
        if let Some(hosts) = self.job().key("hosts")
            && !self.job().mentions("process")
        {
            let key = TomlKey { name: "process".into(), value: 0.into(), line: hosts.line };
            self.tables[0].keys.push(key);
        }
    }

    /// Keeps the mistakes that are new, and withdraws their keys. Returns whether any key was taken out.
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
            let place = match line {
                Some(line) => format!("{}:{line}", self.name()),
                None => "the command line".to_owned(),
            };
            let TomlTable { section, name, .. } = &self.tables[*table];
            if *section == Section::Job {
                _ = write!(report, "\n{place}: {text}");
            } else {
                _ = write!(report, "\n{place}: [{section}.{name}] {text}");
            }
        }
        report
    }

    /// The table that `table` reads: the one among these sections that its `from` names. `from` may
    /// be left out if the first section has only one table.
    pub(super) fn origin(&self, table: &TomlTable, sections: &[Section]) -> Result<&TomlTable, Mistake> {
        let refuse = |problem: String| Err(table.mistake("from", problem));
        let defaults: Vec<_> = self.section(sections[0]).collect();
        if defaults.is_empty() {
            return refuse(format!("there is no [{}.name] for it to read", sections[0]));
        }
        let from = table.texts("from");
        if from.is_empty() && defaults.len() == 1 && !table.has_withdrawn("from") {
            return Ok(defaults[0]);
        }

        let candidates: Vec<_> = sections.iter().flat_map(|&section| self.section(section)).collect();
        let names: Vec<_> = candidates.iter().map(|table| table.name.as_str()).collect();
        let wanted = sections.iter().map(Section::to_string).collect::<Vec<_>>().join(" or ");
        let [name] = &from[..] else {
            return refuse(format!("`from` must name one {wanted}: {}", names.join(", ")));
        };
        match candidates.iter().find(|table| table.name == *name) {
            Some(origin) => Ok(origin),
            None => refuse(format!("there is no {wanted} called {name:?}; {}", suggestion(name, &names))),
        }
    }
}

/// The bare key, if `text` starts with `key =`.
fn leading_key(text: &str) -> Option<&str> {
    let (key, _) = text.split_once('=')?;
    let key = key.trim_matches([' ', '\t']);
    key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)).then_some(key)
}

/// A count with its noun, such as "1 query" or "2 queries".
fn counted(count: usize, noun: &str) -> String {
    if count == 1 {
        format!("1 {noun}")
    } else if let Some(stem) = noun.strip_suffix('y') {
        format!("{count} {stem}ies")
    } else {
        format!("{count} {noun}s")
    }
}

/// A TOML value as JSON. What JSON cannot hold becomes text, for its option's parser to judge.
fn to_json(value: &DeValue<'_>) -> Value {
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Integer(number) => match i64::from_str_radix(number.as_str(), number.radix()) {
            Ok(integer) => integer.into(),
            Err(_) => number.to_string().into(),
        },
        DeValue::Float(number) => match number.as_str().parse::<f64>() {
            Ok(float) if float.is_finite() => float.into(),
            _ => number.as_str().into(),
        },
        DeValue::Boolean(switch) => (*switch).into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Array(items) => items.iter().map(|item| to_json(item.get_ref())).collect(),
        DeValue::Table(table) => {
            table.iter().map(|(key, value)| (key.get_ref().to_string(), to_json(value.get_ref()))).collect()
        }
    }
}
