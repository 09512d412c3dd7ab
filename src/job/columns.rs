//! The columns of a shared source or of an operator's rows, from which a stage chooses its own.

use crate::input::find_columns;
use crate::{ColumnKind, Operator, Schema, SettingError};

/// The columns on offer, which are counted through the numbers and then the texts.
pub(super) struct AvailableColumns {
    /// Each column's name, or `None` for a cell that is not a number and so cannot be read.
    names: Vec<Option<String>>,
    /// How many of the columns are numbers.
    pub(super) numbers: usize,
}

/// Which columns a name is looked up in.
#[derive(Clone, Copy)]
pub(super) enum Among {
    Numbers,
    Texts,
    All,
}

impl AvailableColumns {
    pub(super) fn of_source(Schema { values, texts, .. }: &Schema) -> Self {
        Self { names: values.iter().chain(texts).cloned().map(Some).collect(), numbers: values.len() }
    }

    pub(super) fn of_rows(operator: &Operator) -> Self {
        let cells = operator.columns().iter().map(|column| {
            matches!(column.kind, ColumnKind::Number | ColumnKind::Integer).then(|| column.name.clone())
        });
        let names = Vec::from_iter(operator.schema().values.iter().cloned().map(Some).chain(cells));
        Self { numbers: names.len(), names }
    }

    pub(super) fn names(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().flat_map(|&column| self.names[column].clone()).collect()
    }

    /// The last column of each name. So an operator's own wins over a value, which its output renames.
    pub(super) fn columns(&self, among: Among) -> Vec<usize> {
        let range = match among {
            Among::Numbers => 0..self.numbers,
            Among::Texts => self.numbers..self.names.len(),
            Among::All => 0..self.names.len(),
        };
        let is_last = |&column: &usize| {
            self.names[column].is_some() && !self.names[column + 1..range.end].contains(&self.names[column])
        };
        range.clone().filter(is_last).collect()
    }

    /// The columns that an `option` lists.
    pub(super) fn find(
        &self,
        option: &'static str,
        list: &str,
        among: Among,
    ) -> Result<Vec<usize>, SettingError> {
        let columns = self.columns(among);
        let names = self.names(&columns);
        let allowed = match among {
            _ if names.is_empty() => "what it reads has no such column".to_owned(),
            Among::Numbers => format!("the numeric columns are {}", names.join(", ")),
            _ => format!("the columns are {}", names.join(", ")),
        };
        let found =
            find_columns(&names, list).ok_or_else(|| SettingError::new(option, format!("{list:?}"), allowed));
        Ok(found?.into_iter().map(|at| columns[at]).collect())
    }
}
