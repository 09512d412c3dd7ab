//! The `forecast` query across keys: the total of their means at each target time.
//!
//! A mean is split into a power of two and a whole multiple of that, so differential adds and retracts it exactly, and
//! the total is the same in any order.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::descriptor::QueryId;
use super::json_row::JsonRowWriter;
use super::messages::Updates;
use crate::{Cell, Status};

/// Means whose exponents differ by less than this share a power. An `i128` then has room for 2⁴² of them.
const EXPONENT_STEP: i32 = 32;
/// Fewer keys have a forecast for this time than for another.
const PARTIAL: Status = Status::new("partial");

/// What differential adds up under one group: a target time, and the exponent of the power.
pub(crate) type TotalPlace = (i64, i32);
/// The number of keys there, and the sum of their multiples.
pub(crate) type TotalSums = (i64, i128);

/// One key's means, each after its target time.
pub(super) struct KeyMeans {
    pub(super) group: Arc<str>,
    pub(super) means: Vec<(i64, f64)>,
}

impl KeyMeans {
    /// Adds them to their group's totals, or retracts them if `sign` is -1.
    pub(super) fn emit(&self, query: QueryId, sign: i64, updates: &mut Updates) {
        for &(time, mean) in &self.means {
            let (exponent, multiple) = split(mean);
            let place = ((query, Arc::clone(&self.group)), (time, exponent));
            updates.totals.push((place, (sign, i128::from(sign) * multiple)));
        }
    }
}

/// The exponent `e` and the multiple `m` for which `number` is `m · 2^e`. A number below 2⁻⁹⁶⁰ counts as 0.
fn split(number: f64) -> (i32, i128) {
    let lowest_bit = ((number.to_bits() >> 52) & 0x7ff) as i32 - 1075;
    let exponent = lowest_bit.div_euclid(EXPONENT_STEP).max(-30) * EXPONENT_STEP;
    (exponent, (number * 2f64.powi(-exponent)) as i128)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Total {
    time: i64,
    /// The bits of the total.
    sum: u64,
    keys: i64,
}

/// The total at each time, from all of a group's `sums` in order.
pub(crate) fn add_up<'a>(sums: impl Iterator<Item = (&'a TotalPlace, &'a TotalSums)>) -> Vec<Total> {
    let mut totals = Vec::<Total>::new();
    for (&(time, exponent), &(keys, multiples)) in sums {
        let part = multiples as f64 * 2f64.powi(exponent);
        match totals.last_mut() {
            Some(total) if total.time == time => {
                total.sum = (f64::from_bits(total.sum) + part).to_bits();
                total.keys += keys;
            }
            _ => totals.push(Total { time, sum: part.to_bits(), keys }),
        }
    }
    totals
}

pub(super) fn write_totals(totals: &[Total], writer: &mut JsonRowWriter) {
    let most = totals.iter().map(|total| total.keys).max();
    for total in totals {
        writer.cell("target_time", &Cell::Time(total.time));
        writer.number("forecast", Some(f64::from_bits(total.sum)));
        writer.cell("keys", &Cell::Integer(total.keys));
        writer.end_row(&if Some(total.keys) == most { Status::OK } else { PARTIAL });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_number_comes_back_exactly() {
        for number in [0.0, 1.0, -0.1, 12_345.678, 1e-200, -3e100, f64::MAX] {
            let (exponent, multiple) = split(number);
            assert!(multiple.unsigned_abs() < 1 << 85);
            assert_eq!(multiple as f64 * 2f64.powi(exponent), number);
        }
    }
}
