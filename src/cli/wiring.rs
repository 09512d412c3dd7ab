//! Builds a pipeline's operators, once their sources' columns are known.

use super::pipeline::StagePlan;
use crate::engine::{Projection, Stage};
use crate::error::Error;
use crate::input::{InputOptions, read_points};
use crate::report::Report;
use crate::{ColumnKind, Schema, SettingError};

impl StagePlan {
    /// `source` is the schema of its source, and `upstream` the stage that it reads, if any.
    pub(super) fn stage(
        &self,
        source: Schema,
        upstream: Option<&Stage>,
        input: &InputOptions,
    ) -> Result<(Stage, Option<Box<dyn Report>>), Error> {
        let (schema, projection) = match &self.values {
            None => (source, None),
            Some(values) => {
                self.project(source, upstream, values).map(|(schema, own)| (schema, Some(own)))?
            }
        };
        let (mut operator, report) = (self.build)(schema, input)?;
        if let Some(path) = &self.options.at {
            let points = read_points(path, operator.points()?, operator.schema(), input)?;
            operator = operator.at(&points)?;
        }
        operator.plotted = self.options.plotted()?;
        Ok((Stage { operator, source: self.source, upstream: self.upstream, projection }, report))
    }

    fn project(
        &self,
        mut schema: Schema,
        upstream: Option<&Stage>,
        values: &[String],
    ) -> Result<(Schema, Projection), SettingError> {
        let own = |name: &String| Some(name.clone());
        let mut columns = Vec::from_iter(schema.values.iter().map(own));
        if let Some(Stage { operator, .. }) = upstream {
            columns = operator.schema().values.iter().map(own).collect();
            columns.extend(operator.columns().iter().map(|column| {
                matches!(column.kind, ColumnKind::Number | ColumnKind::Integer).then(|| column.name.clone())
            }));
            (schema.weighted, schema.texts) = (false, Vec::new());
        }
        let listed = Vec::from_iter(columns.iter().flatten().cloned()).join(", ");
        // An operator's own column wins over a value of the same name, which its output renames.
        let find = |name: &String| {
            let is_named = |column: &Option<String>| {
                column.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name.trim()))
            };
            let allowed = format!("the numeric columns are {listed}");
            columns.iter().rposition(is_named).ok_or_else(|| SettingError::new("value", name, allowed))
        };
        let extra = self.wanted.extra.iter().map(|(_, name)| find(name)).collect::<Result<Vec<_>, _>>()?;
        let mut chosen = values.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        if values.is_empty() {
            chosen.extend((0..columns.len()).filter(|column| !extra.contains(column)));
            if upstream.is_some() || (chosen.len() > 1 && !self.wanted.all_numeric) {
                return Err(SettingError::new("value", "left out", format!("choose among {listed}")));
            }
        }
        chosen.extend(extra);
        schema.values = chosen.iter().flat_map(|&column| columns[column].clone()).collect();
        Ok((schema, Projection(chosen)))
    }
}
