//! The density of bounded and circular columns, by the method of images.
//!
//! What a kernel spills past a bound is reflected back, and what it spills past a full turn comes
//! round again. So the density at a point is the plain one summed over the point's images: its
//! mirrors in the bounds, and its shifts by whole turns. It integrates to 1 over the domain.

use crate::bandwidth::Moments;
use crate::domain::{Domain, plane};
use crate::{Bandwidth, Change, Sample, SettingError, Window};

/// Images multiply with each bounded or circular column.
const MAX_FOLDED_COLUMNS: usize = 4;
/// A Gaussian is followed for at most so many bandwidths past the whole domain.
const MAX_REACH: f64 = 8.0;

/// The columns' domains, of which at least one is not the whole line.
#[derive(Debug)]
pub(super) struct Folding {
    pub(super) domains: Vec<Domain>,
}

impl Folding {
    pub(super) fn new(domains: Vec<Domain>, bandwidth: &Bandwidth) -> Result<Option<Self>, SettingError> {
        let count = domains.iter().filter(|&&domain| domain != Domain::LINE).count();
        if count > MAX_FOLDED_COLUMNS {
            let allowed =
                format!("at most {MAX_FOLDED_COLUMNS} columns of a density may be bounded or circular");
            return Err(SettingError::new("bounds", format!("and --circular on {count} columns"), allowed));
        }
        if let Bandwidth::Fixed(widths) = bandwidth
            && widths.iter().zip(&domains).any(|(width, domain)| *width > domain.length())
        {
            return Err(SettingError::new(
                "bandwidth",
                bandwidth,
                "it must not exceed a column's bounds or its full turn",
            ));
        }
        Ok((count > 0).then_some(Self { domains }))
    }

    /// The columns of a folded window: the values, then each circular one's place in the plane.
    pub(super) fn columns(&self) -> usize {
        self.domains.len() + 2 * self.domains.iter().filter_map(|domain| domain.turn()).count()
    }

    /// Puts `values` in `point` as their domains write them, and tells whether all are in bounds.
    pub(super) fn admit(&self, values: &[f64], point: &mut Vec<f64>) -> bool {
        point.clear();
        point.extend(values.iter().zip(&self.domains).map_while(|(value, domain)| domain.admit(*value)));
        point.len() == values.len()
    }

    /// Makes the same change to the `folded` window, unless the record is out of bounds.
    pub(super) fn follow<'a>(
        &self,
        folded: &mut Window,
        change: Change<'_>,
        row: &'a mut Vec<f64>,
    ) -> Option<Change<'a>> {
        let (Change::Inserted(_, sample) | Change::Removed(_, sample)) = change;
        if !self.admit(sample.values, row) {
            return None;
        }
        if let Change::Removed(..) = change {
            // Among equal times, the engine always removes the first.
            let index = folded.times().partition_point(|&time| time < sample.time);
            folded.remove(index, row);
            return Some(Change::Removed(index, Sample::new(sample.time, row, sample.weight)));
        }
        for (column, domain) in self.domains.iter().enumerate() {
            if let Some(turn) = domain.turn() {
                row.extend(plane(row[column], turn));
            }
        }
        Some(folded.insert(Sample::new(sample.time, row, sample.weight)))
    }

    /// Whether `folded` has a record within these domains for just those of `window` that are in bounds.
    pub(super) fn could_have_made(&self, folded: &Window, window: &Window) -> bool {
        if folded.dimensions() != self.columns() {
            return false;
        }
        let mut values = Vec::new();
        let mut point = Vec::new();
        let mut times = Vec::new();
        for index in 0..window.len() {
            let sample = window.get(index, &mut values);
            if self.admit(sample.values, &mut point) {
                times.push(sample.time);
            }
        }
        let is_within = |(column, domain): (usize, &Domain)| {
            let (low, high) = domain.ends();
            folded.column(column).iter().all(|value| (low..=high).contains(value))
        };
        folded.times() == times && self.domains.iter().enumerate().all(is_within)
    }

    /// A column's standard deviation. A circular one's is that of its points in the plane.
    pub(super) fn deviation(&self, moments: &Moments, column: usize) -> f64 {
        let circles = self.domains[..column].iter().filter_map(|domain| domain.turn()).count();
        let x = self.domains.len() + 2 * circles;
        match self.domains[column] {
            Domain::Circle(_) => moments.deviation(x).hypot(moments.deviation(x + 1)),
            Domain::Interval(..) => moments.deviation(column),
        }
    }

    /// Visits the images of `point`, and the point itself, whose squared distance from the domain
    /// is less than `reach`, in bandwidths.
    pub(super) fn images(
        &self,
        point: &mut [f64],
        scales: &[f64],
        reach: f64,
        visit: &mut impl FnMut(&[f64]),
    ) {
        self.images_from(0, point, scales, reach, visit);
    }

    fn images_from(
        &self,
        column: usize,
        point: &mut [f64],
        scales: &[f64],
        reach: f64,
        visit: &mut impl FnMut(&[f64]),
    ) {
        let Some(&domain) = self.domains.get(column) else {
            visit(point);
            return;
        };
        let x = point[column];
        let (low, high) = domain.ends();
        let length = domain.length();
        let mut descend = |image: f64| {
            let squared = ((image - image.clamp(low, high)) * scales[column]).powi(2);
            if image.is_finite() && squared < reach {
                point[column] = image;
                self.images_from(column + 1, point, scales, reach - squared, visit);
            }
        };
        descend(x);
        // The images lie one in each copy of the domain, outward on both sides.
        let copies = 1.0 + (reach.sqrt().min(MAX_REACH) / (length * scales[column])).ceil();
        let (mut below, mut above) = (x, x);
        for _ in 0..copies as usize {
            (below, above) = match domain {
                Domain::Circle(turn) => (below - turn, above + turn),
                Domain::Interval(..) => (2.0 * low - above, 2.0 * high - below),
            };
            descend(below);
            descend(above);
        }
        point[column] = x;
    }
}
