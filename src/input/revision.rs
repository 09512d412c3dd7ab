//! A source that a checkpoint knows, under options that may have changed since.
//!
//! Columns can be named in many ways, or left to be inferred, so two sets of options are compared by the
//! columns that they lead to.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::infer::names::find_all;
use super::{Input, InputOptions, ResolvedColumns, Source, find_columns, preview};
use crate::engine::OptionChange;
use crate::error::Error;
use crate::{OnChange, Options};

/// The lists of columns that a source's options and operators name, as they were typed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ColumnRequest {
    time: Vec<String>,
    key: Vec<String>,
    value: Vec<String>,
    weight: Vec<String>,
    tag: Vec<String>,
    /// The numeric columns that an estimator's own options name.
    extra: Vec<String>,
    /// The label, and the other columns of text.
    text: Vec<String>,
}

/// What a checkpoint knows of a source's columns.
#[derive(Clone, Copy)]
pub(crate) struct SavedColumns<'a> {
    pub(crate) request: &'a ColumnRequest,
    pub(crate) columns: &'a ResolvedColumns,
    pub(crate) inputs: &'a [Input],
}

/// The columns that a source is to read from now on.
#[derive(Serialize, Deserialize)]
pub(crate) struct ColumnRevision {
    pub(crate) columns: ResolvedColumns,
    /// The options that name other columns than before, and that the saved records cannot follow.
    pub(crate) conflicts: Vec<[String; 2]>,
    /// Whether this process's files had a say.
    pub(crate) is_previewed: bool,
}

impl InputOptions {
    pub(crate) fn request(&self) -> ColumnRequest {
        let texts = self.wanted.texts.iter().map(|(_, list)| list);
        ColumnRequest {
            time: self.time.clone(),
            key: self.key.clone(),
            value: self.value.clone(),
            weight: Vec::from_iter(self.weight.clone()),
            tag: self.tag.clone(),
            extra: self.wanted.extra.iter().map(|(_, name)| name.clone()).collect(),
            text: self.wanted.label.iter().chain(texts).cloned().collect(),
        }
    }

    /// The options that name no column and that apply to records. The others, such as `--delimiter`, are
    /// free to change, because each file keeps the layout with which it was begun.
    pub(crate) fn resolved(&self) -> Options {
        let zone = self.timezone.as_ref().and_then(zone_name);
        let mut missing = self.missing.clone();
        missing.sort();
        missing.dedup();

        let mut options = Options::default();
        options.switch("wide", self.wide, OnChange::Refuse);
        options.set("timezone", zone, OnChange::Refuse);
        options.set("missing", (!missing.is_empty()).then(|| missing.join(",")), OnChange::Keep);
        options.switch("sort", self.sort, OnChange::Keep);
        options
    }
}

/// A zone's name or offset, or `None` for UTC, which is the default.
fn zone_name(zone: &TimeZone) -> Option<String> {
    match (zone.to_fixed_offset(), zone.iana_name()) {
        (Ok(offset), _) => (!offset.is_zero()).then(|| offset.to_string()),
        (_, Some("UTC" | "Etc/UTC")) => None,
        (_, name) => name.map(str::to_owned),
    }
}

