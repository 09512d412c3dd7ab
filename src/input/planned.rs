//! An input that is to be read, with what the job knows of it.

use std::path::PathBuf;

use super::{Bookmark, InputLocation, Position, SavedInput};

pub(crate) struct PlannedInput {
    pub(crate) source: InputLocation,
    /// The input's index among its source's inputs.
    pub(crate) id: u32,
    /// How far an earlier run has read it, if it is a file.
    pub(crate) position: Option<Position>,
    pub(crate) past: ResumeState,
}

/// What a live input or a log needs in order to go on.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "kafka"), expect(dead_code, reason = "only a topic is shared out"))]
pub(crate) struct ResumeState {
    /// The input's own bookmark.
    pub(super) bookmark: Option<Bookmark>,
    /// The bookmarks of all the job's inputs. One may be for the same topic, as another process read it.
    pub(super) all_bookmarks: Vec<Bookmark>,
    /// The number of the job's inputs.
    pub(super) input_count: u32,
    /// The number of processes that read an input of this name, and this process's place among them.
    pub(super) reader_count: usize,
    pub(super) reader_index: usize,
    /// In a job with a state folder, where the source's topics note the offsets that they began at.
    pub(crate) start_folder: Option<PathBuf>,
}

impl PlannedInput {
    /// Plans the one of the job's `inputs` that has the index `id`. `named` are the indices of those
    /// that any process reads in this run.
    pub(crate) fn new(source: InputLocation, id: usize, inputs: &[SavedInput], named: &[usize]) -> Self {
        let SavedInput { place, position, bookmark, .. } = &inputs[id];
        let past = if source.is_text() {
            ResumeState::default()
        } else {
            let namesakes = named.iter().filter(|&&other| inputs[other].place.name == place.name);
            ResumeState {
                bookmark: bookmark.clone(),
                all_bookmarks: inputs.iter().filter_map(|input| input.bookmark.clone()).collect(),
                input_count: inputs.len() as u32,
                reader_count: namesakes.clone().count(),
                reader_index: namesakes.take_while(|&&other| other != id).count(),
                start_folder: None,
            }
        };
        Self { source, id: id as u32, position: position.clone(), past }
    }

    /// Plans an input that is to be read from its start.
    pub(super) fn unread(source: InputLocation, id: u32) -> Self {
        Self { source, id, position: None, past: ResumeState::default() }
    }

    pub(super) fn is_followed(&self) -> bool {
        matches!(self.source, InputLocation::Followed { .. })
    }

    /// A followed file needs no log, but joins one that other inputs keep, so that a replay has the order of the run.
    pub(super) fn joins_log(&self) -> bool {
        self.source.is_logged() || self.is_followed()
    }
}
