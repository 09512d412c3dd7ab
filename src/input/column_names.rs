//! The names of the columns in parsed records, by which a log's records are fitted to a source that has changed.

use crate::record::{Batch, Reading, has_required_values};
use crate::{Clock, Inputs, Texts};

/// The names of a record's numbers and of its cells of text, in their order.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct ColumnNames {
    pub(crate) values: Vec<String>,
    pub(crate) texts: Vec<String>,
    pub(crate) tags: Vec<String>,
}

impl ColumnNames {
    /// Gives these columns to a `batch` that was parsed with the `earlier` ones. A column that those lack is
    /// empty, and a record that then lacks what the operators have `wanted` counts as missing.
    pub(super) fn refit(&self, batch: &mut Batch, earlier: &Self, wanted: &Inputs, clock: Clock) {
        let value_places = places(&self.values, &earlier.values);
        let mut text_places = places(&self.texts, &earlier.texts);
        text_places.extend(
            places(&self.tags, &earlier.tags).iter().map(|place| Some(earlier.texts.len() + (*place)?)),
        );

        let readings = std::mem::take(&mut batch.readings);
        let owners = std::mem::take(&mut batch.owners);
        let orders = std::mem::take(&mut batch.orders);
        let mut values = Vec::new();
        for (index, (owner, order)) in owners.into_iter().zip(orders).enumerate() {
            let parsed = readings.get(index);
            values.clear();
            values.extend(
                value_places.iter().map(|place| place.map_or(f64::NAN, |place| parsed.values[place])),
            );
            let texts = Texts::join(
                text_places.iter().map(|place| place.map_or("", |place| parsed.texts.get(place))),
            );
            let reading = Reading { head: parsed.head, values: &values, texts: Texts::new(&texts) };
            if has_required_values(reading, wanted, self.texts.len(), clock) {
                batch.readings.push(reading);
                batch.owners.push(owner);
                batch.orders.push(order);
            } else {
                batch.counters.missing += 1;
            }
        }
    }
}

/// Where each of the `names` is among the `earlier` ones. A name that stands twice keeps its place if it can.
fn places(names: &[String], earlier: &[String]) -> Vec<Option<usize>> {
    let place = |(index, name)| {
        if earlier.get(index) == Some(name) {
            Some(index)
        } else {
            earlier.iter().position(|other| other == name)
        }
    };
    names.iter().enumerate().map(place).collect()
}
