//! A frame runner's keys as a job's state folder, and the other way round.

use std::fs;
use std::path::Path;

use super::FrameRunner;
use crate::engine::{Description, Restoration, Reuse, SavedOptions};
use crate::error::Error;
use crate::flags::Flags;
use crate::job::{EstimatorEntry, upgrade};
use crate::output::RunSummary;
use crate::record::{FrameTypes, zone_name};
use crate::state::{Checkpoint, Folder, Manifest, Part, SavedOperator, SavedSource, save_shards};
use crate::{JobError, OnChange, SettingError};

/// The copy of the list of holidays in a folder that a runner has written.
const HOLIDAYS_FILE: &str = "holidays.txt";

/// A folder's newest checkpoint, and the index in it of the operator with this `name`, or of the only one.
fn find(folder: &Folder, name: Option<&str>) -> Result<(Checkpoint, usize), Error> {
    let checkpoint = folder.newest()?.0.ok_or_else(|| folder.refusal("it holds no checkpoint"))?;
    let index = checkpoint.manifest.choose_operator(name)?;
    Ok((checkpoint, index))
}

/// The estimator of an `operator` in a state folder, and the flags that it was given.
pub(crate) fn saved_flags(folder: &Path, operator: Option<&str>) -> Result<(String, Flags), Error> {
    let (mut checkpoint, index) = find(&Folder::new(folder), operator)?;
    let SavedOperator { flags, description, .. } = checkpoint.manifest.operators.swap_remove(index);
    Ok((description.estimator, flags))
}

impl FrameRunner {
    /// Writes its keys as a new state folder, from which a job with the same options resumes.
    pub fn write_state(&mut self, path: &Path) -> Result<(), JobError> {
        let (mut flags, name) = (self.plan.identity.flags.clone(), self.plan.identity.name.clone());
        let (request, holidays) = (self.input.request(), self.plan.options.holidays.clone());
        let session = self.session()?;
        let folder = Folder::new(path);
        if session.report.is_some() {
            return Err(folder.refusal("the table of a backtest cannot be kept in one").into());
        }
        let _lock = folder.lock()?;
        if folder.newest()?.0.is_some() {
            return Err(folder.refusal("it already holds a job's state; name a new one").into());
        }
        if let Some(zone) = session.source.options.timezone.as_ref() {
            flags.0.insert("timezone".into(), vec![zone_name(zone).unwrap_or("UTC".into())]);
        }
        if let Some(holidays) = holidays {
            let copy = std::path::absolute(path.join(HOLIDAYS_FILE)).map_err(folder.failed())?;
            fs::copy(holidays, &copy).map_err(folder.failed())?;
            flags.0.insert("holidays".into(), vec![copy.display().to_string()]);
        }
        let description = Description::of(&session.runner.operator);
        let source = SavedSource {
            name: "input".into(),
            number: 0,
            request,
            columns: session.source.columns.clone(),
            options: SavedOptions::of(&session.source.options.resolved()),
            format_1_columns: None,
            inputs: Vec::new(),
        };
        let base = Manifest {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            operators: vec![SavedOperator { name, source: 0, upstream: None, flags, description }],
            sources: vec![source],
            next_source: 1,
            summaries: vec![RunSummary::default()],
            ..Manifest::default()
        };
        let (number, generation) = (1, 0);
        let mut part = Part::default();
        let shards = std::slice::from_ref(&session.runner.shard);
        for (described, file) in
            save_shards(&folder.partial(number, generation), 0, shards).map_err(folder.failed())?
        {
            file.sync_all().map_err(folder.failed())?;
            part.key_files.push(described);
        }
        Ok(folder.publish(
            number,
            generation,
            &base.with(session.runner.epoch + 1, false, vec![part]),
            None,
        )?)
    }

    /// Takes the keys of an `operator`, or of the only one, from a folder's newest checkpoint. The folder is not changed.
    pub(crate) fn read_state(
        &mut self,
        path: &Path,
        operator: Option<&str>,
        entries: &[EstimatorEntry],
    ) -> Result<(), Error> {
        let folder = Folder::new(path);
        let (mut checkpoint, index) = find(&folder, operator)?;
        let format = upgrade(&mut checkpoint, entries).swap_remove(index);
        let format = format
            .ok_or_else(|| folder.refusal("its keys are in format 1, and their estimator is unknown"))?;
        let SavedOperator { source, description: saved, .. } = &checkpoint.manifest.operators[index];
        let source = &checkpoint.manifest.sources[*source];
        if source.columns.provisional {
            return Err(folder.refusal("its job has had no record yet"));
        }
        if folder.is_running() && source.has_log() {
            self.warnings.push("the records that came after the newest checkpoint are left out".into());
        }
        let columns = source.columns.clone().narrowed(&saved.values, saved.extra_values, &saved.texts);
        let mut session = self.resume(columns, source.options.get("timezone"), FrameTypes::default())?;
        let runner = &mut session.runner;
        let wanted = Description::of(&runner.operator);
        if saved.estimator != wanted.estimator || saved.version > wanted.version {
            return Err(folder.refusal(format!("it holds version {} of {}", saved.version, saved.estimator)));
        }
        let mut rebuilt = Vec::new();
        for change in saved.options.changes(&runner.operator.options) {
            let [then, now] = change.typed();
            match change.on_change {
                OnChange::Keep => {}
                OnChange::Rebuild => {
                    self.warnings.push(format!(
                        "it was saved with {then}, so for {now} it is rebuilt from its windows"
                    ));
                    rebuilt.push(change.name);
                }
                _ => {
                    return Err(SettingError::new(
                        "state",
                        path.display(),
                        format!("it was saved with {then}, not {now}"),
                    )
                    .into());
                }
            }
        }
        let reuse = if rebuilt.is_empty() { Reuse::Resume } else { Reuse::Rebuild(rebuilt) };
        let restoration = Restoration { format, saved: saved.clone(), reuse };
        checkpoint.read_slots(index, |_| true, |slot| runner.shard.load(slot, &restoration))?;
        runner.shard.finish_loading();
        runner.shard.take_silences(checkpoint.silences(index)?);
        runner.epoch = checkpoint.manifest.epoch;
        self.session = Some(session);
        Ok(())
    }
}
