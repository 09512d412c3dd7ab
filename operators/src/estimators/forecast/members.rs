//! The members of the blend: two naive forecasts, three autoregressions and three local fits.

/// One number for each member, in the order of [`NAMES`].
pub(super) type Members = [f64; NAMES.len()];

/// The members' names in an explanation.
pub(super) const NAMES: [&str; 8] =
    ["last", "seasonal", "full", "lagged", "profile", "wide", "medium", "narrow"];
/// The index of the last value.
pub(super) const LAST: usize = 0;
/// The index of the value one period before.
pub(super) const SEASONAL: usize = 1;
/// The index of the first autoregression.
pub(super) const LINEAR: usize = 2;
/// The index of the first local fit.
pub(super) const LOCAL: usize = 5;
