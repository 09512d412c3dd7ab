//! `--derive`, `--where` and `--rate`, as the user gives them.

use std::str::FromStr;

use super::Expression;
use crate::{OnChange, Options};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Shaping")]
pub(crate) struct ShapingOptions {
    /// Make a column, or replace one, as in 'f = c * 1.8 + 32'; it may be repeated
    #[arg(id = "job_derive", long = "derive", value_name = "NAME=EXPR")]
    pub(super) derivations: Vec<Derivation>,
    /// Keep only the rows for which this holds, as in 'site == "north" and temp > -40'; it may be repeated
    #[arg(id = "job_where", long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    pub(super) conditions: Vec<Expression>,
    /// Turn counters into their increase for each second: all values, or those named, as in --rate=bytes_*; none leaves even declared counters as they are
    #[arg(id = "job_rate", long = "rate", value_name = "NAME", value_delimiter = ',', num_args = 0..=1, require_equals = true, default_missing_value = "*")]
    pub(super) rate: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Derivation {
    pub(super) name: String,
    pub(super) expression: Expression,
}

impl FromStr for Derivation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            Some((name, rest))
                if !name.trim().is_empty() && !name.ends_with(['<', '>', '!']) && !rest.starts_with('=') =>
            {
                Ok(Self { name: name.trim().to_owned(), expression: rest.trim().parse()? })
            }
            _ => Err("expected a name, an equals sign and an expression, as in 'f = c * 1.8 + 32'".into()),
        }
    }
}

impl ShapingOptions {
    pub(crate) fn derives(&self) -> bool {
        !self.derivations.is_empty()
    }

    /// Adds these to a source's resolved `options`.
    pub(crate) fn list(&self, options: &mut Options) {
        let joined = |texts: Vec<String>, mark| (!texts.is_empty()).then(|| texts.join(mark));
        let derivations =
            self.derivations.iter().map(|Derivation { name, expression }| format!("{name}={expression}"));
        options.set("derive", joined(derivations.collect(), "; "), OnChange::Keep);
        options.set(
            "where",
            joined(self.conditions.iter().map(Expression::to_string).collect(), "; "),
            OnChange::Keep,
        );
        let mut rate = self.rate.clone();
        rate.sort();
        options.set("rate", joined(rate, ","), OnChange::Refuse);
    }
}
