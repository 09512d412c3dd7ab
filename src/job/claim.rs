//! The processes of a job take over a state that is in an object store.

use std::sync::Arc;

use super::plan::JobPlan;
use crate::cluster::Cluster;
use crate::console::Console;
use crate::error::Error;
use crate::input::InputLocation;
use crate::state::{Folder, Store};
use crate::supervisor::Supervisor;

/// The job's store, which no other job can publish to from now on. `None` if the state is not in one.
pub(super) fn claim_store(
    plan: &JobPlan,
    cluster: &Cluster,
    console: &Console,
    supervisor: &Supervisor,
) -> Result<Option<Arc<Store>>, Error> {
    let (Some(address), Some(local)) = (plan.job.store_address()?, plan.job.state_folder()) else {
        return Ok(None);
    };
    let mut store = Store::open(address, Folder::new(&local), cluster.process, cluster.generation, console)?;
    let writes_log = plan.inputs().iter().any(InputLocation::is_logged);
    store.set_members(cluster.gather(&store.member(writes_log)?)?);
    let found = if cluster.process == 0 { Some(store.await_vacancy()?) } else { None };
    let head = cluster.gather(&found)?.swap_remove(0).expect("process 0 has read the head");
    // A stale log must be out of the way before the head names its folder.
    store.adopt(head)?;
    cluster.gather(&())?;
    if cluster.process == 0 {
        store.claim()?;
    }
    cluster.gather(&())?;
    let store = Arc::new(store);
    let kept = Arc::clone(&store);
    supervisor.spawn("store", move || kept.keep())?;
    Ok(Some(store))
}

/// Waits for every process to have opened its outputs, and then for the `store` to name their local folders.
pub(super) fn enrol(store: &Store, cluster: &Cluster) -> Result<(), Error> {
    cluster.gather(&())?;
    store.enrol()?;
    cluster.gather(&())?;
    Ok(())
}
