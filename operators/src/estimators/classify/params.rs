//! The settings of a classifier, and their checks.

use clap::ValueEnum;

use super::logistic::DEFAULT_SHRINK;
use super::neighbors::Neighbors;
use super::output::OutputLayout;
use super::{Classifier, Classify, Priors};
use crate::bandwidth::Selector;
use crate::setting::choice_name;
use crate::{
    Bandwidth, Components, Covariance, Estimator, Kernel, Mixture, MixtureParams, Schema, SettingError,
    WindowSize, limits,
};

const DEFAULT_NEIGHBORS: usize = 15;
const DEFAULT_LOGISTIC_SPAN: f64 = 0.5;

/// Predict each record's label from the labelled records before it, and then learn it
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct ClassifyParams {
    /// The column of classes; a row without one is only predicted
    #[arg(long, value_name = "COL")]
    pub label: String,
    /// The classifier
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub method: Method,
    /// Columns that naive Bayes counts as categories, beside any --value that holds words
    #[arg(long, value_name = "COL[,COL]")]
    pub discrete: Vec<String>,
    /// The kernel; a compact one abstains where it reaches no record [default: gaussian, or tricube for a logistic fit on neighbours]
    #[arg(long, value_enum, ignore_case = true)]
    pub kernel: Option<Kernel>,
    /// A width in the data's units (or one for each column), scott, silverman, likelihood or sheather-jones; neighbours are found in these widths [default: scott]
    #[arg(long, value_name = "NUMBER|RULE")]
    pub bandwidth: Option<Bandwidth>,
    /// The records that vote, or that a logistic fit reaches [default: 15 for knn]
    #[arg(long, value_name = "K", alias = "neighbours")]
    pub neighbors: Option<usize>,
    /// Like --neighbors, as a share of the window [default: 0.5 for logistic without a --bandwidth]
    #[arg(long, value_name = "SHARE")]
    pub span: Option<f64>,
    /// The ridge penalty on a logistic fit's standardised slopes [default: 1, or 0 with a numeric --bandwidth]
    #[arg(long, value_name = "PENALTY")]
    pub shrink: Option<f64>,
    /// The components of each class's mixture [default: auto]
    #[arg(long, value_name = "K|auto")]
    pub components: Option<Components>,
    /// The form of their covariance matrices [default: full]
    #[arg(long, value_enum, ignore_case = true)]
    pub covariance: Option<Covariance>,
    /// Iterate each class's EM to convergence for every answer; meant for small static data
    #[arg(long)]
    pub converge: bool,
    /// The classes' priors: their shares of the window, equal, or a list such as idle=0.9,fault=0.1
    #[arg(long, value_name = "window|equal|LIST", default_value_t, allow_hyphen_values = true)]
    pub priors: Priors,
    /// Abstain unless the likeliest class has at least this probability
    #[arg(long, value_name = "P", default_value_t)]
    pub min_probability: f64,
    /// Write every class's probability, in a row for each class of the window
    #[arg(long)]
    pub probabilities: bool,
    /// Write these classes' probabilities, in a column for each
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    pub classes: Vec<String>,
}

/// How a classifier finds its probabilities.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Method {
    /// Bayes' rule on a kernel density for each class
    #[default]
    Kde,
    /// The same with independent columns: a kernel density for each numeric one, a histogram for each discrete one
    NaiveBayes,
    /// The vote of the nearest records
    Knn,
    /// Bayes' rule on a Gaussian mixture for each class
    Mixture,
    /// Local multinomial logistic regression
    Logistic,
}

impl ClassifyParams {
    pub(super) fn checked(&self, schema: &Schema) -> Result<Classify, SettingError> {
        self.refuse_others_options(schema)?;
        let classifier = self.classifier(schema)?;
        let usual = match classifier {
            Classifier::Logistic { neighbors: Some(_), .. } => Kernel::Tricube,
            _ => Kernel::Gaussian,
        };
        let kernel = self.kernel.unwrap_or(usual);
        let dimensions = if self.method == Method::NaiveBayes { 1 } else { schema.values.len().max(1) };
        let layout = self.layout()?;
        let bandwidth = self.bandwidth.clone().unwrap_or_default().checked(schema.values.len())?;
        let is_per_column = self.method == Method::NaiveBayes;
        Ok(Classify {
            classifier,
            kernel,
            selector: Selector::new(&bandwidth, vec![None; schema.values.len()], is_per_column),
            bandwidth,
            priors: self.priors.checked()?,
            names: schema.values.clone(),
            text_names: schema.texts.clone(),
            discrete: schema.texts.len().saturating_sub(1),
            weighted: schema.weighted,
            deviation: kernel.deviation(dimensions),
            log_volume: kernel.log_volume(dimensions),
            columns: layout.columns(&schema.texts),
            layout,
        })
    }

