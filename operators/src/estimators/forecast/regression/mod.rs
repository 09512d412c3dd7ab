//! The forecast from what is known in advance: the calendar, and the columns of `--known`.
//!
//! It is a Gaussian process on a [`basis`] of splines in the [`cycle`]'s phase and in the [`inputs`], whose level and
//! shape wander. [`kalman`]'s filter learns it record by record, on several scales at once, and the likeliest answers.
//! The latest error carries over to the first steps as far as errors have lately carried over.
//!
//! The knots and the scales are laid out anew, and the window is replayed, whenever the key has had as many records again
//! as the window then held. Values beyond the knots bring that forward.

mod basis;
mod cycle;
mod inputs;
mod kalman;

use serde::{Deserialize, Serialize};

use super::scale::{CURVATURES, WorkingScale};
use super::series::RegularSeries;
use super::timetable::{Spacing, Target};
use crate::time::DAY;
use crate::{Calendar, Future};
use basis::{Basis, Row};
pub(super) use cycle::Cycle;
use cycle::Place;
use inputs::{Input, Reading};
use kalman::{Kalman, predict};

const MIN_SLOTS: usize = 12;
const MAX_REPLAYED_SLOTS: usize = 8192;
/// The errors that the noise, the choice of scale and the carry-over remember.
const ERROR_MEMORY: f64 = 200.0;
/// The least noise, over the target's variance.
const MIN_NOISE: f64 = 1e-4;
/// How far the level wanders in a step within a day, and in a longer one, and how far the shape does in a cycle.
/// Each is a variance over that of the noise.
const DAYTIME_LEVEL_DRIFT: f64 = 0.001;
const LEVEL_DRIFT: f64 = 0.02;
const SHAPE_DRIFT: f64 = 0.03;

/// What the regression is told of its key.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub(super) series: &'a RegularSeries,
    pub(super) spacing: Spacing<'a>,
    pub(super) calendar: &'a Calendar,
    pub(super) cycle: Cycle,
    /// The count of the series' last slot.
    pub(super) count: i64,
    /// The index of the first known column among the series'. The others follow it.
    pub(super) first_known: usize,
}

impl Setting<'_> {
    fn known(&self, slot: usize) -> impl Iterator<Item = f64> {
        (self.first_known..=self.series.covariates()).map(move |column| self.series.column(column)[slot])
    }

    fn place(&self, slot: usize) -> Place {
        let back = (self.series.len() - 1 - slot) as i64;
        Place { wall: self.spacing.wall(self.series.times().get(slot)), count: self.count - back }
    }
}

/// The target on one scale, with a mean of 0 and a variance of 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Response {
    scale: WorkingScale,
    mean: f64,
    deviation: f64,
    /// The recent mean absolute error, and the mean log of the scale's slope.
    error: f64,
    log_slope: f64,
    latest_error: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Regression {
    /// The count of the slot at which it was laid out.
    layout: i64,
    /// The slots that it was laid out from, and those since.
    laid_out_from: usize,
    slots_since: usize,
    /// Whether a value has since fallen beyond the knots.
    is_outgrown: bool,
    cycle: Cycle,
    inputs: Vec<Input>,
    basis: Basis,
    shape_correlations: Vec<f64>,
    readings: Vec<Reading>,
    responses: [Response; CURVATURES.len()],
    filter: Kalman,
    learned: f64,
    /// The index of the likeliest response.
    leading: usize,
    /// The recent means of an error times the one before, and of its square.
    carry_over: [f64; 2],
}

/// The regression as it stood when a forecast was issued, for the steps whose inputs were not known then.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    layout: Option<i64>,
    leading: usize,
    coefficients: Vec<f64>,
    latest_error: f64,
    persistence: f64,
}

/// A worker's buffers.
#[derive(Default)]
pub(super) struct Scratch {
    row: Row,
    readings: Vec<Reading>,
    spread: Vec<f64>,
}

