//! Refuses ways of naming brokers under which a record would count twice.

use std::path::Path;

use super::plan::JobPlan;
use crate::SettingError;
use crate::error::Error;
use crate::input::{InputLocation, Recognised};
use crate::remote::{Scheme, Url, mqtt};

/// A job must not be given its own results.
pub(super) fn check_echo(plan: &JobPlan) -> Result<(), SettingError> {
    let inputs = plan.inputs();
    for output in plan.sinks().filter_map(|sink| sink.url()) {
        let reads_output =
            |input: &&InputLocation| matches!(input, InputLocation::Url(url) if url.subscribes_to(&output));
        if let Some(input) = inputs.iter().find(reads_output) {
            let allowed = format!("the input {input} would read the results back; choose a topic outside it");
            return Err(SettingError::new("output", output, allowed));
        }
    }
    Ok(())
}

/// Checks the URLs of one source, given `everyone`'s inputs, process by process.
pub(super) fn check_sharing(everyone: &[Vec<Recognised>]) -> Result<(), Error> {
    let mut named = Vec::<(usize, Url)>::new();
    for (process, inputs) in everyone.iter().enumerate() {
        for input in inputs {
            if let Some(url) = Url::of(Path::new(&input.place.name)) {
                named.push((process, url));
            }
        }
    }
    for (index, later) in named.iter().enumerate() {
        for earlier in &named[..index] {
            if let Some(problem) = sharing_problem(earlier, later, &named) {
                return Err(Error::Refused(format!("{} {problem}", later.1)));
            }
        }
    }
    Ok(())
}

/// What is wrong with the second URL, given the first. Each comes after its process, as in `named`.
fn sharing_problem(
    (first, other): &(usize, Url),
    (process, url): &(usize, Url),
    named: &[(usize, Url)],
) -> Option<String> {
    if other.path != url.path {
        return None;
    }
    if first == process {
        return (other == url).then(|| "is named twice".to_owned());
    }
    let is_mqtt = url.scheme() == Ok(Scheme::Mqtt);
    if is_mqtt && other == url && !mqtt::is_shared(&url.path) {
        return Some(format!(
            "is given to the processes {first} and {process}, and both would get every message; \
             give it to one, or put $share/GROUP/ before the topic"
        ));
    }
    if !is_mqtt && other != url && !named.contains(&(*first, url.clone())) {
        return Some(format!(
            "is given to process {process}, and {other} to process {first}; processes share a topic \
             only if they name it alike"
        ));
    }
    None
}
