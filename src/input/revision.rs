//! A source that a checkpoint knows, under options that may have changed since.
//!
//! Columns can be named in many ways, or left to be inferred, so two sets of options are compared by the
//! columns that they lead to.

use serde::{Deserialize, Serialize};

use super::infer::names::find_all;
use super::{InputLocation, InputOptions, Preview, ResolvedColumns, SavedInput, find_columns, preview};
use crate::engine::OptionChange;
use crate::error::Error;
use crate::place::Place;
use crate::record::zone_name;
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
    /// Whether a row that has only some of the values gives a record.
    pub(crate) partial: bool,
}

/// What a checkpoint knows of a source's columns.
#[derive(Clone, Copy)]
pub(crate) struct SavedColumns<'a> {
    pub(crate) request: &'a ColumnRequest,
    pub(crate) columns: &'a ResolvedColumns,
    pub(crate) inputs: &'a [SavedInput],
}

/// The columns that a source is to read from now on.
#[derive(Serialize, Deserialize)]
pub(crate) struct ColumnRevision {
    pub(crate) columns: ResolvedColumns,
    /// The options that name other columns than before, and that the saved records cannot follow.
    pub(crate) conflicts: Vec<[String; 2]>,
    /// What could not be checked, each as a clause for the user.
    pub(crate) assumptions: Vec<String>,
    /// Whether this process's files had a say.
    pub(crate) is_previewed: bool,
}

impl ColumnRequest {
    /// The request with the names that a file's `header` has for its columns, since a number counts in that file.
    fn by_name(mut self, header: &[String]) -> Self {
        let Self { time, key, value, weight, tag, extra, text, partial: _ } = &mut self;
        for lists in [time, key, value, weight, tag, extra, text] {
            if let Ok(columns) = find_all(header, lists, "") {
                *lists = columns.into_iter().map(|column| header[column].clone()).collect();
            }
        }
        self
    }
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
            partial: self.wanted.partial,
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
        self.shaping.list(&mut options);
        options
    }
}

