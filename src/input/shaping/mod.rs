//! What is done to rows on their way in: columns are derived, rows are dropped, and series are marked as counters.
//!
//! The [`options`] are bound to the columns of each input, which gives its [`Shaping`]. A rate needs the key's previous
//! reading, so the engine takes it.

mod expression;
mod lists;
mod options;
mod pitfalls;

use kernelflow_operators::labels::{METRIC_NAME, MetricKey};
use minijinja::Value;
use wildmatch::WildMatch;

use super::cells::{DecimalMark, NumberCell, Numbers};
use super::infer::{InferError, names};
use super::layout::{Roles, Row, RowError};
use super::metrics::SERIES_COLUMN;
use crate::Reason;
use crate::record::SeriesKind;
use expression::Expression;
use options::Derivation;
pub(crate) use options::ShapingOptions;

/// What kind of rows an input has, which decides what a name in an expression may stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RowKind {
    /// Every name must be a column.
    File,
    /// A name that this message lacks may be in others.
    Message,
    /// A name that is no column is a label.
    Metric,
}

/// Where a variable's value comes from.
#[derive(Debug)]
enum Variable {
    Column(usize),
    Label(String),
    Absent,
    /// The parts of a reading, which only a condition can see.
    Key,
    Value,
    FieldName,
}

/// One reading of a row.
#[derive(Clone, Copy, Default)]
pub(super) struct Candidate<'a> {
    pub(super) key: &'a str,
    /// The name of its value's column, and that value if it is a number.
    pub(super) field: &'a str,
    pub(super) value: Option<f64>,
    /// Whether the value is text. A condition that has no answer then holds, so that the reading is rejected aloud.
    pub(super) is_unreadable: bool,
}

/// An expression whose variables have been found.
#[derive(Debug)]
struct Formula {
    expression: Expression,
    variables: Vec<Variable>,
}

#[derive(Debug, Default)]
pub(super) struct Shaping {
    /// Each derived column with its formula, in the order in which they are computed.
    derivations: Vec<(usize, Formula)>,
    row_conditions: Vec<Formula>,
    reading_conditions: Vec<Formula>,
    /// The patterns of `--rate`.
    counters: Vec<WildMatch>,
    /// Whether declared counters stay as they are.
    keeps_counts: bool,
}

impl Formula {
    fn bind(
        option: &str,
        expression: &Expression,
        names: &[String],
        (kind, is_wide): (RowKind, bool),
    ) -> Result<Self, InferError> {
        let is_condition = option == "where";
        let mut variables = Vec::new();
        for name in expression.variables.iter() {
            let column = match kind {
                RowKind::Metric => names.iter().position(|own| own == name).ok_or(InferError::NoRows),
                _ => names::find(names, name, option),
            };
            variables.push(match (name.as_str(), column) {
                ("key", _) if is_condition => Variable::Key,
                ("value", column) if is_condition && (is_wide || column.is_err()) => Variable::Value,
                ("_field", Err(_)) if is_condition => Variable::FieldName,
                (_, Ok(column)) => Variable::Column(column),
                _ if kind == RowKind::Metric => Variable::Label(name.clone()),
                _ if kind == RowKind::Message => Variable::Absent,
                (_, Err(error)) => return Err(error),
            });
        }
        Ok(Self { expression: expression.clone(), variables })
    }

    fn needs_reading(&self) -> bool {
        self.variables
            .iter()
            .any(|variable| matches!(variable, Variable::Key | Variable::Value | Variable::FieldName))
    }

    fn evaluate(
        &self,
        row: &(impl Row + ?Sized),
        reading: Candidate<'_>,
        numbers: &Numbers,
    ) -> Result<Value, RowError> {
        let value = |variable: &Variable| match variable {
            Variable::Column(column) => self.cell(&row.text(*column), row.value(*column, numbers)),
            Variable::Label(name) => {
                let series = row.text(SERIES_COLUMN);
                let label = MetricKey::new(&series).get(name);
                // As in Prometheus, a label that is absent is empty.
                if label.is_empty() { Value::from("") } else { self.cell(&label, numbers.read(&label)) }
            }
            Variable::Absent => Value::UNDEFINED,
            Variable::Key => reading.key.into(),
            Variable::Value => reading.value.map_or(Value::UNDEFINED, Value::from),
            Variable::FieldName => reading.field.into(),
        };
        let outcome = self.expression.evaluate(self.variables.iter().map(value));
        outcome.map_err(|problem| {
            (Reason::BadValue, format!("{:?} fails: {problem}", self.expression.to_string()))
        })
    }

    /// A cell is text if the expression quotes it, so that `pump == "1"` holds as well as `pump == 1`.
    fn cell(&self, text: &str, number: NumberCell) -> Value {
        match number {
            _ if self.expression.quotes(text) => text.into(),
            NumberCell::Value(number) => match text.parse::<i64>() {
                Ok(whole) => whole.into(),
                Err(_) => number.into(),
            },
            NumberCell::Missing => Value::UNDEFINED,
            NumberCell::Ambiguous | NumberCell::Bad => text.into(),
        }
    }
}

impl Shaping {
    /// Binds the derivations to the columns with these `names`, and adds the names of those that are new.
    pub(super) fn deriving(
        options: &ShapingOptions,
        names: &mut Vec<String>,
        kind: RowKind,
    ) -> Result<Self, InferError> {
        let mut derivations = Vec::new();
        for Derivation { name, expression } in &options.derivations {
            let formula = Formula::bind("derive", expression, names, (kind, false))?;
            let column = names.iter().position(|own| own == name).unwrap_or(names.len());
            if column == names.len() {
                names.push(name.clone());
            }
            derivations.push((column, formula));
        }
        Ok(Self { derivations, ..Self::default() })
    }

