//! A state in an object store, for a cluster that has no shared file system. `docs/s3.md` specifies the layout.
//!
//! Each process uploads its key files to the [`bucket`], under a name that no other start of the job uses. Process 0
//! then publishes them by a conditional write of the [`head`]. A job that starts writes its own generation there, so
//! every later write of an earlier job fails. The logs stay in each process's [`local`] folder.

mod address;
mod bucket;
mod head;
mod local;
mod transport;
mod view;

use std::fs;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use object_store::UpdateVersion;

use super::{Folder, Manifest};
use crate::console::Console;
use crate::error::Error;
use crate::locking::locked;
use crate::supervisor::sleep;
pub(crate) use address::StoreAddress;
use bucket::Bucket;
use head::{Head, Member, Published};
pub(super) use local::is_local_folder;
use local::{CHECKPOINTS, SmallFiles};
pub(crate) use view::StateView;

/// How often a job shows that it is alive.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(3);
/// A job that has not done so for this long is taken for dead. Safety does not depend on that being true.
const LEASE: Duration = Duration::from_secs(10);
const LEASE_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// One process's hold on the store.
pub(crate) struct Store {
    bucket: Bucket,
    folder: Folder,
    process: usize,
    generation: u64,
    /// This job's processes. The head has those of the last run until this one can take records.
    members: Vec<Member>,
    console: Console,
    /// The head as it was last seen, and on process 0 its version.
    head: Mutex<(Head, Option<UpdateVersion>)>,
    small_files: Mutex<SmallFiles>,
}

/// Starting. The methods come in the order of their use.
impl Store {
    /// The process has locked its local `folder`.
    pub(crate) fn open(
        address: StoreAddress,
        folder: Folder,
        process: usize,
        generation: u64,
        console: &Console,
    ) -> Result<Self, Error> {
        Ok(Self {
            bucket: Bucket::open(address, console)?,
            folder,
            process,
            generation,
            members: Vec::new(),
            console: console.clone(),
            head: Mutex::default(),
            small_files: Mutex::default(),
        })
    }

    pub(crate) fn member(&self, has_log: bool) -> Result<Member, Error> {
        Ok(Member { folder: local::identity(&self.folder).map_err(self.folder.failed())?, has_log })
    }

    /// Takes the [`member`](Self::member) of each process.
    pub(crate) fn set_members(&mut self, members: Vec<Member>) {
        self.members = members;
    }

    fn refusal(&self, problem: impl std::fmt::Display) -> Error {
        Error::Refused(format!("{}: {problem}", self.bucket.address))
    }

    /// Whether the last run used this process's local folder.
    fn is_current(&self, head: &Head) -> bool {
        let own = self.members[self.process].folder;
        head.members.get(self.process).is_some_and(|earlier| earlier.folder == own)
    }

    /// Returns the head, once no other job seems to use it. Only process 0 calls this.
    pub(crate) fn await_vacancy(&self) -> Result<Head, Error> {
        let (head, version) = Head::read(&self.bucket)?;
        // A job that used the same local folder has ended, since this process has that folder's lock.
        if head.is_held && !self.is_current(&head) {
            self.console.note("the last job did not end cleanly; waiting to see whether it still runs");
            let deadline = Instant::now() + LEASE;
            while Instant::now() < deadline {
                sleep(LEASE_POLL_INTERVAL)?;
                if Head::read(&self.bucket)?.0.revision != head.revision {
                    return Err(self.refusal("it is in use by another job"));
                }
            }
        }
        if head.is_running && head.members.iter().skip(self.members.len()).any(|member| member.has_log) {
            return Err(self.refusal(format_args!(
                "the last run was cut short, and its processes' logs may hold acknowledged records; start all {} \
                 processes, and stop them with a signal before you run fewer",
                head.members.len()
            )));
        }
        locked(&self.head).1 = version;
        Ok(head)
    }

    /// Brings the local folder in line with the `head` that the last run left.
    pub(crate) fn adopt(&self, head: Head) -> Result<(), Error> {
        let is_current = self.is_current(&head);
        if !is_current && let Some(aside) = local::clear_stale(&self.folder).map_err(self.folder.failed())? {
            let (path, aside) = (self.folder.path().display(), aside.display());
            self.console
                .warn(format_args!("the last run did not use {path}; its old logs are kept in {aside}"));
        }
        *locked(&self.small_files) =
            local::fetch_small_files(&self.bucket, &self.folder, self.process == 0, is_current)?;
        if self.folder.is_running() != head.is_running {
            self.folder.set_running(head.is_running)?;
        }
        self.folder.discard_partial();
        locked(&self.head).0 = head;
        Ok(())
    }

    /// Makes this job the only one that can publish. Only process 0 calls this.
    pub(crate) fn claim(&self) -> Result<(), Error> {
        self.change_head(|head| {
            head.generation = self.generation;
            head.is_held = true;
        })?;
        locked(&self.head).0.check_conditions(&self.bucket)
    }

    /// Copies the newest checkpoint that is intact into the local folder.
    pub(crate) fn fetch(&self) -> Result<(), Error> {
        let checkpoints = locked(&self.head).0.checkpoints.clone();
        local::fetch_manifests(&self.bucket, &self.folder, &checkpoints)?;
        local::fetch_keys(&self.bucket, &self.folder, &checkpoints)
    }

    /// Notes that rows are about to be written. Only process 0 calls this.
    pub(crate) fn set_running(&self) -> Result<(), Error> {
        self.change_head(|head| {
            // A run that ended cleanly has left nothing in its logs.
            for earlier in &mut head.members {
                earlier.has_log &= head.is_running;
            }
            head.is_running = true;
        })
    }

