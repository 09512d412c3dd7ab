//! One Arrow array, whose cells are read as [`Field`]s.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, LargeStringArray, StringArray, StringViewArray,
};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, TimeUnit};

use crate::input::Field;
use crate::record::unit_nanos;

const UUID_BYTES: i32 = 16;

pub(super) enum FrameColumn {
    Numbers(Float64Array),
    Integers(Int64Array),
    Flags(BooleanArray),
    Texts(StringArray),
    LargeTexts(LargeStringArray),
    TextViews(StringViewArray),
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
                Self::TextViews(array.as_fixed_size_binary().iter().map(|bytes| bytes.map(uuid)).collect())
            }
            DataType::Binary
            | DataType::LargeBinary
            | DataType::BinaryView
            | DataType::FixedSizeBinary(_) => {
                let array = cast(&array, &DataType::BinaryView)?;
                let escape = |bytes: &[u8]| bytes.escape_ascii().to_string();
                Self::TextViews(array.as_binary_view().iter().map(|bytes| bytes.map(escape)).collect())
            }
            DataType::Utf8 => Self::Texts(array.as_string().clone()),
            DataType::LargeUtf8 => Self::LargeTexts(array.as_string().clone()),
            DataType::Utf8View => Self::TextViews(array.as_string_view().clone()),
            _ if array.data_type().is_integer() && integers()?.null_count() == array.null_count() => {
                Self::Integers(integers()?)
            }
            // Decimals, times of day, and whole numbers that are too large for an `i64`.
            _ => Self::Texts(cast(&array, &DataType::Utf8)?.as_string().clone()),
        })
    }

    #[inline(always)]
    pub(super) fn field(&self, row: usize) -> Field<'_> {
        let mut field = Field::Missing;
        self.read_into(row, &mut field);
        field
    }

    /// Writes a cell in its place. A copy of one that has just been written in parts would stall the processor.
    #[inline(always)]
    pub(super) fn read_into<'a>(&'a self, row: usize, field: &mut Field<'a>) {
        match self {
            Self::Numbers(numbers) if numbers.is_valid(row) => *field = Field::Number(numbers.value(row)),
            Self::Integers(integers) if integers.is_valid(row) => {
                *field = Field::Integer(integers.value(row))
            }
            Self::Flags(flags) if flags.is_valid(row) => *field = Field::Flag(flags.value(row)),
            Self::Texts(texts) if texts.is_valid(row) => *field = Field::Text(texts.value(row)),
            Self::LargeTexts(texts) if texts.is_valid(row) => *field = Field::Text(texts.value(row)),
            Self::TextViews(texts) if texts.is_valid(row) => *field = Field::Text(texts.value(row)),
            Self::Times { counts, nanos, is_local } if counts.is_valid(row) => {
                let time = i128::from(counts.value(row)) * i128::from(*nanos);
                *field = if *is_local { Field::Local(time) } else { Field::Instant(time) };
            }
            _ => *field = Field::Missing,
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
