//! Refuses ways of naming brokers under which a record would count twice, or connections would cut each other off.

use std::path::Path;

use super::plan::JobPlan;
use crate::SettingError;
use crate::cluster::Cluster;
use crate::error::Error;
use crate::input::{InputLocation, Recognised};
use crate::remote::{Scheme, Url, mqtt};

const ONE_CONNECTION_PER_ID: &str = "a broker allows one connection for each client id, so give each its own";

/// A connection whose client id the user has chosen. Kafka is not concerned, since its clients may share an id.
struct NamedClient {
    /// The option that names the URL.
    option: &'static str,
    url: Url,
    id: String,
}

impl JobPlan {
    pub(crate) fn reads_mqtt(&self) -> bool {
        urls(&self.inputs()).any(|url| url.scheme() == Ok(Scheme::Mqtt))
    }
}

fn urls(inputs: &[InputLocation]) -> impl Iterator<Item = &Url> {
    inputs.iter().filter_map(|input| if let InputLocation::Url(url) = input { Some(url) } else { None })
}

/// Checks one process's URLs against each other. This connects to nothing.
pub(super) fn check_brokers(plan: &JobPlan) -> Result<(), SettingError> {
    check_echo(plan)?;
    for source in &plan.sources {
        check_repeats(&Vec::from_iter(urls(&source.inputs)))?;
    }
    check_client_ids(&named_clients(plan))
}

/// A job must not be given its own results.
fn check_echo(plan: &JobPlan) -> Result<(), SettingError> {
    let inputs = plan.inputs();
    for output in plan.sinks().filter_map(|sink| sink.url()) {
        if let Some(input) = urls(&inputs).find(|input| input.subscribes_to(&output)) {
            let allowed = format!("the input {input} would read the results back; choose a topic outside it");
            return Err(SettingError::new("output", output, allowed));
        }
    }
    Ok(())
}

/// A source must not read a topic twice.
fn check_repeats(urls: &[&Url]) -> Result<(), SettingError> {
    for (index, url) in urls.iter().enumerate() {
        let Ok(topic) = url.topic() else { continue };
        let is_same = |other: &&&Url| other.topic().as_ref() == Ok(&topic) && other.is_same_broker(url);
        if let Some(first) = urls[..index].iter().find(is_same) {
            return Err(SettingError::new(
                "input",
                url,
                format!("it is named twice, the first time as {first}"),
            ));
        }
    }
    Ok(())
}

fn named_clients(plan: &JobPlan) -> Vec<NamedClient> {
    let mut all = Vec::from_iter(urls(&plan.inputs()).map(|url| ("input", url.clone())));
    all.extend(plan.sinks().filter_map(|sink| Some(("output", sink.url()?))));
    let mut named = Vec::new();
    for (option, url) in all {
        if url.scheme() == Ok(Scheme::Mqtt)
            && let Some(id) = url.parameter("client-id")
        {
            named.push(NamedClient { option, url, id });
        }
    }
    named
}

fn check_client_ids(clients: &[NamedClient]) -> Result<(), SettingError> {
    for (index, NamedClient { option, url, id }) in clients.iter().enumerate() {
        if let Some(first) =
            clients[..index].iter().find(|other| other.id == *id && other.url.is_same_broker(url))
        {
            let allowed = format!("{} has the same client-id, {id:?}; {ONE_CONNECTION_PER_ID}", first.url);
            return Err(SettingError::new(option, url, allowed));
        }
    }
    Ok(())
}

/// Refuses a client id that another process uses at the same broker.
pub(super) fn check_peers_client_ids(plan: &JobPlan, cluster: &Cluster) -> Result<(), Error> {
    let own = named_clients(plan);
    let machine = gethostname::gethostname().display().to_string();
    let shared = Vec::from_iter(own.iter().map(|client| (client.url.to_string(), client.id.clone())));
    for (process, (its_machine, clients)) in cluster.gather(&(machine.clone(), shared))?.iter().enumerate() {
        if process == cluster.process {
            continue;
        }
        for (name, id) in clients {
            let Some(url) = Url::of(Path::new(name)) else { continue };
            if url.is_loopback() && *its_machine != machine {
                continue;
            }
            if own.iter().any(|client| client.id == *id && client.url.is_same_broker(&url)) {
                return Err(Error::Refused(format!(
                    "{url}: the processes {} and {process} have the same client-id, {id:?}; {ONE_CONNECTION_PER_ID}",
                    cluster.process
                )));
            }
        }
    }
    Ok(())
}

/// Checks how processes share the URLs of one source, given `everyone`'s inputs, process by process.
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
    if first == process || other.path != url.path {
        return None;
    }
    let is_mqtt = url.scheme() == Ok(Scheme::Mqtt);
    if is_mqtt && !url.topic().is_ok_and(|topic| mqtt::is_shared(&topic)) && other.is_same_broker(url) {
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
