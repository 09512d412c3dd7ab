//! How the messages of one kind of sender are read.

use super::{PostSyntax, Precision};
use crate::input::cells::TimeFormat;
use crate::input::syntax::{SERIES_FIELD, TIME_FIELD};
use crate::input::{InputOptions, ResolvedColumns, metrics};

/// The user's options and the job's columns, as they apply to those messages.
pub(super) struct Dialect {
    pub(super) options: InputOptions,
    pub(super) columns: ResolvedColumns,
}

/// The unit of times that a sender to InfluxDB's routes has stated. No other sender has one.
pub(super) fn precision_of(syntax: Option<PostSyntax>) -> Option<Precision> {
    if let Some(PostSyntax::Influx(precision)) = syntax { Some(precision) } else { None }
}

/// Whether each field that comes by InfluxDB's routes is a series, as far as the user's `options` go.
pub(super) fn splits_fields(options: &InputOptions) -> bool {
    (options.wide || options.value.is_empty()) && metrics::suit(options)
}

/// The `options` for times of this `precision`.
pub(super) fn with_precision(options: &InputOptions, precision: Option<Precision>) -> InputOptions {
    let stated = precision.map(|precision| TimeFormat::Numbers { decimals: precision.decimals });
    InputOptions { time_format: stated.or(options.time_format.clone()), ..options.clone() }
}

impl Dialect {
    pub(super) fn new(
        options: &InputOptions,
        columns: &ResolvedColumns,
        precision: Option<Precision>,
    ) -> Self {
        let mut dialect = Self { options: with_precision(options, precision), columns: columns.clone() };
        dialect.options.units.clone_from(&columns.units);
        dialect.options.adopted = Some(columns.column_names());
        if precision.is_none() {
            return dialect;
        }
        if options.time.is_empty() {
            dialect.columns.time = vec![TIME_FIELD.to_owned()];
        }
        // A job that was warmed on line protocol goes on with the keys that it has.
        if !options.wide && splits_fields(&dialect.options) && columns.key != [SERIES_FIELD] {
            dialect.options.wide = true;
            dialect.columns.value.clear();
            dialect.columns.key.clone_from(&options.key);
        }
        dialect
    }
}
