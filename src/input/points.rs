//! The file of points that `--at` names.

use std::ops::ControlFlow;
use std::path::Path;

use encoding_rs::Encoding;

use super::{InputOptions, Reader, Source};
use crate::error::Error;
use crate::limits;

/// The values of every row, end to end. Each row must be whole, because answers go by their order.
pub(crate) fn read_points(
    path: &Path,
    columns: &[String],
    encoding: Option<&'static Encoding>,
) -> Result<Vec<f64>, Error> {
    let none = || vec!["none".to_owned()];
    let options = InputOptions {
        time: none(),
        key: none(),
        value: columns.to_vec(),
        encoding,
        ..InputOptions::default()
    };
    let (mut points, mut problem) = (Vec::new(), None);
    Reader::of_file(Source::new(path), options)?.0.run(&mut |work, _| {
        let batch = work.into_batch();
        points.extend((0..batch.readings.len()).flat_map(|index| batch.readings.get(index).values));
        problem = match batch.rejects.first() {
            Some(reject) => Some(format!("line {}: {}", reject.origin.line, reject.detail)),
            None if batch.tally.missing > 0 => Some("a point lacks a value".to_owned()),
            None => (points.len() > limits::POINTS * columns.len())
                .then(|| format!("it has more points than the limit of {}", limits::POINTS)),
        };
        if problem.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    problem.map_or(Ok(points), |problem| Err(Error::Input { name: path.display().to_string(), problem }))
}
