//! Columns as NumPy has them, for those who have no library that speaks Arrow.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float32Array, Float64Array, Int64Array, LargeStringArray, RecordBatch,
};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::value_error;

/// A column's name, its NumPy type, and its cells: a list of strings for the type `O`, and otherwise bytes.
pub(crate) type PlainColumn<'py> = (String, String, Bound<'py, PyAny>);

const NOT_A_TIME: i64 = i64::MIN;
const TIME_TYPES: [(&str, DataType); 5] = [
    ("M8[D]", DataType::Date32),
    ("M8[s]", DataType::Timestamp(TimeUnit::Second, None)),
    ("M8[ms]", DataType::Timestamp(TimeUnit::Millisecond, None)),
    ("M8[us]", DataType::Timestamp(TimeUnit::Microsecond, None)),
    ("M8[ns]", DataType::Timestamp(TimeUnit::Nanosecond, None)),
];

fn convert(array: &dyn Array, data_type: &DataType) -> PyResult<ArrayRef> {
    cast(array, data_type).map_err(value_error)
}

pub(crate) fn to_batch(columns: Vec<PlainColumn<'_>>) -> PyResult<RecordBatch> {
    let mut arrays = Vec::new();
    for (name, dtype, cells) in columns {
        arrays.push((name, to_array(&dtype, &cells)?, true));
    }
    RecordBatch::try_from_iter_with_nullable(arrays).map_err(value_error)
}

fn to_array(dtype: &str, cells: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    if dtype == "O" {
        return Ok(Arc::new(LargeStringArray::from(cells.extract::<Vec<Option<String>>>()?)));
    }
    let bytes = cells.cast::<PyBytes>()?.as_bytes();
    let words = bytes.as_chunks().0.iter().copied();
    Ok(match dtype {
        "?" => Arc::new(BooleanArray::from_iter(bytes.iter().map(|&byte| Some(byte != 0)))),
        "f4" => Arc::new(Float32Array::from_iter_values(
            bytes.as_chunks().0.iter().copied().map(f32::from_ne_bytes),
        )),
        "f8" => Arc::new(Float64Array::from_iter_values(words.map(f64::from_ne_bytes))),
        "i8" => Arc::new(Int64Array::from_iter_values(words.map(i64::from_ne_bytes))),
        _ => {
            let found = TIME_TYPES.into_iter().find(|(name, _)| *name == dtype);
            let (_, data_type) =
                found.ok_or_else(|| value_error(format!("the type {dtype} cannot be read")))?;
            let counts = words.map(i64::from_ne_bytes).map(|count| (count != NOT_A_TIME).then_some(count));
            convert(&Int64Array::from_iter(counts), &data_type)?
        }
    })
}

pub(crate) fn of_batch<'py>(py: Python<'py>, batch: &RecordBatch) -> PyResult<Vec<PlainColumn<'py>>> {
    let bytes = |words: Vec<[u8; 8]>| PyBytes::new(py, words.as_flattened()).into_any();
    let mut columns = Vec::new();
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let counts = || {
            let counts = convert(array, &DataType::Int64)?;
            let words = counts
                .as_primitive::<Int64Type>()
                .iter()
                .map(|count| count.unwrap_or(NOT_A_TIME).to_ne_bytes());
            PyResult::Ok(bytes(words.collect()))
        };
        // NumPy's times have no zone, and count in UTC.
        let data_type = match *array.data_type() {
            DataType::Timestamp(unit, _) => DataType::Timestamp(unit, None),
            ref other => other.clone(),
        };
        let (dtype, cells) =
            if let Some((name, _)) = TIME_TYPES.into_iter().find(|(_, own)| *own == data_type) {
                (name, counts()?)
            } else if data_type.is_integer() && array.null_count() == 0 {
                ("i8", counts()?)
            } else if data_type.is_numeric() {
                let numbers = convert(array, &DataType::Float64)?;
                let words = numbers
                    .as_primitive::<Float64Type>()
                    .iter()
                    .map(|number| number.unwrap_or(f64::NAN).to_ne_bytes());
                ("f8", bytes(words.collect()))
            } else {
                ("O", to_list(py, array)?)
            };
        columns.push((field.name().clone(), dtype.to_owned(), cells));
    }
    Ok(columns)
}

/// The cells as numbers or Booleans if they are such, and otherwise as strings.
pub(crate) fn to_list<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Bound<'py, PyAny>> {
    if is_integer(array.data_type()) {
        let integers = convert(array, &DataType::Int64)?;
        if integers.null_count() == array.logical_null_count() {
            return Vec::from_iter(integers.as_primitive::<Int64Type>()).into_bound_py_any(py);
        }
    }
    if let Some(flags) = array.as_boolean_opt() {
        return Vec::from_iter(flags).into_bound_py_any(py);
    }
    let texts = convert(array, &DataType::LargeUtf8)?;
    if array.data_type().is_floating() {
        // Through its digits, a float32's 0.1 stays 0.1.
        let numbers = convert(&texts, &DataType::Float64)?;
        return Vec::from_iter(numbers.as_primitive::<Float64Type>()).into_bound_py_any(py);
    }
    Vec::from_iter(texts.as_string::<i64>()).into_bound_py_any(py)
}

pub(crate) fn is_integer(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => values.is_integer(),
        plain => plain.is_integer(),
    }
}