impl Regression {
    /// A regression that has learned the series, unless that is too short or flat.
    pub(super) fn lay_out(setting: Setting<'_>, scratch: &mut Scratch) -> Option<Self> {
        let series = setting.series;
        let first = series.len().saturating_sub(MAX_REPLAYED_SLOTS);
        let values = &series.values()[first..];
        if values.len() < MIN_SLOTS || values[1..] == values[..values.len() - 1] {
            return None;
        }
        let straight = WorkingScale::of(&mut values.to_vec());
        let columns = setting.first_known..=series.covariates();
        let inputs = Vec::from_iter(columns.map(|column| Input::of(&series.column(column)[first..])));
        let basis = Basis::new(setting.cycle, &inputs, !setting.calendar.holidays().is_empty());
        let mut regression = Self {
            layout: setting.count,
            laid_out_from: values.len(),
            slots_since: 0,
            is_outgrown: false,
            cycle: with_quiet_start(setting, first),
            readings: setting.known(first).map(|value| [value; 3]).collect(),
            responses: CURVATURES.map(|curvature| Response::new(straight.curved(curvature), values)),
            filter: Kalman::new(basis.prior(), basis.size(), CURVATURES.len()),
            shape_correlations: basis.shape_correlations(),
            inputs,
            basis,
            learned: 0.0,
            leading: 0,
            carry_over: [0.0; 2],
        };
        for slot in first..series.len() {
            regression.meet(setting, slot, scratch);
            regression.learn(series, slot, scratch);
        }
        regression.slots_since = 0;
        regression.is_outgrown = false;
        Some(regression)
    }

    /// Whether it is time to lay the regression out anew.
    pub(super) fn is_stale(&self, cycle: Cycle) -> bool {
        let is_unfit = self.is_outgrown || cycle.slots() != self.cycle.slots();
        self.slots_since >= self.laid_out_from / if is_unfit { 4 } else { 1 }
    }

    /// Moves on to the series' next `slot`, whose row it leaves in the `scratch`.
    pub(super) fn meet(&mut self, setting: Setting<'_>, slot: usize, scratch: &mut Scratch) {
        self.slots_since += 1;
        self.is_outgrown |=
            self.inputs.iter().zip(setting.known(slot)).any(|(input, value)| !input.covers(value));
        inputs::advance(&mut self.readings, setting.known(slot), self.cycle.slots());
        let moment = self.cycle.moment(setting.place(slot), setting.calendar);
        self.basis.fill_row(moment, &self.inputs, &self.readings, &mut scratch.row);
    }

    /// Learns the value in the `slot` that it has just met.
    pub(super) fn learn(&mut self, series: &RegularSeries, slot: usize, scratch: &mut Scratch) {
        let value = series.values()[slot];
        let is_outlier = self.responses[0].scale.is_outlier(value);
        self.is_outgrown |= is_outlier;
        if is_outlier || series.weight(slot) == 0.0 {
            return;
        }
        self.learned += 1.0;
        let gain = (2.0 / (self.learned + 1.0)).max(1.0 / ERROR_MEMORY);
        let earlier_error = self.responses[self.leading].latest_error;
        for (response, coefficients) in self.responses.iter_mut().zip(&self.filter.coefficients) {
            response.score(value, predict(coefficients, &scratch.row), gain);
        }
        let errors = self.responses.map(|response| response.latest_error);
        for (mean, product) in self.carry_over.iter_mut().zip([earlier_error, errors[self.leading]]) {
            *mean += gain * (product * errors[self.leading] - *mean);
        }
        let costs = self.responses.map(|response| response.cost());
        self.leading = (1..costs.len())
            .fold(0, |best, index| if costs[index] < costs[best] - 1e-6 { index } else { best });

        // A Gaussian's standard deviation is 1.25 times its mean absolute value. The first few errors say little.
        let noise =
            (1.25 * self.responses[self.leading].error).powi(2).max(MIN_NOISE).max(0.3 - 0.05 * self.learned);
        let level_drift =
            if matches!(self.cycle, Cycle::Day { .. }) { DAYTIME_LEVEL_DRIFT } else { LEVEL_DRIFT };
        let shape_drift = SHAPE_DRIFT / self.cycle.slots() as f64;
        self.filter.drift(noise * level_drift, noise * shape_drift, &self.shape_correlations);
        self.filter.learn(&scratch.row, &errors, self.leading, noise, &mut scratch.spread);
    }

    /// The share of an error that is left a step later.
    fn persistence(&self) -> f64 {
        let [product, square] = self.carry_over;
        if square > 0.0 { (product / square).clamp(0.0, 0.999) } else { 0.0 }
    }

    pub(super) fn save(&self, snapshot: &mut Snapshot) {
        snapshot.layout = Some(self.layout);
        snapshot.leading = self.leading;
        snapshot.coefficients.clone_from(&self.filter.coefficients[self.leading]);
        snapshot.latest_error = self.responses[self.leading].latest_error;
        snapshot.persistence = self.persistence();
    }

    /// What a `snapshot` would have forecast at the step at `index`, had it known the row that was just met.
    pub(super) fn hindcast(&self, snapshot: &Snapshot, index: usize, scratch: &Scratch) -> Option<f64> {
        let carried = snapshot.latest_error * snapshot.persistence.powi(index as i32 + 1);
        (snapshot.layout == Some(self.layout)).then(|| {
            self.responses[snapshot.leading].value(predict(&snapshot.coefficients, &scratch.row) + carried)
        })
    }

