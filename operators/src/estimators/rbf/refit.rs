//! A new basis for the window: its centres, and then its widths.

use super::basis::Basis;
use super::equations::{Equations, leverage};
use super::refine::carried_over;
use super::{Network, NetworkBuffers, Rbf, State};
use crate::numerics::cholesky::inner;
use crate::regression::search::{Effort, minimize};
use crate::regression::{Criterion, RegressionData, WidthRule};

/// A search tries kernel deviations from so many times a centre's spacing, down by this factor.
const START_WIDTH_RATIO: f64 = 3.0;
const SEARCH_RANGE: f64 = 7.0;
/// A cluster has at least so many records on average.
const RECORDS_PER_CENTRE: usize = 3;

/// A network that has been fitted to the window.
pub(super) struct NetworkFit {
    pub(super) network: Network,
    /// The penalised sum of squares.
    pub(super) squares: f64,
}

impl Rbf {
    /// Records beyond the centres' reach, as all new ones are in time, bring a refit forward.
    /// The few that any long window has in its tails do not.
    #[inline]
    pub(super) fn is_due(&self, State { schedule, clusters, network, .. }: &State, len: usize) -> bool {
        let Some(network) = network else { return schedule.is_due(len, len.div_ceil(64)) };
        network.equations.is_cancelled()
            || schedule.is_due(len, self.refit.unwrap_or(len.div_ceil(2)))
            || (256 * clusters.outsiders >= len && 64 * schedule.since() >= len)
    }

    pub(super) fn refit(&self, state: &mut State, frame: RegressionData<'_>, buffers: &mut NetworkBuffers) {
        let shift = self.predictors.shift(state.origin, frame.origin);
        let earlier = state.network.take().map(|network| network.basis);
        state.origin = frame.origin;
        state.schedule.reset(frame.len());
        if frame.mass().0 <= 0.0 {
            return;
        }
        let units = match &self.rule {
            WidthRule::Fixed(widths) => widths.clone(),
            _ => Vec::from_iter((0..self.predictors.len()).map(|axis| frame.deviation(axis))),
        };
        let centres = match &self.given {
            Some(given) => given.clone(),
            None => {
                let count = self.centres.min(frame.len() / RECORDS_PER_CENTRE);
                state.clusters.settle(frame, shift, &units, count);
                state.clusters.centres()
            }
        };
        let mut basis = Basis { widths: vec![1.0; centres[0].len()], centres, units };
        let deviation = self.shape.kernel.deviation(basis.units.len());
        match &self.rule {
            WidthRule::Fixed(_) => {}
            WidthRule::Reference(rule) => {
                basis.widths.fill(rule.factor(frame.mass().1, basis.units.len()) / deviation)
            }
            WidthRule::Search(criterion) => {
                self.search(&mut basis, *criterion, START_WIDTH_RATIO / deviation, frame, buffers)
            }
        }
        let mut fit = self.fit(basis, frame, buffers);
        if self.refine {
            // Earlier refits' steps are kept, unless the clusters now make a better start.
            if let Some(mut basis) = earlier.filter(|basis| basis.len() == fit.network.basis.len()) {
                for centre in &mut basis.centres[0] {
                    *centre += shift;
                }
                let continued = self.fit(carried_over(basis, &fit.network.basis), frame, buffers);
                if continued.squares < fit.squares {
                    fit = continued;
                }
            }
            fit = self.refine(fit, frame, buffers);
        }
        state.network = Some(fit.network);
    }

    /// The best network on this basis.
    pub(super) fn fit(
        &self,
        basis: Basis,
        frame: RegressionData<'_>,
        buffers: &mut NetworkBuffers,
    ) -> NetworkFit {
        let equations = Equations::new(&basis, self.shape, frame, buffers);
        let mut coefficients = Vec::new();
        let squares = equations.solve(self.ridge, &mut buffers.factor, &mut coefficients);
        NetworkFit { network: Network { basis, equations, coefficients }, squares }
    }

    /// Makes each width the same multiple of its centre's spacing.
    fn search(
        &self,
        basis: &mut Basis,
        criterion: Criterion,
        widest: f64,
        frame: RegressionData<'_>,
        buffers: &mut NetworkBuffers,
    ) {
        let spacings = Vec::from_iter((0..basis.len()).map(|centre| spacing(basis, centre)));
        let widths = |scale: f64| spacings.iter().map(|spacing| spacing / scale).collect();
        let effort = if self.refit.is_some() { Effort::Thorough } else { Effort::Quick };
        let mut scale = [1.0 / widest];
        minimize(&mut scale, SEARCH_RANGE, effort, |scale| {
            self.loss(Basis { widths: widths(scale[0]), ..basis.clone() }, criterion, frame, buffers)
        });
        basis.widths = widths(scale[0]);
    }

    fn loss(
        &self,
        basis: Basis,
        criterion: Criterion,
        frame: RegressionData<'_>,
        buffers: &mut NetworkBuffers,
    ) -> f64 {
        let NetworkFit { network, squares: penalised } = self.fit(basis, frame, buffers);
        let Network { basis, equations, coefficients } = network;
        let NetworkBuffers { activations, point, factor, .. } = buffers;
        let counted = (0..frame.len()).filter(|&record| frame.weight(record) > 0.0);
        // Rounding must not choose among perfect fits.
        let floor = 1e-6 * equations.scatter();
        if criterion == Criterion::Generalized {
            let squares =
                penalised - equations.penalty(self.ridge) * inner(&coefficients[1..], &coefficients[1..]);
            let df = equations.degrees_of_freedom(self.ridge, factor);
            return Criterion::generalized(squares + floor, df / counted.count() as f64);
        }
        let mut squares = 0.0;
        for record in counted {
            frame.gather(record, point);
            basis.activate(self.shape, point, activations);
            let residual = frame.y[record] - activations.value(&coefficients);
            let weight = frame.weight(record);
            // The residual of the fit without this record is the residual over 1 less its leverage.
            let remainder = (1.0 - weight * leverage(factor, &mut activations.values)).max(1e-6);
            squares += weight * (residual / remainder).powi(2);
        }
        floor + squares
    }
}

/// The root mean square distance to the two nearest other centres, or 1 if there is none.
fn spacing(Basis { centres, units, widths }: &Basis, centre: usize) -> f64 {
    let distance = |other: usize| -> f64 {
        centres
            .iter()
            .zip(units)
            .map(|(column, unit)| ((column[other] - column[centre]) / unit).powi(2))
            .sum()
    };
    let mut distances =
        Vec::from_iter((0..widths.len()).map(distance).filter(|distance| distance.is_normal()));
    distances.sort_by(f64::total_cmp);
    distances.truncate(2);
    if distances.is_empty() { 1.0 } else { (distances.iter().sum::<f64>() / distances.len() as f64).sqrt() }
}
