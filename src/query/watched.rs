//! One query on one worker: what it has said of each key, so that it can take that back.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use kernelflow_operators::views::Lattice;

use super::pooling::Pooling;
use super::sheet::Row;
use super::summary::{Heat, Mark};
use super::updates::{Id, Notice, Updates};
use super::view::{Ask, View};
use crate::engine::{KeyView, Shard, Touched};

pub(super) struct Watched {
    id: Id,
    pub(super) view: View,
    said: Said,
}

enum Said {
    Rows(HashMap<Box<str>, Vec<Row>>),
    Marks(HashMap<Box<str>, (Heat, Mark)>, Vec<f64>),
    /// The windows themselves are the record of what has been added.
    Cells(Pooling),
}

/// Puts `new` in the place of a key's entry, and returns the old one.
fn replace<T>(said: &mut HashMap<Box<str>, T>, name: &str, new: Option<T>) -> Option<T> {
    match (said.get_mut(name), new) {
        (Some(old), Some(new)) => Some(std::mem::replace(old, new)),
        (None, Some(new)) => said.insert(name.into(), new),
        (_, None) => said.remove(name),
    }
}

impl Watched {
    /// Answers from the windows as they stand.
    pub(super) fn start(id: Id, view: View, shard: &mut Shard, updates: &mut Updates) -> Self {
        let said = match view.ask {
            _ if view.pooled => Said::Cells(Pooling::new(&view)),
            Ask::Anomalies(_) | Ask::Outliers(_) => Said::Marks(HashMap::default(), Vec::new()),
            _ => Said::Rows(HashMap::default()),
        };
        let mut watched = Self { id, view, said };
        match watched.view.key.clone() {
            Some(name) => watched.restate(&name, shard.view(&name).as_mut(), updates),
            None if watched.view.pooled => watched.pour(shard, 1.0, |_| true, updates),
            None => shard.view_each(|mut key| watched.restate(key.name, Some(&mut key), updates)),
        }
        watched
    }

    pub(super) fn is_across_keys(&self) -> bool {
        !matches!(self.said, Said::Rows(_))
    }

    /// Takes back all that differential holds for it.
    pub(super) fn stop(mut self, shard: &mut Shard, updates: &mut Updates) {
        self.pour(shard, -1.0, |_| true, updates);
        if let Said::Marks(marks, _) = self.said {
            updates.marks.extend(marks.into_values().map(|mark| (mark, -1)));
        }
    }

    pub(super) fn refine(
        &mut self,
        lattices: Vec<(Arc<str>, Lattice)>,
        shard: &mut Shard,
        updates: &mut Updates,
    ) {
        let groups = HashSet::from_iter(lattices.iter().map(|(group, _)| Arc::clone(group)));
        self.pour(shard, -1.0, |group| groups.contains(group), updates);
        if let Said::Cells(pooling) = &mut self.said {
            pooling.refine(lattices);
        }
        self.pour(shard, 1.0, |group| groups.contains(group), updates);
    }

    /// Adds the windows of the `chosen` groups to their pools, or takes them away if `sign` is -1.
    fn pour(&mut self, shard: &mut Shard, sign: f64, chosen: impl Fn(&str) -> bool, updates: &mut Updates) {
        let Self { id, view, said: Said::Cells(pooling) } = self else { return };
        shard.view_each(|key| {
            if let Some(group) =
                Some(view.group(key.tags()).unwrap_or_default()).filter(|group| chosen(group))
            {
                pooling.add_window(view, group, key.window, sign);
            }
        });
        pooling.hand_on(*id, updates);
    }

    /// Follows a key of `dimensions` values that has changed or, without a view of it, has gone.
    /// [`hand_on`](Self::hand_on) follows the last.
    pub(super) fn follow(
        &mut self,
        touched: &Touched<'_>,
        dimensions: usize,
        key: Option<&mut KeyView<'_>>,
        updates: &mut Updates,
    ) {
        let Self { view, said: Said::Cells(pooling), .. } = self else {
            return self.restate(touched.name, key, updates);
        };
        let before = view.group(touched.tags).unwrap_or_default();
        pooling.add(view, before, touched.records.chunks(dimensions + 1));
        if let Some((now, key)) =
            key.and_then(|key| Some((view.group(key.tags())?, key))).filter(|(now, _)| *now != before)
        {
            pooling.add_window(view, before, key.window, -1.0);
            pooling.add_window(view, now, key.window, 1.0);
        }
    }

    pub(super) fn hand_on(&mut self, updates: &mut Updates) {
        if let Said::Cells(pooling) = &mut self.said {
            pooling.hand_on(self.id, updates);
        }
    }

    fn restate(&mut self, name: &str, key: Option<&mut KeyView<'_>>, updates: &mut Updates) {
        let Self { id, view, said } = self;
        match said {
            Said::Rows(said) => {
                let new = key.map(|key| view.rows(key)).unwrap_or_default();
                let old = said.get(name).map_or(&[][..], Vec::as_slice);
                for (rows, others, diff) in [(old, &new[..], -1), (&new[..], old, 1)] {
                    let changed =
                        rows.iter().enumerate().filter(|&(index, row)| others.get(index) != Some(row));
                    updates.notices.extend(changed.map(|(_, row)| ((*id, Notice::Row(row.clone())), diff)));
                }
                replace(said, name, Some(new).filter(|rows| !rows.is_empty()));
            }
            Said::Marks(said, buffer) => {
                let new = key.and_then(|key| view.mark(*id, key, buffer));
                if said.get(name) != new.as_ref() {
                    updates.marks.extend(new.clone().map(|mark| (mark, 1)));
                    updates.marks.extend(replace(said, name, new).map(|mark| (mark, -1)));
                }
            }
            Said::Cells(_) => {}
        }
    }
}
