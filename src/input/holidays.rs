//! The list of dates that `--holidays` names.
//!
//! Such lists are often typed by hand, with names on some lines only. So each line's date is picked out first, and
//! those are then read as any column of dates is.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::InputOptions;
use super::cells::TimeFormat;
use super::side_file::SideFile;
use crate::error::Error;
use crate::{Clock, limits};

const ADVICE: &str = "a holiday is a date such as 2026-12-25, one on each line, perhaps beside its name";
/// The fewest digits in a date, as in `1 May 26`.
const DATE_DIGITS: usize = 3;

/// The local day of each line. The `data`'s options give the zone, and the order of day and month if the dates leave that open.
pub(crate) fn read_holidays(path: &Path, data: &InputOptions) -> Result<Vec<i64>, Error> {
    let refusal = |problem: String| Error::Input { name: path.display().to_string(), problem };
    let (lines, dates) = pick_dates(&read_text(path).map_err(Error::io(path.display()))?).map_err(refusal)?;
    let mut column = tempfile::NamedTempFile::new().map_err(Error::io("a temporary file"))?;
    write!(column, "date\n{dates}").map_err(Error::io("a temporary file"))?;
    let options = InputOptions {
        key: vec!["none".to_owned()],
        time: vec!["date".to_owned()],
        valueless: true,
        earlier_order: data.time_format.as_ref().and_then(TimeFormat::date_order).or(data.earlier_order),
        timezone: data.timezone.clone(),
        ..InputOptions::default()
    };
    let file = match SideFile::open(column.path(), options) {
        Ok(file) if file.clock == Clock::Dates => file,
        Ok(_) | Err(Error::Input { .. }) => {
            return Err(refusal(format!(
                "its dates cannot be read, or leave the order of day and month open; {ADVICE}"
            )));
        }
        Err(error) => return Err(error),
    };
    let calendar = data.calendar();
    let mut days = Vec::new();
    let mut first_bad = None;
    let read = file.read_all(|batch| {
        days.extend(batch.readings.heads.iter().map(|head| calendar.day(head.time)));
        first_bad = batch.rejects.first().cloned();
        if first_bad.is_some() { Err(String::new()) } else { Ok(()) }
    });
    if let Some(reject) = first_bad {
        let line = lines.get((reject.origin.line as usize).wrapping_sub(2)).unwrap_or(&1);
        return Err(refusal(format!("line {line}: {}; {ADVICE}", reject.text.trim().escape_debug())));
    }
    read.map_err(refusal)?;
    Ok(days)
}

/// Dates are ASCII, so without a byte order mark any single-byte encoding serves.
fn read_text(path: &Path) -> io::Result<String> {
    let mut builder = DecodeReaderBytesBuilder::new();
    let decoded =
        builder.encoding(Some(encoding_rs::WINDOWS_1252)).bom_override(true).build(File::open(path)?);
    let mut text = String::new();
    decoded.take(limits::HOLIDAY_BYTES + 1).read_to_string(&mut text)?;
    if text.len() as u64 > limits::HOLIDAY_BYTES {
        return Err(io::Error::other(format!(
            "it is longer than the limit of {} bytes",
            limits::HOLIDAY_BYTES
        )));
    }
    Ok(text)
}

/// The number of each line that has a date, and those dates, quoted, one on each line.
fn pick_dates(text: &str) -> Result<(Vec<usize>, String), String> {
    let (mut lines, mut dates) = (Vec::new(), String::new());
    for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        let line = line.split('#').next().unwrap_or_default();
        let mut is_quoted = false;
        let cells = line.split(|character| {
            is_quoted ^= character == '"';
            !is_quoted && matches!(character, ',' | ';' | '\t' | '|')
        });
        match Vec::from_iter(cells.filter_map(date_in))[..] {
            // What comes before the first date is a title or a header.
            [] if lines.is_empty() || !line.contains(char::is_alphanumeric) => {}
            [date] => {
                lines.push(number);
                dates += &format!("\"{}\"\n", date.replace('"', ""));
            }
            [] => return Err(format!("line {number} has no date; {ADVICE}")),
            _ => return Err(format!("line {number} has several dates; {ADVICE}")),
        }
    }
    if lines.is_empty() { Err(format!("it has no dates; {ADVICE}")) } else { Ok((lines, dates)) }
}

/// The date that a `cell` is or begins with. A year alone, as in `Easter 2026`, is none.
fn date_in(cell: &str) -> Option<&str> {
    let cell = cell.trim().trim_matches('"');
    let is_date = |text: &&str| {
        let groups =
            text.split(|character: char| !character.is_ascii_digit()).filter(|group| !group.is_empty());
        let digits: usize = groups.clone().map(str::len).sum();
        digits == 8 || (digits >= DATE_DIGITS && groups.count() >= 2)
    };
    cell.split_whitespace().next().filter(is_date).or(Some(cell).filter(is_date))
}
