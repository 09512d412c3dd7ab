//! Where a state is in an object store.

use std::fmt;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use crate::SettingError;
use crate::remote::Url;

/// `s3://BUCKET/PREFIX`.
#[derive(Clone, Debug)]
pub(crate) struct StoreAddress {
    pub(super) bucket: String,
    pub(super) prefix: object_store::path::Path,
}

impl StoreAddress {
    /// The address that a `--state` gives, or `None` if that is a folder.
    pub(crate) fn of(state: &Path) -> Result<Option<Self>, SettingError> {
        let Some(url) = Url::of(state) else { return Ok(None) };
        let text = state.to_string_lossy();
        let parse = || {
            let (_, rest) = text.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("s3"))?;
            let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
            let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
            if bucket.is_empty() || !bucket.bytes().all(is_allowed) || prefix.contains('?') {
                return None;
            }
            Some(Self { bucket: bucket.to_owned(), prefix: object_store::path::Path::parse(prefix).ok()? })
        };
        let allowed =
            "give a folder, or s3://BUCKET/PREFIX with its credentials and endpoint in AWS_ variables";
        parse().map(Some).ok_or_else(|| SettingError::new("state", url, allowed))
    }

    /// The name of the local folder of one of the processes that use this address.
    pub(crate) fn local_name(&self, process: usize) -> String {
        format!("{}-{:08x}-{process}", self.bucket, xxh3_64(self.prefix.as_ref().as_bytes()) as u32)
    }
}

impl fmt::Display for StoreAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.bucket, self.prefix)
    }
}
