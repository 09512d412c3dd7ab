//! `kernelflow state`: what a folder's newest checkpoint holds.

use std::io::{self, Write};
use std::path::PathBuf;

use indicatif::DecimalBytes;

use crate::console::Console;
use crate::error::Error;
use crate::input::Input;
use crate::state::{Checkpoint, Folder, Identity};

/// Check and describe the newest checkpoint in a state folder
#[derive(clap::Args)]
pub(super) struct StateOptions {
    /// The folder that was given to --state
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl StateOptions {
    pub(super) fn describe(&self) -> Result<(), Error> {
        let folder = Folder::new(&self.folder);
        let (newest, damage) = folder.newest()?;
        damage.iter().for_each(|damage| Console::silent().warn(damage));
        let Checkpoint { number, manifest, .. } =
            newest.ok_or_else(|| folder.refusal("it holds no checkpoint"))?;
        let (keys, bytes) =
            manifest.key_files.iter().fold((0, 0), |sums, file| (sums.0 + file.keys, sums.1 + file.bytes));
        let when = if manifest.finished { "at the end of the input" } else { "before the end of the input" };
        let mut lines = vec![
            ("checkpoint", format!("{number}, intact, taken {when}")),
            ("written", format!("{} by kernelflow {}", manifest.written, manifest.version)),
            ("keys", format!("{keys}, in {}", DecimalBytes(bytes))),
            ("workers", (manifest.key_files.len() / manifest.operators.len()).to_string()),
            ("processes", manifest.processes.to_string()),
        ];
        for (Identity { name, estimator, flags }, summary) in
            manifest.operators.iter().zip(&manifest.summaries)
        {
            let name = if *name == estimator.0 { String::new() } else { format!("{name}: ") };
            lines.extend([("job", format!("{name}{}{flags}", estimator.0)), ("last run", summary.counts())]);
        }
        lines.extend(
            manifest.sources.iter().map(|source| ("values", source.choice.schema().values.join(", "))),
        );
        lines.extend(manifest.sources.iter().flat_map(|source| &source.inputs).map(
            |Input { place, position, bookmark, .. }| {
                let progress = match position {
                    Some(position) if position.ended => {
                        format!("read to its end, line {}", position.done.line - 1)
                    }
                    Some(position) => format!("read up to line {}", position.done.line - 1),
                    None if place.is_pipe() => {
                        bookmark.as_ref().map_or("a stream".to_owned(), |at| at.to_string())
                    }
                    None => "not read".to_owned(),
                };
                ("input", format!("{}: {progress}", place.name))
            },
        ));
        lines.extend(
            manifest
                .outputs
                .iter()
                .map(|mark| ("output", format!("{}: {} bytes", mark.place.name, mark.length))),
        );
        let mut out = io::stdout().lock();
        lines
            .iter()
            .try_for_each(|(name, text)| writeln!(out, "{name:<11} {text}"))
            .map_err(Error::io("standard output"))
    }
}
