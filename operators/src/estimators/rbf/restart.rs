//! What other settings do to a key's saved state. A rebuild clusters the window afresh.

use super::{Rbf, RbfParams, State};
use crate::OnChange::{Keep, Rebuild};
use crate::setting::{listed, listed_numbers};
use crate::{Options, Window};

pub(super) fn options(rbf: &Rbf, params: &RbfParams) -> Options {
    let RbfParams {
        by: _,
        over_time: _,
        centers: _,
        centers_at,
        kernel,
        bandwidth: _,
        renormalize,
        refine,
        ridge: _,
        refit,
        parameters,
    } = params;
    let mut options = Options::default();
    options.set("by", listed(rbf.predictors.column_names()), Rebuild);
    options.switch("over-time", rbf.predictors.clock.is_some(), Rebuild);
    options.set("centers", centers_at.is_empty().then_some(rbf.centres), Rebuild);
    options.set("centers-at", listed_numbers(centers_at), Rebuild);
    options.set("kernel", Some(kernel), Rebuild);
    options.set("bandwidth", Some(rbf.rule.text(&rbf.predictors)), Rebuild);
    options.switch("renormalize", *renormalize, Rebuild);
    options.switch("refine", *refine, Rebuild);
    // The saved coefficients and searched widths rest on the ridge.
    options.set("ridge", Some(rbf.ridge), Rebuild);
    options.set("refit", *refit, Keep);
    options.switch("parameters", *parameters, Keep);
    options
}

pub(super) fn suits(rbf: &Rbf, state: &State, window: &Window) -> bool {
    let dimensions = rbf.predictors.len();
    let basis = state.network.as_ref().map(|network| &network.basis);
    state.schedule.moments().columns() == window.dimensions()
        && state.clusters.dimensions() == dimensions
        && basis.is_none_or(|basis| basis.units.len() == dimensions && basis.len() <= rbf.centres)
}
