//! The list of dates that `--holidays` names.

use std::path::Path;

use super::InputOptions;
use super::cells::TimeFormat;
use super::side_file::SideFile;
use crate::error::Error;
use crate::{Clock, limits};

/// The local day of each row. The file is any table with one column of dates, whose other columns are passed over.
pub(crate) fn read_holidays(path: &Path, data: &InputOptions) -> Result<Vec<i64>, Error> {
    let refusal = |problem: String| Error::Input { name: path.display().to_string(), problem };
    let options = InputOptions {
        key: vec!["none".to_owned()],
        valueless: true,
        earlier_order: data.time_format.as_ref().and_then(TimeFormat::date_order).or(data.earlier_order),
        timezone: data.timezone.clone(),
        encoding: data.encoding,
        ..InputOptions::default()
    };
    let advice = "holidays are dates such as 2026-12-25, one on each line";
    let file = match SideFile::open(path, options) {
        Ok(file) if file.clock == Clock::Dates => file,
        Ok(_) => return Err(refusal(format!("it has no column of dates; {advice}"))),
        Err(Error::Input { problem, .. }) => return Err(refusal(format!("{advice}: {problem}"))),
        Err(error) => return Err(error),
    };
    let calendar = data.calendar();
    let mut days = Vec::new();
    file.read(|batch| {
        days.extend(batch.readings.heads.iter().map(|head| calendar.day(head.time)));
        if days.len() > limits::HOLIDAYS {
            return Err(format!("it has more than {} dates", limits::HOLIDAYS));
        }
        Ok(())
    })
    .map_err(refusal)?;
    Ok(days)
}
