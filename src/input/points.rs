//! The file of points that `--at` names.

use super::InputOptions;
use super::side_file::{SideFile, SideInput};
use crate::error::Error;
use crate::{Clock, Points, Schema, Texts, limits};

/// The numbers of every row, end to end. Each row must be whole, because answers go by their
/// order. Times are read as those of the `data` are.
pub(crate) fn read_points(
    input: SideInput<'_>,
    shape: &Points,
    schema: &Schema,
    data: &InputOptions,
) -> Result<Vec<f64>, Error> {
    let name = match input {
        SideInput::File(path) => path.display().to_string(),
        SideInput::Frames(_) => "--at".to_owned(),
    };
    let refusal = |problem: String| Error::Input { name: name.clone(), problem };
    let file = open(input, shape, schema, data)?;
    let file_clock = file.clock;
    if shape.clock.is_some_and(|clock| (clock == Clock::Dates) != (file_clock == Clock::Dates)) {
        return Err(refusal(
            "of the points and the data, one has dates for times and the other numbers".into(),
        ));
    }
    let mut points = Vec::new();
    let mut lines = Vec::new();
    let read = file.read(|batch| {
        if batch.counters.missing > 0 {
            return Err("a point lacks a value".to_owned());
        }
        for index in 0..batch.readings.len() {
            let reading = batch.readings.get(index);
            lines.push(reading.head.origin.line);
            if shape.clock.is_some() {
                // The same digits mean the same time, whatever unit was inferred from their size.
                points.push(file_clock.number(reading.head.time));
            }
            points.extend(reading.values);
            points.extend(reading.texts.iter().map(Texts::code));
        }
        if lines.len() > limits::POINTS {
            return Err(format!("it has more points than the limit of {}", limits::POINTS));
        }
        Ok(())
    });
    read.map_err(refusal)?;
    // The reader reverses a file whose times fall.
    let mut numbered = Vec::from_iter(lines.into_iter().zip(shape.split(&points)));
    numbered.sort_by_key(|&(line, _)| line);
    Ok(numbered.into_iter().flat_map(|(_, point)| point).copied().collect())
}

/// Times are in the column that has them in the data, or else in one called `time`.
fn open(
    input: SideInput<'_>,
    shape: &Points,
    schema: &Schema,
    data: &InputOptions,
) -> Result<SideFile, Error> {
    let named = |name: &str| vec![name.to_owned()];
    let mut options = InputOptions {
        key: named("none"),
        value: schema.values[shape.columns.clone()].to_vec(),
        valueless: shape.columns.is_empty(),
        time_format: if shape.clock.is_some() { data.time_format.clone() } else { None },
        timezone: data.timezone.clone(),
        encoding: data.encoding,
        ..InputOptions::default()
    };
    for name in &schema.texts[shape.texts.clone()] {
        options.wanted.texts.push(("discrete", name.clone()));
    }
    let open_with = |time| SideFile::of(input, InputOptions { time, ..options.clone() });
    match shape.clock {
        None => open_with(named("none")),
        Some(Clock::Positions) => open_with(named("time")),
        Some(_) => open_with(data.time.clone()).or_else(|error| open_with(named("time")).or(Err(error))),
    }
}
