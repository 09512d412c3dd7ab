use std::sync::mpsc::{Sender, channel};

use super::*;
use crate::record::{Batch, Signal};
use crate::{Clock, Record, Registry, Schema};

const SECOND: i64 = 1_000_000_000;

impl KeySink for Sender<Vec<u8>> {
    fn write(&mut self, _: usize, bytes: &[u8]) {
        self.send(bytes.to_vec()).unwrap();
    }

    fn finish(self: Box<Self>) {}
}

fn take(shard: &mut Shard, keys: std::ops::Range<usize>, time: i64) {
    let records =
        keys.map(|key| Record::new(key.to_string(), time * SECOND, [(key as i64 * time % 7) as f64]));
    shard.process(time as u64, shard.operator.batch(records, 0));
}

fn signal(shard: &mut Shard, signal: Signal) {
    let mut results = shard.process(0, Batch { signal: Some(signal), ..Batch::default() });
    while results.partial {
        results = shard.next_last_rows();
    }
}

/// Saves the shard while `meanwhile` changes it, and returns its keys' bytes in order.
fn saved(shard: &mut Shard, meanwhile: impl FnOnce(&mut Shard)) -> Vec<Vec<u8>> {
    let (sink, keys) = channel();
    shard.begin_saving(Box::new(sink));
    shard.save_next();
    meanwhile(shard);
    while shard.is_saving() {
        shard.save_next();
    }
    let mut keys = Vec::from_iter(keys);
    keys.sort();
    keys
}

#[test]
fn keys_are_saved_as_they_stood_whatever_reaches_them_meanwhile() {
    let schema = Schema::new(["x"], Clock::Dates);
    let flags = "monitor --expire-after 100s --lateness 2s --silent-after 20s";
    let operator = Registry::default().operator(flags.split(' '), schema).unwrap();
    let tick = |seconds: i64| Signal::Tick { source: 0, nanos: seconds * SECOND };
    let changes: [&dyn Fn(&mut Shard); 4] = [
        &|shard| take(shard, 10..40, 50),
        &|shard| signal(shard, tick(30)),
        &|shard| {
            signal(shard, tick(10));
            take(shard, 5..12, 50);
            signal(shard, tick(95));
            assert_eq!(shard.keys.len(), 7);
        },
        &|shard| signal(shard, Signal::Finish),
    ];
    for change in changes {
        let mut shard = Shard::new(operator.clone());
        for time in 0..50 {
            take(&mut shard, 0..20, time);
        }
        let before = saved(&mut shard, |_| ());
        assert_eq!(before.len(), 20);
        assert!(saved(&mut shard, change) == before);
        assert!(saved(&mut shard, |_| ()) != before);
    }
}
