//! The built-in estimators, a folder each.

pub(crate) mod backtest;
pub(crate) mod classify;
pub(crate) mod density;
pub(crate) mod forecast;
pub(crate) mod mixture;
pub(crate) mod monitor;
pub(crate) mod rbf;
#[cfg(test)]
mod restart_tests;
pub(crate) mod smooth;
