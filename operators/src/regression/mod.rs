//! What the regressions share: their predictors, the choice of a width, and their pictures.

mod contour;
pub(crate) mod picture;
mod predictors;
mod schedule;
pub(crate) mod search;
mod width;

pub(crate) use predictors::{Predictors, RegressionData};
pub(crate) use schedule::Schedule;
pub use width::Width;
pub(crate) use width::{Criterion, WidthRule};

/// At most `most` of so many `records`, evenly spread.
pub(crate) fn sample(records: usize, most: usize) -> impl Iterator<Item = usize> + Clone {
    let count = records.min(most);
    (0..count).map(move |index| (index * records + records / 2) / count)
}
