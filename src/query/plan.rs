//! A query, bound to the columns of the operator that it asks.

use std::borrow::Cow;

use kernelflow_operators::labels::MetricKey;
use kernelflow_operators::views::{BatchMixture, DensityFitter};

use super::spec::{FieldError, Kind, OneOrMany, Scalar, Spec};
use crate::engine::Stage;
use crate::{Capability, Clock, Grid, Operator, Schema, Texts, limits};

/// The keys that a ranking lists for each group, unless the query gives a limit.
const DEFAULT_RANKED_KEYS: usize = 10;

/// A query whose names have been resolved and whose settings have been checked.
pub(super) struct QueryPlan {
    /// The index of the stage that the query asks.
    pub(super) stage: usize,
    pub(super) key: Option<String>,
    /// Whether the windows of each group are taken as one.
    pub(super) is_pooled: bool,
    /// The tag whose values make the groups.
    pub(super) group_tag: Option<GroupTag>,
    /// The indices of the value columns that the query reads.
    pub(super) columns: Vec<usize>,
    /// Whether the operator's own state has the answer for a key, so that nothing needs to be fitted.
    pub(super) uses_operator_state: bool,
    /// The number of points that the query names.
    pub(super) point_count: usize,
    pub(super) computation: Computation,
}

pub(super) enum GroupTag {
    /// One of the schema's tags, by its index.
    Column(usize),
    /// A label in the keys.
    Label(String),
}

pub(super) enum Computation {
    /// The smoother fits a kernel density wherever the operator's own distribution will not do.
    Distribution(DensityFitter, DistributionQuestion),
    Forecast {
        horizon: usize,
    },
    /// The total of the keys' means at each target time.
    Totals {
        horizon: usize,
        clock: Clock,
    },
    Mixture(BatchMixture),
    /// The operator's own answer at these points, which lie end to end.
    Points(Vec<f64>),
    Alerts,
    Anomalies {
        limit: usize,
    },
    Outliers {
        limit: usize,
    },
}

pub(super) enum DistributionQuestion {
    /// The density at these points, which lie end to end.
    Points(Vec<f64>),
    Grid(Grid),
    Probability {
        low: Option<f64>,
        high: Option<f64>,
    },
    Quantiles(Vec<f64>),
}

impl Spec {
    /// The first fault that shows on the columns of the `stage` that the query asks.
    pub(crate) fn fit(&self, stage: &Stage) -> Result<(), FieldError> {
        QueryPlan::new(self, std::slice::from_ref(stage))?;
        Ok(())
    }

    /// Whether the query asks a stage that has not been built, so that it cannot be bound to any columns yet.
    pub(super) fn awaits_stage(&self, stages: &[Stage]) -> bool {
        self.choose_stage(stages).is_ok_and(|stage| stages[stage].unbuilt.is_some())
    }
}

impl QueryPlan {
    pub(super) fn new(spec: &Spec, stages: &[Stage]) -> Result<Self, FieldError> {
        if let Some(fault) = spec.check_built(stages).into_iter().next() {
            return Err(fault);
        }
        let stage = spec.choose_stage(stages)?;
        let operator = &stages[stage].operator;
        let schema = operator.schema();
        let is_pooled = spec.kind.fits_a_model() && (spec.pool || spec.group_by.is_some());
        let columns = value_columns(spec, schema)?;
        check_column_count(spec.kind, is_pooled, columns.len(), schema)?;
        let group_tag = match &spec.group_by {
            Some(name) => Some(match find_column("group_by", name, &schema.tags) {
                Err(_) if schema.has_labels => GroupTag::Label(name.clone()),
                found => GroupTag::Column(found?),
            }),
            None => None,
        };
        let operator_has_model = match spec.kind {
            Kind::Mixture => operator.has(Capability::Mixture) && spec.components.is_none(),
            _ => operator.has(Capability::Distribution) && spec.kernel.is_none() && spec.bandwidth.is_none(),
        };
        let reads_every_column = columns.iter().copied().eq(0..schema.values.len());
        Ok(Self {
            stage,
            key: spec.key(),
            is_pooled,
            group_tag,
            uses_operator_state: operator_has_model && reads_every_column,
            point_count: spec.at.as_ref().map_or(0, |points| points.items().len()),
            computation: computation(spec, operator, &columns)?,
            columns,
        })
    }

    /// The group of a `key` that has these `tags`, or `None` if the query makes no groups.
    pub(super) fn group<'a>(&self, key: &'a str, tags: Texts<'a>) -> Option<Cow<'a, str>> {
        Some(match self.group_tag.as_ref()? {
            GroupTag::Column(tag) => tags.get(*tag).into(),
            GroupTag::Label(name) => MetricKey::new(key).get(name),
        })
    }

    /// A key's group, or the empty name of the one group of a query that has no others.
    pub(super) fn group_or_all<'a>(&self, key: &'a str, tags: Texts<'a>) -> Cow<'a, str> {
        // The literal "" points at no memory, which makes the C library's AVX-512 comparison of it very slow.
        self.group(key, tags).unwrap_or(key[..0].into())
    }
}

/// The indices of the columns that the query names, or else of all.
fn value_columns(spec: &Spec, schema: &Schema) -> Result<Vec<usize>, FieldError> {
    let Some(names) = &spec.value else {
        return Ok((0..schema.values.len()).collect());
    };
    let mut columns = Vec::new();
    for name in names.items() {
        columns.push(find_column("value", name, &schema.values)?);
    }
    if (1..columns.len()).any(|index| columns[..index].contains(&columns[index])) {
        return Err(FieldError::new("value", "a column is named twice"));
    }
    Ok(columns)
}

