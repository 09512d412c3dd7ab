//! Finds the columns that part one series from another.

use std::collections::HashSet;

use crate::input::infer::names::{self, stem};
use crate::input::infer::sample::{Kind, Sample};

pub(super) fn key(sample: &Sample, free: &[usize], time: &[usize]) -> Vec<usize> {
    let rows = &sample.rows;
    let distinct = |columns: &[usize]| {
        rows.iter()
            .map(|row| columns.iter().map(|&column| &row[column]).collect::<Vec<_>>())
            .collect::<HashSet<_>>()
            .len()
    };
    // Rows that share both their time and these columns with an earlier one.
    let repeats = |columns: &[usize]| {
        if time.is_empty() { 0 } else { rows.len() - distinct(&[columns, time].concat()) }
    };
    let separates = |chosen: &[usize], column: usize| {
        2 * repeats(&[chosen, &[column]].concat()) < repeats(chosen) && 4 * repeats(chosen) > rows.len()
    };
    let rank = |column: usize| names::key_rank(&stem(&sample.names[column]));
    let constant = |column: usize| distinct(&[column]) <= 1;

    let is_candidate = |&column: &usize| {
        let name = stem(&sample.names[column]);
        let serial = matches!(name.as_str(), "id" | "name")
            && rows.len() > 2
            && distinct(&[column]) == rows.len()
            && repeats(&[]) == 0;
        let is_flag = |cell: &str| {
            ["true", "false", "yes", "no", "on", "off"].iter().any(|word| word.eq_ignore_ascii_case(cell))
        };
        let filled = 2 * sample.column(column).filter(|cell| !cell.is_empty()).count() >= rows.len();
        filled
            && !serial
            && match sample.kinds[column] {
                Kind::Text => !names::REMARK.contains(&name.as_str()) && !sample.column(column).all(is_flag),
                Kind::Number => {
                    rank(column).is_some()
                        && sample.column(column).all(|cell| cell.bytes().all(|byte| byte.is_ascii_digit()))
                        && (free.len() > 1 || name != "measurement")
                }
                _ => rank(column).is_some(),
            }
    };
    let mut candidates: Vec<_> = free.iter().copied().filter(is_candidate).collect();
    candidates.sort_by_key(|&column| (rank(column).is_none(), constant(column), rank(column)));

    // A column with a key's name leads. Any other must show that it parts series: it makes equal
    // times differ, takes turns from row to row, or is all one value as in a file sorted by key.
    let alternates = |column: usize| {
        2 * rows.windows(2).filter(|pair| pair[0][column] != pair[1][column]).count() > rows.len()
            && 4 * distinct(&[column]) <= rows.len()
    };
    // A word that also turns up among numbers is a logger's own for a missing one.
    let stands_for_a_number = |column: usize| {
        let mut numeric = (0..sample.names.len()).filter(|&other| sample.kinds[other] == Kind::Number);
        numeric.any(|other| sample.column(other).any(|cell| cell == rows[0][column]))
    };
    let named = candidates.first().copied().filter(|&column| rank(column).is_some());
    let unnamed = || {
        let timed = || candidates.iter().copied().filter(|_| !time.is_empty());
        timed()
            .find(|&column| separates(&[], column))
            .or_else(|| timed().find(|&column| alternates(column)))
            .or_else(|| timed().find(|&column| constant(column) && !stands_for_a_number(column)))
    };
    let mut chosen: Vec<_> = named.or_else(unnamed).into_iter().collect();
    for column in candidates {
        if !chosen.contains(&column) && separates(&chosen, column) {
            chosen.retain(|&first| !constant(first) || rank(first).is_some());
            chosen.push(column);
        }
    }
    chosen.sort_unstable();
    chosen
}
