//! Views across keys: what is known of a group, and the rows that follow from it.

use std::sync::Arc;

use kernelflow_operators::views::{self, Lattice, Pool};
use serde::{Deserialize, Serialize};

use super::sheet::Sheet;
use super::updates::{Advice, Id, Notice};
use super::view::{Ask, View};
use crate::engine::{KeyView, Stage};
use crate::record::slot_of_key;
use crate::{Capability, Cell, Clock, Status};

/// Scores are first ranked in so many heats, so that a change revisits only a share of the keys.
const HEATS: usize = 32;

/// The keys that are ranked together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Heat {
    pub(crate) query: Id,
    pub(crate) group: Arc<str>,
    number: usize,
    limit: usize,
}

/// A key's place in a ranking. The highest score sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// The complement of the score's bits. Scores are not negative.
    rank: u64,
    key: Arc<str>,
    /// The bits of its quantiles, while its score awaits those of its group.
    sketch: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Summary {
    Pool(Arc<(Lattice, Pool)>),
    Leader(Mark),
}

fn rank(score: f64) -> u64 {
    !(score.clamp(0.0, f64::MAX) + 0.0).to_bits()
}

/// How anomalous a key's newest record is: a monitor's own score, or else its surprise.
pub(super) fn score(key: &KeyView<'_>, buffer: &mut Vec<f64>) -> Option<f64> {
    if key.operator.has(Capability::AnomalyScore) {
        key.anomaly_score()
    } else {
        views::surprise(key.window, buffer)
    }
}

impl View {
    /// A key's entry in a ranking.
    pub(super) fn mark(&self, query: Id, key: &KeyView<'_>, buffer: &mut Vec<f64>) -> Option<(Heat, Mark)> {
        let (number, limit, rank, sketch) = match self.ask {
            Ask::Anomalies(limit) => {
                (slot_of_key(key.name) % HEATS, limit, rank(score(key, buffer)?), Vec::new())
            }
            Ask::Outliers(limit) => (0, limit, 0, views::sketch(key.window, &self.columns, buffer)?),
            _ => return None,
        };
        let heat = Heat { query, group: self.group(key.tags()).unwrap_or_default().into(), number, limit };
        Some((
            heat,
            Mark { rank, key: key.name.into(), sketch: sketch.into_iter().map(f64::to_bits).collect() },
        ))
    }
}

/// The best of a heat's `marks`, which are in order.
pub(crate) fn leaders(heat: &Heat, marks: &[(&Mark, isize)]) -> Vec<Mark> {
    if marks.first().is_none_or(|(mark, _)| mark.sketch.is_empty()) {
        return marks.iter().take(heat.limit).map(|&(mark, _)| mark.clone()).collect();
    }
    let numbers =
        Vec::from_iter(marks.iter().flat_map(|(mark, _)| &mark.sketch).copied().map(f64::from_bits));
    let distances = views::distances(&Vec::from_iter(numbers.chunks(marks[0].0.sketch.len())));
    let mut ranked =
        Vec::from_iter(distances.into_iter().map(rank).zip(marks.iter().map(|(mark, _)| &mark.key)));
    ranked.sort_unstable();
    let mark = |(rank, key): (u64, &Arc<str>)| Mark { rank, key: Arc::clone(key), sketch: Vec::new() };
    ranked.into_iter().take(heat.limit).map(mark).collect()
}

/// One group's answer to the query whose JSON is `spec`, from its `summaries` in order.
pub(crate) fn conclude<'a>(
    spec: &str,
    stages: &[Stage],
    group: &Arc<str>,
    summaries: impl Iterator<Item = &'a Summary>,
) -> Vec<Notice> {
    let view = View::parse(spec, stages).expect("only a query that fits the job has summaries");
    let mut sheet = Sheet::new(group, &[("group", view.tag.map(|_| &**group))], Clock::Positions, 0);
    let mut advice = None;
    for (place, summary) in summaries.enumerate() {
        match (summary, &view.ask) {
            (Summary::Leader(Mark { rank, key, .. }), &(Ask::Anomalies(limit) | Ask::Outliers(limit))) => {
                if place == limit {
                    break;
                }
                let name = if matches!(view.ask, Ask::Outliers(_)) { "distance" } else { "score" };
                sheet.cell("rank", &Cell::Integer(place as i64 + 1)).text("key", key);
                sheet.number(name, Some(f64::from_bits(!rank))).end(&Status::OK);
            }
            (Summary::Pool(pooled), ask) => {
                let (lattice, pool) = &**pooled;
                let (suits, better) = view.review(lattice, pool);
                advice =
                    better.map(|lattice| Advice { group: Arc::clone(group), lattice, is_urgent: !suits });
                match ask {
                    _ if !suits => {}
                    Ask::Curve(smoother, question) => question.write(
                        &smoother.curve(&smoother.fit_pool(pool)),
                        view.columns.len(),
                        |_| Vec::new(),
                        &mut sheet,
                    ),
                    Ask::Mixture(batch) => {
                        batch.fit_pool(pool).iter().for_each(|row| sheet.end_with(&batch.columns(), row))
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    sheet.rows.into_iter().map(Notice::Row).chain(advice.map(Notice::Advice)).collect()
}
