//! A random fleet, and its windows as the manual defines them.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::support::Noise;

/// The job that reads its posts, without the window.
pub const COLUMNS: &str =
    "--time time --key key --value x --tag site --duplicates last --expire-after 1h --max-jump 30d";
const KEYS: usize = 7;

#[derive(Clone, Copy)]
pub enum Extent {
    Records(usize),
    Seconds(i64),
}

pub struct Sensor {
    pub site: String,
    window: BTreeMap<i64, f64>,
}

pub struct Fleet {
    pub sensors: BTreeMap<String, Sensor>,
    extent: Extent,
    noise: Noise,
}

impl Sensor {
    /// Oldest first.
    pub fn values(&self) -> Vec<f64> {
        self.window.values().copied().collect()
    }
}

impl Fleet {
    pub fn new(seed: u64, extent: Extent) -> Self {
        Self { sensors: BTreeMap::new(), extent, noise: Noise::new(seed) }
    }

    pub fn job(&self) -> String {
        match self.extent {
            Extent::Records(count) => format!("{COLUMNS} --window {count}"),
            Extent::Seconds(seconds) => format!("{COLUMNS} --window {seconds}s"),
        }
    }

    pub fn below(&mut self, count: usize) -> usize {
        (self.noise.uniform() * count as f64) as usize
    }

    /// So many new records, late ones, corrections, moves to another site and returns after expiry.
    pub fn post(&mut self, records: usize) -> String {
        let mut text = "time,key,x,site\n".to_owned();
        for _ in 0..records {
            let (number, event, back) = (self.below(KEYS), self.below(100), self.below(12) as i64);
            let (step, site) = (1 + self.below(3) as i64, format!("site{}", self.below(2)));
            let value = [10.0, 10.0, 20.0][self.below(3)] + 0.2 * number as f64 + self.noise.normal();
            let key = format!("k{number}");
            let fresh = Sensor { site: String::new(), window: BTreeMap::new() };
            let sensor = self.sensors.entry(key.clone()).or_insert(fresh);
            let (time, site) = match (sensor.window.last_key_value(), event) {
                (None, _) => (1_767_571_200, site),
                (Some((newest, _)), 0) => {
                    let time = newest + 7200;
                    sensor.window.clear();
                    (time, site)
                }
                (Some((newest, _)), 1..4) => (newest + step, site),
                (Some((newest, _)), 4..25) => (newest - back, String::new()),
                (Some((newest, _)), _) => (newest + step, String::new()),
            };
            _ = writeln!(text, "{time},{key},{value:?},{site}");
            if !site.is_empty() {
                sensor.site = site;
            }
            sensor.window.insert(time, value);
            let newest = *sensor.window.last_key_value().unwrap().0;
            match self.extent {
                Extent::Records(count) if sensor.window.len() > count => _ = sensor.window.pop_first(),
                Extent::Records(_) => {}
                Extent::Seconds(seconds) => sensor.window.retain(|time, _| newest - time < seconds),
            }
        }
        text
    }
}
