//! The options that say how an input is read. Whatever is left out is inferred.

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use encoding_rs::Encoding;
use jiff::tz::TimeZone;

use super::ColumnNames;
use super::cells::{DateOrder, DecimalMark, TimeFormat, parse_offset};
use super::shaping::ShapingOptions;
use super::syntax::Delimiter;
use super::unread::UnreadFields;
use crate::{Calendar, Inputs};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Input (inferred when left out)")]
pub(crate) struct InputOptions {
    /// The time column, or its parts such as date,time; none counts each key's records from 0
    #[arg(long, value_name = "COL[,COL]")]
    pub(crate) time: Vec<String>,
    /// The column that tells series apart, or several; none reads one series
    #[arg(long, value_name = "COL[,COL]")]
    pub(crate) key: Vec<String>,
    /// The value columns, by name, by number from 1, or by a JSON path such as data.temp
    #[arg(long, value_name = "COL[,COL]")]
    pub(crate) value: Vec<String>,
    /// A column of weights
    #[arg(long, value_name = "COL")]
    pub(super) weight: Option<String>,
    /// Columns that describe a key, such as its site; each key keeps their latest values
    #[arg(long, value_name = "COL[,COL]")]
    pub(super) tag: Vec<String>,
    /// Make each value column or numeric field its own series
    #[arg(long)]
    pub(crate) wide: bool,
    /// More words or numbers that stand for a missing value, such as -200 or MM
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    pub(super) missing: Vec<String>,
    /// How times are written: dmy, mdy, ymd, ydm; s, ms, us, ns; or a pattern such as '%d.%m.%y %H:%M'
    #[arg(long, value_name = "FORMAT")]
    pub(super) time_format: Option<TimeFormat>,
    /// The zone of the local calendar and of times that name none, such as Europe/Berlin or +01:00 [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = zone, allow_hyphen_values = true)]
    pub(crate) timezone: Option<TimeZone>,
    /// The year of dates that have none, such as 01/21 22:00
    #[arg(id = "job_year", long = "year", value_name = "YEAR", value_parser = clap::value_parser!(i16).range(1678..=2261))]
    pub(super) year: Option<i16>,
    /// Put all records in time order first, through a temporary file if they are many
    #[arg(long)]
    pub(crate) sort: bool,
    /// What separates cells: one character, tab, or space for aligned columns
    #[arg(long, value_name = "CHAR")]
    pub(super) delimiter: Option<Delimiter>,
    /// The decimal mark, which settles a number such as 1,234
    #[arg(long, value_enum, ignore_case = true, value_name = "MARK")]
    pub(super) decimal: Option<DecimalMark>,
    /// The line that holds the column names, or none
    #[arg(long, value_name = "LINE|none")]
    pub(super) header: Option<HeaderLine>,
    /// The text encoding, such as latin1, windows-1250 or utf-16le [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub(crate) encoding: Option<&'static Encoding>,
    #[command(flatten)]
    pub(super) shaping: ShapingOptions,
    /// What the estimator wants.
    #[arg(skip)]
    pub(crate) wanted: Inputs,
    /// A flag that is set when reading is to stop.
    #[arg(skip)]
    pub(crate) halt: Arc<AtomicBool>,
    /// The order of day and month that an earlier run found, for a file whose own dates do not settle it.
    #[arg(skip)]
    pub(super) earlier_order: Option<DateOrder>,
    /// The value columns that the job's first input showed to hold words.
    #[arg(skip)]
    pub(super) worded: Option<Vec<String>>,
    /// The columns that the job has settled on.
    #[arg(skip)]
    pub(super) adopted: Option<ColumnNames>,
    /// What the user gave for `--value`, once the job's columns have taken its place.
    #[arg(skip)]
    pub(super) given_value: Option<Vec<String>>,
    /// The units in which the job's first input had its columns, after their names.
    #[arg(skip)]
    pub(super) units: Vec<(String, String)>,
    #[arg(skip)]
    pub(super) unread: Option<Arc<UnreadFields>>,
    /// The rows are a program's, so that the keys 7 and 7.0 are one.
    #[arg(skip)]
    pub(super) has_whole_keys: bool,
    /// Only times and keys are wanted.
    #[arg(skip)]
    pub(super) valueless: bool,
}

impl InputOptions {
    /// These options for an input with typed cells. Any numbers that it holds as text have a point, unless the user says otherwise.
    pub(super) fn for_typed_cells(&self) -> Self {
        Self { decimal: Some(self.decimal.unwrap_or(DecimalMark::Point)), ..self.clone() }
    }

    pub(crate) fn is_weighted(&self) -> bool {
        self.weight.is_some()
    }

    /// The names in `--value`, as the user gave them.
    pub(super) fn named_values(&self) -> impl Iterator<Item = &str> {
        self.given_value
            .as_ref()
            .unwrap_or(&self.value)
            .iter()
            .flat_map(|list| list.split(','))
            .map(str::trim)
    }

    /// The tags as they were typed.
    pub(crate) fn tags(&self) -> Vec<String> {
        self.tag.iter().flat_map(|list| list.split(',')).map(str::to_owned).collect()
    }

    /// The calendar of `--timezone`, without holidays.
    pub(crate) fn calendar(&self) -> Calendar {
        Calendar::of_zone(self.timezone.clone())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum HeaderLine {
    None,
    At(u64),
}

impl FromStr for HeaderLine {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(line @ 1..) => Ok(Self::At(line)),
            _ if text.eq_ignore_ascii_case("none") => Ok(Self::None),
            _ => Err("expected a line number from 1, or none"),
        }
    }
}

pub(crate) fn zone(text: &str) -> Result<TimeZone, &'static str> {
    let zone = parse_offset(text).map(TimeZone::fixed).or_else(|| TimeZone::get(text).ok());
    zone.ok_or("expected a zone of the tz database, such as Europe/Berlin, or an offset such as +01:00")
}

fn encoding(text: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(text.as_bytes()).ok_or("expected a name from the WHATWG Encoding Standard, such as utf-8, latin1, windows-1250, shift_jis or utf-16le")
}
