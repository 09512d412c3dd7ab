//! Writes a long-running job's problems to its log: when each begins, while it lasts, and when it ends.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::console::Console;
use crate::health::{Problem, ProblemKind};
use crate::supervisor;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// A link may be down for this long without a word, as every one is while it first connects.
const LINK_GRACE: Duration = Duration::from_secs(2);
const REMINDER_INTERVAL: Duration = Duration::from_secs(60);

/// A problem that has been seen at every look since it `began`.
struct Episode {
    began: Instant,
    last_logged: Option<Instant>,
}

/// Runs until the job shuts down.
pub(super) fn log_problems(console: &Console) {
    let mut episodes = BTreeMap::new();
    while supervisor::sleep(POLL_INTERVAL).is_ok() {
        let mut ended = std::mem::take(&mut episodes);
        // A link that is down tells of its own outage.
        let links = console.health().links();
        let is_down = |name: &str| links.iter().any(|link| link.name == name && link.is_down());
        for Problem { kind, subject, detail } in console.health().problems() {
            if kind == ProblemKind::Link && is_down(&subject) {
                continue;
            }
            let fresh = Episode { began: Instant::now(), last_logged: None };
            let mut episode = ended.remove(&(kind, subject.clone())).unwrap_or(fresh);
            let is_due = match episode.last_logged {
                Some(logged) => logged.elapsed() >= REMINDER_INTERVAL,
                None => kind != ProblemKind::Link || episode.began.elapsed() >= LINK_GRACE,
            };
            if is_due {
                episode.last_logged = Some(Instant::now());
                log(console, kind, &format!("{subject}: {detail}"));
            }
            episodes.insert((kind, subject), episode);
        }
        for ((kind, subject), Episode { began, last_logged }) in ended {
            if last_logged.is_some() && !is_down(&subject) {
                log(console, kind, &format!("{subject}: {}, after {:.1?}", ending(kind), began.elapsed()));
            }
        }
    }
}

fn ending(kind: ProblemKind) -> &'static str {
    match kind {
        ProblemKind::Restoring => "it has been restored",
        ProblemKind::Link | ProblemKind::StalledOutput => "it works again",
        ProblemKind::Lag | ProblemKind::Query => "it has caught up",
        ProblemKind::Memory => "there is room again",
    }
}

/// A restore is in the ordinary course of things, so it is only noted.
fn log(console: &Console, kind: ProblemKind, text: &str) {
    if kind == ProblemKind::Restoring {
        console.note(text);
    } else {
        console.warn(text);
    }
}
