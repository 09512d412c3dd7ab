//! The objects under one prefix. Each call blocks, and is tried again through an outage.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::multipart::MultipartStore;
use object_store::path::Path as Location;
use object_store::{Error as StoreError, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, UpdateVersion};
use tokio::runtime::Runtime;

use super::StoreAddress;
use super::transport::Transport;
use crate::console::Console;
use crate::error::Error;
use crate::locking::locked;
use crate::remote::{RemoteError, RetryPolicy};
use crate::supervisor::sleep;

/// A large file travels in pieces of this size. S3 takes 10,000 for one object.
pub(super) const PIECE_BYTES: u64 = 32 << 20;
/// How long a store may be out of reach before a job has begun.
const START_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Bucket {
    pub(super) address: StoreAddress,
    client: AmazonS3,
    runtime: Runtime,
    retry: Mutex<RetryPolicy>,
    /// Whether the job has begun, after which it outlasts any failure of the store.
    is_in_use: AtomicBool,
}

/// The outcome of a request for an object that may not exist.
fn if_found<T>(outcome: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    match outcome {
        Err(StoreError::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// An error in one line: what the server says of it if that has answered, or else its deepest cause.
fn describe(error: &StoreError) -> String {
    let text = error.to_string();
    let element = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    match element("Code").zip(element("Message")) {
        Some((code, message)) => format!("{message} ({code})"),
        None => {
            let causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
            let deepest = causes.last().map_or(text, ToString::to_string);
            deepest.lines().next().unwrap_or_default().to_owned()
        }
    }
}

impl Bucket {
    pub(super) fn open(address: StoreAddress, console: &Console) -> Result<Self, Error> {
        let client = AmazonS3Builder::from_env()
            .with_bucket_name(&address.bucket)
            .with_http_connector(Transport::default())
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            .build()
            .map_err(|error| Error::Refused(format!("{address}: {error}")))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        Ok(Self {
            client,
            runtime: runtime.map_err(Error::io(&address))?,
            retry: Mutex::new(RetryPolicy::new(console.health().link(&address), console.clone())),
            is_in_use: AtomicBool::new(false),
            address,
        })
    }

    /// From now on every request is tried until it works.
    pub(super) fn begin_use(&self) {
        self.is_in_use.store(true, Relaxed);
    }

    /// Runs some small `requests`. If they hang, health says so long before they time out.
    pub(super) fn watched<T>(&self, requests: impl FnOnce() -> T) -> T {
        let link = locked(&self.retry).link.clone();
        link.set_unanswered(1);
        let outcome = requests();
        link.set_unanswered(0);
        outcome
    }

    fn location(&self, name: &str) -> Location {
        self.address.prefix.parts().chain(name.split('/').map(Into::into)).collect()
    }

    fn call<T>(&self, request: impl AsyncFn() -> Result<T, StoreError>) -> Result<T, Error> {
        loop {
            let began = Instant::now();
            let outcome = self.runtime.block_on(request());
            let mut retry = locked(&self.retry);
            let error = match outcome {
                Ok(value) => {
                    retry.on_success();
                    return Ok(value);
                }
                Err(error) => error,
            };
            let problem = format!("{}: {}", self.address, describe(&error));
            if !self.is_in_use.load(Relaxed) {
                if !matches!(error, StoreError::Generic { .. }) {
                    return Err(Error::Refused(problem));
                }
                if retry.outage() >= START_TIMEOUT {
                    return Err(Error::Peer(problem));
                }
            }
            let pause = retry.on_failure(RemoteError::Outage(describe(&error))).map_err(Error::Peer)?;
            retry.date_outage(began);
            drop(retry);
            sleep(pause)?;
        }
    }

    /// A small object, and its version.
    pub(super) fn get(&self, name: &str) -> Result<Option<(Bytes, UpdateVersion)>, Error> {
        self.call(async || {
            let Some(found) = if_found(self.client.get(&self.location(name)).await)? else { return Ok(None) };
            let version = UpdateVersion { e_tag: found.meta.e_tag.clone(), version: None };
            Ok(Some((found.bytes().await?, version)))
        })
    }

    pub(super) fn put(&self, name: &str, bytes: Bytes) -> Result<(), Error> {
        self.call(async || self.client.put(&self.location(name), bytes.clone().into()).await.map(drop))
    }

    /// Writes an object only if it has the `expected` version or, without one, does not exist. Returns the new version.
    /// The condition also fails if an attempt has worked and its reply was lost.
    pub(super) fn put_if(
        &self,
        name: &str,
        bytes: Bytes,
        expected: Option<&UpdateVersion>,
    ) -> Result<Option<UpdateVersion>, Error> {
        let mode = expected.cloned().map_or(PutMode::Create, PutMode::Update);
        self.call(async || {
            match self.client.put_opts(&self.location(name), bytes.clone().into(), mode.clone().into()).await
            {
                Ok(written) => Ok(Some(written.into())),
                Err(StoreError::Precondition { .. } | StoreError::AlreadyExists { .. }) => Ok(None),
                Err(error) => Err(error),
            }
        })
    }

    pub(super) fn delete(&self, name: &str) -> Result<(), Error> {
        self.call(async || if_found(self.client.delete(&self.location(name)).await).map(drop))
    }

    /// The names of the objects in a `folder`, at any depth, relative to that folder.
    pub(super) fn list(&self, folder: &str) -> Result<Vec<String>, Error> {
        let location = self.location(folder);
        let objects: Vec<_> = self.call(async || self.client.list(Some(&location)).try_collect().await)?;
        let name = |whole: &Location| Some(whole.prefix_match(&location)?.collect::<Location>().to_string());
        Ok(objects.iter().filter_map(|object| name(&object.location)).collect())
    }

    pub(super) fn upload(&self, path: &Path, name: &str) -> Result<(), Error> {
        while !self.try_upload(path, name)? {}
        Ok(())
    }

    /// Tells whether the object is whole. A store may forget an upload in pieces, and a second attempt to complete one
    /// finds it gone.
    fn try_upload(&self, path: &Path, name: &str) -> Result<bool, Error> {
        let file = File::open(path).map_err(Error::io(path.display()))?;
        let next_piece = || {
            let mut piece = Vec::new();
            (&file).take(PIECE_BYTES).read_to_end(&mut piece).map_err(Error::io(path.display()))?;
            Ok::<_, Error>(Bytes::from(piece))
        };
        let mut piece = next_piece()?;
        if (piece.len() as u64) < PIECE_BYTES {
            return self.put(name, piece).map(|()| true);
        }
        let location = self.location(name);
        let id = self.call(async || self.client.create_multipart(&location).await)?;
        let mut parts = Vec::new();
        while !piece.is_empty() {
            let put = async || {
                if_found(self.client.put_part(&location, &id, parts.len(), piece.clone().into()).await)
            };
            let Some(part) = self.call(put)? else { return Ok(false) };
            parts.push(part);
            piece = next_piece()?;
        }
        let complete = async || if_found(self.client.complete_multipart(&location, &id, parts.clone()).await);
        Ok(self.call(complete)?.is_some())
    }

    /// Copies an object into a file. One that does not exist leaves the file empty, which no checksum takes for whole.
    pub(super) fn download(&self, name: &str, path: &Path) -> Result<(), Error> {
        let location = self.location(name);
        let mut file = File::create(path).map_err(Error::io(path.display()))?;
        let size =
            self.call(async || if_found(self.client.head(&location).await))?.map_or(0, |object| object.size);
        for start in (0..size).step_by(PIECE_BYTES as usize) {
            let range = start..size.min(start + PIECE_BYTES);
            let piece =
                self.call(async || if_found(self.client.get_range(&location, range.clone()).await))?;
            file.write_all(&piece.unwrap_or_default()).map_err(Error::io(path.display()))?;
        }
        Ok(())
    }
}
