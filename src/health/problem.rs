//! Something that keeps a running job from doing all of its work.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ProblemKind {
    /// The job is reading its checkpoint.
    Restoring,
    /// A live source or a remote sink does not work.
    Link,
    /// An output takes no rows.
    StalledOutput,
    /// Records come faster than they are computed.
    Lag,
    /// New keys or queries are refused.
    Memory,
    /// A standing query is behind, or leaves out keys.
    Query,
}

impl ProblemKind {
    pub(crate) const ALL: [Self; 6] =
        [Self::Restoring, Self::Link, Self::StalledOutput, Self::Lag, Self::Memory, Self::Query];

    /// The kind's name in JSON and in the metrics.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Restoring => "restoring",
            Self::Link => "link",
            Self::StalledOutput => "stalled_output",
            Self::Lag => "lag",
            Self::Memory => "memory",
            Self::Query => "query",
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Problem {
    pub(crate) kind: ProblemKind,
    /// What has the problem, such as a link by its name. It stays the same while the problem lasts.
    pub(crate) subject: String,
    pub(crate) detail: String,
}

impl Problem {
    pub(crate) fn new(kind: ProblemKind, subject: impl ToString, detail: impl ToString) -> Self {
        Self { kind, subject: subject.to_string(), detail: detail.to_string() }
    }
}
