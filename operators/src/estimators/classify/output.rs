//! From probabilities to rows.

use super::classes::State;
use super::{Classify, Scratch};
use crate::{Cell, Column, ColumnKind, Rows, Status};

/// The likeliest class is less likely than the user asks for.
const UNCERTAIN: Status = Status::new("uncertain");
/// Probabilities that differ by less than this are equal, whatever the rounding.
const TIE_TOLERANCE: f64 = 1e-9;

/// Names that the engine or a backtest gives a meaning.
const RESERVED: [&str; 5] = ["key", "time", "status", "candidate", "fold"];

/// What is written about a record.
#[derive(Debug)]
pub(super) struct OutputLayout {
    /// The classes that have a column each.
    pub(super) classes: Vec<String>,
    /// Whether each class has a row.
    pub(super) every_class: bool,
    /// Whether the method has densities, which those rows then show.
    pub(super) densities: bool,
    pub(super) min_probability: f64,
}

impl OutputLayout {
    /// The `texts` keep their names, with a prefix where one would clash.
    pub(super) fn columns(&self, texts: &[String]) -> Vec<Column> {
        let number = |name: &str| Column::new(name, ColumnKind::Number);
        let mut own = vec![Column::new("predicted", ColumnKind::Text), number("probability")];
        own.extend(self.classes.iter().map(|class| number(&format!("probability_{class}"))));
        if self.every_class {
            own.extend([Column::new("candidate", ColumnKind::Text), number("candidate_probability")]);
            if self.densities {
                own.push(number("log_density"));
            }
        }
        for (index, name) in texts.iter().enumerate() {
            let mut name = name.clone();
            let taken = || RESERVED.into_iter().chain(own.iter().map(|column| &*column.name));
            while taken().any(|other| other.to_lowercase() == name.to_lowercase()) {
                name.insert_str(0, "value_");
            }
            own.insert(index, Column::new(name, ColumnKind::Text));
        }
        own
    }
}

fn text(text: &str) -> Cell {
    if text.is_empty() { Cell::Empty } else { Cell::Text(text.to_owned().into()) }
}

/// The index and label of the likeliest class. Of equals, it is the one that was seen last.
pub(super) fn likeliest<'a>(state: &'a State, probabilities: &[f64]) -> (usize, &'a str) {
    let top = probabilities.iter().copied().fold(0.0, f64::max);
    let equals =
        state.classes.iter().enumerate().filter(|(index, _)| probabilities[*index] >= top - TIE_TOLERANCE);
    let (index, (label, _)) = equals.max_by_key(|(_, (_, class))| class.seen).expect("a class has the top");
    (index, label)
}

impl Classify {
    /// Adds the rows for `scratch.features`, which echo these `texts`.
    pub(super) fn report<'a>(
        &self,
        state: &State,
        texts: impl Iterator<Item = &'a str> + Clone,
        scratch: &mut Scratch,
        rows: &mut Rows,
    ) {
        let echo = texts.map(text);
        let layout = &self.layout;
        let status = match self.posterior(state, scratch) {
            Ok(status) => status,
            Err(status) => {
                rows.push(status, echo);
                return;
            }
        };
        let probabilities = &scratch.scores;
        let (best, label) = likeliest(state, probabilities);
        let (status, predicted) = if probabilities[best] < layout.min_probability - TIE_TOLERANCE {
            (UNCERTAIN, "")
        } else {
            (status, label)
        };
        let named = layout.classes.iter().map(|class| {
            let index = state.classes.keys().position(|label| **label == **class);
            Cell::Number(index.map_or(0.0, |index| probabilities[index]))
        });
        let cells = echo.chain([text(predicted), Cell::Number(probabilities[best])]).chain(named);
        if !layout.every_class {
            rows.push(status, cells);
            return;
        }
        for (index, label) in state.classes.keys().enumerate() {
            let density = scratch.log_densities.get(index).filter(|log| log.is_finite());
            let own = [text(label), Cell::Number(probabilities[index])];
            rows.push(status.clone(), cells.clone().chain(own).chain(density.copied().map(Cell::Number)));
        }
    }
}
