//! Puts a density estimator on a timely stream of your own, and filters its rows with timely.
//!
//!     cargo run --release --example timely_stream

use kernelflow::timely::dataflow::operators::vec::{Filter, Map};
use kernelflow::timely::dataflow::operators::{Input, Inspect, Probe};
use kernelflow::{
    Clock, Density, DensityParams, Estimate, Operator, Record, Schema, Settings, WindowSetting, timely,
};

const PUMPS: usize = 8;
/// A second on the schema's clock, which has nine decimals.
const SECOND: i64 = 1_000_000_000;

/// Your own type of event.
#[derive(Clone)]
struct Pressure {
    pump: usize,
    second: i64,
    bar: f64,
}

/// Each pump's pressure wavers, and pump 3 loses it for a moment.
fn measure(pump: usize, second: i64) -> Pressure {
    let fault = if (pump, second) == (3, 700) { -1.5 } else { 0.0 };
    Pressure { pump, second, bar: 4.0 + 0.2 * (second as f64 * 1.3 + pump as f64).sin() + fault }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut settings = Settings::default();
    settings.window = Some(WindowSetting::Count(300));
    let schema = Schema::new(["bar"], Clock::Numbers { decimals: 9 });
    let density = Operator::new::<Density>(&DensityParams::default(), schema, &settings)?;
    let score = density.column("log_density").ok_or("density has this column")?;

    timely::execute(timely::Config::process(2), move |worker| {
        let (mut input, probe) = worker.dataflow(|scope| {
            let (input, readings) = scope.new_input::<Vec<Pressure>>();
            let (rows, _rejects) = readings
                .map(|Pressure { pump, second, bar }| {
                    Record::new(format!("pump {pump}"), second * SECOND, [bar])
                })
                .estimate(&density);
            let (probe, _) = rows
                .filter(move |row| row.cells[score].number().is_some_and(|log_density| log_density < -100.0))
                .filter(|row| row.time > 60 * SECOND)
                .inspect(|row| {
                    println!("{} read {:.2} bar at {} s", row.key, row.values[0], row.time / SECOND)
                })
                .probe();
            (input, probe)
        });
        // Each worker reads some of the pumps, and an epoch holds one second of them.
        for second in 0..1000 {
            for pump in (worker.index()..PUMPS).step_by(worker.peers()) {
                input.send(measure(pump, second));
            }
            input.advance_to(second as u64 + 1);
            worker.step_or_park_while(None, || probe.less_than(input.time()));
        }
    })?;
    Ok(())
}
