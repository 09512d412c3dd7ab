//! Cells, collected into an Arrow array.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{Float64Builder, Int64Builder, LargeStringBuilder};

use crate::{Cell, ColumnKind};

pub(super) enum ColumnBuilder {
    Numbers(Float64Builder),
    /// Whole numbers, or the ticks of times.
    Integers(Int64Builder),
    Texts(LargeStringBuilder),
}

impl ColumnBuilder {
    pub(super) fn new(kind: ColumnKind) -> Self {
        match kind {
            ColumnKind::Number => Self::Numbers(Float64Builder::with_capacity(0)),
            ColumnKind::Integer | ColumnKind::Time => Self::Integers(Int64Builder::with_capacity(0)),
            _ => Self::Texts(LargeStringBuilder::with_capacity(0, 0)),
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, cell: &Cell) {
        match (self, cell) {
            (builder, &Cell::Number(number)) => builder.push_number(number),
            (builder, Cell::Text(text)) => builder.push_text(text),
            (Self::Integers(integers), &(Cell::Integer(integer) | Cell::Time(integer))) => {
                integers.append_value(integer)
            }
            (builder, &Cell::Integer(integer)) => builder.push_number(integer as f64),
            (builder, _) => builder.push_empty(),
        }
    }

    /// NaN stands for a value that is lacking.
    #[inline(always)]
    pub(super) fn push_number(&mut self, number: f64) {
        match self {
            Self::Numbers(numbers) if !number.is_nan() => numbers.append_value(number),
            _ => self.push_empty(),
        }
    }

    #[inline(always)]
    pub(super) fn push_text(&mut self, text: &str) {
        match self {
            Self::Texts(texts) => texts.append_value(text),
            _ => self.push_empty(),
        }
    }

    fn push_empty(&mut self) {
        match self {
            Self::Numbers(numbers) => numbers.append_null(),
            Self::Integers(integers) => integers.append_null(),
            Self::Texts(texts) => texts.append_null(),
        }
    }

    /// Takes the cells so far.
    pub(super) fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Numbers(numbers) => Arc::new(numbers.finish()),
            Self::Integers(integers) => Arc::new(integers.finish()),
            Self::Texts(texts) => Arc::new(texts.finish()),
        }
    }
}
