//! timely's workers, on connections that the cluster has already made.

use std::io;
use std::net::Shutdown;

use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::allocator::{AllocatorBuilder, ProcessBuilder};
use timely::communication::{Config, Hooks};
use timely::worker::Worker;

use crate::cluster::{Cluster, Lane};
use crate::error::Error;

/// Starts the workers, which run until the process ends.
pub(super) fn launch(
    cluster: &Cluster,
    workers: usize,
    serve: impl Fn(&mut Worker) + Send + Sync + 'static,
) -> Result<(), Error> {
    let (builders, guard) = if cluster.processes() == 1 {
        let config = if workers == 1 { Config::Thread } else { Config::Process(workers) };
        config.try_build().map_err(Error::Stopped)?
    } else {
        let hooks = Hooks::default();
        let local = ProcessBuilder::new_typed_vector(workers, hooks.refill.clone(), hooks.spill.clone());
        let (builders, guard) =
            initialize_networking_from_sockets(local, cluster.lanes(), cluster.process, workers, hooks)
                .map_err(Error::io("the network threads"))?;
        (builders.into_iter().map(AllocatorBuilder::Tcp).collect(), Box::new(guard) as _)
    };
    // Dropping the guards would wait for the threads.
    let guards = timely::execute::execute_from(builders, guard, timely::WorkerConfig::default(), serve);
    guards.map(std::mem::forget).map_err(Error::Stopped)
}

/// A lane is always blocking, and is never closed before the process ends.
impl Stream for Lane {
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
