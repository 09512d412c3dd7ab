//! An input that is to be read, with what the job knows of it.

use crate::input::{Bookmark, Input, Position, Source};

pub(crate) struct Planned {
    pub(crate) source: Source,
    /// Its index in the job.
    pub(crate) id: u32,
    pub(crate) position: Option<Position>,
    pub(crate) past: Past,
}

/// What a live input needs in order to go on.
#[derive(Clone, Default)]
pub(crate) struct Past {
    /// Those of every process that has read an input of this name.
    pub(crate) bookmarks: Vec<Bookmark>,
    /// The number of the job's inputs.
    pub(crate) inputs: u32,
}

impl Planned {
    /// For the one of the job's `inputs` with the index `id`.
    pub(crate) fn new(source: Source, id: usize, inputs: &[Input]) -> Self {
        let namesakes = inputs.iter().filter(|input| input.place.name == inputs[id].place.name);
        let past = Past {
            bookmarks: namesakes.filter_map(|input| input.bookmark.clone()).collect(),
            inputs: inputs.len() as u32,
        };
        Self { source, id: id as u32, position: inputs[id].position.clone(), past }
    }
}
