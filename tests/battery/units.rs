//! Changing units or the origin of time changes no decision, and estimates scale with the data.

use kernelflow::{Cell, Record};

use super::comparison::{alike, is_close, is_close_cell};
use super::trial::{Compared, TRIALS, Trial, check_each};
use crate::support::{SECOND, operator, rows};

/// A decimal unit rounds every value anew, and iterative fits magnify that.
const TOLERANCE: f64 = 1e-6;
/// About 96 years back, to before 1970, and no whole number of days, hours or minutes.
const SHIFT: i64 = -3_024_026_017 * SECOND;

/// How a column changes when the values are multiplied by a unit u, and the times are shifted.
#[derive(Clone, Copy)]
enum Law {
    /// A decision, a count or a label, which stays exactly as it is.
    Same,
    /// A number that is multiplied by u to this power.
    Power(i32),
    /// The log of a density in d dimensions, which falls by d ln u.
    LogDensity,
    /// A time, which is shifted.
    Time,
    /// A list of `name=number` without units. The numbers are written to this precision.
    Named(f64),
    /// A monitor's reason. Its words stay, and its numbers are rounded in the data's units.
    Reason,
}

/// Every column must have a law, so a new one cannot escape the check.
fn law(trial: &Trial, column: &str) -> Law {
    match column {
        "step" | "period" | "long_period" | "lags" | "transform" | "season" => Law::Same,
        "component" | "class" | "shift" | "predicted" | "state" | "event" | "episode" => Law::Same,
        "probability" | "weight" | "score" | "neighbors" | "df" => Law::Power(0),
        "estimate" | "std_error" if has_counts(trial) => Law::Power(0),
        "estimate" | "std_error" | "noise" | "slope_time" => Law::Power(1),
        "forecast" | "lower" | "upper" | "q0.3" | "residual" | "width" => Law::Power(1),
        "autoregression" | "seasonal_naive" | "last_value" | "scale" => Law::Power(1),
        "log_density" => Law::LogDensity,
        "target_time" | "similar_1" | "similar_2" | "similar_3" => Law::Time,
        "coefficients" => Law::Named(TOLERANCE),
        "blend" => Law::Named(0.001 + TOLERANCE),
        "reason" => Law::Reason,
        _ => match column.split_once("_x") {
            Some(("slope", _)) => Law::Power(0),
            Some(("bandwidth" | "mean", _)) => Law::Power(1),
            Some(("variance" | "covariance", _)) => Law::Power(2),
            _ => panic!("say how the column {column} changes with the units"),
        },
    }
}

/// A Poisson response is a count, which has no unit to change. Its predictors do.
fn has_counts(trial: &Trial) -> bool {
    trial.case.flags.contains("--family poisson")
}

#[test]
fn units_and_the_origin_of_time_change_no_decision_and_estimates_scale() {
    check_each(&*TRIALS, Trial::quota, |trial| {
        // A power of two changes only exponents. A decimal unit also breaks ties by rounding.
        let units = [1e-6, 1e-9, 2f64.powi(-30), 2f64.powi(20)];
        let units = if trial.is_at_default_window() { &units[..1] } else { &units };
        units.iter().map(|&unit| compare_in_unit(trial, unit)).sum()
    });
}

fn compare_in_unit(trial: &Trial, unit: f64) -> Compared {
    let operator = operator(&trial.flags(unit), trial.schema());
    let records = Vec::from_iter(trial.records.iter().map(|record| convert(trial, record, unit)));
    let mut converted = rows(&operator, &records);
    for row in &mut converted {
        row.time -= SHIFT;
    }
    let laws = Vec::from_iter(operator.columns().iter().map(|column| law(trial, &column.name)));
    let obeys = |column: usize, cell: &Cell, original: &Cell| match (laws[column], cell, original) {
        (Law::Power(power), Cell::Number(number), _) => {
            is_close_cell(&Cell::Number(number / unit.powi(power)), original, TOLERANCE)
        }
        (Law::LogDensity, Cell::Number(log), Cell::Number(original)) => {
            is_close(log + trial.case.dimensions as f64 * unit.ln(), *original, TOLERANCE)
        }
        (Law::Time, Cell::Time(time), Cell::Time(original)) => time - SHIFT == *original,
        (Law::Named(precision), Cell::Text(list), Cell::Text(original)) => {
            same_list(list, original, precision)
        }
        (Law::Reason, Cell::Text(reason), Cell::Text(original)) => words(reason) == words(original),
        _ => cell == original,
    };
    alike(&converted, trial.rows(), operator.columns(), obeys)
        .map_err(|difference| format!("in a unit of {unit:e}, {difference}"))
}

fn convert(trial: &Trial, record: &Record, unit: f64) -> Record {
    let mut record = record.clone();
    record.time += SHIFT;
    for value in &mut record.values[usize::from(has_counts(trial))..] {
        *value *= unit;
    }
    record
}

fn same_list(actual: &str, expected: &str, precision: f64) -> bool {
    let [actual, expected] = [actual, expected].map(|list| Vec::from_iter(list.split([' ', '='])));
    let same = |(word, wanted): (&&str, &&str)| match (word.parse(), wanted.parse()) {
        (Ok(number), Ok(wanted)) => is_close(number, wanted, precision),
        _ => word == wanted,
    };
    actual.len() == expected.len() && actual.iter().zip(&expected).all(same)
}

fn words(reason: &str) -> Vec<&str> {
    reason.split([' ', ',']).filter(|word| word.parse::<f64>().is_err()).collect()
}
