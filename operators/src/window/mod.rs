//! A key's recent records, in time order, column by column.

mod future;
mod precision;
mod table;
mod texts;
mod timeline;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

pub use future::Future;
pub(crate) use precision::{FloatColumns, Floats};
pub(crate) use table::SlidingColumns;
pub use texts::Texts;
pub(crate) use timeline::Timeline;

/// How much of a key's past is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum WindowSize {
    /// The latest so many records.
    Count(usize),
    /// The records less than so many ticks older than the newest.
    Span(i64),
    /// Every record.
    All,
}

impl Default for WindowSize {
    fn default() -> Self {
        Self::Count(1024)
    }
}

/// A record without its key.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample<'a> {
    /// The event time.
    pub time: i64,
    /// One finite number for each value column, or NaN if [`Inputs::partial`](crate::Inputs::partial).
    pub values: &'a [f64],
    /// Finite and not negative; 1 if records are unweighted.
    pub weight: f64,
    /// The label and other text, if the estimator's [`Inputs`](crate::Inputs) ask for any.
    pub texts: Texts<'a>,
}

impl<'a> Sample<'a> {
    /// A sample without text.
    #[inline]
    pub fn new(time: i64, values: &'a [f64], weight: f64) -> Self {
        Self { time, values, weight, texts: Texts::default() }
    }

    /// The same sample with this text.
    #[inline]
    #[must_use]
    pub fn with_texts(self, texts: Texts<'a>) -> Self {
        Self { texts, ..self }
    }
}

/// One change to a window. A corrected record is removed and then inserted.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Change<'a> {
    /// The sample is now at this index: the last, unless it came late.
    Inserted(usize, Sample<'a>),
    /// The sample was at this index: 0, unless it is being corrected.
    Removed(usize, Sample<'a>),
}

/// A record that has been taken out of a window.
#[derive(Debug)]
pub struct Removed<'a> {
    index: usize,
    sample: Sample<'a>,
    texts: Option<Box<str>>,
}

impl Removed<'_> {
    /// The record.
    #[inline]
    pub fn sample(&self) -> Sample<'_> {
        self.sample.with_texts(Texts::new(self.texts.as_deref().unwrap_or_default()))
    }

    /// The change for the estimator.
    #[inline]
    pub fn change(&self) -> Change<'_> {
        Change::Removed(self.index, self.sample())
    }
}

/// A key's recent records, oldest first. Equal times are in order of arrival.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Window {
    times: SlidingColumns<i64>,
    /// The value columns, and then the weights if there are any.
    numbers: SlidingColumns<f64>,
    dimensions: usize,
    /// Each record's joined cells of text. The queue is empty if the records have none.
    texts: VecDeque<Box<str>>,
    /// What is known of later times, if the estimator's [`Inputs`](crate::Inputs) ask for that.
    #[doc(hidden)]
    #[serde(skip)]
    pub future: Option<Box<Future>>,
}

impl Window {
    /// An empty window, which takes no memory until it is filled.
    pub fn new(dimensions: usize, weighted: bool) -> Self {
        let numbers = SlidingColumns::new(dimensions + usize::from(weighted));
        Self { times: SlidingColumns::new(1), numbers, dimensions, texts: VecDeque::new(), future: None }
    }

    /// A window of records that are in time order. `numbers` has each value column and then any weights, and `texts`
    /// has each record's joined cells, or nothing.
    #[doc(hidden)]
    pub fn from_columns(
        times: &[i64],
        numbers: &[&[f64]],
        dimensions: usize,
        texts: VecDeque<Box<str>>,
    ) -> Self {
        Self {
            times: SlidingColumns::of(&[times], times.len()),
            numbers: SlidingColumns::of(numbers, times.len()),
            dimensions,
            texts,
            future: None,
        }
    }

    /// The number of records.
    #[inline]
    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// Whether there is no record.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of value columns.
    #[inline]
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// The records' times.
    #[inline]
    pub fn times(&self) -> &[i64] {
        self.times.column(0)
    }

    /// One value column.
    #[inline]
    pub fn column(&self, column: usize) -> &[f64] {
        assert!(column < self.dimensions, "no such value column");
        self.numbers.column(column)
    }

    /// The records' weights, if they have any.
    #[inline]
    pub fn weights(&self) -> Option<&[f64]> {
        (self.numbers.width() > self.dimensions).then(|| self.numbers.column(self.dimensions))
    }

    /// The weight of the record at `index`.
    #[inline]
    pub fn weight(&self, index: usize) -> f64 {
        self.weights().map_or(1.0, |weights| weights[index])
    }

    /// The text of the record at `index`.
    #[inline]
    pub fn texts(&self, index: usize) -> Texts<'_> {
        self.texts.get(index).map_or(Texts::default(), |joined| Texts::new(joined))
    }

    /// The record at `index`, with its values gathered into `buffer`.
    #[inline]
    pub fn get<'a>(&'a self, index: usize, buffer: &'a mut Vec<f64>) -> Sample<'a> {
        self.gather(index, buffer).with_texts(self.texts(index))
    }

    #[inline(always)]
    fn gather<'a>(&self, index: usize, buffer: &'a mut Vec<f64>) -> Sample<'a> {
        buffer.resize(self.dimensions, 0.0);
        for (value, cell) in buffer.iter_mut().zip(self.numbers.row(index)) {
            *value = cell;
        }
        Sample::new(self.times()[index], buffer, self.weight(index))
    }

    /// Puts a record at its place in time, and returns the change for the estimator.
    #[inline(always)]
    pub fn insert<'a>(&mut self, sample: Sample<'a>) -> Change<'a> {
        assert_eq!(sample.values.len(), self.dimensions, "a sample must have a value for each column");
        let index = match self.times() {
            times @ [.., newest] if *newest > sample.time => {
                times.partition_point(|&time| time <= sample.time)
            }
            times => times.len(),
        };
        if !(sample.texts.is_empty() && self.texts.is_empty()) {
            self.texts.resize(self.len(), Box::default());
            self.texts.insert(index, sample.texts.joined().into());
        }
        self.times.insert(index, [sample.time]);
        self.numbers.insert(index, sample.values.iter().copied().chain([sample.weight]));
        Change::Inserted(index, sample)
    }

    /// Takes out the record at `index`, with its values gathered into `buffer`.
    #[inline(always)]
    pub fn remove<'a>(&mut self, index: usize, buffer: &'a mut Vec<f64>) -> Removed<'a> {
        let sample = self.gather(index, buffer);
        self.times.remove(index);
        self.numbers.remove(index);
        Removed { index, sample, texts: self.texts.remove(index) }
    }
}
