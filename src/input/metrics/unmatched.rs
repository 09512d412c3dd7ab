//! Tells the user of options that choose none of the metrics that are sent.

use kernelflow_operators::labels::{METRIC_NAME, MetricKey};
use wildmatch::WildMatch;

use super::Samples;
use crate::input::layout::Layout;

/// By the samples' own times, every sender has had its turn after so many nanoseconds.
const ROUND_NANOS: i128 = 120_000_000_000;

pub(in crate::input) struct UnmatchedOptions {
    /// Each pattern that has matched no metric yet, after its option.
    patterns: Vec<(&'static str, WildMatch)>,
    has_kept_any: bool,
    first_time: Option<i128>,
}

impl UnmatchedOptions {
    pub(in crate::input) fn new(layout: &Layout) -> Self {
        let values = layout.wanted_metrics.iter().map(|pattern| ("value", pattern.clone()));
        let rates = layout.shaping.idle_rate_patterns(&[]).map(|pattern| ("rate", pattern.clone()));
        Self { patterns: values.chain(rates).collect(), has_kept_any: false, first_time: None }
    }

    /// Follows some `samples`, of which so many were `dropped`. Returns the warnings once they are due.
    pub(in crate::input) fn follow(&mut self, samples: &Samples, dropped: u64) -> Vec<String> {
        self.has_kept_any |= dropped < samples.len() as u64;
        let Some(time) = samples.first_time() else { return Vec::new() };
        self.strike_matched(samples.keys());
        if time - *self.first_time.get_or_insert(time) < ROUND_NANOS {
            Vec::new()
        } else {
            self.take_warnings()
        }
    }

    /// Strikes off the patterns that match the metric of any of these `keys`.
    pub(in crate::input) fn strike_matched<'a>(&mut self, keys: impl Iterator<Item = &'a str>) {
        for key in keys {
            if self.patterns.is_empty() {
                return;
            }
            let name = MetricKey::new(key).get(METRIC_NAME);
            self.patterns.retain(|(_, pattern)| !pattern.matches(&name));
        }
    }

    fn take_warnings(&mut self) -> Vec<String> {
        let mut warnings = self.take_pattern_warnings("so far");
        if warnings.is_empty() && !self.has_kept_any {
            warnings.push("every sample so far has been dropped; see --where".to_owned());
        }
        self.has_kept_any = true;
        warnings
    }

    /// A warning for each pattern that has matched nothing in the samples that `seen` describes.
    pub(in crate::input) fn take_pattern_warnings(&mut self, seen: &str) -> Vec<String> {
        let warning = |(option, pattern)| format!("--{option}={pattern} names none of the metrics {seen}");
        self.patterns.drain(..).map(warning).collect()
    }
}
