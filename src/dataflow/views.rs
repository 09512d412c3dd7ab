//! Standing queries in differential dataflow.
//!
//! ```text
//! cells ── reduce to a pool ──────────┐
//! means ── reduce to totals ──────────┤
//! ranks ── reduce to the top entries ─┴─ join ── reduce to rows ──┐
//! queries ────────────────────────────────┘                       ├── the result stores
//! rows of single keys ────────────────────────────────────────────┘
//! ```

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::difference::{IsZero, Semigroup};
use differential_dataflow::{AsCollection, VecCollection};
use kernelflow_operators::views::Pool;
use serde::{Deserialize, Serialize};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Operator as _;
use timely::dataflow::operators::vec::Map;

use crate::engine::StageTable;
use crate::query::{
    CellSums, GroupSummary, Pacer, PlanCache, QueryId, QueryManager, ResultItem, Updates, add_up,
    group_answer, top_entries,
};

/// One worker's updates, as `(epoch, updates)`. Each branch of the dataflow takes its own field of them.
pub(super) type SharedUpdates = (u64, Rc<RefCell<Updates>>);

/// What is known of each group of each query across keys.
type GroupSummaries<'scope> = VecCollection<'scope, u64, (QueryId, (Arc<str>, GroupSummary))>;

/// An item with its epoch and its difference.
type ResultUpdate = ((QueryId, ResultItem), u64, isize);

/// A pool's sums as a difference, so that differential adds them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct PoolDelta(CellSums);

impl IsZero for PoolDelta {
    fn is_zero(&self) -> bool {
        self.0.is_empty()
    }
}

impl Semigroup for PoolDelta {
    fn plus_equals(&mut self, other: &Self) {
        self.0.add(&other.0);
    }
}

/// The collection that one `field` of the updates describes.
fn collection<'scope, D: Clone + 'static, T: 'static, R: Clone + 'static>(
    updates: &StreamVec<'scope, u64, SharedUpdates>,
    field: fn(&mut Updates) -> &mut Vec<(D, T)>,
    difference: fn(T) -> R,
) -> VecCollection<'scope, u64, D, R> {
    let take = move |(epoch, updates): SharedUpdates| {
        let updates = std::mem::take(field(&mut updates.borrow_mut()));
        updates.into_iter().map(move |(data, diff)| (data, epoch, difference(diff)))
    };
    updates.clone().flat_map(take).as_collection()
}

fn pools<'scope>(
    updates: &StreamVec<'scope, u64, SharedUpdates>,
    pacer: Arc<Pacer>,
) -> GroupSummaries<'scope> {
    collection(updates, |updates| &mut updates.cells, PoolDelta)
        .reduce(move |key, input, output| {
            let _timer = pacer.time(key.query);
            let ((), PoolDelta(cells)) = &input[0];
            let pool = Pool::new(&key.lattice, cells.iter());
            output.push((GroupSummary::Pool(Arc::new((key.lattice.clone(), pool))), 1isize));
        })
        .map(|(key, summary)| (key.query, (key.group, summary)))
}

fn rankings<'scope>(
    updates: &StreamVec<'scope, u64, SharedUpdates>,
    pacer: Arc<Pacer>,
) -> GroupSummaries<'scope> {
    collection(updates, |updates| &mut updates.ranks, |diff| diff)
        .reduce(move |partition, entries, output| {
            let _timer = pacer.time(partition.query);
            for entry in top_entries(partition, entries) {
                output.push((entry, 1isize));
            }
        })
        .map(|(partition, entry)| (partition.query, (partition.group, GroupSummary::Ranked(entry))))
}

fn totals<'scope>(
    updates: &StreamVec<'scope, u64, SharedUpdates>,
    pacer: Arc<Pacer>,
) -> GroupSummaries<'scope> {
    collection(updates, |updates| &mut updates.totals, |sums| sums)
        .reduce(move |(query, _), sums, output| {
            let _timer = pacer.time(*query);
            let totals = add_up(sums.iter().map(|(place, sums)| (*place, sums)));
            output.push((GroupSummary::Totals(totals.into()), 1isize));
        })
        .map(|((query, group), summary)| (query, (group, summary)))
}

/// The queries and their answers.
pub(super) fn result_items<'scope>(
    updates: &StreamVec<'scope, u64, SharedUpdates>,
    stages: StageTable,
    pacer: &Arc<Pacer>,
) -> VecCollection<'scope, u64, (QueryId, ResultItem)> {
    let summaries = pools(updates, Arc::clone(pacer))
        .concat(rankings(updates, Arc::clone(pacer)))
        .concat(totals(updates, Arc::clone(pacer)));
    let pacer = Arc::clone(pacer);
    let queries = collection(updates, |updates| &mut updates.queries, |diff| diff);
    let mut plans = PlanCache::new(stages);
    let group_answers = summaries
        .join_map(queries, |id, (group, summary), query| {
            ((*id, Arc::clone(group)), (summary.clone(), query.clone()))
        })
        .reduce(move |(id, group), input, output| {
            let _timer = pacer.time(*id);
            // Every summary of a group is paired with the same query.
            let ((_, query), _) = input[0];
            let summaries = input.iter().map(|((summary, _), _)| summary);
            for item in group_answer(query, &mut plans, group, summaries) {
                output.push((item, 1isize));
            }
        })
        .map(|((id, _), item)| (id, item));
    group_answers.concat(collection(updates, |updates| &mut updates.items, |diff| diff))
}

/// Sends every update to each of the `receivers`: the workers that pass whole epochs to their process's `manager`.
/// The stream that it returns is empty, and serves a probe.
pub(super) fn deliver<'scope>(
    items: VecCollection<'scope, u64, (QueryId, ResultItem)>,
    receivers: Arc<[usize]>,
    manager: Option<Arc<QueryManager>>,
) -> StreamVec<'scope, u64, ()> {
    let copies = items.inner.flat_map(move |update| {
        let receivers = Arc::clone(&receivers);
        std::iter::repeat_n(update, receivers.len())
            .enumerate()
            .map(move |(index, update)| (receivers[index], update))
    });
    let exchange = Exchange::new(|(receiver, _): &(usize, ResultUpdate)| *receiver as u64);
    copies.unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(exchange, "Deliver", |_, _| {
        let mut open_epochs = BTreeMap::<u64, Vec<_>>::new();
        let mut applied_frontier = 0;
        move |(input, frontier), _| {
            input.for_each(|_, updates| {
                for (_, (item, epoch, diff)) in updates.drain(..) {
                    open_epochs.entry(epoch).or_default().push((item, diff));
                }
            });
            let frontier = frontier.frontier().first().copied().unwrap_or(u64::MAX);
            if let Some(manager) = &manager
                && frontier > applied_frontier
            {
                applied_frontier = frontier;
                manager.apply_epochs(open_epochs.extract_if(..frontier, |_, _| true), frontier);
            }
        }
    })
}
