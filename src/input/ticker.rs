//! The ticks by which a live input tells the workers that time has passed.

use std::time::{Duration, Instant};

use super::work::Stop;
use crate::record::{Batch, Signal};

pub(super) struct Ticker {
    /// The index of the input that ticks.
    source: u32,
    period: Duration,
    due: Instant,
}

impl Ticker {
    pub(super) fn start(source: u32, period: Duration) -> Self {
        Self { source, period, due: Instant::now() + period }
    }

    /// When the next tick is to be sent.
    pub(super) fn due(&self) -> Instant {
        self.due
    }

    /// Sends a batch that holds a tick, if one is due.
    ///
    /// A tick counts its nominal period, and the next period begins once the tick has been sent. So
    /// time spent waiting for a slow sink expires nothing.
    pub(super) fn send_if_due(&mut self, send: impl FnOnce(Batch) -> Result<(), Stop>) -> Result<(), Stop> {
        if Instant::now() >= self.due {
            let tick = Signal::Tick { source: self.source, nanos: self.period.as_nanos() as i64 };
            send(Batch { signal: Some(tick), ..Batch::default() })?;
            self.due = Instant::now() + self.period;
        }
        Ok(())
    }
}
