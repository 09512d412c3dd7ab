//! The settings of a smoother, and their checks.

use super::family::Family;
use super::local::{LocalSmoother, Monomials, NeighborWidth};
use super::metric::Metric;
use super::{Reach, Smooth};
use crate::regression::{Predictors, WidthRule};
use crate::setting::comma_list;
use crate::{Answers, Kernel, Schema, SettingError, Width, limits};

pub(super) const DEFAULT_DEGREE: usize = 1;

/// Fit a local polynomial to a value, over time or over other columns
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct SmoothParams {
    /// The numeric predictors; without any, the records' time is the one
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    pub by: Vec<String>,
    /// Use time as a predictor too, before those of --by
    #[arg(long)]
    pub over_time: bool,
    /// The degree of the local polynomial; 0 is a weighted average [default: 1]
    #[arg(long)]
    pub degree: Option<usize>,
    /// The kernel [default: gaussian; with --neighbors or --span, tricube, or uniform at degree 0]
    #[arg(long, value_enum, ignore_case = true)]
    pub kernel: Option<Kernel>,
    /// A width in the data's units (or one for each predictor), a length of time, cv, gcv, scott or silverman [default: cv]
    #[arg(long, value_name = "NUMBER|RULE")]
    pub bandwidth: Option<Width>,
    /// Make the width the distance to the K-th nearest record
    #[arg(long, value_name = "K", alias = "neighbours")]
    pub neighbors: Option<usize>,
    /// Like --neighbors, as a share of the window
    #[arg(long, value_name = "SHARE")]
    pub span: Option<f64>,
    /// Find neighbours with each predictor measured in its standard deviations
    #[arg(long, alias = "standardise")]
    pub standardize: bool,
    /// The distribution of the value
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub family: Family,
    /// Fit again this many times, with less weight on records that fit badly
    #[arg(long, value_name = "PASSES", default_value_t)]
    pub robust: usize,
    /// Measure distance with this positive semidefinite matrix: row by row, or its diagonal
    #[arg(long, value_name = "A11,A12,...", value_delimiter = ',', allow_hyphen_values = true)]
    pub metric: Vec<f64>,
    /// Add these columns linearly, with coefficients that vary with the predictors
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    pub linear: Vec<String>,
    /// Fit a sum of one curve for each predictor, by backfitting
    #[arg(long)]
    pub additive: bool,
    /// Like --additive, with one surface for each of these pairs in place of their curves
    #[arg(long, value_name = "A:B[,C:D]", value_delimiter = ',')]
    pub pairs: Vec<String>,
    /// Where standard errors take the noise from [default: local for records, unless the fit is robust or additive; pooled otherwise]
    #[arg(long, value_enum, ignore_case = true)]
    pub variance: Option<Variance>,
    /// Redo cross-validation, robustness passes and backfitting in full every N records [default: a quick refit, about once a window]
    #[arg(long, value_name = "N")]
    pub refit: Option<usize>,
    /// Estimate at each record after learning it, not before
    #[arg(long)]
    pub inclusive: bool,
    /// After a key's last record, write the fit at every record of its window
    #[arg(long)]
    pub fitted: bool,
    /// Add a column for the slope along each predictor
    #[arg(long)]
    pub slopes: bool,
    /// Add columns for the bandwidths, the effective degrees of freedom and the noise
    #[arg(long)]
    pub explain: bool,
    /// Write a row for each record that an estimate rests on, with its weight
    #[arg(long)]
    pub equivalent_kernel: bool,
}

/// Where a standard error takes the variance of the noise from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Variance {
    /// The residuals of the whole window
    Pooled,
    /// The residuals of the local fit
    Local,
}

impl SmoothParams {
    pub(super) fn checked(&self, schema: &Schema) -> Result<Smooth, SettingError> {
        let predictors =
            Predictors::new(schema, self.by.len() + self.linear.len(), self.over_time || self.by.is_empty())?;
        let dimensions = predictors.len() - self.linear.len();
        let additive = self.additive || !self.pairs.is_empty();
        let gaussian = self.family == Family::Gaussian;
        self.check_combination(additive, gaussian)?;
        let degree =
            SettingError::within("degree", self.degree.unwrap_or(DEFAULT_DEGREE), 0..=limits::DEGREE)?;
        let neighbors = self.checked_neighbors()?;
        let reach = match neighbors {
            Some(_) => Reach::NeighborWidth { standardize: self.standardize },
            None => Reach::Rule(
                self.bandwidth.as_ref().unwrap_or(&Width::LeaveOneOut).checked(&predictors, dimensions)?,
            ),
        };
        let kernel = self.kernel.unwrap_or(match (neighbors, degree) {
            (None, _) => Kernel::Gaussian,
            (Some(_), 0) => Kernel::Uniform,
            (Some(_), _) => Kernel::Tricube,
        });
        let metric = if self.metric.is_empty() { None } else { Some(Metric::new(&self.metric, dimensions)?) };
        let axes_of_terms =
            if additive { self.checked_terms(&predictors.names)? } else { vec![(0..dimensions).collect()] };
        let mut terms = Vec::new();
        for axes in axes_of_terms {
            let Some(monomials) = Monomials::new(axes.len(), degree, self.linear.len(), limits::TERMS) else {
                let allowed =
                    format!("with these predictors a local fit would have more than {} terms", limits::TERMS);
                return Err(SettingError::new("degree", degree, allowed));
            };
            terms.push(LocalSmoother {
                monomials,
                dimensions: axes.len(),
                variables: axes.into_iter().chain(dimensions..predictors.len()).collect(),
                metric: metric.clone(),
                family: self.family,
                kernel,
                neighbors,
            });
        }
        let warm_up = 1 + terms.iter().map(|term| term.monomials.len() - 1).sum::<usize>();
        schema.check_window(warm_up, "this fit")?;
        let robust = SettingError::within("robust", self.robust, 0..=limits::ROBUST_PASSES)?;
        let is_tuned =
            additive || robust > 0 || self.explain || matches!(reach, Reach::Rule(WidthRule::Search(_)));
        Ok(Smooth {
            refit: self
                .refit
                .map(|every| SettingError::within("refit", every, 1..=limits::WINDOW))
                .transpose()?,
            is_scheduled: !self.fitted && (is_tuned || self.variance == Some(Variance::Pooled)),
            variance: self.variance,
            answers: match (self.fitted, self.inclusive) {
                (true, _) => Answers::Summary,
                (false, true) => Answers::Updates,
                (false, false) => Answers::Scores,
            },
            family: self.family,
            slopes: self.slopes,
            explain: self.explain,
            equivalent_kernel: self.equivalent_kernel,
            predictors,
            terms,
            additive,
            reach,
            robust,
            warm_up,
        })
    }