    /// Makes this job's local folders the ones whose logs count. Every process calls this once none can be refused any
    /// more, so that a start which fails leaves the last run free to replay its own.
    pub(crate) fn enrol(&self) -> Result<(), Error> {
        let head = locked(&self.head).0.clone();
        let had_log = head.is_running && head.members.get(self.process).is_some_and(|member| member.has_log);
        if had_log && !self.is_current(&head) {
            self.console.warn(format_args!(
                "the last run was cut short, and its log is not in {}; the posts and messages that this process \
                 acknowledged after the checkpoint are lost",
                self.folder.path().display()
            ));
        }
        if self.process != 0 {
            return Ok(());
        }
        let mut members = self.members.clone();
        // A log that has yet to be replayed counts, even if no new record goes into it.
        for (member, earlier) in members.iter_mut().zip(&head.members) {
            member.has_log |= earlier.has_log;
        }
        self.change_head(|head| head.members = members)
    }

    /// Gives up the claim of a job that could not start. Only process 0 calls this.
    pub(crate) fn withdraw(&self) -> Result<(), Error> {
        self.change_head(|head| head.is_held = false)
    }
}

/// Running.
impl Store {
    /// Writes the head with a `change`, unless another job has written it.
    fn change_head(&self, change: impl FnOnce(&mut Head)) -> Result<(), Error> {
        let mut guard = locked(&self.head);
        let (head, version) = &mut *guard;
        change(head);
        loop {
            if let Some(written) = head.write(&self.bucket, version.as_ref())? {
                *version = Some(written);
                return Ok(());
            }
            // An attempt of this job's own may have worked, and lost its reply.
            *version = self.read_own_head()?.1;
        }
    }

    fn read_own_head(&self) -> Result<(Head, Option<UpdateVersion>), Error> {
        let (head, version) = Head::read(&self.bucket)?;
        if head.generation != self.generation {
            return Err(self.refusal("another job has taken it over, or it has been deleted"));
        }
        Ok((head, version))
    }

    /// Runs until the job ends: shows that it is alive, stores its small files, and prunes its local folder.
    pub(crate) fn keep(&self) -> Result<(), Error> {
        self.bucket.begin_use();
        let mut known = locked(&self.head).0.checkpoints.clone();
        loop {
            sleep(RENEWAL_INTERVAL)?;
            let head = self.bucket.watched(|| self.renew())?;
            if !head.is_held {
                return Ok(());
            }
            self.store_small_files()?;
            if head.checkpoints != known {
                known = head.checkpoints;
                local::fetch_manifests(&self.bucket, &self.folder, &known)?;
                if let [newest, previous] = known[..]
                    && let Ok(newest) = self.folder.open(newest.number)
                {
                    self.folder.prune_logs(&newest.manifest, previous.number);
                }
            }
        }
    }

    /// Returns the head, which process 0 writes again to show that the job is alive.
    fn renew(&self) -> Result<Head, Error> {
        if self.process != 0 {
            return Ok(self.read_own_head()?.0);
        }
        self.change_head(|_| ())?;
        Ok(locked(&self.head).0.clone())
    }

    fn store_small_files(&self) -> Result<(), Error> {
        local::store_small_files(&self.bucket, &self.folder, &mut locked(&self.small_files))
    }

    /// Moves the files that this process has written for a checkpoint into the store.
    pub(super) fn upload(&self, number: u64) -> Result<(), Error> {
        self.store_small_files()?;
        let partial = self.folder.partial(number, self.generation);
        let name = Published { number, generation: self.generation }.name();
        for entry in fs::read_dir(&partial).map_err(self.folder.failed())? {
            let entry = entry.map_err(self.folder.failed())?;
            self.bucket
                .upload(&entry.path(), &format!("{CHECKPOINTS}/{name}/{}", entry.file_name().display()))?;
        }
        self.folder.discard_partial();
        Ok(())
    }

    /// Makes a checkpoint whose key files are in the store the newest, and deletes all others but the `previous`.
    pub(super) fn publish(
        &self,
        number: u64,
        manifest: &Manifest,
        previous: Option<u64>,
    ) -> Result<(), Error> {
        let partial = self.folder.partial(number, self.generation);
        fs::create_dir_all(&partial).and_then(|()| manifest.write(&partial)).map_err(self.folder.failed())?;
        self.upload(number)?;
        self.change_head(|head| {
            head.checkpoints.retain(|older| Some(older.number) == previous);
            head.checkpoints.insert(0, Published { number, generation: self.generation });
        })?;
        let kept =
            Vec::from_iter(locked(&self.head).0.checkpoints.iter().map(|checkpoint| checkpoint.name()));
        for name in self.bucket.list(CHECKPOINTS)? {
            // Another job may have taken over by now, and all that it writes has higher numbers.
            let is_older = name
                .split('-')
                .next()
                .and_then(|digits| digits.parse().ok())
                .is_some_and(|own: u64| own <= number);
            if is_older && !kept.iter().any(|kept| name.starts_with(kept)) {
                self.bucket.delete(&format!("{CHECKPOINTS}/{name}"))?;
            }
        }
        Ok(())
    }

    /// Notes that the job has ended cleanly. Only process 0 calls this.
    pub(crate) fn release(&self) -> Result<(), Error> {
        self.store_small_files()?;
        self.change_head(|head| {
            head.is_held = false;
            head.is_running = false;
        })
    }
}
