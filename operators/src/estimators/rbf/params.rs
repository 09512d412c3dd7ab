//! The settings of a radial basis function network, and their checks.

use super::basis::BasisShape;
use super::{Rbf, WARM_UP};
use crate::regression::Predictors;
use crate::setting::comma_list;
use crate::{Kernel, Schema, SettingError, Width, limits};

/// Fit a network of radial basis functions to a value, over time or over other columns
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct RbfParams {
    /// The numeric predictors; without any, the records' time is the one
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    pub by: Vec<String>,
    /// Use time as a predictor too, before those of --by
    #[arg(long)]
    pub over_time: bool,
    /// The number of basis functions, whose centres are found by clustering [default: 16]
    #[arg(long, value_name = "M", alias = "centres")]
    pub centers: Option<usize>,
    /// Put the centres here instead: the predictors of each in turn
    #[arg(
        long,
        value_name = "X1,Y1,X2,...",
        alias = "centres-at",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub centers_at: Vec<f64>,
    /// The shape of a basis function
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub kernel: Kernel,
    /// A width in the data's units (or one for each predictor), a length of time, cv, gcv, scott or silverman [default: gcv]
    #[arg(long, value_name = "NUMBER|RULE")]
    pub bandwidth: Option<Width>,
    /// Divide each basis function by the sum of all, which leaves no holes between them
    #[arg(long, aliases = ["renormalise", "normalize", "normalise"])]
    pub renormalize: bool,
    /// Move the centres and widths too, by least squares
    #[arg(long)]
    pub refine: bool,
    /// Pull each coefficient toward 0 with the weight of so many records [default: 0.001]
    #[arg(long, value_name = "RECORDS")]
    pub ridge: Option<f64>,
    /// Renew the centres and widths at least every N records [default: half a window]
    #[arg(long, value_name = "N")]
    pub refit: Option<usize>,
    /// In place of estimates, write each centre with its width and coefficient
    #[arg(long)]
    pub parameters: bool,
}

impl RbfParams {
    pub(super) fn checked(&self, schema: &Schema) -> Result<Rbf, SettingError> {
        let predictors = Predictors::new(schema, self.by.len(), self.over_time || self.by.is_empty())?;
        let given = self.checked_centres(&predictors)?;
        let centres = match &given {
            Some(columns) => columns[0].len(),
            None => SettingError::within("centers", self.centers.unwrap_or(16), 1..=limits::CENTERS)?,
        };
        if self.refine && self.kernel == Kernel::Uniform {
            return Err(SettingError::new("kernel", "uniform", "--refine needs a kernel that has a slope"));
        }
        if self.refine && centres * (predictors.len() + 2) > limits::REFINED {
            let most = limits::REFINED / (predictors.len() + 2);
            let allowed = format!("with --refine and these predictors there may be at most {most}");
            return Err(SettingError::new("centers", centres, allowed));
        }
        schema.check_window(WARM_UP, "a network")?;
        Ok(Rbf {
            shape: BasisShape { kernel: self.kernel, renormalize: self.renormalize },
            rule: self
                .bandwidth
                .as_ref()
                .unwrap_or(&Width::Generalized)
                .checked(&predictors, predictors.len())?,
            ridge: SettingError::within("ridge", self.ridge.unwrap_or(1e-3), 0.0..=1e15)?,
            refit: self
                .refit
                .map(|every| SettingError::within("refit", every, 1..=limits::WINDOW))
                .transpose()?,
            refine: self.refine,
            parameters: self.parameters,
            predictors,
            centres,
            given,
        })
    }

    fn checked_centres(&self, predictors: &Predictors) -> Result<Option<Vec<Vec<f64>>>, SettingError> {
        let (numbers, size) = (&self.centers_at, predictors.len());
        let refuse = |allowed: &str| Err(SettingError::new("centers-at", comma_list(numbers), allowed));
        if numbers.is_empty() {
            return Ok(None);
        }
        if self.centers.is_some() {
            return refuse("give --centers or --centers-at, not both");
        }
        if predictors.clock.is_some() {
            return refuse("centres cannot be fixed in time; name predictors with --by");
        }
        if !numbers.len().is_multiple_of(size) || numbers.len() / size > limits::CENTERS {
            return refuse(&format!("give {size} numbers for each of at most {} centres", limits::CENTERS));
        }
        if !numbers.iter().all(|number| number.abs() <= limits::MAGNITUDE) {
            return refuse("they must be finite numbers up to 1e100");
        }
        let column = |axis: usize| numbers[axis..].iter().step_by(size).copied().collect();
        Ok(Some((0..size).map(column).collect()))
    }
}
