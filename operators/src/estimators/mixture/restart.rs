//! What other settings do to a key's saved state.
//!
//! The window gives a fit again, but not its components' numbers. So a fit is carried over where only
//! the records or their weights change.

use super::online::State;
use super::{Mixture, MixtureParams, Scratch};
use crate::OnChange::{Keep, Rebuild};
use crate::setting::{choice_name, listed_numbers};
use crate::{Estimator, Options, Window};

pub(super) fn options(mixture: &Mixture, params: &MixtureParams) -> Options {
    let MixtureParams {
        components,
        max_components,
        covariance,
        forgetting,
        parameters,
        converge,
        start_slices,
        start_means,
        start_variances,
        start_weights,
    } = params;
    let mut options = Options::default();
    options.set("components", Some(components), Rebuild);
    options.set("max-components", mixture.auto.then_some(max_components), Rebuild);
    options.set("covariance", Some(choice_name(covariance)), Rebuild);
    options.set("forgetting", Some(forgetting), Rebuild);
    options.switch("parameters", *parameters, Keep);
    options.switch("converge", *converge, Keep);
    // A start only takes effect on a first fit.
    options.switch("start-slices", *start_slices, Rebuild);
    options.set("start-means", listed_numbers(start_means), Rebuild);
    options.set("start-variances", listed_numbers(start_variances), Rebuild);
    options.set("start-weights", listed_numbers(&unequal_shares(start_weights)), Rebuild);
    options
}

/// The `weights` over their sum, or none if they are equal, as they are by default.
fn unequal_shares(weights: &[f64]) -> Vec<f64> {
    if weights.iter().all(|&weight| weight == weights[0]) {
        return Vec::new();
    }
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

pub(super) fn rebuild(
    mixture: &Mixture,
    mut saved: State,
    window: &Window,
    changed: &[&str],
    scratch: &mut Scratch,
) -> State {
    if changed == ["window"] && suits(mixture, &saved, window) {
        // No record has left the window.
        return saved;
    }
    let is_same_model =
        matches!(changed, ["window" | "forgetting"] | ["window", "forgetting"] | ["forgetting", "window"]);
    if is_same_model && saved.is_fitted() && window.len() >= mixture.warm_up {
        saved.refit_to(mixture, window, scratch);
        return saved;
    }
    mixture.relearn(window, scratch)
}

pub(super) fn suits(mixture: &Mixture, state: &State, window: &Window) -> bool {
    state.model.shape == mixture.shape
        && state.records() == window.len()
        && (!state.is_fitted() || window.len() + 1 >= mixture.warm_up)
}
