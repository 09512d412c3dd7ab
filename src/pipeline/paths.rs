//! The files that a pipeline's keys name.

use std::path::{Path, PathBuf};

use super::arguments::{TableParser, is_path};
use super::grammar::name;
use super::mistake::Mistake;
use super::table::TomlTable;
use crate::error::Error;
use crate::remote::Url;

/// The keys of files that are written.
const TARGET_KEYS: [&str; 3] = ["output", "rejects", "plot"];

pub(super) struct Paths<'a> {
    /// The pipeline file itself.
    pipeline: &'a Path,
    /// Every path that a key names, in the order of the tables in the file.
    named: Vec<NamedPath<'a>>,
}

struct NamedPath<'a> {
    table: &'a TomlTable,
    key: &'a str,
    path: PathBuf,
}

impl<'a> Paths<'a> {
    pub(super) fn new(parser: &TableParser<'a>) -> Self {
        let mut named = Vec::new();
        for table in &parser.document.tables {
            let Ok(command) = parser.grammar.command(table) else { continue };
            for arg in command.get_arguments().filter(|arg| is_path(arg)) {
                let Some(key) = table.key(name(arg)) else { continue };
                for text in key.texts() {
                    named.push(NamedPath {
                        table,
                        key: &key.name,
                        path: parser.resolve(key, arg, &text).into(),
                    });
                }
            }
        }
        named.sort_by_key(|named| named.table.line);
        Self { pipeline: &parser.document.path, named }
    }

    /// Places an error about a file at the last key of these tables that names the file. Any other
    /// error is placed by [`Mistake::blaming`].
    pub(super) fn blame(&self, tables: &[&TomlTable], error: &Error) -> Mistake {
        let message = error.to_string();
        let mistake = Mistake::blaming(tables, error);
        let is_at_fault = |named: &&NamedPath<'_>| {
            tables.iter().any(|table| table.index == named.table.index) && named.is_subject_of(&message)
        };
        match self.named.iter().rfind(is_at_fault) {
            Some(named) => named.table.mistake(named.key, mistake.text),
            None => mistake,
        }
    }

    /// Finds the files that could not be created, or must not be.
    pub(super) fn check_targets(&self, found: &mut Vec<Mistake>) {
        for NamedPath { table, key, path } in &self.named {
            if let Some(problem) = self.target_problem(key, path) {
                found.push(table.mistake(key, format!("invalid `{key}` {}: {problem}", path.display())));
            }
        }
    }

    /// Why the job cannot write to `path`, if `key` asks it to.
    fn target_problem(&self, key: &str, path: &Path) -> Option<&'static str> {
        if key == "state" && path.exists() && !path.is_dir() {
            return Some("it is not a folder");
        }
        let is_stdout = path == Path::new("-");
        let is_url = key == "output" && Url::of(path).is_some();
        if !TARGET_KEYS.contains(&key) || is_stdout || is_url {
            return None;
        }
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        if path.is_dir() {
            Some("it is a folder")
        } else if !folder.is_dir() {
            Some("its folder does not exist")
        } else if path.is_file() && same_file::is_same_file(path, self.pipeline).unwrap_or(false) {
            Some("it is this pipeline, and would be overwritten")
        } else {
            None
        }
    }
}

impl NamedPath<'_> {
    /// Whether an error's message starts by naming this path.
    fn is_subject_of(&self, message: &str) -> bool {
        let name = match Url::of(&self.path) {
            Some(url) => url.to_string(),
            None => self.path.display().to_string(),
        };
        message.starts_with(&format!("{name}: "))
            || message.starts_with(&format!("invalid --{} {name}: ", self.key))
    }
}
