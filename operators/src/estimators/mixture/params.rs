//! The settings of a mixture, and their checks.

use std::fmt;
use std::str::FromStr;

use super::Mixture;
use super::model::MixtureShape;
use super::search::Start;
use crate::setting::comma_list;
use crate::{Covariance, Schema, SettingError, limits};

/// Score each record by a Gaussian mixture that online EM fits to the window before it
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct MixtureParams {
    /// The number of components, or auto to choose it by BIC
    #[arg(long, value_name = "K|auto", default_value_t)]
    pub components: Components,
    /// The most components that auto may choose
    #[arg(long, value_name = "K", default_value_t = Self::default().max_components)]
    pub max_components: usize,
    /// The form of each component's covariance matrix
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub covariance: Covariance,
    /// Multiply the weight of all earlier records by this at each new one, such as 0.999
    #[arg(long, value_name = "FACTOR", default_value_t = Self::default().forgetting)]
    pub forgetting: f64,
    /// Write each key's fitted weights, means and covariances in place of scores
    #[arg(long)]
    pub parameters: bool,
    /// Iterate EM to convergence for every answer; meant for small static data
    #[arg(long)]
    pub converge: bool,
    /// Start from K equal slices of the data, sorted by the first column
    #[arg(long)]
    pub start_slices: bool,
    /// Start from these means: all columns of the first component, then of the second, and so on
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    pub start_means: Vec<f64>,
    /// The variances that go with --start-means [default: those of the data]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub start_variances: Vec<f64>,
    /// The weights that go with --start-means [default: equal]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub start_weights: Vec<f64>,
}

impl Default for MixtureParams {
    fn default() -> Self {
        Self {
            components: Components::default(),
            max_components: 8,
            covariance: Covariance::default(),
            forgetting: 1.0,
            parameters: false,
            converge: false,
            start_slices: false,
            start_means: Vec::new(),
            start_variances: Vec::new(),
            start_weights: Vec::new(),
        }
    }
}

/// How many components a mixture has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Components {
    /// As many as give the best Bayesian information criterion on the window.
    #[default]
    Auto,
    /// So many, of which some lie dormant while the data gives them nothing to explain.
    Fixed(usize),
}

impl FromStr for Components {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        text.parse().map(Self::Fixed).map_err(|_| "expected a whole number or auto")
    }
}

impl fmt::Display for Components {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Fixed(count) => count.fmt(f),
        }
    }
}

impl MixtureParams {
    pub(super) fn checked(&self, schema: &Schema) -> Result<Mixture, SettingError> {
        let (slots, auto) = match self.components {
            Components::Auto => {
                (SettingError::within("max-components", self.max_components, 1..=limits::COMPONENTS)?, true)
            }
            Components::Fixed(count) => {
                (SettingError::within("components", count, 1..=limits::COMPONENTS)?, false)
            }
        };
        let shape = MixtureShape { slots, dimensions: schema.values.len(), covariance: self.covariance };
        let warm_up = 2 * (shape.dimensions + 1) * if auto { 1 } else { slots };
        schema.check_window(warm_up, "this mixture")?;
        let start = self.checked_start(shape)?;
        if auto && start.is_some() {
            return Err(SettingError::new(
                "components",
                "auto",
                "a given start needs a number of components",
            ));
        }
        let forgetting = SettingError::within("forgetting", self.forgetting, 0.5..=1.0)?;
        Ok(Mixture {
            shape,
            auto,
            warm_up,
            start,
            forgetting,
            parameters: self.parameters,
            converge: self.converge,
            names: schema.values.clone(),
        })
    }

    fn checked_start(&self, shape: MixtureShape) -> Result<Option<Start>, SettingError> {
        let all = shape.slots * shape.dimensions;
        let tiny = 1.0 / limits::MAGNITUDE;
        for (option, list, len, least) in [
            ("start-means", &self.start_means, all, -limits::MAGNITUDE),
            ("start-variances", &self.start_variances, all, tiny),
            ("start-weights", &self.start_weights, shape.slots, tiny),
        ] {
            if list.is_empty() {
                continue;
            }
            let allowed = if self.start_slices {
                "give starting values or --start-slices, not both".to_owned()
            } else if self.start_means.is_empty() {
                "it needs --start-means".to_owned()
            } else if self.components == Components::Auto {
                "it needs a number of --components".to_owned()
            } else if list.len() != len {
                format!("it takes {len} numbers for these components and columns")
            } else if !list.iter().all(|number| (least..=limits::MAGNITUDE).contains(number)) {
                format!("each number must be from {least:e} to {:e}", limits::MAGNITUDE)
            } else {
                continue;
            };
            return Err(SettingError::new(option, comma_list(list), allowed));
        }
        if self.start_slices {
            return Ok(Some(Start::Slices));
        }
        if self.start_means.is_empty() {
            return Ok(None);
        }
        Ok(Some(Start::Given {
            means: self.start_means.clone(),
            variances: self.start_variances.clone(),
            weights: self.start_weights.clone(),
        }))
    }
}
