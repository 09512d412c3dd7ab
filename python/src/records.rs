//! Single records as dicts, and their rows as dicts too.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow_schema::{DataType, Schema};
use kernelflow::{Cell, Clock, Field, Row};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDate, PyDateTime, PyDelta, PyDict, PyFloat, PyInt, PyString, PyTzInfo};
use pyo3::{IntoPyObjectExt, intern};

use crate::arrays::is_integer;
use crate::value_error;

const DAY_MICROS: i64 = 86_400_000_000;

/// Calls a function of the package's module for odd values and time zones.
fn call_values<'py>(
    function: &str,
    argument: impl IntoPyObject<'py>,
    py: Python<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    py.import("kernelflow._values")?.call_method1(function, (argument,))
}

/// The start of 1970: in UTC if it `is_aware`, and otherwise without a zone.
fn epoch(py: Python<'_>, is_aware: bool) -> PyResult<&Bound<'_, PyDateTime>> {
    static EPOCHS: [PyOnceLock<Py<PyDateTime>>; 2] = [PyOnceLock::new(), PyOnceLock::new()];
    let make = || {
        let utc = PyTzInfo::utc(py)?;
        PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, is_aware.then_some(&*utc)).map(Bound::unbind)
    };
    Ok(EPOCHS[usize::from(is_aware)].get_or_try_init(py, make)?.bind(py))
}

/// A record's names and values, each of a type that [`field`] reads.
pub(crate) fn items<'py>(
    record: &Bound<'py, PyDict>,
) -> PyResult<Vec<(Bound<'py, PyString>, Bound<'py, PyAny>)>> {
    let mut items = Vec::with_capacity(record.len());
    for (name, value) in record {
        let is_plain = value.is_exact_instance_of::<PyFloat>()
            || value.is_exact_instance_of::<PyString>()
            || (value.is_exact_instance_of::<PyInt>() && value.extract::<i64>().is_ok())
            || value.is_exact_instance_of::<PyDateTime>()
            || value.is_instance_of::<PyBool>()
            || value.is_none();
        items.push((name, value, is_plain));
    }
    // Python's own code runs only now, since it might change the dict.
    let convert = |(name, value, is_plain): (Bound<'py, PyAny>, Bound<'py, PyAny>, bool)| {
        Ok((name.str()?, if is_plain { value } else { call_values("plain_value", value, record.py())? }))
    };
    items.into_iter().map(convert).collect()
}

pub(crate) fn field<'a>(value: &'a Bound<'_, PyAny>) -> PyResult<Field<'a>> {
    let py = value.py();
    Ok(if let Ok(number) = value.cast::<PyFloat>() {
        Field::Number(number.value())
    } else if let Ok(text) = value.cast::<PyString>() {
        Field::Text(text.to_str()?)
    } else if let Ok(flag) = value.cast::<PyBool>() {
        Field::Flag(flag.is_true())
    } else if value.is_instance_of::<PyInt>() {
        Field::Integer(value.extract()?)
    } else if value.is_none() {
        Field::Missing
    } else {
        let is_aware = !value.getattr(intern!(py, "tzinfo"))?.is_none();
        let since = value.sub(epoch(py, is_aware)?)?;
        let part = |name| since.getattr(name)?.extract::<i64>().map(i128::from);
        let seconds = part(intern!(py, "days"))? * 86_400 + part(intern!(py, "seconds"))?;
        let nanos = 1000 * (seconds * 1_000_000 + part(intern!(py, "microseconds"))?);
        if is_aware { Field::Instant(nanos) } else { Field::Local(nanos) }
    })
}

/// A record as a batch of one row, by which the columns and their types can be settled.
pub(crate) fn to_batch(record: &Bound<'_, PyDict>) -> PyResult<RecordBatch> {
    let micros = |nanos: i128| TimestampMicrosecondArray::from(vec![(nanos / 1000) as i64]);
    let mut columns = Vec::new();
    for (name, value) in items(record)? {
        let array: ArrayRef = match field(&value)? {
            Field::Number(number) => Arc::new(Float64Array::from(vec![number])),
            Field::Integer(integer) => Arc::new(Int64Array::from(vec![integer])),
            Field::Flag(flag) => Arc::new(BooleanArray::from(vec![flag])),
            Field::Text(text) => Arc::new(StringArray::from(vec![text])),
            Field::Local(nanos) => Arc::new(micros(nanos)),
            Field::Instant(nanos) => {
                let zone: String =
                    call_values("zone_name", value.getattr("tzinfo")?, record.py())?.extract()?;
                Arc::new(micros(nanos).with_timezone(zone))
            }
            _ => Arc::new(Float64Array::new_null(1)),
        };
        columns.push((name.to_string(), array, true));
    }
    RecordBatch::try_from_iter_with_nullable(columns).map_err(value_error)
}

