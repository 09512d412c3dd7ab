//! A query, fitted to the columns of the operator that it asks.

use kernelflow_operators::views::{BatchMixture, Smoother};

use super::spec::{Fault, Kind, Scalar, Several, Spec, fault};
use crate::engine::Stage;
use crate::{Capability, Clock, Grid, Operator, Schema, SettingError, limits};

pub(super) struct View {
    pub(super) stage: usize,
    pub(super) key: Option<String>,
    pub(super) pooled: bool,
    /// The tag that makes the groups.
    pub(super) tag: Option<usize>,
    pub(super) columns: Vec<usize>,
    /// The operator's own state has the answer, so no fit is needed.
    pub(super) is_own: bool,
    pub(super) ask: Ask,
}

pub(super) enum Ask {
    Curve(Smoother, OfCurve),
    Forecast(usize),
    Mixture(BatchMixture),
    Points(Vec<f64>),
    Alerts,
    /// With the keys to list.
    Anomalies(usize),
    Outliers(usize),
}

pub(super) enum OfCurve {
    /// End to end.
    Points(Vec<f64>),
    Grid(Grid),
    Range(Option<f64>, Option<f64>),
    Quantiles(Vec<f64>),
}

impl From<SettingError> for Fault {
    fn from(error: SettingError) -> Self {
        let (field, allowed) = error.parts();
        fault(field, allowed)
    }
}

impl Spec {
    /// The first fault that shows on the columns of the `stage` that it asks.
    pub(crate) fn fit(&self, stage: &Stage) -> Result<(), Fault> {
        View::new(self, std::slice::from_ref(stage)).map(drop)
    }
}

impl View {
    /// From a query as it travels between workers.
    pub(super) fn parse(json: &str, stages: &[Stage]) -> Result<Self, String> {
        let spec = serde_json::from_str(json).map_err(|error| error.to_string())?;
        Self::new(&spec, stages).map_err(|fault| fault.to_string())
    }

    pub(super) fn new(spec: &Spec, stages: &[Stage]) -> Result<Self, Fault> {
        let stage = spec.resolve(stages)?;
        let (operator, schema) = (&stages[stage].operator, stages[stage].operator.schema());
        let all = Vec::from_iter(0..schema.values.len());
        let named = |names: &Several<String>| {
            names
                .items()
                .iter()
                .map(|name| find("value", name, &schema.values))
                .collect::<Result<Vec<_>, _>>()
        };
        let columns = spec.value.as_ref().map_or(Ok(all.clone()), named)?;
        if (1..columns.len()).any(|at| columns[..at].contains(&columns[at])) {
            return Err(fault("value", "a column is named twice"));
        }
        let fits = matches!(spec.kind, Kind::Density | Kind::Probability | Kind::Quantiles | Kind::Mixture);
        let pooled = fits && (spec.pool || spec.group_by.is_some());
        let most = match spec.kind {
            Kind::Probability | Kind::Quantiles => 1,
            Kind::Density if pooled => limits::POOLED_DENSITY_COLUMNS,
            Kind::Mixture if pooled => limits::POOLED_MIXTURE_COLUMNS,
            _ => limits::DIMENSIONS,
        };
        if (fits || spec.kind == Kind::Outliers) && !(1..=most).contains(&columns.len()) {
            return Err(fault("value", format!("name at most {most} of {}", schema.values.join(", "))));
        }
        let has_state = match spec.kind {
            Kind::Mixture => operator.has(Capability::Mixture) && spec.components.is_none(),
            _ => operator.has(Capability::Distribution) && spec.kernel.is_none() && spec.bandwidth.is_none(),
        };
        Ok(Self {
            stage,
            key: spec.key(),
            pooled,
            tag: spec.group_by.as_ref().map(|name| find("group_by", name, &schema.tags)).transpose()?,
            is_own: has_state && columns == all,
            ask: ask(spec, operator, &columns)?,
            columns,
        })
    }
}

