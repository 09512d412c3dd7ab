//! A [`FrameRunner`] that Python's threads can share. Its work is done without the GIL.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use kernelflow::{FrameRunner, JobError, Registry};
use pyo3::exceptions::{PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyBytes, PyDict, PyList};

use crate::batches::Batches;
use crate::records::{self, RowFormat};
use crate::value_error;

/// Rows, rejects, what was inferred, warnings, and why the command would have failed.
type Results = (Batches, Batches, Option<String>, Vec<String>, Option<String>);
/// A record's rows, and the reason, the detail and the text of each reject.
type RecordResults<'py> = (Bound<'py, PyList>, Option<Vec<(String, String, String)>>);

struct State {
    runner: FrameRunner,
    /// How the rows of single records are written, once there has been one.
    row_format: Option<RowFormat>,
}

#[pyclass(frozen, module = "kernelflow._native")]
pub(crate) struct Runner(Mutex<State>);

/// The command exits with 1 if a file has failed it.
fn file_error(error: JobError) -> PyErr {
    if error.exit_code() == 1 { PyOSError::new_err(error.to_string()) } else { value_error(error) }
}

impl Runner {
    fn lock(&self, py: Python<'_>) -> PyResult<MutexGuard<'_, State>> {
        self.0
            .lock_py_attached(py)
            .map_err(|_| PyRuntimeError::new_err("an earlier call met a bug in kernelflow"))
    }

    /// Does some `work` on the runner without the GIL.
    fn with<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut FrameRunner) -> T + Send) -> PyResult<T> {
        let runner = &mut self.lock(py)?.runner;
        Ok(py.detach(|| work(runner)))
    }

    fn attempt<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut FrameRunner) -> Result<T, JobError> + Send,
    ) -> PyResult<T> {
        self.with(py, work)?.map_err(value_error)
    }
}

#[pymethods]
impl Runner {
    #[new]
    fn new(arguments: Vec<String>) -> PyResult<Self> {
        let runner = Registry::default().frame_runner(arguments).map_err(value_error)?;
        Ok(Self(Mutex::new(State { runner, row_format: None })))
    }

    fn settle(&self, py: Python<'_>, batches: &Batches) -> PyResult<()> {
        self.attempt(py, |runner| runner.settle(&batches.0))
    }

    /// The `batches` as rows of the future, which have no value to learn.
    fn without_values(&self, py: Python<'_>, batches: &Batches) -> PyResult<Batches> {
        let state = self.lock(py)?;
        let operator = state.runner.operator().ok_or_else(|| value_error("it has had no rows yet"))?;
        let mut rows = batches.0.clone();
        for batch in &mut rows {
            if let Ok(column) = batch.schema_ref().index_of(&operator.schema().values[0]) {
                batch.remove_column(column);
            }
        }
        Ok(Batches(rows))
    }