impl SavedColumns<'_> {
    /// The columns for a run that reads these `sources` with these `options`.
    pub(crate) fn revise(self, sources: &[Source], options: &InputOptions) -> Result<ColumnRevision, Error> {
        let request = options.request();
        let mut revision =
            ColumnRevision { columns: self.columns.clone(), conflicts: Vec::new(), is_previewed: false };
        if request == *self.request {
            return Ok(revision);
        }

        // An option that was never given keeps what was inferred. One that has been taken away is inferred now.
        let mut options = options.clone();
        options.recall(self.inputs);
        if request.time.is_empty() && self.request.time.is_empty() {
            options.time.clone_from(&self.columns.time);
        }
        if request.key.is_empty() && self.request.key.is_empty() {
            options.key.clone_from(&self.columns.key);
        }
        if request.value.is_empty() && self.request.value.is_empty() && !options.wide {
            options.value = self.inferred_values(&request, options.wanted.all_numeric);
        }
        let mut worded = self.columns.worded.clone();
        if let Some((_, previewed)) = preview(sources, &options)? {
            revision.is_previewed = true;
            worded = self.resolve(previewed.worded.as_deref().unwrap_or_default());
            options = previewed;
        }

        let or_saved =
            |given: &[String], saved: &[String]| self.resolve(if given.is_empty() { saved } else { given });
        let comparisons = [
            ("time", self.resolve(&self.columns.time), or_saved(&options.time, &self.columns.time)),
            ("key", self.resolve(&self.columns.key), or_saved(&options.key, &self.columns.key)),
            ("weight", self.resolve(&self.request.weight), self.resolve(&request.weight)),
            ("tag", self.resolve(&self.request.tag), self.resolve(&request.tag)),
        ];
        for (option, then, now) in comparisons {
            if then != now {
                let [then, now] = [then, now].map(|names| (!names.is_empty()).then(|| names.join(",")));
                let change = OptionChange::new(option, then.as_deref(), now.as_deref(), OnChange::Refuse);
                revision.conflicts.push(change.typed());
            }
        }

        // The order is that of `Layout::resolved_columns`.
        let columns = &mut revision.columns;
        let mut values = if options.wide {
            vec!["value".to_owned()]
        } else {
            or_saved(&options.value, &self.columns.value)
        };
        columns.texts = self.resolve(&request.text);
        worded.retain(|name| values.contains(name) && !columns.texts.contains(name));
        columns.texts.extend(worded.iter().cloned());
        values.retain(|name| !columns.texts.contains(name));
        columns.names = [values, self.resolve(&request.extra)].concat();
        columns.worded = worded;
        if options.wide || !options.value.is_empty() {
            columns.value = options.value;
        }
        Ok(revision)
    }

    /// The value columns that were inferred, apart from those that an estimator's own options now name.
    fn inferred_values(self, request: &ColumnRequest, takes_all_numeric: bool) -> Vec<String> {
        let mut values = self.resolve(&self.columns.value);
        if takes_all_numeric {
            values.extend(self.resolve(&self.request.extra));
        }
        let named = [self.resolve(&request.extra), self.resolve(&request.text)].concat();
        values.retain(|name| !named.contains(name));
        if values.is_empty() { vec!["none".to_owned()] } else { values }
    }

    /// The columns in these `lists`, spelled as the checkpoint spells them. An unknown one stays as it is.
    fn resolve(self, lists: &[String]) -> Vec<String> {
        let mut names = Vec::new();
        for list in lists {
            if let Some(found) = self.find(list) {
                names.extend(found);
            } else if !list.eq_ignore_ascii_case("none") {
                for name in list.split(',') {
                    names.extend(self.find(name).unwrap_or_else(|| vec![name.trim().to_owned()]));
                }
            }
        }
        names
    }

    /// Looks a list up in the header of the first file, which settled the names, or else among the saved columns.
    fn find(self, list: &str) -> Option<Vec<String>> {
        let named = |names: &[String], columns: Vec<usize>| {
            columns.into_iter().map(|column| names[column].clone()).collect()
        };
        if let Some(position) = self.inputs.iter().find_map(|input| input.position.as_ref()) {
            let header = &position.settled.names;
            if let Ok(columns) = find_all(header, &[list.to_owned()], "") {
                return Some(named(header, columns));
            }
        }
        let ResolvedColumns { time, key, names, texts, tags, .. } = self.columns;
        let typed = time.iter().chain(key).chain(&self.request.weight).flat_map(|list| list.split(','));
        let known: indexmap::IndexSet<_> =
            [names, texts, tags].into_iter().flatten().map(String::as_str).chain(typed).collect();
        let known = Vec::from_iter(known.into_iter().filter(|&name| name != "none").map(str::to_owned));
        Some(named(&known, find_columns(&known, list)?))
    }
}
