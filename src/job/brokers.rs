//! Refuses ways of naming brokers under which a record would count twice.

use std::path::Path;

use super::plan::JobPlan;
use crate::SettingError;
use crate::error::Error;
use crate::input::{Recognised, Source};
use crate::remote::{Scheme, Url, mqtt};

/// A job must not be given its own results.
pub(super) fn check_echo(pipeline: &JobPlan) -> Result<(), SettingError> {
    let inputs = pipeline.inputs();
    for output in pipeline.sinks().filter_map(|sink| sink.url()) {
        if let Some(input) =
            inputs.iter().find(|input| matches!(input, Source::Url(url) if url.hears(&output)))
        {
            let allowed = format!("the input {input} would read the results back; choose a topic outside it");
            return Err(SettingError::new("output", output, allowed));
        }
    }
    Ok(())
}

/// For one source, given the inputs of each process.
pub(super) fn check_sharing(everyone: &[Vec<Recognised>]) -> Result<(), Error> {
    let mut named = Vec::<(usize, Url)>::new();
    for (process, inputs) in everyone.iter().enumerate() {
        named.extend(
            inputs.iter().filter_map(|input| Some((process, Url::of(Path::new(&input.place.name))?))),
        );
    }
    for (index, (process, url)) in named.iter().enumerate() {
        for (first, other) in named[..index].iter().filter(|(_, other)| other.path == url.path) {
            let problem = match (other == url, first == process, url.scheme() == Ok(Scheme::Mqtt)) {
                (true, true, _) => "is named twice".to_owned(),
                (true, false, true) if !mqtt::is_shared(&url.path) => format!(
                    "is given to the processes {first} and {process}, and both would get every message; \
                     give it to one, or put $share/GROUP/ before the topic"
                ),
                (false, false, false) if !named.contains(&(*first, url.clone())) => format!(
                    "is given to process {process}, and {other} to process {first}; processes share a topic \
                     only if they name it alike"
                ),
                _ => continue,
            };
            return Err(Error::Refused(format!("{url} {problem}")));
        }
    }
    Ok(())
}
