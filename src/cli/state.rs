//! `kernelflow state`: what a folder's newest checkpoint holds.

use std::io::{self, Write};
use std::path::PathBuf;

use indicatif::DecimalBytes;

use super::export::ExportOptions;
use crate::SettingError;
use crate::console::Console;
use crate::error::Error;
use crate::input::SavedInput;
use crate::job::{EstimatorEntry, upgrade};
use crate::state::{Checkpoint, Folder, LogLosses, SavedOperator, StateView};

/// Check and describe the newest checkpoint in a state folder, or export its windows
#[derive(clap::Args)]
pub(super) struct StateOptions {
    /// The folder or the s3:// address that was given to --state
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Let the job go on without the records that its logs have lost
    #[arg(long, conflicts_with = "export")]
    accept_loss: bool,
    #[command(flatten)]
    export: ExportOptions,
}

impl StateOptions {
    pub(super) fn run(&self, entries: &[EstimatorEntry]) -> Result<(), Error> {
        let view = StateView::of(&self.folder)?;
        if self.accept_loss && view.path() != self.folder {
            let problem = "a store has no logs; name the local folder that the job's refusal names";
            return Err(SettingError::new("accept-loss", self.folder.display(), problem).into());
        }
        let folder = Folder::new(view.path());
        let console = Console::warnings_only();
        let _lock = if self.accept_loss && folder.has_checkpoint() { Some(folder.lock()?) } else { None };
        let (newest, damage) = folder.newest()?;
        for damage in damage {
            console.warn(damage);
        }
        let mut checkpoint =
            newest.ok_or_else(|| Folder::new(&self.folder).refusal("it holds no checkpoint"))?;
        if self.accept_loss
            && let Some(accepted) = LogLosses::find(&folder, &checkpoint)?.accept()?
        {
            console.warn(accepted);
        }
        let verdict = LogLosses::report(&folder, &checkpoint, &console);
        if let Some(path) = &self.export.export {
            // The saved windows are whole, whatever came after them.
            if let Err(loss) = verdict {
                console.warn(loss);
            }
            return self.export.write(path, checkpoint, entries, folder.is_running());
        }
        upgrade(&mut checkpoint, entries);
        let mut out = io::stdout().lock();
        for (label, text) in describe(&checkpoint) {
            writeln!(out, "{label:<11} {text}").map_err(Error::io("standard output"))?;
        }
        verdict
    }
}

/// The lines that describe a checkpoint, each after its label.
fn describe(Checkpoint { number, format, manifest, .. }: &Checkpoint) -> Vec<(&'static str, String)> {
    let keys: u64 = manifest.key_files.iter().map(|file| file.keys).sum();
    let when = if manifest.finished { "at the end of the input" } else { "before the end of the input" };
    let mut lines = vec![
        ("checkpoint", format!("{number}, intact, taken {when}")),
        ("written", format!("{} by kernelflow {}", manifest.written, manifest.version)),
        ("format", format.to_string()),
        ("keys", format!("{keys}, in {}", DecimalBytes(manifest.key_bytes()))),
        ("workers", (manifest.key_files.len() / manifest.operators.len()).to_string()),
        ("processes", manifest.processes.to_string()),
    ];
    for (SavedOperator { name, flags, description, .. }, summary) in
        manifest.operators.iter().zip(&manifest.summaries)
    {
        let estimator = &description.estimator;
        let name = if name == estimator { String::new() } else { format!("{name}: ") };
        lines.push(("job", format!("{name}{estimator}{flags}")));
        lines.push(("resolved", description.options.to_string()));
        lines.push(("last run", summary.counts()));
    }
    for source in &manifest.sources {
        lines.push(("values", source.columns.schema().values.join(", ")));
    }
    for input in manifest.inputs() {
        lines.push(("input", format!("{}: {}", input.place.name, progress(input))));
    }
    for mark in &manifest.outputs {
        lines.push(("output", format!("{}: {} bytes", mark.place.name, mark.length)));
    }
    lines
}

fn progress(SavedInput { place, position, bookmark, .. }: &SavedInput) -> String {
    match position {
        Some(position) if position.ended => format!("read to its end, line {}", position.done.line - 1),
        Some(position) => format!("read up to line {}", position.done.line - 1),
        None if place.is_pipe() => bookmark.as_ref().map_or("a stream".to_owned(), ToString::to_string),
        None => "not read".to_owned(),
    }
}