    fn refuse_others_options(&self, schema: &Schema) -> Result<(), SettingError> {
        let discrete = schema.texts.get(1).map(|name| format!("a discrete feature such as {name:?}"));
        let flag = |given: bool, flag: &str| given.then(|| format!("--{flag}"));
        let local = [Method::Knn, Method::Logistic];
        for (option, takers) in [
            (discrete, &[Method::NaiveBayes][..]),
            (flag(self.neighbors.is_some(), "neighbors"), &local),
            (flag(self.span.is_some(), "span"), &local),
            (flag(self.shrink.is_some(), "shrink"), &[Method::Logistic]),
            (flag(self.components.is_some(), "components"), &[Method::Mixture]),
            (flag(self.covariance.is_some(), "covariance"), &[Method::Mixture]),
            (flag(self.converge, "converge"), &[Method::Mixture]),
        ] {
            if let Some(option) = option
                && !takers.contains(&self.method)
            {
                let takers = Vec::from_iter(takers.iter().map(choice_name)).join(" or ");
                let allowed = format!("{option} needs {takers}");
                return Err(SettingError::new("method", choice_name(&self.method), allowed));
            }
        }
        Ok(())
    }

    /// The neighbourhood that the user asked for, in a window of at most so many records.
    fn checked_neighbors(&self, window: usize) -> Result<Option<Neighbors>, SettingError> {
        match (self.neighbors, self.span) {
            (None, None) => Ok(None),
            (Some(count), None) if (1..=window).contains(&count) => Ok(Some(Neighbors::Count(count))),
            (Some(count), None) => Err(SettingError::new(
                "neighbors",
                count,
                format!("it must be from 1 to the window, {window}"),
            )),
            (Some(count), Some(_)) => {
                Err(SettingError::new("neighbors", count, "give it or --span, not both"))
            }
            (None, Some(share)) if share > 0.0 && share <= 1.0 => Ok(Some(Neighbors::Share(share))),
            (None, Some(share)) => Err(SettingError::new("span", share, "it must be above 0 and at most 1")),
        }
    }

    fn classifier(&self, schema: &Schema) -> Result<Classifier, SettingError> {
        let window = match schema.window.unwrap_or_default() {
            WindowSize::Count(count) => count,
            _ => limits::WINDOW,
        };
        let neighbors = self.checked_neighbors(window)?;
        Ok(match self.method {
            Method::Kde => Classifier::Kde,
            Method::NaiveBayes => Classifier::NaiveBayes,
            Method::Knn => Classifier::Knn(
                neighbors.unwrap_or(Neighbors::Count(DEFAULT_NEIGHBORS.min(window.div_ceil(2)))),
            ),
            Method::Mixture => {
                let params = MixtureParams {
                    components: self.components.unwrap_or_default(),
                    covariance: self.covariance.unwrap_or_default(),
                    converge: self.converge,
                    ..MixtureParams::default()
                };
                Classifier::Mixture(Box::new(Mixture::new(&params, schema)?))
            }
            Method::Logistic => {
                let usual =
                    if matches!(self.bandwidth, Some(Bandwidth::Fixed(_))) { 0.0 } else { DEFAULT_SHRINK };
                Classifier::Logistic {
                    neighbors: neighbors
                        .or(self.bandwidth.is_none().then_some(Neighbors::Share(DEFAULT_LOGISTIC_SPAN))),
                    shrink: SettingError::within("shrink", self.shrink.unwrap_or(usual), 0.0..=1e9)?,
                }
            }
        })
    }

    fn layout(&self) -> Result<OutputLayout, SettingError> {
        let classes = Vec::from_iter(self.classes.iter().map(|class| class.trim().to_owned()));
        if classes.len() > limits::CLASSES {
            let allowed = format!("the limit is {}", limits::CLASSES);
            return Err(SettingError::new("classes", format!("with {} classes", classes.len()), allowed));
        }
        if (0..classes.len())
            .any(|index| classes[index].is_empty() || classes[..index].contains(&classes[index]))
        {
            return Err(SettingError::new("classes", classes.join(","), "name each class once"));
        }
        Ok(OutputLayout {
            classes,
            every_class: self.probabilities,
            densities: !matches!(self.method, Method::Knn | Method::Logistic),
            min_probability: SettingError::within("min-probability", self.min_probability, 0.0..=1.0)?,
        })
    }
}
