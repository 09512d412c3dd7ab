//! A user's template for the body of a request, in Jinja's language.

use std::io::Read;
use std::path::Path;

use minijinja::value::Serde;
use minijinja::{AutoEscape, Error, ErrorKind, UndefinedBehavior};
use serde::Serialize;
use serde_json::json;

use super::notice::{Group, Notice, Sender};
use crate::remote::Environment;
use crate::{Texts, limits};

const NAME: &str = "the template";
/// The instructions that one body may take, which ends a loop that would not.
const FUEL: u64 = 2_000_000;

pub(crate) struct Template(minijinja::Environment<'static>);

/// A template sees its group, and as `alert` the first of that.
#[derive(Serialize)]
struct Context<'a> {
    #[serde(flatten)]
    group: &'a Group<'a>,
    alert: &'a Notice,
}

impl Template {
    /// Reads a template for bodies of this `content_type`, whose `secret`s are in this `environment`.
    pub(crate) fn read(path: &Path, content_type: &str, environment: Environment) -> Result<Self, String> {
        let mut source = String::new();
        let read = std::fs::File::open(path).and_then(|file| {
            let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
                .utf8_passthru(true)
                .strip_bom(true)
                .build(file);
            decoded.take(limits::TEMPLATE_BYTES as u64 + 1).read_to_string(&mut source)
        });
        if read.map_err(|error| error.to_string())? > limits::TEMPLATE_BYTES {
            return Err(format!("it is longer than the limit of {} bytes", limits::TEMPLATE_BYTES));
        }
        let escape = match content_type.to_ascii_lowercase() {
            kind if kind.contains("json") => AutoEscape::Json,
            kind if kind.contains("html") || kind.contains("xml") => AutoEscape::Html,
            _ => AutoEscape::None,
        };
        let is_json = escape == AutoEscape::Json;
        let mut engine = minijinja::Environment::new();
        engine.set_auto_escape_callback(move |_| escape.clone());
        engine.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        engine.set_fuel(Some(FUEL));
        engine.add_function("secret", move |name: &str| {
            let unset = || format!("{} is not set", environment.full_name(name));
            let value = environment.get(name).and_then(|value| value.ok_or_else(unset));
            value.map_err(|problem| Error::new(ErrorKind::InvalidOperation, problem))
        });
        engine.add_template_owned(NAME, source).map_err(|error| error.to_string())?;
        let template = Self(engine);
        template.try_out(is_json)?;
        Ok(template)
    }

    /// Finds the mistakes that would spoil every request. What depends on the job's own columns and tags passes.
    fn try_out(&self, is_json: bool) -> Result<(), String> {
        let sender = Sender { dashboard_url: Some("http://localhost/".into()), ..Sender::default() };
        let mut lenient = Self(self.0.clone());
        lenient.0.set_undefined_behavior(UndefinedBehavior::Chainable);
        let known = |name: &String| {
            matches!(&**name, "operator" | "summary" | "link" | "alerts" | "alert")
                || self.0.globals().any(|(own, _)| own == name)
        };
        let template = self.0.get_template(NAME).map_err(|error| error.to_string())?;
        if let Some(name) = template.undeclared_variables(false).into_iter().filter(|name| !known(name)).min()
        {
            return Err(format!(
                "there is no `{name}`; it has alert, alerts, summary, link and operator, as in alert.key"
            ));
        }
        for event in ["open", "close"] {
            let row = json!({"key": "a", "time": "2026-01-01T00:00:00Z", "score": 1.0, "event": event, "episode": 1});
            let notices = [Notice::new(row, Texts::default(), &sender)];
            let body = match lenient.render_with_error(&Group::new(&notices, &sender)) {
                Ok(body) => body,
                Err(error) if error.to_string().contains("undefined") => continue,
                Err(error) => return Err(error.to_string()),
            };
            if is_json && let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(&body) {
                return Err(format!(
                    "it does not give JSON: {error}; a value in {{{{ }}}} gets its own quotes"
                ));
            }
        }
        Ok(())
    }

    /// Whether it tells only of the first alert of a group.
    pub(crate) fn ignores_groups(&self) -> bool {
        let names = self
            .0
            .get_template(NAME)
            .map(|template| template.undeclared_variables(false))
            .unwrap_or_default();
        names.contains("alert") && !names.contains("alerts")
    }

    fn render_with_error(&self, group: &Group<'_>) -> Result<String, Error> {
        self.0.get_template(NAME)?.render(Serde(&Context { group, alert: &group.alerts[0] }))
    }

    pub(super) fn render(&self, group: &Group<'_>) -> Result<Vec<u8>, String> {
        self.render_with_error(group).map(String::into_bytes).map_err(|error| error.to_string())
    }
}
