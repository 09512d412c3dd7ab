//! The settings that every operator shares, and their checks.

use std::str::FromStr;

use clap::ValueEnum;

use crate::{
    Calendar, Clock, Inputs, Interval, OnChange, Options, Schema, SettingError, Span, WindowSize, limits,
};

/// Windows, output and the handling of time. The defaults suit records that come in order.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Windows and time")]
#[non_exhaustive]
pub struct Settings {
    /// Each key's latest N records, a span of its time such as 6h, or all [default: 1024; 4096 for monitor and for a forecast that chooses its lags; or what other options need]
    #[arg(long, value_name = "N|SPAN|all")]
    pub window: Option<WindowSetting>,
    /// When to write results [default: each; last for curves and parameters]
    #[arg(long, value_enum, ignore_case = true)]
    pub emit: Option<Emit>,
    /// Hold each key's records this long, such as 30s, and release them in time order [default: no wait]
    #[arg(long, value_name = "SPAN")]
    pub lateness: Option<Span>,
    /// What to do with a key's records at equal times
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub duplicates: Duplicates,
    /// Hold a record that jumps further ahead than this until the next one confirms it [default: 1000 usual gaps]
    #[arg(long, value_name = "SPAN")]
    pub max_jump: Option<Span>,
    /// Replace each key's records by one in every interval of this length
    #[arg(long, value_name = "SPAN")]
    pub resample: Option<Span>,
    /// How --resample combines an interval's readings [default: mean]
    #[arg(id = "job_aggregate", long = "aggregate", value_enum, ignore_case = true, value_name = "HOW")]
    pub aggregate: Option<Aggregate>,
    /// Forget a key that has had no record for this long
    #[arg(long, value_name = "SPAN")]
    pub expire_after: Option<Span>,
    /// The most keys that may be live at once [default: 10000000]
    #[arg(long, value_name = "N")]
    pub max_keys: Option<usize>,
}

/// A window as a user gives it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum WindowSetting {
    /// The latest so many records.
    Count(usize),
    /// The records less than this much older than the newest.
    Span(Span),
    /// Every record.
    All,
}

impl FromStr for WindowSetting {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = if text.eq_ignore_ascii_case("all") {
            Some(Self::All)
        } else if text.parse::<f64>().is_ok() {
            text.parse().ok().map(Self::Count)
        } else {
            text.parse().ok().map(Self::Span)
        };
        parsed.ok_or("expected a whole number of records up to 100000000, a length of time such as 90s, 6h or 7d, or all")
    }
}

/// When results are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Emit {
    /// After every record
    Each,
    /// Only after each key's last record
    Last,
}

/// What happens to a record whose key already has one at the same time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Duplicates {
    /// Keep them all; a forecast uses the last
    #[default]
    Keep,
    /// Keep the first
    First,
    /// Let each replace the one before
    Last,
}

/// How the readings in one interval of [`Settings::resample`] become one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Aggregate {
    /// Their weighted mean
    #[default]
    Mean,
    /// Their sum
    Sum,
    /// The least
    Min,
    /// The greatest
    Max,
    /// The latest
    Last,
    /// Their mean by how long each stood; the last is carried through empty intervals
    Hold,
}

/// [`Settings`] about time, in ticks of the input's clock.
#[derive(Clone, Debug)]
pub(super) struct Timing {
    pub(super) clock: Clock,
    pub(super) window: Option<WindowSize>,
    pub(super) lateness: i64,
    pub(super) duplicates: Duplicates,
    pub(super) max_jump: Option<i64>,
    pub(super) resample: Option<Interval>,
    pub(super) aggregate: Aggregate,
    /// The value columns that come before those which an estimator's own options name.
    pub(super) own_columns: usize,
    pub(super) calendar: Calendar,
    pub(super) expire_after: Option<i64>,
    /// As in [`Plan`](crate::Plan).
    pub(super) lookahead: usize,
}

impl Timing {
    /// Whether a key is forgotten between records at these times.
    #[inline]
    pub(super) fn expires(&self, from: i64, to: i64) -> bool {
        self.expire_after.is_some_and(|idle| to.saturating_sub(from) > idle)
    }
}

impl WindowSetting {
    /// The window in records, or in ticks of this `clock`.
    pub(super) fn size(&self, clock: Clock) -> Result<WindowSize, SettingError> {
        Ok(match self {
            Self::Count(count) => {
                WindowSize::Count(SettingError::within("window", *count, 1..=limits::WINDOW)?)
            }
            Self::Span(span) => WindowSize::Span(span.positive_on(clock, "window")?.ticks()),
            Self::All => WindowSize::All,
        })
    }
}

impl Settings {
    pub(super) fn timing(&self, schema: &Schema, inputs: &Inputs) -> Result<Timing, SettingError> {
        let clock = schema.clock;
        if self.resample.is_none()
            && let Some(aggregate) = self.aggregate.and_then(keyword)
        {
            return Err(SettingError::new(
                "aggregate",
                aggregate,
                "it needs --resample, as in --resample 1h",
            ));
        }
        let positive = |span: &Option<Span>, option| {
            span.as_ref().map(|span| span.positive_on(clock, option)).transpose()
        };
        let window = self.window.as_ref().map(|window| window.size(clock)).transpose()?;
        let lateness = match &self.lateness {
            Some(span) => span.on(clock, "lateness")?.ticks(),
            None => 0,
        };
        Ok(Timing {
            clock,
            window,
            lateness,
            duplicates: self.duplicates,
            max_jump: positive(&self.max_jump, "max-jump")?.map(Interval::ticks),
            resample: positive(&self.resample, "resample")?,
            aggregate: self.aggregate.unwrap_or_default(),
            own_columns: schema.values.len() - inputs.extra.len(),
            calendar: if schema.has_dates() { schema.calendar.clone() } else { Calendar::default() },
            lookahead: 0,
            expire_after: positive(&self.expire_after, "expire-after")?.map(Interval::ticks),
        })
    }
}

/// Lists the resolved [`Settings`] beside an estimator's own options. `--max-keys` decides no result.
pub(super) fn list_options(timing: &Timing, window: WindowSize, emit: Emit, options: &mut Options) {
    let window = match window {
        WindowSize::Count(count) => count.to_string(),
        WindowSize::Span(ticks) => Interval::Fixed(ticks).to_string(),
        _ => "all".to_owned(),
    };
    let Timing { lateness, duplicates, max_jump, resample, aggregate, expire_after, .. } = *timing;
    options.set("window", Some(window), OnChange::Rebuild);
    options.set("resample", resample, OnChange::Refuse);
    if aggregate != Aggregate::Mean {
        // An estimator may have an option called `aggregate`, so this goes with the interval.
        let both =
            resample.zip(keyword(aggregate)).map(|(interval, how)| format!("{interval} --aggregate {how}"));
        options.set("resample", both, OnChange::Refuse);
    }
    options.set("emit", keyword(emit), OnChange::Keep);
    options.set("duplicates", keyword(duplicates), OnChange::Keep);
    options.set("lateness", (lateness > 0).then_some(Interval::Fixed(lateness)), OnChange::Keep);
    options.set("max-jump", max_jump.map(Interval::Fixed), OnChange::Keep);
    options.set("expire-after", expire_after.map(Interval::Fixed), OnChange::Keep);
}

/// The word that is typed for a choice.
fn keyword(choice: impl ValueEnum) -> Option<String> {
    Some(choice.to_possible_value()?.get_name().to_owned())
}
