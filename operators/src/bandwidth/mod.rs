//! Bandwidths: given, by a rule, or selected from the window.

mod likelihood;
mod moments;
mod selection;
mod sheather_jones;
mod subsample;

use std::fmt;
use std::str::FromStr;

use crate::setting::comma_list;
use crate::{SettingError, limits};
pub(crate) use moments::{CANCELLATION_RATIO, Moments, Sum};
pub(crate) use selection::{Selection, Selector};

/// A kernel's width: given, or from a rule that follows the window column by column.
///
/// A rule gives the kernel's standard deviation along each axis, so it smooths about as much
/// whatever the kernel. Below, σ is the column's standard deviation, `d` the number of
/// dimensions and `n` the effective number of records, `(Σw)² / Σw²`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Bandwidth {
    /// In the data's units: one number, or one for each column.
    Fixed(Vec<f64>),
    /// `σ n^(-1/(d+4))`.
    #[default]
    Scott,
    /// `σ (n(d+2)/4)^(-1/(d+4))`.
    Silverman,
    /// For densities: the widths with the greatest leave-one-out likelihood.
    Likelihood,
    /// For densities: Sheather and Jones's plug-in width of each column.
    SheatherJones,
}

impl FromStr for Bandwidth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "scott" => Ok(Self::Scott),
            "silverman" => Ok(Self::Silverman),
            "likelihood" | "cv" | "lcv" => Ok(Self::Likelihood),
            "sheather-jones" | "sj" => Ok(Self::SheatherJones),
            numbers => {
                const EXPECTED: &str = "expected a positive number, scott or silverman, or for a density likelihood or sheather-jones";
                let widths: Result<_, _> = numbers.split(',').map(|number| number.trim().parse()).collect();
                widths.map(Self::Fixed).map_err(|_| EXPECTED.to_owned())
            }
        }
    }
}

impl fmt::Display for Bandwidth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(widths) => f.write_str(&comma_list(widths)),
            Self::Scott => f.write_str("scott"),
            Self::Silverman => f.write_str("silverman"),
            Self::Likelihood => f.write_str("likelihood"),
            Self::SheatherJones => f.write_str("sheather-jones"),
        }
    }
}

impl Bandwidth {
    /// The same bandwidth, with a number for each of `columns` if it is fixed.
    pub(crate) fn checked(&self, columns: usize) -> Result<Self, SettingError> {
        let Self::Fixed(widths) = self else { return Ok(self.clone()) };
        let refuse = |allowed: String| Err(SettingError::new("bandwidth", self, allowed));
        if !widths.iter().all(|width| (1.0 / limits::MAGNITUDE..=limits::MAGNITUDE).contains(width)) {
            return refuse(
                "it must be a rule such as scott, or a positive number from 1e-100 to 1e100".into(),
            );
        }
        match widths[..] {
            [width] => Ok(Self::Fixed(vec![width; columns])),
            _ if widths.len() == columns => Ok(self.clone()),
            _ => refuse(format!("give one number, or one for each value column ({columns})")),
        }
    }

    /// Whether the rule needs a [`Selector`].
    pub(crate) fn is_selected(&self) -> bool {
        matches!(self, Self::Likelihood | Self::SheatherJones)
    }

    /// What a rule multiplies σ by. For a selected one this is Scott's.
    pub(crate) fn factor(&self, records: f64, dimensions: usize) -> f64 {
        let d = dimensions as f64;
        let records = if *self == Self::Silverman { records * (d + 2.0) / 4.0 } else { records };
        records.powf(-1.0 / (d + 4.0))
    }
}

/// The spread that stands in for that of a column whose values all equal `level`.
pub(crate) fn flat_spread(level: f64) -> f64 {
    1e-3 * if level.abs() > 1.0 / limits::MAGNITUDE { level.abs() } else { 1.0 }
}
