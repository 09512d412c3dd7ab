//! One Arrow array, whose cells are read as [`Field`]s.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, StringViewArray};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, TimeUnit};

use crate::input::Field;
use crate::record::unit_nanos;

const UUID_BYTES: i32 = 16;

pub(super) enum FrameColumn {
    Numbers(Float64Array),
    Integers(Int64Array),
    Flags(BooleanArray),
    Texts(StringViewArray),
    /// Counts since 1970 of a unit of so many `nanos`.
    Times {
        counts: Int64Array,
        nanos: i64,
        is_local: bool,
    },
}

/// The type of a column's cells, however they are encoded.
pub(super) fn cell_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => cell_type(values),
        DataType::RunEndEncoded(_, values) => cell_type(values.data_type()),
        plain => plain,
    }
}

impl FrameColumn {
    pub(super) fn of(array: &ArrayRef) -> Result<Self, ArrowError> {
        let array = cast(array, cell_type(array.data_type()))?;
        let integers =
            || cast(&array, &DataType::Int64).map(|array| array.as_primitive::<Int64Type>().clone());
        let times = |nanos, is_local| integers().map(|counts| Self::Times { counts, nanos, is_local });
        Ok(match *array.data_type() {
            DataType::Float64 => Self::Numbers(array.as_primitive().clone()),
            DataType::Float16 | DataType::Float32 => {
                Self::Numbers(cast(&array, &DataType::Float32)?.as_primitive::<Float32Type>().unary(widen))
            }
            DataType::Boolean => Self::Flags(array.as_boolean().clone()),
            DataType::Timestamp(unit, ref zone) => times(unit_nanos(unit), zone.is_none())?,
            DataType::Date32 => times(86_400 * unit_nanos(TimeUnit::Second), true)?,
            DataType::Date64 => times(unit_nanos(TimeUnit::Millisecond), true)?,
            DataType::Duration(unit) => {
                let per_second = (unit_nanos(TimeUnit::Second) / unit_nanos(unit)) as f64;
                Self::Numbers(integers()?.unary::<_, Float64Type>(|count| count as f64 / per_second))
            }
            DataType::FixedSizeBinary(UUID_BYTES) => {
                Self::Texts(array.as_fixed_size_binary().iter().map(|bytes| bytes.map(uuid)).collect())
            }
            DataType::Binary
            | DataType::LargeBinary
            | DataType::BinaryView
            | DataType::FixedSizeBinary(_) => {
                let array = cast(&array, &DataType::BinaryView)?;
                let escape = |bytes: &[u8]| bytes.escape_ascii().to_string();
                Self::Texts(array.as_binary_view().iter().map(|bytes| bytes.map(escape)).collect())
            }
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Self::of_strings(array)?,
            _ if array.data_type().is_integer() && integers()?.null_count() == array.null_count() => {
                Self::Integers(integers()?)
            }
            // Decimals, times of day, and whole numbers that are too large for an `i64`.
            _ => Self::of_strings(cast(&array, &DataType::Utf8)?)?,
        })
    }

    fn of_strings(strings: Arc<dyn Array>) -> Result<Self, ArrowError> {
        Ok(Self::Texts(cast(&strings, &DataType::Utf8View)?.as_string_view().clone()))
    }

    #[inline]
    pub(super) fn field(&self, row: usize) -> Field<'_> {
        match self {
            Self::Numbers(numbers) if numbers.is_valid(row) => Field::Number(numbers.value(row)),
            Self::Integers(integers) if integers.is_valid(row) => Field::Integer(integers.value(row)),
            Self::Flags(flags) if flags.is_valid(row) => Field::Flag(flags.value(row)),
            Self::Texts(texts) if texts.is_valid(row) => Field::Text(texts.value(row)),
            Self::Times { counts, nanos, is_local } if counts.is_valid(row) => {
                let time = i128::from(counts.value(row)) * i128::from(*nanos);
                if *is_local { Field::Local(time) } else { Field::Instant(time) }
            }
            _ => Field::Missing,
        }
    }
}

/// The `f64` that has the same shortest digits, so that 0.1 stays 0.1, as it does through CSV.
fn widen(number: f32) -> f64 {
    fast_float2::parse(zmij::Buffer::new().format(number)).unwrap_or(number.into())
}

fn uuid(bytes: &[u8]) -> String {
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&bytes[group])).join("-")
}