    fn check_combination(&self, additive: bool, gaussian: bool) -> Result<(), SettingError> {
        const NOT_ADDITIVE: &str = "it cannot go with --additive or --pairs";
        const NEEDS_GAUSSIAN: &str = "it needs --family gaussian";
        const NEEDS_NEIGHBORS: &str =
            "it is for --neighbors and --span; a rule for --bandwidth standardises by itself";
        let refuse = |clash: bool, option, value: &dyn std::fmt::Display, allowed: &str| {
            if clash { Err(SettingError::new(option, value, allowed)) } else { Ok(()) }
        };
        let variance = if self.variance == Some(Variance::Local) { "local" } else { "pooled" };
        refuse(additive && !gaussian, "additive", &true, NEEDS_GAUSSIAN)?;
        refuse(self.robust > 0 && !gaussian, "robust", &self.robust, NEEDS_GAUSSIAN)?;
        refuse(self.variance.is_some() && !gaussian, "variance", &variance, NEEDS_GAUSSIAN)?;
        refuse(self.equivalent_kernel && !gaussian, "equivalent-kernel", &true, NEEDS_GAUSSIAN)?;
        refuse(additive && self.robust > 0, "robust", &self.robust, NOT_ADDITIVE)?;
        refuse(additive && !self.metric.is_empty(), "metric", &comma_list(&self.metric), NOT_ADDITIVE)?;
        refuse(additive && !self.linear.is_empty(), "linear", &self.linear.join(","), NOT_ADDITIVE)?;
        refuse(additive && self.variance == Some(Variance::Local), "variance", &variance, NOT_ADDITIVE)?;
        refuse(additive && self.equivalent_kernel, "equivalent-kernel", &true, NOT_ADDITIVE)?;
        refuse(self.fitted && self.inclusive, "inclusive", &true, "give --fitted or --inclusive, not both")?;
        refuse(
            self.slopes && self.degree == Some(0) && self.linear.is_empty(),
            "slopes",
            &true,
            "a fit of --degree 0 has none",
        )?;
        refuse(
            self.standardize && self.neighbors.is_none() && self.span.is_none(),
            "standardize",
            &true,
            NEEDS_NEIGHBORS,
        )
    }

    fn checked_neighbors(&self) -> Result<Option<NeighborWidth>, SettingError> {
        const ONLY_ONE_WIDTH: &str = "give only one of --bandwidth, --neighbors and --span";
        match (&self.bandwidth, self.neighbors, self.span) {
            (_, None, None) => Ok(None),
            (None, Some(count), None) => {
                Ok(Some(NeighborWidth::Count(SettingError::within("neighbors", count, 1..=limits::WINDOW)?)))
            }
            (None, None, Some(share)) if share > 0.0 && share <= 1.0 => Ok(Some(NeighborWidth::Share(share))),
            (None, None, Some(share)) => {
                Err(SettingError::new("span", share, "it must be above 0 and at most 1"))
            }
            (_, Some(count), _) => Err(SettingError::new("neighbors", count, ONLY_ONE_WIDTH)),
            (_, _, Some(share)) => Err(SettingError::new("span", share, ONLY_ONE_WIDTH)),
        }
    }

    /// The predictors of each term of an additive model: those in no pair alone, and then the pairs.
    fn checked_terms(&self, names: &[String]) -> Result<Vec<Vec<usize>>, SettingError> {
        let mut pairs = Vec::new();
        for text in &self.pairs {
            let find = |name: &str| names.iter().position(|known| known == name.trim());
            // A name may hold a colon of its own.
            let pair =
                text.match_indices(':').find_map(|(at, _)| find(&text[..at]).zip(find(&text[at + 1..])));
            match pair.map(|(a, b)| vec![a.min(b), a.max(b)]) {
                Some(pair) if pair[0] != pair[1] && !pairs.contains(&pair) => pairs.push(pair),
                _ => {
                    let allowed =
                        format!("name each pair once, as A:B, from the predictors {}", names.join(", "));
                    return Err(SettingError::new("pairs", text, allowed));
                }
            }
        }
        let single = (0..names.len()).filter(|axis| !pairs.iter().any(|pair| pair.contains(axis)));
        Ok([single.map(|axis| vec![axis]).collect(), pairs].concat())
    }
}