fn check_column_count(kind: Kind, is_pooled: bool, count: usize, schema: &Schema) -> Result<(), FieldError> {
    let most = match kind {
        Kind::Probability | Kind::Quantiles => 1,
        Kind::Density if is_pooled => limits::POOLED_DENSITY_COLUMNS,
        Kind::Mixture if is_pooled => limits::POOLED_MIXTURE_COLUMNS,
        Kind::Density | Kind::Mixture | Kind::Outliers => limits::DIMENSIONS,
        Kind::Forecast | Kind::Points | Kind::Anomalies | Kind::Alerts => return Ok(()),
    };
    if !(1..=most).contains(&count) {
        return Err(FieldError::new("value", format!("name at most {most} of {}", schema.values.join(", "))));
    }
    Ok(())
}

fn computation(spec: &Spec, operator: &Operator, columns: &[usize]) -> Result<Computation, FieldError> {
    let schema = operator.schema();
    let limit = spec.limit.unwrap_or(DEFAULT_RANKED_KEYS);
    match spec.kind {
        Kind::Density | Kind::Probability | Kind::Quantiles => {
            let inherited = operator.density_settings();
            let smoother = DensityFitter::new(
                inherited.as_ref(),
                spec.kernel()?,
                spec.bandwidth()?,
                schema,
                columns.to_vec(),
            )?;
            let question = distribution_question(spec, &smoother, columns.len())?;
            Ok(Computation::Distribution(smoother, question))
        }
        Kind::Forecast => {
            let horizon = spec.horizon.unwrap_or(operator.plan.rows_per_answer);
            if spec.pool || spec.group_by.is_some() {
                Ok(Computation::Totals { horizon, clock: schema.clock })
            } else {
                Ok(Computation::Forecast { horizon })
            }
        }
        Kind::Mixture => {
            let names = columns.iter().map(|&column| &schema.values[column]);
            let mut fitted_schema = Schema::new(names, Clock::Positions);
            fitted_schema.weighted = true;
            let mixture = BatchMixture::new(operator.mixture_settings(), spec.components()?, &fitted_schema)?;
            Ok(Computation::Mixture(mixture))
        }
        Kind::Points => {
            let shape = operator.points()?;
            let points = parse_points(spec, shape.width(), shape.clock)?;
            operator.check_points(&points)?;
            Ok(Computation::Points(points))
        }
        Kind::Anomalies => Ok(Computation::Anomalies { limit }),
        Kind::Outliers => Ok(Computation::Outliers { limit }),
        Kind::Alerts => Ok(Computation::Alerts),
    }
}

fn distribution_question(
    spec: &Spec,
    smoother: &DensityFitter,
    dimensions: usize,
) -> Result<DistributionQuestion, FieldError> {
    if spec.kind == Kind::Probability {
        if let (Some(low), Some(high)) = (spec.low, spec.high)
            && low > high
            && !smoother.is_circular()
        {
            return Err(FieldError::new("low", "it is above high"));
        }
        return Ok(DistributionQuestion::Probability { low: spec.low, high: spec.high });
    }
    if let Some(levels) = &spec.levels {
        return Ok(DistributionQuestion::Quantiles(levels.items().to_vec()));
    }
    let Some(grid) = spec.grid()? else {
        return Ok(DistributionQuestion::Points(parse_points(spec, dimensions, None)?));
    };
    let (grid, size) = smoother.check(&grid)?;
    if size > spec.max_rows() {
        return Err(FieldError::new("grid", format!("ask for at most {} points", spec.max_rows())));
    }
    Ok(DistributionQuestion::Grid(grid))
}

/// The query's points of `width` numbers each, end to end. With a `clock`, each starts with a time.
fn parse_points(spec: &Spec, width: usize, clock: Option<Clock>) -> Result<Vec<f64>, FieldError> {
    let mut numbers = Vec::new();
    for point in spec.at.as_ref().map(OneOrMany::items).unwrap_or_default() {
        if point.items().len() != width {
            return Err(FieldError::new(
                "at",
                format!("it must be a list of points, with {width} numbers in each"),
            ));
        }
        for (index, item) in point.items().iter().enumerate() {
            let may_be_date = index == 0 && clock == Some(Clock::Dates);
            match parse_coordinate(item, may_be_date) {
                Some(number) if number.abs() <= limits::MAGNITUDE => numbers.push(number),
                _ => {
                    let problem = format!("{item} is neither a number up to 1e100 nor, for a time, RFC 3339");
                    return Err(FieldError::new("at", problem));
                }
            }
        }
    }
    Ok(numbers)
}

fn parse_coordinate(item: &Scalar, may_be_date: bool) -> Option<f64> {
    match item {
        Scalar::Whole(whole) => Some(*whole as f64),
        Scalar::Number(number) => Some(*number),
        Scalar::Text(text) if may_be_date => {
            let date: jiff::Timestamp = text.parse().ok()?;
            Some(Clock::Dates.number(date.as_nanosecond().try_into().ok()?))
        }
        Scalar::Text(_) => None,
    }
}

/// The index of `name` among `names`. An exact match comes before one that differs in case.
pub(super) fn find_column(field: &'static str, name: &str, names: &[String]) -> Result<usize, FieldError> {
    if let Some(index) = names.iter().position(|other| other == name) {
        return Ok(index);
    }
    let lowercase = name.trim().to_lowercase();
    if let Some(index) = names.iter().position(|other| other.to_lowercase() == lowercase) {
        return Ok(index);
    }
    if names.is_empty() && field == "group_by" {
        return Err(FieldError::new(field, "the job has no tags; name their columns with --tag"));
    }
    Err(FieldError::new(field, format!("{name:?} is not among {}", names.join(", "))))
}
