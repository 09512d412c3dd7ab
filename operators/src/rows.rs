//! The rows that an estimator answers with.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::numerics::append;

/// One of an estimator's own output columns.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Column {
    /// The name in the header.
    pub name: String,
    /// What its cells hold when they are not empty.
    pub kind: ColumnKind,
}

impl Column {
    /// A column called `name`.
    pub fn new(name: impl Into<String>, kind: ColumnKind) -> Self {
        Self { name: name.into(), kind }
    }
}

/// The type of a [`Column`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnKind {
    /// [`Cell::Number`].
    Number,
    /// [`Cell::Integer`].
    Integer,
    /// [`Cell::Time`].
    Time,
    /// [`Cell::Text`].
    Text,
}

/// One result in a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cell {
    /// There is no sound answer; the row's status says why.
    Empty,
    /// A finite number.
    Number(f64),
    /// A count or an identifier.
    Integer(i64),
    /// A time on the input's clock.
    Time(i64),
    /// Text. A fixed word costs no allocation.
    Text(Cow<'static, str>),
}

impl Cell {
    /// The value of a [`Cell::Number`] or [`Cell::Integer`].
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Number(number) => Some(number),
            Self::Integer(integer) => Some(integer as f64),
            _ => None,
        }
    }
}

/// The word that ends a row and says how far to trust it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status(Cow<'static, str>);

impl Status {
    /// A sound answer.
    pub const OK: Self = Self::new("ok");
    /// The window holds too little to answer from.
    pub const WARMING_UP: Self = Self::new("warming_up");
    /// The record came after newer ones. It was learned, but has no result.
    pub const LATE: Self = Self::new("late");
    /// Too few records lie within the kernel's reach.
    pub const NO_SUPPORT: Self = Self::new("no_support");
    /// The answer is beyond the range of an `f64`.
    pub const OVERFLOW: Self = Self::new("overflow");

    /// A status of an estimator's own, in `snake_case`.
    pub const fn new(word: &'static str) -> Self {
        Self(Cow::Borrowed(word))
    }

    /// The word itself.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A reusable buffer of rows. Each row has the values that it is about, cells and a status.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rows {
    width: usize,
    /// The values that the next row will echo.
    subject: Vec<f64>,
    /// Each row's echoed values, end to end.
    values: Vec<f64>,
    cells: Vec<Cell>,
    statuses: Vec<Status>,
    /// The first row of each run that has a time of its own, and that time.
    #[serde(skip)]
    dates: Vec<(usize, i64)>,
}

/// One row of [`Rows`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RowView<'a> {
    /// The record's values, or the point that was asked about.
    pub values: &'a [f64],
    /// One cell for each of the estimator's columns.
    pub cells: &'a [Cell],
    /// How far to trust the cells.
    pub status: &'a Status,
}

impl Rows {
    /// An empty buffer for an estimator with `width` columns.
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    /// Makes room for so many more `rows`, each of which echoes so many `values`.
    #[doc(hidden)]
    pub fn reserve(&mut self, rows: usize, values: usize) {
        self.values.reserve(rows * values);
        self.cells.reserve(rows * self.width);
        self.statuses.reserve(rows);
    }

    /// Sets the values that the following rows echo. The engine starts with the record's own.
    #[inline]
    pub fn about(&mut self, values: &[f64]) {
        self.subject.clear();
        append(&mut self.subject, values);
    }

    /// Like [`about`](Self::about), for the columns from `first` on. The other columns are NaN.
    pub(crate) fn about_only(&mut self, first: usize, values: &[f64]) {
        self.subject.fill(f64::NAN);
        self.subject.resize(self.subject.len().max(first + values.len()), f64::NAN);
        self.subject[first..][..values.len()].copy_from_slice(values);
    }

    /// Gives the following rows of an answer to [`Question::Points`](crate::Question::Points), or of
    /// a key's last answer about its window, this time in place of the newest record's.
    pub fn date(&mut self, time: i64) {
        self.dates.push((self.len(), time));
    }

    /// Takes the times that [`date`](Self::date) gave, each after the index of its first row.
    #[doc(hidden)]
    pub fn take_dates(&mut self) -> Vec<(usize, i64)> {
        std::mem::take(&mut self.dates)
    }

    /// Adds a row. Cells left out at the end are empty. A number that is not finite becomes
    /// empty too, and the status [`Status::OVERFLOW`].
    ///
    /// # Panics
    /// If there are more cells than columns.
    #[inline]
    pub fn push(&mut self, mut status: Status, cells: impl IntoIterator<Item = Cell>) {
        let end = self.cells.len() + self.width;
        for cell in cells {
            self.cells.push(match cell {
                Cell::Number(number) if !number.is_finite() => {
                    status = Status::OVERFLOW;
                    Cell::Empty
                }
                cell => cell,
            });
        }
        assert!(self.cells.len() <= end, "a row has more cells than the plan has columns");
        if self.cells.len() < end {
            self.cells.resize(end, Cell::Empty);
        }
        append(&mut self.values, &self.subject);
        self.statuses.push(status);
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.statuses.len()
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.statuses.is_empty()
    }

    /// The row at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> RowView<'_> {
        let dimensions = self.subject.len();
        RowView {
            values: &self.values[index * dimensions..][..dimensions],
            cells: &self.cells[index * self.width..][..self.width],
            status: &self.statuses[index],
        }
    }

    /// Every row, in order.
    pub fn iter(&self) -> impl Iterator<Item = RowView<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Removes the rows and keeps their memory.
    pub fn clear(&mut self) {
        self.values.clear();
        self.cells.clear();
        self.statuses.clear();
        self.dates.clear();
    }
}
