//! Better values for a short gap than the straight line across it.

use super::super::series::Series;
use super::blend::{Members, blended};
use super::{Brief, Scratch, Tuner};
use crate::numerics::cholesky::inner;

impl Tuner {
    /// Fills a short gap with the forecast from before it, bent toward the record after it.
    ///
    /// If `ψ` is the autoregression's response to a shock, and the forecast missed the record by
    /// `e`, the likeliest shock `k` steps before the record is `e ψ[k] / Σ ψ²`.
    pub(super) fn refill(&self, series: &mut Series, steps: usize, brief: Brief<'_>, scratch: &mut Scratch) {
        let Scratch { forecaster, members, response, .. } = scratch;
        let (start, scale) = (self.model.frame.len(), self.model.frame.scales[0]);
        let (before, after) = (series.values()[start - 1], series.values()[series.len() - 1]);
        if scale.is_wild(before) || scale.is_wild(after) {
            return;
        }
        members.resize(steps, Members::default());
        forecaster.forecast(&self.model, &series.values()[..start], brief.kernel, members);
        let shares = self.shares(0);
        response.clear();
        response.resize(steps, 0.0);
        response[0] = 1.0;
        self.model.linear[0].propagate(response);
        let miss = (after - blended(&members[steps - 1], &shares)) / inner(response, response);
        response.reverse();
        self.model.linear[0].propagate(response);
        for (slot, (members, effect)) in (start..series.len() - 1).zip(members.iter().zip(&*response)) {
            let value = blended(members, &shares) + miss * effect;
            if value.is_finite() && !scale.is_wild(value) {
                series.refill(slot, value);
            }
        }
    }
}