    /// Binds all the `options` to the columns of a layout.
    pub(super) fn new(
        options: &ShapingOptions,
        (names, roles): (&mut Vec<String>, &Roles),
        kind: RowKind,
        is_wide: bool,
    ) -> Result<Self, InferError> {
        let mut shaping = Self::deriving(options, names, kind)?;
        for condition in &options.conditions {
            let formula = Formula::bind("where", condition, names, (kind, is_wide))?;
            if formula.needs_reading() {
                shaping.reading_conditions.push(formula);
            } else {
                shaping.row_conditions.push(formula);
            }
        }
        shaping.keeps_counts = options.rate == ["none"];
        if !shaping.keeps_counts {
            shaping.counters =
                options.rate.iter().map(|pattern| WildMatch::new_case_insensitive(pattern.trim())).collect();
        }
        let is_counter = |&column: &usize| shaping.is_counter(&names[column]);
        let is_vector = !is_wide && kind != RowKind::Metric;
        if is_vector && !shaping.counters.is_empty() && !roles.values.iter().all(is_counter) {
            return Err(InferError::NeedsOption(format!(
                "--rate must name all of the values, which are {}, or else they must be series of their own under --wide",
                names::list(names, roles.values.clone())
            )));
        }
        Ok(shaping)
    }

    /// The derived columns, in the order in which they are computed.
    pub(super) fn derived_columns(&self) -> impl Iterator<Item = usize> {
        self.derivations.iter().map(|(column, _)| *column)
    }

    /// The columns that expressions read.
    pub(super) fn read_columns(&self) -> impl Iterator<Item = usize> {
        let derivations = self.derivations.iter().map(|(_, formula)| formula);
        let formulas = derivations.chain(&self.row_conditions).chain(&self.reading_conditions);
        formulas.flat_map(|formula| &formula.variables).filter_map(|variable| match variable {
            Variable::Column(column) => Some(*column),
            _ => None,
        })
    }

    /// Whether anything is to be done to a row as a whole.
    #[inline]
    pub(super) fn shapes_rows(&self) -> bool {
        !(self.derivations.is_empty() && self.row_conditions.is_empty())
    }

    /// The cell of the derived column with this `index`, for a `row` that has those before it.
    pub(super) fn derive(
        &self,
        index: usize,
        row: &(impl Row + ?Sized),
        numbers: &Numbers,
    ) -> Result<String, RowError> {
        let value = self.derivations[index].1.evaluate(row, Candidate::default(), numbers)?;
        Ok(match f64::try_from(value.clone()) {
            // With an exponent, its point cannot be taken for a mark of thousands.
            Ok(number) if numbers.mark == Some(DecimalMark::Comma) && !value.is_integer() => {
                format!("{number:e}")
            }
            _ if value.is_undefined() || value.is_none() => String::new(),
            _ if value.kind() == minijinja::value::ValueKind::Bool => u8::from(value.is_true()).to_string(),
            _ => value.to_string(),
        })
    }

    pub(super) fn keeps_row(&self, row: &(impl Row + ?Sized), numbers: &Numbers) -> Result<bool, RowError> {
        all_hold(&self.row_conditions, row, Candidate::default(), numbers)
    }

    #[inline]
    pub(super) fn judges_readings(&self) -> bool {
        !self.reading_conditions.is_empty()
    }

    pub(super) fn keeps_reading(
        &self,
        row: &(impl Row + ?Sized),
        reading: Candidate<'_>,
        numbers: &Numbers,
    ) -> Result<bool, RowError> {
        all_hold(&self.reading_conditions, row, reading, numbers)
    }

    /// The patterns of `--rate` that match none of these `names`.
    pub(super) fn idle_rate_patterns(&self, names: &[String]) -> impl Iterator<Item = &WildMatch> {
        self.counters.iter().filter(move |pattern| !names.iter().any(|name| pattern.matches(name)))
    }

    fn is_counter(&self, name: &str) -> bool {
        self.counters.iter().any(|pattern| pattern.matches(name))
    }

    /// The kind of the series in the column with this `name`.
    #[inline]
    pub(super) fn kind_of_column(&self, name: &str) -> SeriesKind {
        if self.is_counter(name) { SeriesKind::Counter } else { SeriesKind::Undeclared }
    }

    /// The kind of the metric with this `key`, given what its sender has `declared`.
    #[inline]
    pub(super) fn kind_of_metric(&self, key: &str, declared: SeriesKind) -> SeriesKind {
        if !self.counters.is_empty() && self.is_counter(&MetricKey::new(key).get(METRIC_NAME)) {
            SeriesKind::Counter
        } else if self.keeps_counts {
            SeriesKind::Undeclared
        } else {
            declared
        }
    }
}

fn all_hold(
    conditions: &[Formula],
    row: &(impl Row + ?Sized),
    reading: Candidate<'_>,
    numbers: &Numbers,
) -> Result<bool, RowError> {
    for condition in conditions {
        let verdict = condition.evaluate(row, reading, numbers)?;
        let holds = if verdict.is_undefined() { reading.is_unreadable } else { verdict.is_true() };
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}
