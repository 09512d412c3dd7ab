//! Opens a job's query manager, and the service in front of it.

use std::sync::Arc;

use super::plan::JobPlan;
use crate::cluster::Cluster;
use crate::console::Console;
use crate::error::Error;
use crate::input::{Inbox, InputLocation};
use crate::memory::MemoryBudget;
use crate::query::QueryManager;
use crate::service::{Backend, Listener, NamedColumns};
use crate::state::Folder;
use crate::supervisor::Supervisor;

/// What `--serve` has taken before the job starts, so that a bad address stops it at once.
pub(super) struct BoundService {
    listener: Listener,
    /// The inbox for posts to each source, after the source's name.
    inboxes: Vec<(String, Inbox)>,
}

impl BoundService {
    /// Binds the port, if the job serves, and gives each source an input for posts.
    pub(super) fn open(plan: &mut JobPlan) -> Result<Option<Self>, Error> {
        let Some(address) = &plan.job.serve else { return Ok(None) };
        let listener =
            Listener::bind(address, plan.job.tls_cert.as_deref().zip(plan.job.tls_key.as_deref()))?;
        let (scheme, port) = (listener.scheme(), listener.address.port());
        plan.dashboard_url = Some(if listener.address.ip().is_unspecified() {
            format!("{scheme}://{}:{port}/", gethostname::gethostname().display())
        } else {
            format!("{scheme}://{}/", listener.address)
        });
        let is_single = plan.sources.len() == 1;
        let mut inboxes = Vec::new();
        for source in &mut plan.sources {
            let inbox =
                Inbox::new(if is_single { "posts".into() } else { format!("posts to {}", source.name) });
            source.inputs.push(InputLocation::Inbox(inbox.clone()));
            inboxes.push((source.name.clone(), inbox));
        }
        Ok(Some(Self { listener, inboxes }))
    }
}

/// Opens the query manager and starts the service. A process that serves has a manager. So has process 0,
/// which keeps the queries, if there can be any.
pub(super) fn open_query_manager(
    plan: &JobPlan,
    service: Option<BoundService>,
    cluster: &Cluster,
    budget: &Arc<MemoryBudget>,
    console: &Console,
    supervisor: &Supervisor,
) -> Result<Option<Arc<QueryManager>>, Error> {
    let has_queries = cluster.gather(&service.is_some())?.contains(&true) || !plan.queries.is_empty();
    if service.is_none() && !(has_queries && cluster.process == 0) {
        return Ok(None);
    }
    let operators = plan.identities().into_iter().map(|stage| (stage.name, stage.estimator.0)).collect();
    let state = plan.job.state_folder();
    let state = state.as_deref();
    let place = (cluster.process, cluster.processes());
    let manager =
        Arc::new(QueryManager::open(operators, plan.queries.clone(), state, place, Arc::clone(budget))?);
    console.health().add_probe({
        let manager = Arc::clone(&manager);
        move || manager.problem()
    });
    if let Some(BoundService { listener, inboxes }) = service {
        let backend = Backend {
            manager: Arc::clone(&manager),
            inboxes,
            health: console.health().clone(),
            folder: state.map(Folder::new),
            budget: Arc::clone(budget),
            key_files: plan.workers() * plan.stages.len(),
            key_metrics: plan.job.key_metrics,
            notice: Arc::clone(&plan.notice),
            named_columns: NamedColumns::of(&plan.sources[0].options),
        };
        if let Some(warning) = listener.warning() {
            console.warn(warning);
        }
        console.note(format_args!("serving on {}://{}/", listener.scheme(), listener.address));
        listener.start(backend, console, supervisor)?;
    }
    Ok(Some(manager))
}
