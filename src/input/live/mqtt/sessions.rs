//! The files by which a state folder remembers its sessions at brokers.
//!
//! A broker tells a client only whether it has the client's session. Whether it should have had one is known
//! from these files. Each has two lines, the client id and the URL, and is written when a subscription is granted.

use std::path::{Path, PathBuf};
use std::{fs, io};

use xxhash_rust::xxh3::xxh3_64;

use super::Subscription;
use crate::console::Console;
use crate::durable;
use crate::input::live::log::LogIdentity;
use crate::remote::Url;

const PREFIX: &str = "session-";

/// The file for one client id at one broker, which may not exist yet.
pub(super) struct SessionFile {
    pub(super) path: PathBuf,
    client_id: String,
    url: String,
}

impl SessionFile {
    pub(super) fn new(folder: &Path, url: &Url, client_id: String) -> Self {
        let hash = xxh3_64(format!("{}/{client_id}", url.hosts).as_bytes());
        Self { path: folder.join(format!("{PREFIX}{hash:016x}")), client_id, url: url.to_string() }
    }

    pub(super) fn write(&self) -> io::Result<()> {
        durable::replace(&self.path, format!("{}\n{}\n", self.client_id, self.url).as_bytes())
    }
}

/// Compares the sessions of earlier runs with the present `subscriptions`. Warns, once, of each that is left behind.
pub(in crate::input::live) fn review_sessions<'a>(
    log: &LogIdentity,
    subscriptions: impl Iterator<Item = &'a Subscription>,
    console: &Console,
) -> io::Result<()> {
    let present = Vec::from_iter(subscriptions.map(|subscription| subscription.session_file(log)));
    for entry in Vec::from_iter(fs::read_dir(&log.folder)?) {
        let entry = entry?;
        let path = entry.path();
        let is_session =
            entry.file_name().to_string_lossy().starts_with(PREFIX) && path.extension().is_none();
        if !is_session || present.iter().any(|file| file.path == path) {
            continue;
        }
        let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
        let Some((client_id, url)) = text.trim_end().split_once('\n') else { continue };
        if let Some(file) = present.iter().find(|file| file.client_id == client_id) {
            // The broker has a new name or address, and should still have the session.
            fs::rename(&path, &file.path)?;
        } else {
            console.warn(format_args!(
                "an earlier run read {url} with the client id {client_id}, and this one does not; the broker keeps \
                 messages for that session until a client with that id connects with a clean start"
            ));
            fs::remove_file(&path)?;
        }
    }
    Ok(())
}