fn ask(spec: &Spec, operator: &Operator, columns: &[usize]) -> Result<Ask, Fault> {
    let (schema, limit) = (operator.schema(), spec.limit.unwrap_or(10));
    let smoother = || {
        Ok::<_, Fault>(Smoother::new(
            operator.density_settings(),
            spec.kernel()?,
            spec.bandwidth()?,
            schema,
            columns.to_vec(),
        )?)
    };
    Ok(match (spec.kind, spec.grid()?) {
        (Kind::Density, Some(grid)) => match smoother()?.check(&grid)? {
            (grid, size) if size <= spec.most_rows() => Ask::Curve(smoother()?, OfCurve::Grid(grid)),
            _ => return Err(fault("grid", format!("ask for at most {} points", spec.most_rows()))),
        },
        (Kind::Density, None) => Ask::Curve(smoother()?, OfCurve::Points(points(spec, columns.len(), None)?)),
        (Kind::Probability, _) => {
            let smoother = smoother()?;
            if spec.low.zip(spec.high).is_some_and(|(low, high)| low > high) && !smoother.is_circular() {
                return Err(fault("low", "it is above high"));
            }
            Ask::Curve(smoother, OfCurve::Range(spec.low, spec.high))
        }
        (Kind::Quantiles, _) => Ask::Curve(
            smoother()?,
            OfCurve::Quantiles(spec.levels.iter().flat_map(Several::items).copied().collect()),
        ),
        (Kind::Forecast, _) => Ask::Forecast(spec.horizon.unwrap_or(operator.plan.rows_per_answer)),
        (Kind::Mixture, _) => {
            let mut own = Schema::new(columns.iter().map(|&column| &schema.values[column]), Clock::Positions);
            own.weighted = true;
            Ask::Mixture(BatchMixture::new(operator.mixture_settings(), spec.components()?, &own)?)
        }
        (Kind::Points, _) => {
            let shape = operator.points()?;
            let points = points(spec, shape.width(), shape.clock)?;
            operator.check_points(&points)?;
            Ask::Points(points)
        }
        (Kind::Anomalies, _) => Ask::Anomalies(limit),
        (Kind::Outliers, _) => Ask::Outliers(limit),
        (Kind::Alerts, _) => Ask::Alerts,
    })
}

/// The points of `width` numbers each, end to end. With a `clock`, each starts with a time.
fn points(spec: &Spec, width: usize, clock: Option<Clock>) -> Result<Vec<f64>, Fault> {
    let mut numbers = Vec::new();
    for point in spec.at.iter().flat_map(Several::items).map(Several::items) {
        if point.len() != width {
            return Err(fault("at", format!("it must be a list of points, with {width} numbers in each")));
        }
        for (index, item) in point.iter().enumerate() {
            let number = match item {
                Scalar::Whole(whole) => Some(*whole as f64),
                Scalar::Number(number) => Some(*number),
                Scalar::Text(date) if index == 0 && clock == Some(Clock::Dates) => (date.parse().ok())
                    .and_then(|date: jiff::Timestamp| {
                        Some(Clock::Dates.number(date.as_nanosecond().try_into().ok()?))
                    }),
                Scalar::Text(_) => None,
            };
            let unusable =
                || fault("at", format!("{item} is neither a number up to 1e100 nor, for a time, RFC 3339"));
            numbers.push(number.filter(|number| number.abs() <= limits::MAGNITUDE).ok_or_else(unusable)?);
        }
    }
    Ok(numbers)
}

/// An exact name comes before one that differs in case.
pub(super) fn find(field: &'static str, name: &str, names: &[String]) -> Result<usize, Fault> {
    let alike = || names.iter().position(|other| other.to_lowercase() == name.trim().to_lowercase());
    names.iter().position(|other| other == name).or_else(alike).ok_or_else(|| match names {
        [] if field == "group_by" => fault(field, "the job has no tags; name their columns with --tag"),
        _ => fault(field, format!("{name:?} is not among {}", names.join(", "))),
    })
}
