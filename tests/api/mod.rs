//! The public API of release 0.1.0, used as a program could use it. Nothing here runs: a change that
//! would break such a program stops these files from compiling.
//!
//! Each type has a function that names its traits, fields, variants, constants and methods. A method is
//! coerced to its pointer type or, if it is generic, called from a function with the same signature.
//! Every enum is `non_exhaustive`, and so is every struct without a private field, so a program can
//! have no exhaustive match and no struct literal. Hidden items are no part of the promise.
//!
//! Add what a later release makes public. Never change or remove a line to make a change compile.

#![allow(dead_code, reason = "these functions only have to compile")]
#![allow(clippy::type_complexity, clippy::extra_unused_lifetimes, reason = "each signature is spelled out")]

/// Compiles only if the type meets the bounds.
macro_rules! implements {
    ($type:ty: $($bounds:tt)+) => {{
        fn check<T: $($bounds)+>() {}
        check::<$type>();
    }};
}

mod densities;
mod engine;
mod exports;
mod figures;
mod plans;
mod regressions;
mod series;
mod traits;
mod windows;

use std::borrow::Cow;
use std::error::Error;
use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::ops::{Range, RangeInclusive};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::process::ExitCode;
use std::slice::ChunksExact;
use std::str::FromStr;

use kernelflow::clap::{Args, ValueEnum};
use kernelflow::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The traits that the compiler gives a type, and that a new private field can take away.
trait AutoTraits: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}

impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> AutoTraits for T {}
