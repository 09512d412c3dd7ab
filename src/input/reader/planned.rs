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
#[cfg_attr(not(feature = "kafka"), expect(dead_code, reason = "only a topic is shared out"))]
pub(crate) struct Past {
    pub(crate) own: Option<Bookmark>,
    /// Those of all the job's inputs. One may be the same topic, as another process read it.
    pub(crate) all: Vec<Bookmark>,
    /// The number of the job's inputs.
    pub(crate) inputs: u32,
    /// This process's place among those that read an input of this name, and their number.
    pub(crate) share: (usize, usize),
}

impl Planned {
    /// For the one of the job's `inputs` with the index `id`. The processes read those that are `named`.
    pub(crate) fn new(source: Source, id: usize, inputs: &[Input], named: &[usize]) -> Self {
        let Input { place, position, bookmark, .. } = &inputs[id];
        let past = if source.is_text() {
            Past::default()
        } else {
            let namesakes = || named.iter().filter(|&&other| inputs[other].place.name == place.name);
            Past {
                own: bookmark.clone(),
                all: inputs.iter().filter_map(|input| input.bookmark.clone()).collect(),
                inputs: inputs.len() as u32,
                share: (namesakes().take_while(|&&other| other != id).count(), namesakes().count()),
            }
        };
        Self { source, id: id as u32, position: position.clone(), past }
    }

    pub(crate) fn is_followed(&self) -> bool {
        matches!(self.source, Source::Followed { .. })
    }

    /// A followed file needs no log, but joins one that other inputs keep, so that a replay has the order of the run.
    pub(crate) fn joins_log(&self) -> bool {
        self.source.is_logged() || self.is_followed()
    }
}
