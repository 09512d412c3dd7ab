//! The types that senders declare for their metrics, and what those make of each series.

use foldhash::HashMap;

use crate::limits;
use crate::record::SeriesKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MetricType {
    Counter,
    Gauge,
    /// A histogram or a summary, whose count, sum and buckets are counters.
    Distribution,
}

/// The type of each family of metrics, by its name.
#[derive(Default)]
pub(crate) struct DeclaredTypes(HashMap<Box<str>, MetricType>);

impl DeclaredTypes {
    pub(super) fn declare(&mut self, family: &str, declared: MetricType) {
        if family.len() <= limits::TEXT_BYTES
            && (self.0.len() < limits::DECLARED_METRICS || self.0.contains_key(family))
        {
            self.0.insert(family.into(), declared);
        }
    }

    /// The kind of the series whose metric has this `name`.
    pub(super) fn kind(&self, name: &str) -> SeriesKind {
        let (family, ending) = name.rsplit_once('_').unwrap_or_default();
        match self.0.get(name) {
            Some(MetricType::Counter) => return SeriesKind::Counter,
            Some(MetricType::Gauge | MetricType::Distribution) => return SeriesKind::Gauge,
            None => {}
        }
        match (ending, self.0.get(family)) {
            ("total", Some(MetricType::Counter))
            | ("count" | "sum" | "bucket", Some(MetricType::Distribution)) => SeriesKind::Counter,
            ("total" | "bucket", _) => SeriesKind::LikelyCounter,
            _ => SeriesKind::Undeclared,
        }
    }
}
