//! Seeded series, including the shapes that break naive numerics.

use std::f64::consts::TAU;
use std::fmt::Write;

use kernelflow::Record;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

pub const SECOND: i64 = 1_000_000_000;
/// 2026-01-05T00:00:00Z.
const START: i64 = 1_767_571_200 * SECOND;
const MINUTE: i64 = 60 * SECOND;
/// What [`Shape::Offset`] adds to every value.
pub const OFFSET: f64 = 1e6;

pub struct Noise(Xoshiro256PlusPlus);

impl Noise {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn normal(&mut self) -> f64 {
        self.0.sample(StandardNormal)
    }

    /// From 0 to 1.
    pub fn uniform(&mut self) -> f64 {
        self.0.random()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// A noisy cycle of 24 steps. The others are made from it.
    Cycle,
    Flat,
    Quantised,
    /// Every column is a linear function of the first.
    Collinear,
    /// Records are lost singly, and once for three hours.
    Gappy,
    Spiky,
    Offset,
    /// One record in 17 arrives after the three that follow it.
    Late,
    /// One record in 11 has the time of the one before, and half of those have its values too.
    Repeated,
}

impl Shape {
    pub const ALL: [Self; 9] = [
        Self::Cycle,
        Self::Flat,
        Self::Quantised,
        Self::Collinear,
        Self::Gappy,
        Self::Spiky,
        Self::Offset,
        Self::Late,
        Self::Repeated,
    ];

    /// A record a minute, for a key named after the shape.
    pub fn records(self, len: usize, dimensions: usize, seed: u64) -> Vec<Record> {
        let (mut noise, mut step) = (Noise::new(seed), -1);
        let record = |index: usize| {
            step += match self {
                Self::Gappy if index == 100 => 180,
                Self::Gappy if index > 20 && noise.uniform() < 0.04 => 2,
                Self::Repeated if index % 11 == 10 => 0,
                _ => 1,
            };
            let cycle = |column| 20.0 + 3.0 * (TAU * step as f64 / 24.0 + column as f64).sin();
            let plain: Vec<_> = (0..dimensions).map(|column| cycle(column) + 0.4 * noise.normal()).collect();
            let value = |column: usize| match self {
                Self::Cycle | Self::Gappy | Self::Late | Self::Repeated => plain[column],
                Self::Flat => 42.0,
                Self::Quantised => (plain[column] / 2.0).round() * 2.0,
                Self::Collinear => plain[0] * 1.8f64.powi(column as i32) + 32.0 * column as f64,
                Self::Spiky => plain[column] + if index % 97 == 50 { 1e4 } else { 0.0 },
                Self::Offset => plain[column] + OFFSET,
            };
            Record::new(
                format!("{self:?}"),
                START + step * MINUTE,
                Vec::from_iter((0..dimensions).map(value)),
            )
        };
        let mut records = Vec::from_iter((0..len).map(record));
        if self == Self::Late {
            for run in records.chunks_exact_mut(17) {
                run[10..14].rotate_left(1);
            }
        }
        if self == Self::Repeated {
            for index in (10..len).step_by(22) {
                records[index] = records[index - 1].clone();
            }
        }
        records
    }
}

/// Gives the records so many `texts`: a label that follows the cycle but for some noise, and a
/// discrete feature that is sometimes missing. One class comes and goes.
pub fn labelled(records: Vec<Record>, texts: usize) -> Vec<Record> {
    let mut noise = Noise::new(9);
    let label = |(index, record): (usize, Record)| {
        let height = (TAU * ((record.time - START) / MINUTE) as f64 / 24.0).sin() + 0.3 * noise.normal();
        let class = match height {
            0.7.. if index % 200 >= 110 => "peak",
            0.0.. => "high",
            _ => "low",
        };
        let shift = ["day", "night", ""][(height + noise.normal()).clamp(0.0, 2.0) as usize];
        record.with_texts([class, shift].into_iter().take(texts))
    };
    records.into_iter().enumerate().map(label).collect()
}

/// One key's records, a minute apart, from their values.
pub fn records(values: impl IntoIterator<Item: Into<Vec<f64>>>) -> Vec<Record> {
    values
        .into_iter()
        .zip(0..)
        .map(|(values, step)| Record::new("a", START + step * MINUTE, values))
        .collect()
}

/// A clean file with the columns `time`, `key`, `x0`, `x1` and so on.
pub fn csv(records: &[Record]) -> String {
    let mut text = "time,key".to_owned();
    (0..records[0].values.len()).for_each(|column| write!(text, ",x{column}").unwrap());
    for record in records {
        let time = jiff::Timestamp::from_nanosecond(record.time.into()).unwrap();
        write!(text, "\n{time},{}", record.key).unwrap();
        record.values.iter().for_each(|value| write!(text, ",{value:?}").unwrap());
    }
    text + "\n"
}

/// Rows for a fleet of keys at the given steps, a second apart. A few rows are late, bad, missing
/// or dated by a wrong clock, and a few values spike.
pub fn fleet(keys: std::ops::Range<usize>, steps: std::ops::Range<usize>) -> String {
    let mut text = "time,key,x\n".to_owned();
    for (step, key) in steps.flat_map(|step| keys.clone().map(move |key| (step, key))) {
        let mut noise = Noise::new((step * 1000 + key) as u64);
        let value = 20.0 + 3.0 * (step as f64 * TAU / 24.0 + key as f64).sin() + 0.4 * noise.normal();
        let (time, value) = match (noise.uniform() * 500.0) as u32 {
            _ if step < 10 => (step, format!("{value:.3}")),
            0..5 => (step - 7, format!("{value:.3}")),
            5 => (step, "1.2.3".to_owned()),
            6 => (step, String::new()),
            7 => (step + 900_000_000, "1".to_owned()),
            8 => (step, "99".to_owned()),
            _ => (step, format!("{value:.3}")),
        };
        _ = writeln!(text, "{},sensor{key},{value}", 1_767_571_200 + time);
    }
    text
}
