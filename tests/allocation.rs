//! Once a key is warm, its records cost no allocation.

use clap::{Args, Command, FromArgMatches};
use kernelflow::{
    Answers, Density, Estimator, Forecast, Mixture, Monitor, Question, Rows, Sample, Smooth, Window,
    WindowSize,
};

use crate::support::{Shape, schema};

const WINDOW: usize = 1024;

/// Allocations over four windows' worth of records, after as many to warm up.
fn allocations<E: Estimator<Params: Args>>(arguments: &str, dimensions: usize) -> u64 {
    let matches = E::Params::augment_args(Command::new(E::NAME)).get_matches_from(arguments.split(' '));
    let mut schema = schema(dimensions);
    schema.window = Some(WindowSize::Count(WINDOW));
    let estimator = E::new(&E::Params::from_arg_matches(&matches).unwrap(), &schema).unwrap();
    let (plan, mut state, mut scratch) = (estimator.plan(), estimator.start(), E::Scratch::default());
    let (mut window, mut rows, mut buffer) =
        (Window::new(dimensions, false), Rows::new(plan.columns.len()), vec![]);
    let records = Shape::Cycle.records(8 * WINDOW, dimensions, 3);
    let mut feed = |records: &[kernelflow::Record]| {
        for record in records {
            let sample = Sample::new(record.time, &record.values, 1.0);
            if window.len() == WINDOW {
                let removed = window.remove(0, &mut buffer);
                estimator.learn(&mut state, &window, removed.change(), &mut scratch);
            }
            let change = window.insert(sample);
            estimator.learn(&mut state, &window, change, &mut scratch);
            let scores = plan.answers == Answers::Scores;
            let question = if scores { Question::Record(sample) } else { Question::Window };
            rows.clear();
            estimator.answer(&state, &window, question, &mut scratch, &mut rows);
        }
    };
    feed(&records[..4 * WINDOW]);
    allocation_counter::measure(|| feed(&records[4 * WINDOW..])).count_total
}

/// A buffer may still grow now and then; one allocation for each record would make 4,096.
const GROWTH: u64 = 16;

#[test]
fn warm_estimators_do_not_allocate() {
    assert!(allocations::<Forecast>("forecast --order 8 --bandwidth 2 --shrink 0 --horizon 2", 1) <= GROWTH);
    assert!(allocations::<Forecast>("forecast --horizon 2", 1) <= GROWTH);
    assert!(allocations::<Density>("density", 2) <= GROWTH);
    assert!(allocations::<Density>("density --tolerance 1e-3", 1) <= GROWTH);
    assert!(allocations::<Mixture>("mixture --components 3", 4) <= GROWTH);
    assert!(allocations::<Density>("density --bounds x0=0:100 --circular x1=24", 2) <= GROWTH);
    assert!(allocations::<Smooth>("smooth --by x1 --bandwidth 1", 2) <= GROWTH);
    assert!(allocations::<Smooth>("smooth --by x1,x2 --span 0.2 --degree 2 --family poisson", 3) <= GROWTH);
    assert!(allocations::<Monitor>("monitor", 2) <= GROWTH);
}
