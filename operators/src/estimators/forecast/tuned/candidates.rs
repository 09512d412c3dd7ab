//! The terms that each autoregression may choose from.

use super::autoregression::Autoregression;
use super::columns::{COVARIATES, LONG_SEASON, SEASON, TARGET};
use super::design::LagDesign;
use super::features::{FeatureTable, Term};
use super::periods::Periods;
use crate::numerics::lanes::dot;

/// The consecutive lags that are candidates.
pub(super) const RECENT_LAGS: usize = 8;
/// Lags that grow by half, for a memory that is long but has no period.
const DISTANT_LAGS: [usize; 6] = [12, 18, 27, 40, 60, 90];
/// The most slots by which a covariate is looked for to lead the target.
const LONGEST_LEAD: usize = 256;
/// Terms are offered for as long as each has this many rows.
const ROWS_PER_TERM: usize = 4;

/// How an autoregression sees earlier cycles. Lags follow a changing pattern at once, and
/// profiles average out the noise of a steady one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CandidateSet {
    Full,
    Lagged,
    Profile,
}

impl CandidateSet {
    pub(super) const ALL: [Self; 3] = [Self::Full, Self::Lagged, Self::Profile];

    /// Gives `linear` the candidates that the features have rows for, the likelier ones first.
    pub(super) fn propose(
        self,
        features: &FeatureTable,
        leads: &[usize],
        linear: &mut Autoregression,
        design: &mut LagDesign,
    ) {
        linear.reset([Term::LAST]);
        let mut offer = |column: usize, lags: &[usize]| {
            let before = linear.terms.len();
            for term in lags.iter().map(|&lag| Term { column, lag }) {
                if !linear.terms.contains(&term) {
                    linear.terms.push(term);
                }
            }
            let rows = design.choose(&linear.terms);
            // A long lag takes rows from every other term, so it must leave them a fair part.
            let takes_too_many = design.first > 2 * RECENT_LAGS && 4 * rows < features.len().min(1024);
            if takes_too_many || rows < ROWS_PER_TERM * linear.terms.len() {
                linear.terms.truncate(before);
            }
        };
        let Periods { main, long } = features.periods;
        let lagged = self != Self::Profile;
        let profiled = self != Self::Lagged;
        offer(TARGET, &[2, 3]);
        for (column, &lead) in (COVARIATES..).zip(leads) {
            offer(column, &[1, 2]);
            offer(column, &[lead.max(2) - 1, lead, lead + 1]);
        }
        for (column, period) in [(SEASON, main), (LONG_SEASON, long)] {
            if profiled && period.is_some() {
                offer(column, &[1, 2, 3]);
            }
        }
        if lagged && let Some(p) = main {
            offer(TARGET, &[p - 1, p, p + 1, p + 2]);
        }
        offer(TARGET, &[4, 5]);
        offer(TARGET, &[6, 7, RECENT_LAGS]);
        if lagged {
            for lag in DISTANT_LAGS {
                if main.is_none_or(|p| lag < p * 3 / 4) {
                    offer(TARGET, &[lag]);
                }
            }
        }
        let Some(p) = main else { return };
        if lagged {
            if let Some(q) = long {
                offer(TARGET, &[q - 1, q, q + 1, q + 2]);
                offer(TARGET, &[q + p, q + p + 1]);
            }
            offer(TARGET, &[2 * p, 2 * p + 1]);
        }
        for column in COVARIATES..features.width() {
            offer(column, &[3, p, p + 1]);
        }
    }
}

/// Finds the lag at which each covariate best foretells the target.
#[derive(Default)]
pub(super) struct Leads {
    /// The best lag of each covariate.
    pub(super) lags: Vec<usize>,
    target: Vec<f64>,
    covariate: Vec<f64>,
}

impl Leads {
    /// Correlates changes, since levels that wander are alike at every lag.
    pub(super) fn find(&mut self, features: &FeatureTable) {
        let changes = |column: usize, into: &mut Vec<f64>| {
            into.clear();
            let values = features.slots.column(column);
            into.extend(
                (1..values.len()).map(|slot| (values.get(slot) - values.get(slot - 1)).clamp(-1.0, 1.0)),
            );
        };
        self.lags.clear();
        for column in COVARIATES..features.width() {
            changes(TARGET, &mut self.target);
            changes(column, &mut self.covariate);
            let lags = 1..=LONGEST_LEAD.min(features.len() / 4);
            let strengths = lags.map(|lag| (lag, dot(&self.target[lag..], &self.covariate).abs()));
            self.lags.push(super::periods::best(strengths).unwrap_or(1));
        }
    }
}
