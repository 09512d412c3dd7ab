//! The tests that drive the library and the command from outside.

mod accounting;
mod allocation;
mod backtest;
mod battery;
mod classify;
mod cluster;
mod crashes;
mod density;
mod domains;
mod exports;
mod forecast;
mod formats;
mod input;
mod library;
mod mixture;
mod monitor;
mod pipelines;
mod plots;
mod process;
mod reference;
mod state;
mod stored;
mod support;
mod text;
mod time;
mod tuning;
