//! Settles where each followed file is read from, before the job waits for anything.

use super::plan::JobPlan;
use super::resume::Resumption;
use crate::error::Error;
use crate::input::{InputLocation, Lineage};
use crate::place::Place;
use crate::state::recall_beginning;

/// Gives a beginning to each followed file that has no position in the checkpoint.
pub(super) fn begin_following(plan: &JobPlan, resumption: Option<&Resumption>) -> Result<(), Error> {
    let saved_sources = resumption.and_then(Resumption::saved).map_or(&[][..], |saved| &saved.sources);
    for source in &plan.sources {
        let saved = saved_sources.iter().find(|saved| saved.name == source.name);
        for input in &source.inputs {
            let InputLocation::Followed { path, beginning } = input else { continue };
            let place = Place::of_file(path, plan.job.process);
            let mut known = saved.iter().flat_map(|saved| &saved.inputs);
            if known.any(|known| known.place.is_file(&place) && known.position.is_some()) {
                continue;
            }
            let survey = || Lineage::survey(path, &source.options).map_err(Error::io(input));
            beginning.set(match resumption {
                Some(resumption) => recall_beginning(&resumption.folder, &source.name, &place, survey)?,
                None => survey()?,
            });
        }
    }
    Ok(())
}
