//! `kernelflow._native`: the Python package's hold on a [`kernelflow::FrameRunner`] and on the command.

mod arrays;
mod batches;
mod options;
mod records;
mod runner;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use kernelflow::Registry;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

fn value_error(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// Runs the command with these `arguments`, and gives its exit code. The process must then end.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    let code = py.detach(|| Registry::default().main_with(arguments));
    (0..=u8::MAX).find(|&number| ExitCode::from(number) == code).unwrap_or(1)
}

/// The estimator of an operator in a state folder, and the options that its job gave it.
#[pyfunction]
fn saved_options(
    py: Python<'_>,
    folder: PathBuf,
    operator: Option<&str>,
) -> PyResult<(String, BTreeMap<String, Vec<String>>)> {
    py.detach(|| Registry::default().saved_options(&folder, operator)).map_err(value_error)
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<batches::Batches>()?;
    module.add_class::<runner::Runner>()?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(saved_options, module)?)?;
    module.add_function(wrap_pyfunction!(options::describe_commands, module)?)
}
