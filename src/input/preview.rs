//! The columns that a job would read, found without taking anything from its inputs.

use super::{InputLocation, InputOptions, PlannedInput, Reader};
use crate::Schema;
use crate::console::Console;
use crate::error::Error;

/// What the first file with a row settles.
pub(crate) struct Preview {
    pub(crate) schema: Schema,
    /// The options, with what was inferred.
    pub(crate) options: InputOptions,
    /// The names of all the file's columns.
    pub(super) header: Vec<String>,
}

/// Looks at the start of each file, and fails unless all agree with the first. The result is `None` if no file has a
/// row, or if a pipe comes first.
pub(crate) fn preview(inputs: &[InputLocation], options: &InputOptions) -> Result<Option<Preview>, Error> {
    let mut found = None::<Preview>;
    let files = Vec::from_iter(inputs.iter().take_while(|input| input.len().is_some()));
    for first in 0..files.len() {
        // Later files may settle the order of day and month.
        let planned = files[first..].iter().map(|&input| PlannedInput::unread(input.clone(), 0));
        let options = found.as_ref().map_or(options, |found| &found.options).clone();
        let mut reader = Reader::new(planned.collect(), options, Console::previewing());
        if let Some(columns) = reader.resolve_columns(true)?
            && !columns.provisional
            && found.is_none()
        {
            found = Some(Preview {
                schema: columns.schema(),
                options: reader.options().clone(),
                header: reader.header().to_vec(),
            });
        }
    }
    Ok(found)
}
