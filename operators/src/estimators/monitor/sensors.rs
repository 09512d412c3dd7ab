//! Settings for some of the keys, from `--sensor`.
//!
//! A key that any rule chooses gets a [`Monitor`] of its own, which it shares with the keys that the same rules choose.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use clap::{Args, Command, FromArgMatches};

use super::{Direction, Monitor, MonitorParams};
use crate::steering::Selector;
use crate::{Schema, SettingError, Span, Texts, limits};

const FORM: &str = "it must be words such as key=boiler-* or tag=site=north, and then any of bounds=, limits=, \
                    min-deviation=, direction=, false-alarms=, silent-after= and stuck-after=";

/// The words of one rule, each of which is parsed as a flag.
#[derive(Debug, clap::Args)]
struct Words {
    #[arg(long)]
    key: Option<String>,
    #[arg(long)]
    tag: Vec<String>,
    #[arg(long, value_delimiter = ',')]
    bounds: Option<Vec<String>>,
    #[arg(long, value_delimiter = ',')]
    limits: Option<Vec<String>>,
    #[arg(long, value_delimiter = ',')]
    min_deviation: Option<Vec<f64>>,
    #[arg(long, value_enum, ignore_case = true)]
    direction: Option<Direction>,
    #[arg(long)]
    false_alarms: Option<f64>,
    #[arg(long)]
    silent_after: Option<Span>,
    #[arg(long)]
    stuck_after: Option<Span>,
}

impl Words {
    fn parse(text: &str) -> Result<Self, String> {
        let words = shlex::split(text).ok_or("a quotation is not closed")?;
        let command = Self::augment_args(Command::new("sensor").no_binary_name(true).disable_help_flag(true));
        let matches = command.try_get_matches_from(words.iter().map(|word| format!("--{word}")));
        matches.and_then(|matches| Self::from_arg_matches(&matches)).map_err(|error| {
            let rendered = error.to_string();
            let problem = rendered.lines().next().unwrap_or_default().trim_start_matches("error: ");
            format!("{}; {FORM}", problem.replace("'--", "'"))
        })
    }

    fn selector(&self, schema: &Schema) -> Result<Selector, String> {
        let mut selector = Selector { pattern: self.key.clone(), ..Selector::default() };
        for tag in &self.tag {
            let (name, value) = tag.split_once('=').ok_or(FORM)?;
            selector.tags.push((name.to_owned(), value.to_owned()));
        }
        if let Some(name) = selector.unknown_tag(schema) {
            return Err(format!("there is no tag {name:?}; name it with --tag"));
        }
        if selector.is_empty() { Err(FORM.to_owned()) } else { Ok(selector) }
    }

    fn apply(&self, params: &mut MonitorParams, columns: &[String]) {
        fn set<T: Clone>(setting: &mut T, given: Option<&T>) {
            if let Some(given) = given {
                setting.clone_from(given);
            }
        }
        override_columns(&mut params.domains.bounds, self.bounds.as_deref().unwrap_or_default(), columns);
        override_columns(&mut params.limits, self.limits.as_deref().unwrap_or_default(), columns);
        set(&mut params.min_deviation, self.min_deviation.as_ref());
        set(&mut params.direction, self.direction.as_ref());
        set(&mut params.false_alarms, self.false_alarms.as_ref());
        params.silent_after = self.silent_after.clone().or(params.silent_after.take());
        params.stuck_after = self.stuck_after.clone().or(params.stuck_after.take());
    }
}

/// Lets the `given` entries, such as `temp=5:90`, replace the `earlier` ones of their own columns. One without a name is for
/// all the `columns`.
fn override_columns(earlier: &mut Vec<String>, given: &[String], columns: &[String]) {
    fn column_of(entry: &str) -> Option<&str> {
        entry.rsplit_once('=').map(|(name, _)| name)
    }
    let is_given =
        |column: &str| given.iter().any(|entry| column_of(entry).is_none_or(|name| name == column));
    for entry in std::mem::take(earlier) {
        match column_of(&entry) {
            Some(column) if is_given(column) => {}
            Some(_) => earlier.push(entry),
            None => earlier.extend(
                columns.iter().filter(|column| !is_given(column)).map(|column| format!("{column}={entry}")),
            ),
        }
    }
    earlier.extend_from_slice(given);
}

#[derive(Debug)]
pub(super) struct Sensors {
    rules: Vec<(Selector, Words)>,
    /// The settings of a key that no rule chooses.
    params: MonitorParams,
    schema: Schema,
    /// The shortest silence of any rule.
    pub(super) silence: Option<i64>,
    /// The monitor for each list of rules that has chosen a key, by their indices.
    monitors: Mutex<HashMap<Vec<usize>, Arc<Monitor>>>,
}

impl Sensors {
    /// The checked rules, if there are any.
    pub(super) fn new(params: &MonitorParams, schema: &Schema) -> Result<Option<Box<Self>>, SettingError> {
        if params.sensor.is_empty() {
            return Ok(None);
        }
        if params.sensor.len() > limits::SENSOR_RULES {
            let allowed = format!("there may be at most {}", limits::SENSOR_RULES);
            return Err(SettingError::new("sensor", format!("with {} rules", params.sensor.len()), allowed));
        }
        let common = MonitorParams { sensor: Vec::new(), ..params.clone() };
        let mut sensors = Self {
            rules: Vec::new(),
            params: common,
            schema: schema.clone(),
            silence: None,
            monitors: Mutex::default(),
        };
        for text in &params.sensor {
            let refuse = |problem: String| SettingError::new("sensor", format!("{text:?}"), problem);
            let words = Words::parse(text).map_err(refuse)?;
            sensors.rules.push((words.selector(schema).map_err(refuse)?, words));
            let alone =
                sensors.monitor_of(&[sensors.rules.len() - 1]).map_err(|error| refuse(error.to_string()))?;
            sensors.silence = sensors.silence.into_iter().chain(alone.silence).min();
        }
        Ok(Some(Box::new(sensors)))
    }

    /// The monitor under these `rules`, of which a later overrides an earlier.
    fn monitor_of(&self, rules: &[usize]) -> Result<Monitor, SettingError> {
        let mut params = self.params.clone();
        for &rule in rules {
            self.rules[rule].1.apply(&mut params, &self.schema.values);
        }
        Monitor::with_settings(&params, &self.schema)
    }

    /// The monitor of a `key` with these `tags`, if any rule chooses it.
    pub(super) fn monitor_for(&self, key: &str, tags: Texts<'_>) -> Option<Arc<Monitor>> {
        let chooses = |&rule: &usize| self.rules[rule].0.matches(key, &self.schema, tags);
        let rules = Vec::from_iter((0..self.rules.len()).filter(chooses));
        if rules.is_empty() {
            return None;
        }
        let mut monitors = self.monitors.lock().expect("nothing panics while it holds the lock");
        let make = |rules: &Vec<usize>| {
            Arc::new(self.monitor_of(rules).expect("each setting has been checked by itself"))
        };
        Some(Arc::clone(monitors.entry(rules).or_insert_with_key(make)))
    }
}
