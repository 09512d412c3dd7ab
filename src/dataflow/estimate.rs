//! Puts an operator on a stream of a user's own timely dataflow.

use timely::container::CapacityContainerBuilder;
use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator as _;
use timely::dataflow::operators::vec::Map;

use super::keyed::keyed;
use super::parcel::Parcel;
use crate::engine::{Chain, Stage};
use crate::record::Signal;
use crate::{Operator, Record, Reject, Row};

/// Runs an [`Operator`] over a stream of records.
pub trait Estimate<'scope> {
    /// Exchanges the records by key, and returns the rows and the records that were refused.
    ///
    /// An epoch's rows appear once it is complete, on the workers that own their keys. Within
    /// an epoch, records count in the order of the workers that sent them, and then in the order
    /// sent. The rows that the end of the input releases have the epoch `u64::MAX`.
    ///
    /// ```
    /// use kernelflow::timely::dataflow::operators::{Inspect, ToStream};
    /// use kernelflow::{Clock, Density, Estimate, Operator, Record, Schema, Settings};
    ///
    /// let schema = Schema::new(["volts"], Clock::Positions);
    /// let density = Operator::new::<Density>(&Default::default(), schema, &Settings::default())?;
    /// kernelflow::timely::example(move |scope| {
    ///     let records = [229.8, 230.1, 230.0, 260.0].map(|volts| Record::new("mains", 0, [volts]));
    ///     let (rows, _rejects) = records.to_stream(scope).estimate(&density);
    ///     rows.inspect(|row| println!("{:?}: {:?}, {}", row.values, row.cells, row.status));
    /// });
    /// # Ok::<(), kernelflow::SettingError>(())
    /// ```
    fn estimate(self, operator: &Operator) -> (StreamVec<'scope, u64, Row>, StreamVec<'scope, u64, Reject>);
}

impl<'scope> Estimate<'scope> for StreamVec<'scope, u64, Record> {
    fn estimate(self, operator: &Operator) -> (StreamVec<'scope, u64, Row>, StreamVec<'scope, u64, Reject>) {
        let (gate, is_first) = (operator.clone(), self.scope().index() == 0);
        let mut order = (self.scope().index() as u64) << 48;
        let batches = self.unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(
            Pipeline,
            "Batch",
            |capability, _| {
                let mut end = is_first.then(|| capability.delayed(&u64::MAX));
                move |(input, frontier), output| {
                    input.for_each_stamp(|stamp, containers| {
                        let records = containers.flat_map(|records| records.drain(..));
                        let batch = gate.batch(records, order);
                        order += (batch.orders.len() + batch.rejects.len()) as u64;
                        output.session(&stamp).give(Parcel::records(0, batch));
                    });
                    if let Some(end) = end.take_if(|_| frontier.is_empty()) {
                        output.session(&end).give(Parcel::signal(Signal::Finish));
                    }
                }
            },
        );
        let stage = Stage {
            name: operator.kind().into(),
            operator: operator.clone(),
            source: 0,
            upstream: None,
            projection: None,
        };
        let (results, _) = keyed(batches, Chain::new([stage].into()), None, ());
        (
            results.clone().flat_map(|results| results.owned_rows().collect::<Vec<_>>()),
            results.flat_map(|results| results.rejects),
        )
    }
}
