//! The estimator: it gathers channels into spectra, and fits each from the fit before it.
//!
//! A key is an instrument, a time is a spectrum, and a record is a channel, with the [`VALUES`]
//! and its intensity as its weight.

use kernelflow::{
    Answers, Cell, Change, Column, ColumnKind, Estimator, Plan, Question, Rows, Schema, SettingError, Status,
    Window, WindowSize,
};
use serde::{Deserialize, Serialize};

use crate::fit::{Channels, Fit};

/// Every channel repeats its spectrum's number of `channels`.
pub const VALUES: [&str; 2] = ["shift", "channels"];

/// EM was still moving when it ran out of steps.
const UNSETTLED: Status = Status::new("unsettled");

/// Writes a row for each peak of a whole spectrum. A peak keeps its number as it moves.
pub struct Peaks {
    count: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    fit: Fit,
    /// Of the spectrum that the last record completed, if it did.
    status: Option<Status>,
}

impl Peaks {
    /// Fits the channels from `first` on. A spectrum that tells too little leaves the `fit` alone.
    fn refit(&self, fit: &mut Fit, window: &Window, first: usize) -> Status {
        let points = (first..window.len()).map(|index| (window.column(0)[index], window.weight(index)));
        let enough = points.len() > 3 * self.count + 2;
        let Some(channels) = Channels::new(points.collect()).filter(|_| enough) else {
            return Status::NO_SUPPORT;
        };
        *fit = fit.next(&channels, self.count);
        if fit.converged { Status::OK } else { UNSETTLED }
    }
}

impl Estimator for Peaks {
    const NAME: &'static str = "peaks";
    const VERSION: u32 = 1;
    /// The number of peaks.
    type Params = usize;
    type State = State;
    type Scratch = ();

    fn new(&count: &usize, schema: &Schema) -> Result<Self, SettingError> {
        if schema.values != VALUES || !schema.weighted {
            let allowed = format!("it must be {}, with the intensity as the weight", VALUES.join(","));
            return Err(SettingError::new("value", schema.values.join(","), allowed));
        }
        Ok(Self { count: SettingError::within("peaks", count, 1..=32)? })
    }

    fn plan(&self) -> Plan {
        let mut columns = vec![Column::new("peak", ColumnKind::Integer)];
        columns.extend(
            ["position", "width", "share", "misfit"].map(|name| Column::new(name, ColumnKind::Number)),
        );
        columns.push(Column::new("steps", ColumnKind::Integer));
        let mut plan = Plan::new(Answers::Updates, columns);
        // The window is the newest spectrum.
        (plan.window, plan.sparse, plan.rows_per_answer) = (WindowSize::Span(1), true, self.count);
        plan
    }

    fn start(&self) -> State {
        State::default()
    }

    fn learn(&self, state: &mut State, window: &Window, change: Change<'_>, (): &mut ()) {
        state.status = match change {
            Change::Inserted(index, channel) if index + 1 == window.len() => {
                let first = window.times().partition_point(|&time| time < channel.time);
                let whole = (window.len() - first) as f64 == channel.values[1];
                whole.then(|| self.refit(&mut state.fit, window, first))
            }
            _ => None,
        };
    }

    fn answer(
        &self,
        State { fit, status }: &State,
        _: &Window,
        _: Question<'_>,
        (): &mut (),
        rows: &mut Rows,
    ) {
        let Some(status) = status else { return };
        if *status == Status::NO_SUPPORT {
            return rows.push(Status::NO_SUPPORT, []);
        }
        for (number, peak) in (0..).zip(&fit.peaks) {
            let numbers = [peak.position, peak.width, peak.share, fit.misfit].map(Cell::Number);
            let cells = [Cell::Integer(number)].into_iter().chain(numbers);
            rows.push(status.clone(), cells.chain([Cell::Integer(fit.steps as i64)]));
        }
    }
}