    /// Adds a forecast for each of the `targets`, or `None` if one of its inputs is not among the `known`, which has
    /// those of each target end to end.
    pub(super) fn forecast(
        &self,
        setting: Setting<'_>,
        targets: &[Target],
        known: &[f64],
        scratch: &mut Scratch,
        forecasts: &mut Vec<Option<f64>>,
    ) {
        let response = &self.responses[self.leading];
        scratch.readings.clone_from(&self.readings);
        for (index, target) in targets.iter().enumerate() {
            let values = &known[index * self.inputs.len()..][..self.inputs.len()];
            inputs::advance(&mut scratch.readings, values.iter().copied(), self.cycle.slots());
            if values.iter().any(|value| value.is_nan()) {
                forecasts.push(None);
                continue;
            }
            let place = Place {
                wall: setting.spacing.wall(target.time),
                count: setting.count + 1 + target.slot as i64,
            };
            let moment = self.cycle.moment(place, setting.calendar);
            self.basis.fill_row(moment, &self.inputs, &scratch.readings, &mut scratch.row);
            let carried = response.latest_error * self.persistence().powi(target.slot as i32 + 1);
            forecasts.push(Some(
                response.value(predict(&self.filter.coefficients[self.leading], &scratch.row) + carried),
            ));
        }
    }
}

/// Fills `known` with the `columns` of the `future` at each of the `targets`, which stand for the times within `reach`.
pub(super) fn look_up(
    future: Option<&Future>,
    columns: std::ops::Range<usize>,
    targets: &[Target],
    reach: std::ops::Range<i64>,
    known: &mut Vec<f64>,
) {
    known.clear();
    for target in targets {
        let times = target.time.saturating_add(reach.start)..target.time.saturating_add(reach.end);
        known.extend(
            columns
                .clone()
                .map(|column| future.map_or(f64::NAN, |future| future.mean(column, times.clone()))),
        );
    }
}

/// The setting's cycle. A day begins at the time at which the values from the slot `first` on are lowest, so that
/// times in UTC do as well as local ones. With holidays, it is kept within six hours of their midnight.
fn with_quiet_start(setting: Setting<'_>, first: usize) -> Cycle {
    let Cycle::Day { slots, .. } = setting.cycle else { return setting.cycle };
    const HOUR: i64 = DAY / 24;
    let mut hours = [(0.0, 0.0); 24];
    for slot in first..setting.series.len() {
        let (sum, count) = &mut hours[(setting.place(slot).wall.rem_euclid(DAY) / HOUR) as usize];
        *sum += setting.series.values()[slot];
        *count += 1.0;
    }
    let means = hours.map(|(sum, count)| if count > 0.0 { sum / count } else { f64::NEG_INFINITY });
    let quietest = (0..24).min_by(|&a, &b| means[a].total_cmp(&means[b])).unwrap_or(0) as i64;
    let hour = if quietest > 12 { quietest - 24 } else { quietest };
    let is_local = !setting.calendar.holidays().is_empty() || setting.calendar.zone().is_some();
    Cycle::Day { slots, begins: HOUR * if is_local && hour.abs() > 6 { 0 } else { hour } }
}

impl Response {
    fn new(scale: WorkingScale, values: &[f64]) -> Self {
        let inliers = values.iter().filter(|&&value| !scale.is_outlier(value));
        let working = Vec::from_iter(inliers.map(|&value| scale.forward(value)));
        let mean = working.iter().sum::<f64>() / working.len() as f64;
        let variance =
            working.iter().map(|working| (working - mean).powi(2)).sum::<f64>() / working.len() as f64;
        Self { scale, mean, deviation: variance.sqrt(), error: 0.0, log_slope: 0.0, latest_error: 0.0 }
    }

    /// Learns that `value` came where `expected` was, and gives that this much weight.
    fn score(&mut self, value: f64, expected: f64, gain: f64) {
        let working = self.scale.forward(value);
        self.latest_error = (working - self.mean) / self.deviation - expected;
        self.error += gain * (self.latest_error.abs() - self.error);
        self.log_slope += gain * (self.scale.log_slope(working) - self.log_slope);
    }

    /// Minus the log likelihood of a value, with Laplace errors.
    fn cost(&self) -> f64 {
        (self.error.max(1e-6) * self.deviation).ln() - self.log_slope
    }

    /// A standardised value in the data's units.
    fn value(&self, standardised: f64) -> f64 {
        self.scale.backward((self.mean + self.deviation * standardised).min(10.0))
    }
}
