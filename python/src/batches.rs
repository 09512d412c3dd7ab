//! Record batches that cross between Python and Rust by Arrow's C stream interface.

use std::ffi::CStr;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{Array, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;
use parquet::arrow::ArrowWriter;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arrays::{self, PlainColumn};
use crate::value_error;

const STREAM_CAPSULE: &CStr = c"arrow_array_stream";

/// One or more batches that have the same columns.
#[pyclass(frozen, module = "kernelflow._native")]
pub(crate) struct Batches(pub(crate) Vec<RecordBatch>);

impl From<RecordBatch> for Batches {
    fn from(batch: RecordBatch) -> Self {
        Self(vec![batch])
    }
}

fn read_all(reader: RecordBatchStreamReader) -> Result<Vec<RecordBatch>, ArrowError> {
    let schema = reader.schema();
    let mut batches = reader.collect::<Result<Vec<_>, _>>()?;
    // The interface checks nothing, and arrays trust their offsets and their text.
    for array in batches.iter().flat_map(RecordBatch::columns) {
        array.to_data().validate_full()?;
    }
    if batches.is_empty() {
        batches.push(RecordBatch::new_empty(schema));
    }
    Ok(batches)
}

#[pymethods]
impl Batches {
    /// The batches of an object that has `__arrow_c_stream__`.
    #[staticmethod]
    fn from_stream(table: &Bound<'_, PyAny>) -> PyResult<Self> {
        let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
        let pointer = capsule.pointer_checked(Some(STREAM_CAPSULE))?;
        // SAFETY: by Arrow's specification a capsule of this name holds a stream, which a consumer may move out.
        #[allow(unsafe_code)]
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
        let reader = RecordBatchStreamReader::try_new(stream).map_err(value_error)?;
        table.py().detach(|| read_all(reader)).map(Self).map_err(value_error)
    }

    #[staticmethod]
    fn from_arrays(columns: Vec<PlainColumn<'_>>) -> PyResult<Self> {
        arrays::to_batch(columns).map(Self::from)
    }

    /// The first batch's columns, for NumPy.
    fn to_arrays<'py>(&self, py: Python<'py>) -> PyResult<Vec<PlainColumn<'py>>> {
        arrays::of_batch(py, &self.0[0])
    }

    /// The first batch's cells in one column, as plain values.
    fn cells<'py>(&self, py: Python<'py>, column: &str) -> PyResult<Bound<'py, PyAny>> {
        arrays::to_list(py, self.0[0].column_by_name(column).ok_or_else(|| value_error(column))?)
    }

    fn to_parquet(&self) -> PyResult<Vec<u8>> {
        let mut writer = ArrowWriter::try_new(Vec::new(), self.0[0].schema(), None).map_err(value_error)?;
        for batch in &self.0 {
            writer.write(batch).map_err(value_error)?;
        }
        writer.into_inner().map_err(value_error)
    }

    fn __len__(&self) -> usize {
        self.0.iter().map(RecordBatch::num_rows).sum()
    }

    /// The specification lets a producer ignore the schema that is asked for.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        _ = requested_schema;
        let reader = RecordBatchIterator::new(self.0.clone().into_iter().map(Ok), self.0[0].schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM_CAPSULE)
    }
}
