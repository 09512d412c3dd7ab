//! An expression of `--where` or `--derive`, in Jinja's language.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use minijinja::value::{Object, Value};
use minijinja::{Environment, ErrorKind, UndefinedBehavior, filters, tests};

use super::lists::has_loose_list;
use super::pitfalls::{has_ambiguous_power, ordered_against_numbers};
use crate::limits;

/// The fuel of one evaluation, which pays for each step and for every 64 bytes that it makes.
const FUEL: u64 = 2000;

type Function = fn(f64) -> f64;

static LANGUAGE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut language = Environment::empty();
    language.set_undefined_behavior(UndefinedBehavior::Strict);
    language.set_fuel(Some(FUEL));
    // Fuel does not bound all of Jinja's filters, so there are only these, for single cells.
    language.add_filter("default", filters::default);
    language.add_filter("lower", filters::lower);
    language.add_filter("upper", filters::upper);
    language.add_filter("trim", filters::trim);
    language.add_filter("replace", filters::replace);
    language.add_filter("length", filters::length);
    language.add_filter("string", filters::string);
    language.add_filter("int", filters::int);
    language.add_filter("float", filters::float);
    language.add_filter("abs", filters::abs);
    language.add_filter("round", filters::round);
    language.add_test("defined", tests::is_defined);
    language.add_test("undefined", tests::is_undefined);
    language.add_test("number", tests::is_number);
    language.add_test("startingwith", tests::is_startingwith);
    language.add_test("endingwith", tests::is_endingwith);
    let functions: [(&str, Function); 10] = [
        ("abs", f64::abs),
        ("sqrt", f64::sqrt),
        ("exp", f64::exp),
        ("log", f64::ln),
        ("log10", f64::log10),
        ("sin", f64::sin),
        ("cos", f64::cos),
        ("floor", f64::floor),
        ("ceil", f64::ceil),
        ("round", f64::round),
    ];
    for (name, function) in functions {
        language.add_function(name, move |number: f64| function(number));
    }
    language.add_function("min", |a: f64, b: f64| a.min(b));
    language.add_function("max", |a: f64, b: f64| a.max(b));
    language
});

#[derive(Clone, Debug)]
pub(crate) struct Expression {
    text: String,
    compiled: Arc<minijinja::Expression<'static, 'static>>,
    /// The names that it reads, such as `temp` or `data.temp`, in order.
    pub(super) variables: Arc<[String]>,
    /// For each of those, whether only a number makes sense there.
    must_be_numbers: Vec<bool>,
}

/// The variables whose names begin with a `prefix`, as the language sees them.
#[derive(Debug)]
struct Scope {
    variables: Arc<[String]>,
    values: Arc<[Value]>,
    prefix: String,
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = key.as_str()?;
        let rests = || self.variables.iter().map(|path| path.strip_prefix(&self.prefix)?.strip_prefix(name));
        if let Some(index) = rests().position(|rest| rest == Some("")) {
            return Some(self.values[index].clone());
        }
        rests().flatten().find(|rest| rest.starts_with('.'))?;
        let (variables, values) = (Arc::clone(&self.variables), Arc::clone(&self.values));
        Some(Value::from_object(Self { variables, values, prefix: format!("{}{name}.", self.prefix) }))
    }
}

impl Expression {
    /// Its value, given one for each of its variables. That is undefined if it has no answer for want of one that is.
    pub(super) fn evaluate(&self, values: impl Iterator<Item = Value>) -> Result<Value, String> {
        let checked = |(value, &must_be_number): (Value, &bool)| {
            if must_be_number && !value.is_number() { Value::UNDEFINED } else { value }
        };
        let values = Arc::<[Value]>::from_iter(values.zip(&self.must_be_numbers).map(checked));
        let lacks_any = values.iter().any(Value::is_undefined);
        match self.run(values) {
            Err(error) if lacks_any && error.kind() != ErrorKind::OutOfFuel => Ok(Value::UNDEFINED),
            outcome => outcome.map_err(|error| describe(&error)),
        }
    }

    fn run(&self, values: Arc<[Value]>) -> Result<Value, minijinja::Error> {
        let scope = Scope { variables: Arc::clone(&self.variables), values, prefix: String::new() };
        self.compiled.eval(Value::from_object(scope))
    }

    /// Whether it has this `text` in quotes.
    pub(super) fn quotes(&self, text: &str) -> bool {
        self.text.split(['"', '\'']).skip(1).step_by(2).any(|quoted| quoted == text)
    }

    /// Whether a bracket follows this `name` wherever it stands.
    fn calls(text: &str, name: &str) -> bool {
        let is_part = |letter: char| letter.is_alphanumeric() || letter == '_';
        let words = text.match_indices(name).filter(|&(at, _)| !text[..at].ends_with(is_part));
        let mut rests =
            words.map(|(at, _)| &text[at + name.len()..]).filter(|rest| !rest.starts_with(is_part));
        rests.all(|rest| rest.trim_start().starts_with('('))
    }
}

fn describe(error: &minijinja::Error) -> String {
    match error.kind() {
        ErrorKind::OutOfFuel => "it takes more work or memory than an expression may".to_owned(),
        kind => error.detail().map_or(kind.to_string(), str::to_owned),
    }
}

impl FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > limits::EXPRESSION_BYTES {
            return Err(format!("it is longer than the limit of {} bytes", limits::EXPRESSION_BYTES));
        }
        if has_loose_list(text) {
            return Err(r#"a list may only follow `in`, as in 'site in ["a", "b"]'"#.into());
        }
        if has_ambiguous_power(text) {
            return Err("a power needs brackets here: -(x**2) or (-x)**2, and a**(b**c) or (a**b)**c".into());
        }
        let compiled = LANGUAGE.compile_expression_owned(text.to_owned()).map_err(|error| {
            format!("{}; the operators are + - * / ** == != < <= > >= and or not in", describe(&error))
        })?;
        let mut variables = Vec::new();
        for name in compiled.undeclared_variables(true) {
            if !text.contains(&name) || !Self::calls(text, &name) {
                variables.push(name);
            } else if LANGUAGE.globals().all(|(function, _)| function != name) {
                let functions = Vec::from_iter(LANGUAGE.globals().map(|(function, _)| function));
                return Err(format!("there is no function {name}; there are {}", functions.join(", ")));
            }
        }
        variables.sort();
        let ordered = ordered_against_numbers(text);
        let expression = Self {
            text: text.to_owned(),
            compiled: Arc::new(compiled),
            must_be_numbers: variables.iter().map(|name| ordered.contains(name)).collect(),
            variables: variables.into(),
        };
        // The rest of the mistakes show only when it is run. Any that hangs on its variables is left to the rows.
        for trial in [1, 0] {
            if let Err(error) = expression.run(vec![Value::from(trial); expression.variables.len()].into())
                && matches!(
                    error.kind(),
                    ErrorKind::OutOfFuel
                        | ErrorKind::UnknownFilter
                        | ErrorKind::UnknownTest
                        | ErrorKind::MissingArgument
                        | ErrorKind::TooManyArguments
                )
            {
                return Err(describe(&error));
            }
        }
        Ok(expression)
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