impl SavedColumns<'_> {
    /// The columns for a run that reads these `inputs` with these `options`.
    pub(crate) fn revise(
        self,
        inputs: &[InputLocation],
        options: &InputOptions,
    ) -> Result<ColumnRevision, Error> {
        let request = options.request();
        if request == *self.request {
            let columns = self.columns.clone();
            return Ok(ColumnRevision {
                columns,
                conflicts: Vec::new(),
                assumptions: Vec::new(),
                is_previewed: false,
            });
        }
        let options = self.with_inferred(options);
        let previewed = self.preview(inputs, &options)?;
        let is_previewed = previewed.is_some();
        let (options, header) =
            previewed.map_or((options, Vec::new()), |previewed| (previewed.options, previewed.header));
        let named = options.request().by_name(&header);
        let columns = self.revised_columns(&options, &named);
        let assumptions = if is_previewed { Vec::new() } else { self.assumptions(&options, &columns) };
        Ok(ColumnRevision { columns, conflicts: self.conflicts(&named), assumptions, is_previewed })
    }

    /// The names of the parts of the key, of those of the time, and of the weight.
    pub(crate) fn key_time_and_weight(self) -> [Vec<String>; 3] {
        [&self.columns.key, &self.columns.time, &self.request.weight].map(|lists| self.resolve(lists))
    }

    /// An option that was never given keeps what was inferred. One that has been taken away is left to be inferred.
    fn with_inferred(self, given: &InputOptions) -> InputOptions {
        let mut options = given.clone();
        options.given_value = Some(given.value.clone());
        options.recall(self.inputs);
        if given.time.is_empty() && self.request.time.is_empty() {
            options.time.clone_from(&self.columns.time);
        }
        if given.key.is_empty() && self.request.key.is_empty() {
            options.key.clone_from(&self.columns.key);
        }
        if given.value.is_empty() && self.request.value.is_empty() && !given.wide {
            options.value = self.inferred_values(&given.request(), given.wanted.all_numeric);
        }
        options
    }

    /// What the files among the `inputs` settle, if any has a row. A new file must fit the `options`. One
    /// that has been begun is only a fallback, because it keeps its own layout and may never be read again.
    fn preview(self, inputs: &[InputLocation], options: &InputOptions) -> Result<Option<Preview>, Error> {
        let (mut begun, mut new) = (Vec::new(), Vec::new());
        for input in inputs {
            let (InputLocation::File(path) | InputLocation::Followed { path, .. }) = input else { continue };
            let place = Place::of_file(path, 0);
            let is_begun =
                self.inputs.iter().any(|known| known.position.is_some() && known.place.path == place.path);
            let files = if is_begun { &mut begun } else { &mut new };
            files.push(InputLocation::File(path.clone()));
        }
        let mut previewed = preview(&new, options)?;
        if previewed.is_none() {
            previewed = begun.chunks(1).rev().find_map(|file| preview(file, options).ok().flatten());
        }
        Ok(previewed)
    }

    /// The options, then and now, that name other columns than the saved records were read by.
    fn conflicts(self, request: &ColumnRequest) -> Vec<[String; 2]> {
        let comparisons = [
            ("time", self.resolve(&self.columns.time), self.resolve_or(&request.time, &self.columns.time)),
            ("key", self.resolve(&self.columns.key), self.resolve_or(&request.key, &self.columns.key)),
            ("weight", self.resolve(&self.request.weight), self.resolve(&request.weight)),
            ("tag", self.resolve(&self.request.tag), self.resolve(&request.tag)),
        ];
        let mut conflicts = Vec::new();
        for (option, then, now) in comparisons {
            if then != now {
                let typed = |names: Vec<String>| match option {
                    _ if !names.is_empty() => Some(names.join(",")),
                    "time" | "key" => Some("none".to_owned()),
                    _ => None,
                };
                let [then, now] = [then, now].map(typed);
                conflicts.push(
                    OptionChange::new(option, then.as_deref(), now.as_deref(), OnChange::Refuse).typed(),
                );
            }
        }
        conflicts
    }

    /// The saved columns, with the values and text of a `request`, in the order of `Layout::resolved_columns`.
    fn revised_columns(self, options: &InputOptions, request: &ColumnRequest) -> ResolvedColumns {
        let mut numbers = if options.wide || self.columns.are_metrics {
            vec!["value".to_owned()]
        } else {
            self.resolve_or(&request.value, &self.columns.value)
        };
        let mut texts = self.resolve(&request.text);
        let mut worded = self.resolve(options.worded.as_ref().unwrap_or(&self.columns.worded));
        worded.retain(|name| numbers.contains(name) && !texts.contains(name));
        texts.extend(worded.iter().cloned());
        numbers.retain(|name| !texts.contains(name));
        numbers.extend(self.resolve(&request.extra));

        let is_value_left_open = (options.value.is_empty() || self.columns.are_metrics) && !options.wide;
        let value = if is_value_left_open { self.columns.value.clone() } else { options.value.clone() };
        ResolvedColumns { value, worded, value_names: numbers, texts, ..self.columns.clone() }
    }

    /// What has been taken for granted about the revised `columns`, for want of a file.
    fn assumptions(self, options: &InputOptions, columns: &ResolvedColumns) -> Vec<String> {
        let mut assumptions = Vec::new();
        if options.value.is_empty() && !options.wide {
            assumptions.push(format!(
                "it still reads only {}; name any other columns in --value",
                columns.describe(false)
            ));
        }
        let mut new_numbers = columns.value_names.clone();
        new_numbers.retain(|name| !self.columns.value_names.contains(name));
        if options.wanted.worded && !new_numbers.is_empty() {
            assumptions.push(format!(
                "it takes {} for numbers; name a column of words in --discrete",
                new_numbers.join(", ")
            ));
        }
        assumptions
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

    /// The columns that are `given`, or else the `saved` ones.
    fn resolve_or(self, given: &[String], saved: &[String]) -> Vec<String> {
        self.resolve(if given.is_empty() { saved } else { given })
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
            let header = &position.layout.names;
            if let Ok(columns) = find_all(header, &[list.to_owned()], "") {
                return Some(named(header, columns));
            }
        }
        let ResolvedColumns { time, key, value_names, texts, tags, .. } = self.columns;
        let typed = time.iter().chain(key).chain(&self.request.weight).flat_map(|list| list.split(','));
        let known: indexmap::IndexSet<_> =
            [value_names, texts, tags].into_iter().flatten().map(String::as_str).chain(typed).collect();
        let known = Vec::from_iter(known.into_iter().filter(|&name| name != "none").map(str::to_owned));
        Some(named(&known, find_columns(&known, list)?))
    }
}
