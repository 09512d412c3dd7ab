//! What other settings do to a key's saved state. Beside the records, that state only holds selected
//! widths and mixtures, so most options leave it as it is.

use super::classes::{Class, State};
use super::neighbors::Neighbors;
use super::{Classifier, Classify, ClassifyParams, Method};
use crate::OnChange::{Keep, Rebuild};
use crate::setting::{choice_name, listed};
use crate::{Estimator, Options};

pub(super) fn options(classify: &Classify, params: &ClassifyParams) -> Options {
    let ClassifyParams {
        label: _,
        method,
        discrete: _,
        kernel: _,
        bandwidth: _,
        neighbors: _,
        span: _,
        shrink: _,
        components,
        covariance,
        converge,
        priors,
        min_probability,
        probabilities,
        classes: _,
    } = params;
    let mut options = Options::default();
    options.set("label", classify.text_names.first(), Rebuild);
    options.set("discrete", classify.text_names.get(1..).and_then(listed), Rebuild);
    options.set("method", Some(choice_name(method)), Rebuild);
    options.set("bandwidth", Some(&classify.bandwidth), Rebuild);
    let is_mixture = *method == Method::Mixture;
    options.set("components", is_mixture.then(|| components.unwrap_or_default()), Rebuild);
    options.set("covariance", is_mixture.then(|| choice_name(&covariance.unwrap_or_default())), Rebuild);

    let (neighbors, shrink) = match classify.classifier {
        Classifier::Knn(neighbors) => (Some(neighbors), None),
        Classifier::Logistic { neighbors, shrink } => (neighbors, Some(shrink)),
        _ => (None, None),
    };
    let (count, share) = match neighbors {
        Some(Neighbors::Count(count)) => (Some(count), None),
        Some(Neighbors::Share(share)) => (None, Some(share)),
        None => (None, None),
    };
    options.set("neighbors", count, Keep);
    options.set("span", share, Keep);
    options.set("shrink", shrink, Keep);
    // A selected width is saved as a standard deviation, which serves any kernel.
    options.set("kernel", Some(classify.kernel), Keep);
    options.switch("converge", *converge, Keep);
    options.set("priors", Some(priors.sorted()), Keep);
    options.set("min-probability", Some(min_probability), Keep);
    options.switch("probabilities", *probabilities, Keep);
    options.set("classes", listed(&classify.layout.classes), Keep);
    options
}

pub(super) fn suits(classify: &Classify, state: &State) -> bool {
    state.moments.columns() == classify.names.len()
        && state.levels.len() == classify.discrete
        && state.classes.values().all(|class| class_suits(classify, class))
}

fn class_suits(classify: &Classify, class: &Class) -> bool {
    match (&classify.classifier, &class.mixture) {
        (Classifier::Mixture(mixture), Some(fit)) => mixture.suits(fit, &class.window),
        (Classifier::Mixture(_), None) | (_, Some(_)) => false,
        (_, None) => true,
    }
}
