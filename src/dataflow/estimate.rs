//! Puts an operator on a stream of a user's own timely dataflow.

use timely::container::CapacityContainerBuilder;
use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator as _;
use timely::dataflow::operators::vec::Map;

use super::keyed::keyed;
use super::message::Message;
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
        let stage = Stage::alone(operator.kind().into(), operator.clone());
        let messages = into_messages(self, operator.clone());
        let (results, _) = keyed(messages, Chain::new([stage].into()), None, ());
        let rows = results.clone().flat_map(|results| results.owned_rows().collect::<Vec<_>>());
        let rejects = results.flat_map(|results| results.rejects);
        (rows, rejects)
    }
}

/// Checks the records and gathers them in batches. Worker 0 adds the signal for the end of the input.
fn into_messages<'scope>(
    records: StreamVec<'scope, u64, Record>,
    operator: Operator,
) -> StreamVec<'scope, u64, Message> {
    let worker = records.scope().index();
    // With the worker in the high bits, an epoch's records sort by their sender first.
    let mut order = (worker as u64) << 48;
    records.unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(Pipeline, "Batch", |capability, _| {
        let mut end = (worker == 0).then(|| capability.delayed(&u64::MAX));
        move |(input, frontier), output| {
            input.for_each_stamp(|stamp, containers| {
                let records = containers.flat_map(|records| records.drain(..));
                let batch = operator.batch(records, order);
                order += (batch.orders.len() + batch.rejects.len()) as u64;
                output.session(&stamp).give(Message::records(0, batch));
            });
            if frontier.is_empty()
                && let Some(end) = end.take()
            {
                output.session(&end).give(Message::Signal(Signal::Finish));
            }
        }
    })
}
