//! Signs that a device's message is not read as its user would think.

use std::collections::HashSet;

use super::kind::CellKind;
use super::message::is_time_a_reading;
use super::{RowSample, names};
use crate::input::InputOptions;
use crate::input::layout::{Layout, excerpt};

/// So many names of a source's fields are remembered.
const MAX_NAMES: usize = 10_000;

/// The doubts about one source's messages.
#[derive(Default)]
pub(crate) struct Doubts {
    /// The names of the fields that have been read as numbers, on any device.
    numeric_fields: HashSet<String>,
}

impl Doubts {
    /// A warning for each sign in the `sample` of a message of named fields, which this `layout` reads.
    pub(crate) fn about(&mut self, sample: &RowSample, layout: &Layout, given: &InputOptions) -> Vec<String> {
        let name_of = |column: usize| excerpt(&layout.names[column]);
        let mut warnings = Vec::new();
        if !given.wide {
            for wanted in given.named_values().filter(|wanted| !wanted.contains('.')) {
                if let Ok(column) = names::find(&sample.names, wanted, "value")
                    && sample.names[column].contains('.')
                    && names::stem(&sample.names[column]) == names::fold(wanted)
                {
                    let name = name_of(column);
                    warnings
                        .push(format!("the field {name:?} is read as {wanted:?}; --wide keeps fields apart"));
                }
            }
            return warnings;
        }
        if given.time.is_empty() && is_time_a_reading(sample, layout) {
            let name = name_of(layout.roles.time[0]);
            warnings.push(format!(
                "the field {name:?} is taken for the time; if it is a reading, name it in --value"
            ));
        }
        let (used, tags) = (layout.used_columns(), sample.tag_columns());
        let is_unused = |column: &usize| used.binary_search(column).is_err() && !tags.contains(column);
        for column in (0..sample.kinds.len()).filter(is_unused) {
            let name = name_of(column);
            let cell = excerpt(sample.column(column).next().unwrap_or_default());
            let has_unit =
                || cell.split_once([' ', '°', '%']).is_some_and(|(number, _)| number.parse::<f64>().is_ok());
            let reads_all = given.named_values().next().is_none();
            match sample.kinds[column] {
                CellKind::Number if reads_all => {
                    warnings.push(format!("the field {name:?} is taken for a label, and is not read; see --value"));
                }
                CellKind::Text if self.numeric_fields.contains(name) => warnings.push(format!(
                    "the field {name:?} is a number in some messages, and in others text such as {cell:?}, which is not read"
                )),
                CellKind::Text if reads_all && has_unit() => {
                    warnings.push(format!("the field {name:?} holds text such as {cell:?}, which is not read"));
                }
                _ => {}
            }
        }
        for &column in &layout.roles.values {
            if sample.kinds[column] == CellKind::Number && self.numeric_fields.len() < MAX_NAMES {
                self.numeric_fields.insert(name_of(column).to_owned());
            }
        }
        warnings
    }
}
