//! The columns that a job would read, found without taking anything from its inputs.

use super::{InputOptions, PlannedInput, Reader, Source};
use crate::Schema;
use crate::console::Console;
use crate::error::Error;

/// The schema, and the options with what was inferred. Every file must agree with them. It is
/// `None` if no file has a row, or if a pipe comes first.
pub(crate) fn preview(
    sources: &[Source],
    options: &InputOptions,
) -> Result<Option<(Schema, InputOptions)>, Error> {
    let mut settled = None::<(Schema, InputOptions)>;
    let files = Vec::from_iter(sources.iter().take_while(|source| source.len().is_some()));
    for first in 0..files.len() {
        // Later files may settle the order of day and month.
        let planned = files[first..].iter().map(|&source| PlannedInput::unread(source.clone(), 0));
        let options = settled.as_ref().map_or(options, |settled| &settled.1).clone();
        let mut reader = Reader::new(planned.collect(), options, Console::silent());
        if let Some(choice) = reader.resolve_columns(true)?.filter(|choice| !choice.provisional) {
            settled.get_or_insert_with(|| (choice.schema(), reader.options().clone()));
        }
    }
    Ok(settled)
}
