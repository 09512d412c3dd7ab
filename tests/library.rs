//! What a library user's records and saved state meet.

use kernelflow::{
    Answers, Cell, Change, Clock, Column, ColumnKind, Estimator, Inputs, Operator, Plan, Question, Reason,
    Record, RestoreError, Rows, Runner, Schema, SettingError, Settings, Status, Window,
};

use crate::support::{Shape, operator, schema};

#[test]
fn unusable_records_are_returned_and_stop_nothing() {
    let mut runner = Runner::new(&operator("density", schema(1)));
    let values = [vec![1.0], vec![f64::NAN], vec![f64::INFINITY], vec![1.0, 2.0], vec![2.0]];
    let (rows, rejects) =
        runner.push(values.into_iter().zip(0..).map(|(values, time)| Record::new("a", time, values)));
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.time)), [0, 4]);
    let reasons = Vec::from_iter(rejects.iter().map(|reject| reject.reason));
    assert_eq!(reasons, [Reason::BadValue, Reason::BadValue, Reason::Malformed]);
}

#[test]
fn damaged_or_foreign_state_is_refused() {
    let density = operator("density", schema(1));
    let mut runner = Runner::new(&density);
    runner.push(Shape::Cycle.records(20, 1, 1));
    let saved = runner.save();
    for at in 0..saved.len() {
        let mut flipped = saved.clone();
        flipped[at] ^= 1;
        for bytes in [&flipped, &saved[..at]] {
            assert!(matches!(Runner::restore(&density, bytes), Err(RestoreError::Damaged)));
        }
    }
    for other in ["mixture", "density --window 9"] {
        assert!(matches!(
            Runner::restore(&operator(other, schema(1)), &saved),
            Err(RestoreError::Mismatch { .. })
        ));
    }
}

/// Counts each key's silences of more than ten ticks, and takes records that lack a value.
struct Silences;

impl Estimator for Silences {
    const NAME: &'static str = "silences";
    const VERSION: u32 = 1;
    type Params = ();
    type State = i64;
    type Scratch = ();

    fn inputs((): &()) -> Inputs {
        let mut inputs = Inputs::default();
        inputs.partial = true;
        inputs
    }

    fn new((): &(), _: &Schema) -> Result<Self, SettingError> {
        Ok(Self)
    }

    fn plan(&self) -> Plan {
        let mut plan = Plan::new(Answers::Updates, vec![Column::new("count", ColumnKind::Integer)]);
        plan.silence = Some(10);
        plan
    }

    fn start(&self) -> i64 {
        0
    }

    fn learn(&self, _: &mut i64, _: &Window, _: Change<'_>, (): &mut ()) {}

    fn fall_silent(&self, count: &mut i64, _: i64) {
        *count += 1;
    }

    fn answer(&self, count: &i64, _: &Window, _: Question<'_>, (): &mut (), rows: &mut Rows) {
        rows.push(Status::OK, [Cell::Integer(*count)]);
    }
}

#[test]
fn an_estimator_of_ones_own_hears_of_silences_and_partial_records() {
    let schema = Schema::new(["x", "y"], Clock::Numbers { decimals: 0 });
    let mut runner = Runner::new(&Operator::new::<Silences>(&(), schema, &Settings::default()).unwrap());
    let input = [(0, [1.0, 2.0]), (10, [f64::NAN, 2.0]), (11, [f64::NAN; 2]), (50, [3.0, 4.0])];
    let (rows, rejects) = runner.push(input.map(|(time, values)| Record::new("a", time, values)));
    let seen =
        Vec::from_iter(rows.iter().map(|row| format!("{} {:?} {:?}", row.time, row.values, row.cells[0])));
    let expected = [
        "0 [1.0, 2.0] Integer(0)",
        "10 [NaN, 2.0] Integer(0)",
        "20 [NaN, NaN] Integer(1)",
        "50 [3.0, 4.0] Integer(1)",
    ];
    assert_eq!((seen, rejects.len()), (expected.map(String::from).to_vec(), 1));
}
