//! The one object that says which checkpoints count and whose they are. It changes only by conditional writes.
//!
//! It is JSON, so the names of these fields are in users' buckets.

use bytes::Bytes;
use object_store::UpdateVersion;
use serde::{Deserialize, Serialize};

use super::bucket::Bucket;
use crate::error::Error;

const NAME: &str = "head.json";
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    format: u32,
    /// The start of a job that may publish.
    pub(super) generation: u64,
    /// The number of writes so far. It makes each version differ from all others, and shows that the job is alive.
    pub(super) revision: u64,
    /// Whether that job has yet to end cleanly.
    pub(super) is_held: bool,
    /// Whether outputs and logs may hold what no checkpoint covers.
    pub(super) is_running: bool,
    /// The newest comes first.
    pub(super) checkpoints: Vec<Published>,
    /// One for each process of the last job that got as far as to take records.
    pub(super) members: Vec<Member>,
}

/// A checkpoint, and the start of a job that wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Published {
    pub(super) number: u64,
    pub(super) generation: u64,
}

/// A process of the job.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Member {
    /// The identity of its local folder.
    pub(super) folder: u64,
    pub(super) has_log: bool,
}

impl Published {
    /// The name of the folder that has the checkpoint's objects.
    pub(super) fn name(self) -> String {
        format!("{:08}-{:016x}", self.number, self.generation)
    }
}

impl Head {
    /// The head and its version. A new state has an empty head, with no version.
    pub(super) fn read(bucket: &Bucket) -> Result<(Self, Option<UpdateVersion>), Error> {
        let Some((bytes, version)) = bucket.get(NAME)? else { return Ok((Self::default(), None)) };
        let refuse = |problem: String| Error::Refused(format!("{}: {NAME} {problem}", bucket.address));
        let head: Self =
            serde_json::from_slice(&bytes).map_err(|error| refuse(format!("is damaged: {error}")))?;
        if head.format > FORMAT {
            return Err(refuse("was written by a later version of kernelflow".into()));
        }
        Ok((head, Some(version)))
    }

    /// Writes this as the next revision, if the store still has the `expected` version. Returns the new version.
    pub(super) fn write(
        &mut self,
        bucket: &Bucket,
        expected: Option<&UpdateVersion>,
    ) -> Result<Option<UpdateVersion>, Error> {
        self.format = FORMAT;
        self.revision += 1;
        bucket.put_if(NAME, self.bytes(), expected)
    }

    /// Fails unless the store, which holds this head, refuses to write it again under conditions that are false.
    pub(super) fn check_conditions(&self, bucket: &Bucket) -> Result<(), Error> {
        let other = UpdateVersion { e_tag: Some(format!("\"{:032x}\"", self.generation)), version: None };
        for expected in [None, Some(&other)] {
            if bucket.put_if(NAME, self.bytes(), expected)?.is_some() {
                return Err(Error::Refused(format!(
                    "{}: the store ignores If-Match or If-None-Match, so two jobs could overwrite each other",
                    bucket.address
                )));
            }
        }
        Ok(())
    }

    fn bytes(&self) -> Bytes {
        serde_json::to_vec(self).expect("a head is plain data").into()
    }
}