/// What a row's times become.
enum TimeForm {
    Numbers { clock: Clock, is_whole: bool },
    Dates,
    Naive,
    Zoned(Py<PyAny>),
}

/// How rows become dicts.
pub(crate) struct RowFormat {
    names: Vec<Py<PyString>>,
    has_integer_keys: bool,
    times: TimeForm,
}

impl RowFormat {
    /// The format of rows that would have these `columns` in a frame.
    pub(crate) fn new(py: Python<'_>, columns: &Schema, clock: Clock) -> PyResult<Self> {
        let times = match columns.field(1).data_type() {
            DataType::Timestamp(_, Some(zone)) => {
                TimeForm::Zoned(call_values("zone_of", &**zone, py)?.unbind())
            }
            DataType::Timestamp(_, None) => TimeForm::Naive,
            DataType::Date32 => TimeForm::Dates,
            numeric => TimeForm::Numbers { clock, is_whole: numeric.is_integer() },
        };
        Ok(Self {
            names: columns.fields().iter().map(|field| PyString::intern(py, field.name()).unbind()).collect(),
            has_integer_keys: is_integer(columns.field(0).data_type()),
            times,
        })
    }

    fn time<'py>(&self, py: Python<'py>, ticks: i64) -> PyResult<Bound<'py, PyAny>> {
        let micros = ticks.div_euclid(1000);
        let (days, rest) = (micros.div_euclid(DAY_MICROS), micros.rem_euclid(DAY_MICROS));
        let since_1970 =
            || PyDelta::new(py, days as i32, (rest / 1_000_000) as i32, (rest % 1_000_000) as i32, false);
        match &self.times {
            &TimeForm::Numbers { clock, is_whole } => {
                let unit = clock.time(1.0).unwrap_or(1);
                if is_whole && ticks % unit == 0 {
                    (ticks / unit).into_bound_py_any(py)
                } else {
                    clock.number(ticks).into_bound_py_any(py)
                }
            }
            TimeForm::Dates if rest == 0 => PyDate::new(py, 1970, 1, 1)?.add(since_1970()?),
            TimeForm::Dates | TimeForm::Naive => epoch(py, false)?.add(since_1970()?),
            TimeForm::Zoned(zone) => {
                epoch(py, true)?.add(since_1970()?)?.call_method1(intern!(py, "astimezone"), (zone,))
            }
        }
    }

    pub(crate) fn to_dict<'py>(&self, py: Python<'py>, row: &Row) -> PyResult<Bound<'py, PyDict>> {
        let dict = PyDict::new(py);
        let (front, rest) = self.names.split_at(self.names.len() - row.cells.len() - 1);
        match row.key.parse::<i128>() {
            Ok(integer) if self.has_integer_keys => dict.set_item(&front[0], integer)?,
            _ => dict.set_item(&front[0], &row.key)?,
        }
        dict.set_item(&front[1], self.time(py, row.time)?)?;
        for (name, value) in front[2..].iter().zip(&row.values) {
            dict.set_item(name, (!value.is_nan()).then_some(*value))?;
        }
        for (name, cell) in rest.iter().zip(&row.cells) {
            match cell {
                Cell::Number(number) => dict.set_item(name, number),
                Cell::Integer(integer) => dict.set_item(name, integer),
                Cell::Time(time) => dict.set_item(name, self.time(py, *time)?),
                Cell::Text(text) => dict.set_item(name, &**text),
                _ => dict.set_item(name, py.None()),
            }?;
        }
        dict.set_item(&rest[row.cells.len()], row.status.as_str())?;
        Ok(dict)
    }
}
