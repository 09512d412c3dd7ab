//! What other settings do to a key's saved state. The window gives all of that state again.

use super::{Density, DensityParams, Grid, State};
use crate::OnChange::{Keep, Rebuild};
use crate::{Domains, Options, Window};

pub(super) fn options(density: &Density, params: &DensityParams) -> Options {
    let DensityParams {
        kernel,
        bandwidth: _,
        tolerance,
        grid: _,
        explain,
        domains: Domains { bounds: _, circular: _ },
    } = params;
    let mut options = Options::default();
    // The lattice is only kept up to date for a Gaussian, and its spacing follows the tolerance.
    options.set("kernel", Some(kernel), Rebuild);
    options.set("tolerance", Some(tolerance), Rebuild);
    options.set("bandwidth", Some(&density.bandwidth), Rebuild);
    options.set("grid", density.grid.as_ref().map(Grid::text), Keep);
    options.switch("explain", *explain, Keep);
    let domains = Vec::from_iter((0..density.dimensions).map(|column| density.domain(column)));
    Domains::list(&mut options, &domains, &density.names, Rebuild);
    options
}

pub(super) fn suits(density: &Density, state: &State, window: &Window) -> bool {
    let is_folded_alike = match (&density.folding, &state.folded) {
        (Some(folding), Some(folded)) => folding.could_have_made(folded, window),
        (None, None) => true,
        _ => false,
    };
    is_folded_alike
        && state.moments.columns() == density.moment_columns()
        && state.selection.is_some() == density.selector.is_some()
        && state.lattice.as_ref().is_none_or(|lattice| {
            let records = state.folded.as_deref().unwrap_or(window);
            density.accuracy.as_ref().is_some_and(|accuracy| lattice.has_spread_of(accuracy, records))
        })
}
