//! A new basis for the window: its centres, and then its widths.

use super::basis::Basis;
use super::equations::{Equations, leverage};
use super::{Network, Rbf, State, Work};
use crate::numerics::cholesky::inner;
use crate::regression::search::{Effort, minimize};
use crate::regression::{Criterion, Frame, Rule};

/// A search tries kernel deviations from so many times a centre's spacing, down by this factor.
const WIDEST: f64 = 3.0;
const RANGE: f64 = 7.0;
/// A cluster has at least so many records on average.
const RECORDS_PER_CENTRE: usize = 3;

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

    pub(super) fn refit(&self, state: &mut State, frame: Frame<'_>, work: &mut Work) {
        let shift = self.predictors.shift(state.origin, frame.origin);
        let earlier = state.network.take().map(|network| network.basis);
        state.origin = frame.origin;
        state.schedule.reset(frame.len());
        if frame.mass().0 <= 0.0 {
            return;
        }
        let units = match &self.rule {
            Rule::Fixed(widths) => widths.clone(),
            _ => Vec::from_iter((0..self.predictors.len()).map(|axis| frame.deviation(axis))),
        };
        let centres = self.given.clone().unwrap_or_else(|| {
            state.clusters.settle(frame, shift, &units, self.centres.min(frame.len() / RECORDS_PER_CENTRE));
            state.clusters.centres()
        });
        let mut basis = Basis { widths: vec![1.0; centres[0].len()], centres, units };
        let deviation = self.shape.kernel.deviation(basis.units.len());
        match &self.rule {
            Rule::Fixed(_) => {}
            Rule::Reference(rule) => {
                basis.widths.fill(rule.factor(frame.mass().1, basis.units.len()) / deviation)
            }
            Rule::Search(criterion) => self.search(&mut basis, *criterion, WIDEST / deviation, frame, work),
        }
        let mut fit = self.fit(basis, frame, work);
        if self.refine {
            // Earlier refits' steps are kept, unless the clusters now make a better start.
            if let Some(mut basis) = earlier.filter(|basis| basis.len() == fit.0.basis.len()) {
                basis.centres[0].iter_mut().for_each(|centre| *centre += shift);
                let continued = self.fit(basis, frame, work);
                fit = if continued.1 < fit.1 { continued } else { fit };
            }
            fit = self.refine(fit, frame, work);
        }
        state.network = Some(fit.0);
    }

    /// The best network on this basis, and its penalised sum of squares.
    pub(super) fn fit(&self, basis: Basis, frame: Frame<'_>, work: &mut Work) -> (Network, f64) {
        let (equations, mut coefficients) = (Equations::new(&basis, self.shape, frame, work), Vec::new());
        let squares = equations.solve(self.ridge, &mut work.factor, &mut coefficients);
        (Network { basis, equations, coefficients }, squares)
    }

    /// Makes each width the same multiple of its centre's spacing.
    fn search(
        &self,
        basis: &mut Basis,
        criterion: Criterion,
        widest: f64,
        frame: Frame<'_>,
        work: &mut Work,
    ) {
        let spacings = Vec::from_iter((0..basis.len()).map(|centre| spacing(basis, centre)));
        let widths = |scale: f64| spacings.iter().map(|spacing| spacing / scale).collect();
        let effort = if self.refit.is_some() { Effort::Thorough } else { Effort::Quick };
        let mut scale = [1.0 / widest];
        minimize(&mut scale, RANGE, effort, |scale| {
            self.loss(Basis { widths: widths(scale[0]), ..basis.clone() }, criterion, frame, work)
        });
        basis.widths = widths(scale[0]);
    }

    fn loss(&self, basis: Basis, criterion: Criterion, frame: Frame<'_>, work: &mut Work) -> f64 {
        let (Network { basis, equations, coefficients }, penalised) = self.fit(basis, frame, work);
        let Work { activations, point, factor, .. } = work;
        let counted = (0..frame.len()).filter(|&record| frame.weight(record) > 0.0);
        // Rounding must not choose among perfect fits.
        let floor = 1e-6 * equations.scatter();
        if criterion == Criterion::Generalized {
            let squares =
                penalised - equations.penalty(self.ridge) * inner(&coefficients[1..], &coefficients[1..]);
            let df = equations.degrees_of_freedom(self.ridge, factor);
            return Criterion::generalized(squares + floor, df / counted.count() as f64);
        }
        let squares = counted.map(|record| {
            frame.gather(record, point);
            basis.activate(self.shape, point, activations);
            let (residual, weight) =
                (frame.y[record] - activations.value(&coefficients), frame.weight(record));
            weight * (residual / (1.0 - weight * leverage(factor, &mut activations.values)).max(1e-6)).powi(2)
        });
        floor + squares.sum::<f64>()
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
