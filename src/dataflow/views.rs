//! Standing queries in differential dataflow.
//!
//! ```text
//! cells ── reduce to a pool ──────┐
//! marks ── reduce to the leaders ─┴─ join ── reduce to rows ──┐
//! queries ────────────────────────────┘                       ├── the boards
//! rows of single keys ────────────────────────────────────────┘
//! ```

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::difference::{IsZero, Semigroup};
use differential_dataflow::{AsCollection, VecCollection};
use kernelflow_operators::views::{Pool, Sums};
use serde::{Deserialize, Serialize};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Operator as _;
use timely::dataflow::operators::vec::Map;

use crate::engine::Stage;
use crate::query::{Id, Notice, QueryManager, Summary, Updates, conclude, leaders};

/// With its epoch. Each branch of the dataflow takes its own part.
pub(super) type SharedUpdates = (u64, Rc<RefCell<Updates>>);

/// A cell's sums as a difference, so that differential adds them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Delta(Sums);

impl IsZero for Delta {
    fn is_zero(&self) -> bool {
        self.0.is_zero()
    }
}

impl Semigroup for Delta {
    fn plus_equals(&mut self, other: &Self) {
        self.0.add(&other.0);
    }
}

fn part<'scope, D: Clone + 'static, T: 'static, R: Clone + 'static>(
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

/// The queries and their answers.
pub(super) fn notices<'scope>(
    updates: &StreamVec<'scope, u64, SharedUpdates>,
    stages: Arc<[Stage]>,
) -> VecCollection<'scope, u64, (Id, Notice)> {
    let pools = part(updates, |updates| &mut updates.cells, Delta)
        .reduce(|(_, _, lattice), cells, output| {
            let pool = Pool::new(lattice, cells.iter().map(|(place, sums)| (*place, &sums.0)));
            output.push((Summary::Pool(Arc::new((lattice.clone(), pool))), 1isize));
        })
        .map(|((query, group, _), summary)| (query, (group, summary)));
    let rankings = part(updates, |updates| &mut updates.marks, |diff| diff)
        .reduce(|heat, marks, output| {
            output.extend(leaders(heat, marks).into_iter().map(|mark| (mark, 1isize)))
        })
        .map(|(heat, mark)| (heat.query, (heat.group, Summary::Leader(mark))));
    (pools.concat(rankings))
        .join_map(
            part(updates, |updates| &mut updates.queries, |diff| diff),
            |query, (group, summary), spec| {
                ((*query, Arc::clone(group)), (summary.clone(), Arc::clone(spec)))
            },
        )
        .reduce(move |(_, group), summaries, output| {
            let notices =
                conclude(&summaries[0].0.1, &stages, group, summaries.iter().map(|(pair, _)| &pair.0));
            output.extend(notices.into_iter().map(|notice| (notice, 1isize)));
        })
        .map(|((query, _), notice)| (query, notice))
        .concat(part(updates, |updates| &mut updates.notices, |diff| diff))
}

/// Sends every update to each of the workers that are `keepers`, which post whole epochs at their
/// process's `manager`. The stream that it returns is empty, and serves a probe.
pub(super) fn deliver<'scope>(
    notices: VecCollection<'scope, u64, (Id, Notice)>,
    keepers: Arc<[usize]>,
    manager: Option<Arc<QueryManager>>,
) -> StreamVec<'scope, u64, ()> {
    let copies = notices.inner.flat_map(move |update| {
        let keepers = Arc::clone(&keepers);
        std::iter::repeat_n(update, keepers.len())
            .enumerate()
            .map(move |(index, update)| (keepers[index], update))
    });
    let exchange = Exchange::new(|(keeper, _): &(usize, ((Id, Notice), u64, isize))| *keeper as u64);
    copies.unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(exchange, "Deliver", |_, _| {
        let (mut epochs, mut posted) = (BTreeMap::<u64, Vec<_>>::new(), 0);
        move |(input, frontier), _| {
            input.for_each(|_, updates| {
                for (_, (notice, epoch, diff)) in updates.drain(..) {
                    epochs.entry(epoch).or_default().push((notice, diff));
                }
            });
            let frontier = frontier.frontier().first().copied().unwrap_or(u64::MAX);
            if let Some(manager) =
                manager.as_ref().filter(|_| frontier > std::mem::replace(&mut posted, frontier))
            {
                manager.post(epochs.extract_if(..frontier, |_, _| true), frontier);
            }
        }
    })
}
