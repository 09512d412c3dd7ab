//! What a typed job reads.

use std::path::PathBuf;

/// Inputs of a [`Job`](crate::Job) that have the same columns. Whatever is left out is inferred.
///
/// A column is given by its name, by its number from 1, or by a JSON path such as `data.temp`.
#[derive(Clone, Debug)]
#[must_use = "a source does nothing until it is added to a job"]
pub struct JobSource {
    pub(super) inputs: Vec<PathBuf>,
    pub(super) time: Vec<String>,
    pub(super) key: Vec<String>,
    pub(super) values: Vec<String>,
    pub(super) timezone: Option<String>,
    pub(super) follow: bool,
}

impl JobSource {
    /// Files to read in order, or URLs such as `mqtt://HOST/TOPIC`. In a job that serves there may be none,
    /// and the source then takes only posts.
    ///
    /// Standard input and other pipes are refused, because a thread that waits on one cannot be stopped.
    pub fn new(inputs: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        let inputs = inputs.into_iter().map(Into::into).collect();
        Self { inputs, time: Vec::new(), key: Vec::new(), values: Vec::new(), timezone: None, follow: false }
    }

    /// Names the time column, or its parts such as `date,time`. `none` counts each key's records from 0.
    pub fn time(mut self, column: impl Into<String>) -> Self {
        self.time = vec![column.into()];
        self
    }

    /// Names the column that tells series apart, or several such as `site,sensor`. `none` reads one series.
    pub fn key(mut self, column: impl Into<String>) -> Self {
        self.key = vec![column.into()];
        self
    }

    /// Names the value columns.
    pub fn values(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.values = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Names the zone of the local calendar and of times that name none, such as `Europe/Berlin`.
    pub fn timezone(mut self, zone: impl Into<String>) -> Self {
        self.timezone = Some(zone.into());
        self
    }

    /// Goes on reading the files as they grow and are rotated, until the job is stopped.
    pub fn follow(mut self) -> Self {
        self.follow = true;
        self
    }
}