    /// Takes the `batches`. It stops early if a signal's handler raises, or `progress` does.
    fn push(&self, py: Python<'_>, batches: &Batches, progress: Py<PyAny>) -> PyResult<()> {
        let mut raised = None;
        let report = |rows: usize| {
            raised =
                Python::attach(|py| py.check_signals().and_then(|()| progress.call1(py, (rows,)).map(drop)))
                    .err();
            if raised.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let outcome = self.attempt(py, |runner| runner.push_while(&batches.0, report));
        raised.map_or(outcome, Err)
    }

    fn push_record<'py>(&self, record: &Bound<'py, PyDict>) -> PyResult<RecordResults<'py>> {
        let py = record.py();
        let items = records::items(record)?;
        let mut fields = Vec::with_capacity(items.len());
        for (name, value) in &items {
            fields.push((name.to_str()?, records::field(value)?));
        }
        let State { runner, row_format } = &mut *self.lock(py)?;
        let format = match row_format {
            Some(format) => format,
            None => {
                runner.settle(&[records::to_batch(record)?]).map_err(value_error)?;
                let (columns, operator) =
                    runner.columns().zip(runner.operator()).expect("a row settles the columns");
                row_format.insert(RowFormat::new(py, &columns, operator.schema().clock)?)
            }
        };
        let (rows, rejects) = runner.push_record(&fields).map_err(value_error)?;
        let dicts = PyList::empty(py);
        for row in &rows {
            dicts.append(format.to_dict(py, row)?)?;
        }
        let rejects = Vec::from_iter(
            rejects.into_iter().map(|reject| (reject.reason.to_string(), reject.detail, reject.text)),
        );
        Ok((dicts, (!rejects.is_empty()).then_some(rejects)))
    }

    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        self.attempt(py, FrameRunner::finish)
    }

    fn take_results(&self, py: Python<'_>) -> PyResult<Results> {
        let results = self.with(py, FrameRunner::take_results)?;
        Ok((results.rows.into(), results.rejects.into(), results.inferred, results.warnings, results.failure))
    }

    fn ask(&self, py: Python<'_>, keys: Vec<String>) -> PyResult<Batches> {
        self.attempt(py, |runner| runner.ask(&keys).map(Batches::from))
    }

    fn ask_at(&self, py: Python<'_>, keys: Vec<String>, points: &Batches) -> PyResult<Batches> {
        self.attempt(py, |runner| runner.ask_at(&keys, &points.0).map(Batches::from))
    }

    /// The names of the columns that a point has.
    fn point_columns(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        let state = self.lock(py)?;
        let operator = state.runner.operator().ok_or_else(|| value_error("it has had no rows yet"))?;
        let (points, schema) = (operator.points().map_err(value_error)?, operator.schema());
        let time = Vec::from_iter(points.clock.map(|_| "time".to_owned()));
        Ok([&time, &schema.values[points.columns.clone()], &schema.texts[points.texts.clone()]].concat())
    }

    fn forecast(&self, py: Python<'_>, keys: Vec<String>, horizon: usize) -> PyResult<Batches> {
        self.attempt(py, |runner| runner.forecast(&keys, horizon).map(Batches::from))
    }

    fn parameters(&self, py: Python<'_>, keys: Vec<String>) -> PyResult<Batches> {
        self.attempt(py, |runner| runner.parameters(&keys).map(Batches::from))
    }

    fn report(&self, py: Python<'_>) -> PyResult<Option<Batches>> {
        Ok(self.attempt(py, FrameRunner::report)?.map(Batches::from))
    }

    fn plot(&self, py: Python<'_>, keys: Vec<String>) -> PyResult<String> {
        self.attempt(py, |runner| runner.plot(&keys))
    }

    fn keys(&self, py: Python<'_>) -> PyResult<Option<Batches>> {
        self.with(py, |runner| runner.keys().map(Batches::from))
    }

    fn key_column(&self, py: Python<'_>) -> PyResult<Option<String>> {
        Ok(self.lock(py)?.runner.key_column().map(str::to_owned))
    }

    fn drop_keys(&self, py: Python<'_>, keys: HashSet<String>) -> PyResult<()> {
        self.with(py, |runner| runner.retain_keys(|key| !keys.contains(key)))
    }

    fn keep_first_keys(&self, py: Python<'_>, count: usize) -> PyResult<()> {
        let mut places = 0..count;
        self.with(py, |runner| runner.retain_keys(|_| places.next().is_some()))
    }

    fn save<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &self.with(py, |runner| runner.save())?))
    }

    fn restore(&self, py: Python<'_>, saved: &[u8]) -> PyResult<()> {
        self.attempt(py, |runner| runner.restore(saved))
    }

    fn write_state(&self, py: Python<'_>, folder: PathBuf) -> PyResult<()> {
        self.with(py, |runner| runner.write_state(&folder))?.map_err(file_error)
    }

    fn read_state(&self, py: Python<'_>, folder: PathBuf, operator: Option<&str>) -> PyResult<()> {
        self.with(py, |runner| Registry::default().read_state(runner, &folder, operator))?.map_err(file_error)
    }
}
