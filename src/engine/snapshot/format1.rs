//! Reads a key of format 1: the engine's part with the window in it, and then the estimator's state, with no
//! lengths or versions. These layouts are frozen.

use std::borrow::Cow;

use serde::Deserialize;

use super::SavedKey;
use super::sections::{EngineSection, SavedCell, SavedJumps, SavedReorderBuffer, SavedRow, WindowSection};
use crate::{Operator, Status, codec};

#[derive(Deserialize)]
struct KeyV1 {
    held: SavedReorderBuffer,
    first: u128,
    active: i64,
    window: WindowV1,
    unlabelled: Option<WindowV1>,
    tags: String,
    places: u8,
    silent: bool,
    concluded: bool,
    score: Option<RowsV1>,
    /// The two times of an `Undo`, and the bytes of its key.
    undo: Option<((i64, i64), Vec<u8>)>,
}

#[derive(Deserialize)]
struct WindowV1 {
    /// One column.
    times: Vec<Vec<i64>>,
    /// The value columns, and then the weights if there are any.
    numbers: Vec<Vec<f64>>,
    dimensions: usize,
    texts: Vec<String>,
}

#[derive(Deserialize)]
struct RowsV1 {
    /// The cells in a row.
    width: usize,
    /// The values of the latest row, and so their number.
    subject: Vec<f64>,
    /// The rows' values and cells, end to end.
    values: Vec<f64>,
    cells: Vec<SavedCell>,
    statuses: Vec<Status>,
}

/// Takes a key off the front of `bytes`. Its state is one of this `estimator`, in that `version`. Only a key that
/// `is_outermost` may have an earlier self.
pub(super) fn read_key(
    bytes: &mut &[u8],
    estimator: &Operator,
    version: u32,
    is_outermost: bool,
) -> Result<SavedKey<'static>, codec::Error> {
    let key: KeyV1 = codec::decode(bytes)?;
    let window = WindowSection::from(key.window);
    let is_nested = key.undo.is_some() && !is_outermost;
    if is_nested || !window.is_rectangular() || !key.score.as_ref().is_none_or(RowsV1::is_rectangular) {
        return Err(super::inconsistent());
    }

    // Decoding the state is the only way to find its end.
    let start = *bytes;
    estimator.estimator.load(bytes, version, &window.to_window())?;
    let state = start[..start.len() - bytes.len()].to_vec();

    let earlier = match &key.undo {
        Some((_, bytes)) => Some(Box::new(read_key(&mut &bytes[..], estimator, version, false)?)),
        None => None,
    };
    let engine = EngineSection {
        held: key.held,
        first: key.first,
        active: key.active,
        unlabelled: key.unlabelled.map(WindowSection::from),
        tags: key.tags.into(),
        places: key.places,
        silent: key.silent,
        concluded: key.concluded,
        score: key.score.map(RowsV1::into_rows),
        undo: key.undo.map(|(times, _)| times),
    };
    Ok(SavedKey {
        engine,
        jumps: SavedJumps::UNKNOWN,
        future: None,
        passed: None,
        counter: None,
        window,
        state: state.into(),
        version,
        earlier,
    })
}

impl From<WindowV1> for WindowSection<'static> {
    fn from(WindowV1 { times, numbers, dimensions, texts }: WindowV1) -> Self {
        let mut columns = numbers.into_iter().map(Cow::from);
        Self {
            times: times.concat().into(),
            values: columns.by_ref().take(dimensions).collect(),
            weights: columns.next(),
            texts: texts.into_iter().map(Cow::from).collect(),
        }
    }
}

impl RowsV1 {
    /// Whether there are values and cells for every row.
    fn is_rectangular(&self) -> bool {
        let rows = self.statuses.len();
        rows.saturating_mul(self.subject.len()) <= self.values.len()
            && rows.saturating_mul(self.width) <= self.cells.len()
    }

    fn into_rows(self) -> Vec<SavedRow> {
        let dimensions = self.subject.len();
        let mut rows = Vec::new();
        for (row, status) in self.statuses.into_iter().enumerate() {
            let values = self.values[row * dimensions..][..dimensions].to_vec();
            let cells = self.cells[row * self.width..][..self.width].to_vec();
            rows.push(SavedRow { values, cells, status });
        }
        rows
    }
}
