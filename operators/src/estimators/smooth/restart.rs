//! What other settings do to a key's saved state.
//!
//! The window gives a model again, but one made at other times, and so with other cross-validated
//! widths. Options that only ask for the noise keep the model, so that they change no estimate.

use super::model::WindowModel;
use super::params::DEFAULT_DEGREE;
use super::{Reach, Scratch, Smooth, SmoothParams, State, Variance};
use crate::OnChange::{Keep, Rebuild};
use crate::setting::{choice_name, listed, listed_numbers};
use crate::{Estimator, Options, Window};

pub(super) fn options(smooth: &Smooth, params: &SmoothParams) -> Options {
    let SmoothParams {
        by,
        over_time: _,
        degree,
        kernel: _,
        bandwidth: _,
        neighbors,
        span,
        standardize,
        family,
        robust,
        metric,
        linear: _,
        additive: _,
        pairs: _,
        variance,
        refit,
        inclusive,
        fitted,
        slopes,
        explain,
        equivalent_kernel,
    } = params;
    let predictors = &smooth.predictors;
    let mut options = Options::default();

    let (by, linear) = predictors.column_names().split_at(by.len());
    options.set("by", listed(by), Rebuild);
    options.set("linear", listed(linear), Rebuild);
    options.switch("over-time", predictors.clock.is_some(), Rebuild);
    options.switch("additive", smooth.additive, Rebuild);
    // The order of the pairs is that of the model's terms.
    let pairs = smooth.terms.iter().filter(|term| smooth.additive && term.dimensions > 1);
    options.set("pairs", listed(&Vec::from_iter(pairs.map(|term| smooth.term_name(term)))), Rebuild);

    let bandwidth = match &smooth.reach {
        Reach::Rule(rule) => Some(rule.text(predictors)),
        Reach::NeighborWidth { .. } => None,
    };
    options.set("bandwidth", bandwidth, Rebuild);
    options.set("neighbors", *neighbors, Rebuild);
    options.set("span", *span, Rebuild);
    options.switch("standardize", *standardize, Rebuild);
    options.set("metric", listed_numbers(&whole_matrix(metric, smooth.terms[0].dimensions)), Rebuild);
    options.set("kernel", Some(smooth.terms[0].kernel), Rebuild);
    options.set("degree", Some(degree.unwrap_or(DEFAULT_DEGREE)), Rebuild);
    options.set("family", Some(choice_name(family)), Rebuild);
    options.set("robust", Some(robust), Rebuild);

    // These decide whether a key keeps a model, and whether that holds the noise.
    let variance = if smooth.is_pooled(false) { Some(Variance::Pooled) } else { *variance };
    options.set("variance", variance.as_ref().map(choice_name), Rebuild);
    options.switch("explain", *explain, Rebuild);
    options.switch("fitted", *fitted, Rebuild);

    options.set("refit", *refit, Keep);
    options.switch("inclusive", *inclusive, Keep);
    options.switch("slopes", *slopes, Keep);
    options.switch("equivalent-kernel", *equivalent_kernel, Keep);
    options
}

/// A checked `--metric` row by row, even if only its diagonal was given.
fn whole_matrix(numbers: &[f64], size: usize) -> Vec<f64> {
    if numbers.len() != size {
        return numbers.to_vec();
    }
    let mut matrix = vec![0.0; size * size];
    for (axis, &number) in numbers.iter().enumerate() {
        matrix[axis * size + axis] = number;
    }
    matrix
}

pub(super) fn rebuild(
    smooth: &Smooth,
    mut saved: State,
    window: &Window,
    changed: &[&str],
    scratch: &mut Scratch,
) -> State {
    let is_same_fit =
        !changed.is_empty() && changed.iter().all(|name| ["explain", "variance"].contains(name));
    if !is_same_fit || !suits(smooth, &saved, window) {
        return smooth.relearn(window, scratch);
    }
    let Scratch { times, weights, buffers, .. } = scratch;
    let frame = smooth.frame(&saved, window, times, weights);
    if let Some(model) = &mut saved.model
        && model.df.is_none()
        && (smooth.explain || smooth.is_pooled(false))
        && window.len() >= smooth.warm_up
    {
        smooth.measure_noise(model, frame, smooth.scheduled_effort(), buffers);
    }
    saved
}

pub(super) fn suits(smooth: &Smooth, state: &State, window: &Window) -> bool {
    let is_scheduled_alike = match &state.schedule {
        Some(schedule) => smooth.is_scheduled && schedule.moments().columns() == window.dimensions(),
        None => !smooth.is_scheduled,
    };
    let out_of_range = window.column(0).iter().filter(|&&response| !smooth.family.admits(response));
    is_scheduled_alike
        && state.out_of_range == out_of_range.count()
        && state.model.as_deref().is_none_or(|model| model_suits(smooth, model, window))
}

fn model_suits(smooth: &Smooth, model: &WindowModel, window: &Window) -> bool {
    let columns = if smooth.additive { smooth.terms.len() } else { usize::from(smooth.robust > 0) };
    // One term's partial residuals have the shape of robust weights.
    let is_same_kind = if smooth.additive { model.cutoff == f64::INFINITY } else { model.intercept == 0.0 };
    is_same_kind
        && model.scales.iter().map(Vec::len).eq(smooth.terms.iter().map(|term| term.dimensions))
        && model.records.width() == columns
        && (columns == 0 || model.records.len() == window.len())
}
