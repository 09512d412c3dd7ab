//! Quantiles of a buffer, which they reorder.

/// The value that `share` of `values` lie below, or 0 if there are none.
pub(super) fn quantile(values: &mut [f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by((share * last as f64).round() as usize, f64::total_cmp).1
}

/// Fills `buffer` with the `values` that are not NaN.
pub(super) fn gather(buffer: &mut Vec<f64>, values: impl IntoIterator<Item = f64>) -> &mut [f64] {
    buffer.clear();
    buffer.extend(values.into_iter().filter(|value| !value.is_nan()));
    buffer
}
