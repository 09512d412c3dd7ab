//! The files that a pipeline's keys name.

use std::path::{Path, PathBuf};

use super::arguments::{Parser, is_path};
use super::grammar::name;
use super::mistake::Mistake;
use super::table::Table;
use crate::error::Error;
use crate::remote::Url;

/// The keys of files that are written.
const TARGETS: [&str; 3] = ["output", "rejects", "plot"];

pub(super) struct Paths<'a> {
    pipeline: &'a Path,
    named: Vec<(&'a Table, &'a str, PathBuf)>,
}

impl<'a> Paths<'a> {
    pub(super) fn new(parser: &Parser<'a>) -> Self {
        let mut named = Vec::new();
        for table in &parser.document.tables {
            let args = parser.grammar.command(table).into_iter().flat_map(|command| command.get_arguments());
            for (arg, key) in
                args.filter(|arg| is_path(arg)).filter_map(|arg| Some((arg, table.key(name(arg))?)))
            {
                let paths = key.texts().into_iter().map(|text| parser.value(key, arg, &text).into());
                named.extend(paths.map(|path| (table, key.name.as_str(), path)));
            }
        }
        named.sort_by_key(|(table, ..)| table.line);
        Self { pipeline: &parser.document.path, named }
    }

    /// An error at the last key of these tables that names its file, or else at one that it names.
    pub(super) fn blame(&self, tables: &[&Table], error: &Error) -> Mistake {
        let (text, mistake) = (error.to_string(), Mistake::blaming(tables, error));
        let is_meant = |(table, key, path): &&(&Table, &str, PathBuf)| {
            let name = Url::of(path).map_or(path.display().to_string(), |url| url.to_string());
            let starts = [format!("{name}: "), format!("invalid --{key} {name}: ")];
            tables.iter().any(|other| other.index == table.index)
                && starts.iter().any(|start| text.starts_with(start))
        };
        match self.named.iter().rfind(is_meant) {
            Some((table, key, _)) => table.mistake(key, mistake.text),
            None => mistake,
        }
    }

    /// Finds the files that could not be created, or must not be.
    pub(super) fn check_targets(&self, found: &mut Vec<Mistake>) {
        for (table, key, path) in &self.named {
            let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
            let problem = match *key {
                "state" if path.exists() && !path.is_dir() => "it is not a folder",
                key if !TARGETS.contains(&key) || path == Path::new("-") => continue,
                "output" if Url::of(path).is_some() => continue,
                _ if path.is_dir() => "it is a folder",
                _ if !folder.is_dir() => "its folder does not exist",
                _ if path.is_file() && same_file::is_same_file(path, self.pipeline).unwrap_or(false) => {
                    "it is this pipeline, and would be overwritten"
                }
                _ => continue,
            };
            found.push(table.mistake(key, format!("invalid `{key}` {}: {problem}", path.display())));
        }
    }
}
