//! timely's worker threads, on connections that the cluster has already made.

use std::any::Any;
use std::io;
use std::net::Shutdown;

use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::allocator::{AllocatorBuilder, ProcessBuilder};
use timely::communication::{Config, Hooks};
use timely::worker::Worker;

use crate::cluster::{Cluster, DataConnection};
use crate::error::Error;
use crate::supervisor::Supervisor;

/// Starts this process's workers, each of which runs `work` and then leaves.
pub(super) fn start_workers(
    cluster: &Cluster,
    workers: usize,
    supervisor: &Supervisor,
    work: impl Fn(&mut Worker) + Send + Sync + 'static,
) -> Result<(), Error> {
    let (allocators, network_threads) = build_allocators(cluster, workers)?;
    let threads =
        timely::execute::execute_from(allocators, network_threads, Default::default(), move |worker| {
            work(worker);
            // timely would drain what is left, which could wait for ever on a worker that has failed.
            for dataflow in worker.installed_dataflows() {
                worker.drop_dataflow(dataflow);
            }
        });
    let threads = threads.map_err(Error::Stopped)?;
    // timely keeps its threads' handles to itself, so a supervised thread joins them.
    supervisor.spawn("timely:join", move || {
        drop(threads.join());
        Ok(())
    })
}

/// An allocator of channels for each worker, and a guard for the network threads if there are any.
fn build_allocators(
    cluster: &Cluster,
    workers: usize,
) -> Result<(Vec<AllocatorBuilder>, Box<dyn Any + Send>), Error> {
    if cluster.processes() == 1 {
        let config = if workers == 1 { Config::Thread } else { Config::Process(workers) };
        return config.try_build().map_err(Error::Stopped);
    }
    let hooks = Hooks::default();
    let local = ProcessBuilder::new_typed_vector(workers, hooks.refill.clone(), hooks.spill.clone());
    let (allocators, network_threads) = initialize_networking_from_sockets(
        local,
        cluster.data_connections(),
        cluster.process,
        workers,
        hooks,
    )
    .map_err(Error::io("the network threads"))?;
    Ok((allocators.into_iter().map(AllocatorBuilder::Tcp).collect(), Box::new(network_threads)))
}

/// A data connection always blocks, and is never closed before the process ends.
impl Stream for DataConnection {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        Ok(())
    }
}
