//! The special functions in the expansion of a Gaussian about another centre.

use std::f64::consts::{PI, SQRT_2};

/// The real solid harmonics `|v|^l Y_lm(v / |v|)` up to `degree`, with `(l, m)` at `l² + l + m`.
pub fn solid_harmonics([x, y, z]: [f64; 3], degree: usize) -> Vec<f64> {
    let (mut values, squared) = (vec![0.0; (degree + 1).pow(2)], x * x + y * y + z * z);
    // (x + iy)^m, and (2m - 1)!!, at which the associated Legendre polynomials of order m start.
    let (mut real, mut imaginary, mut diagonal) = (1.0, 0.0, 1.0);
    for m in 0..=degree {
        let (mut legendre, mut before) = (diagonal, 0.0);
        for l in m..=degree {
            let factorials: f64 = (l - m + 1..=l + m).map(|factor| factor as f64).product();
            let value = legendre * ((2 * l + 1) as f64 / (4.0 * PI * factorials)).sqrt();
            if m == 0 {
                values[l * l + l] = value;
            } else {
                values[l * l + l + m] = SQRT_2 * value * real;
                values[l * l + l - m] = SQRT_2 * value * imaginary;
            }
            let next = (2 * l + 1) as f64 * z * legendre - (l + m) as f64 * squared * before;
            (legendre, before) = (next / (l + 1 - m) as f64, legendre);
        }
        (real, imaginary) = (real * x - imaginary * y, real * y + imaginary * x);
        diagonal *= (2 * m + 1) as f64;
    }
    values
}

/// Fills two or more `values` with `i_l(x) / x^l` from `l = 0`, where `i_l` is the modified
/// spherical Bessel function. Every term is positive, so no digit is lost. `x` is below 700.
pub fn reduced_bessel(x: f64, values: &mut [f64]) {
    let top = values.len() - 2;
    for l in [top, top + 1] {
        let mut term = 1.0 / (0..=l).map(|j| (2 * j + 1) as f64).product::<f64>();
        let (mut sum, mut k) = (0.0, 0.0);
        while term > f64::EPSILON * sum {
            (sum, k) = (sum + term, k + 1.0);
            term *= 0.5 * x * x / (k * (2.0 * (l as f64 + k) + 1.0));
        }
        values[l] = sum;
    }
    for l in (1..=top).rev() {
        values[l - 1] = (2 * l + 1) as f64 * values[l] + x * x * values[l + 1];
    }
}

/// The nodes and weights of Gauss-Legendre quadrature on [-1, 1].
pub fn gauss_legendre(count: usize) -> impl Iterator<Item = (f64, f64)> {
    let n = count as f64;
    (0..count).map(move |index| {
        let (mut x, mut slope) = ((PI * (index as f64 + 0.75) / (n + 0.5)).cos(), 0.0);
        for _ in 0..6 {
            let (value, before) = (1..=count).map(|k| k as f64).fold((1.0, 0.0), |(value, before), k| {
                (((2.0 * k - 1.0) * x * value - (k - 1.0) * before) / k, value)
            });
            slope = n * (x * value - before) / (x * x - 1.0);
            x -= value / slope;
        }
        (x, 2.0 / ((1.0 - x * x) * slope * slope))
    })
}
