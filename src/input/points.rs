//! The file of points that `--at` names.

use std::ops::ControlFlow;
use std::path::Path;

use super::{InputOptions, Reader, ResolvedColumns, Source};
use crate::error::Error;
use crate::{Clock, Points, Schema, Texts, limits};

/// The numbers of every row, end to end. Each row must be whole, because answers go by their
/// order. Times are read as those of the `data` are.
pub(crate) fn read_points(
    path: &Path,
    shape: &Points,
    schema: &Schema,
    data: &InputOptions,
) -> Result<Vec<f64>, Error> {
    let refuse = |problem: String| Error::Input { name: path.display().to_string(), problem };
    let (reader, choice) = open(path, shape, schema, data)?;
    if shape.clock.is_some_and(|clock| (clock == Clock::Dates) != (choice.clock == Clock::Dates)) {
        return Err(refuse(
            "of the points and the data, one has dates for times and the other numbers".into(),
        ));
    }
    let (mut points, mut lines, mut problem) = (Vec::new(), Vec::new(), None);
    reader.run(&mut |work, _| {
        let batch = work.into_batch();
        for reading in (0..batch.readings.len()).map(|index| batch.readings.get(index)) {
            lines.push(reading.head.origin.line);
            // The same digits mean the same time, whatever unit was inferred from their size.
            points.extend(shape.clock.map(|_| choice.clock.number(reading.head.time)));
            points.extend(reading.values);
            points.extend(reading.texts.iter().map(Texts::code));
        }
        problem = match batch.rejects.first() {
            Some(reject) => Some(format!("line {}: {}", reject.origin.line, reject.detail)),
            None if batch.counters.missing > 0 => Some("a point lacks a value".to_owned()),
            None => (lines.len() > limits::POINTS)
                .then(|| format!("it has more points than the limit of {}", limits::POINTS)),
        };
        if problem.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    problem.map_or(Ok(()), |problem| Err(refuse(problem)))?;
    // The reader turns a file round if its times fall.
    let mut numbered = Vec::from_iter(lines.into_iter().zip(shape.split(&points)));
    numbered.sort_by_key(|&(line, _)| line);
    Ok(numbered.into_iter().flat_map(|(_, point)| point).copied().collect())
}

/// Times are in the column that has them in the data, or else in one called `time`.
fn open(
    path: &Path,
    shape: &Points,
    schema: &Schema,
    data: &InputOptions,
) -> Result<(Reader, ResolvedColumns), Error> {
    let named = |name: &str| vec![name.to_owned()];
    let read = |time: Vec<String>| {
        let mut options = InputOptions {
            time,
            key: named("none"),
            value: schema.values[shape.columns.clone()].to_vec(),
            valueless: shape.columns.is_empty(),
            time_format: data.time_format.clone().filter(|_| shape.clock.is_some()),
            timezone: data.timezone.clone(),
            encoding: data.encoding,
            ..InputOptions::default()
        };
        options
            .wanted
            .texts
            .extend(schema.texts[shape.texts.clone()].iter().map(|name| ("discrete", name.clone())));
        Reader::of_file(Source::new(path), options)
    };
    match shape.clock {
        None => read(named("none")),
        Some(Clock::Positions) => read(named("time")),
        Some(_) => read(data.time.clone()).or_else(|error| read(named("time")).or(Err(error))),
    }
}
