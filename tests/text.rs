//! Text in records: labels, discrete features and tags, from the input to the estimator.

use kernelflow::{
    Answers, Cell, Change, Clock, Column, ColumnKind, Estimator, Inputs, Operator, Plan, Question, Reason,
    Record, Row, Rows, Runner, Schema, SettingError, Settings, Status, Window,
};

use crate::support::{operator, run};

/// Answers with the labels in its window, once as it has learned them and once as the window has them.
struct Recital;

impl Estimator for Recital {
    const NAME: &'static str = "recital";
    const VERSION: u32 = 1;
    type Params = ();
    type State = Vec<String>;
    type Scratch = ();

    fn inputs((): &()) -> Inputs {
        let mut inputs = Inputs::default();
        inputs.label = Some("class".into());
        inputs
    }

    fn new((): &(), _: &Schema) -> Result<Self, SettingError> {
        Ok(Self)
    }

    fn plan(&self) -> Plan {
        Plan::new(Answers::Scores, vec![Column::new("window", ColumnKind::Text)])
    }

    fn start(&self) -> Vec<String> {
        Vec::new()
    }

    fn learn(&self, state: &mut Vec<String>, window: &Window, change: Change<'_>, (): &mut ()) {
        let word = |sample: kernelflow::Sample<'_>| {
            String::from_iter(sample.texts.iter()) + &sample.values[0].to_string()
        };
        match change {
            Change::Inserted(index, sample) => state.insert(index, word(sample)),
            Change::Removed(index, sample) => assert_eq!(state.remove(index), word(sample)),
            _ => unreachable!(),
        }
        assert!((0..window.len()).all(|index| word(window.get(index, &mut Vec::new())) == state[index]));
    }

    fn answer(&self, state: &Vec<String>, _: &Window, _: Question<'_>, (): &mut (), rows: &mut Rows) {
        rows.push(Status::OK, [Cell::Text(state.join(" ").into())]);
    }
}

fn recital(lateness: Option<&str>) -> Operator {
    let mut schema = Schema::new(["x"], Clock::Numbers { decimals: 0 });
    (schema.texts, schema.tags) = (vec!["class".into(), "shift".into()], vec!["site".into()]);
    let mut settings = Settings::default();
    (settings.window, settings.lateness) = ("3".parse().ok(), lateness.map(|span| span.parse().unwrap()));
    Operator::new::<Recital>(&(), schema, &settings).unwrap()
}

fn record(time: i64, value: f64, label: &str) -> Record {
    Record::new("a", time, [value]).with_texts([label]).with_tags(["north"])
}

/// Each row's recital, or its status. The state is saved and restored after every record.
fn recite(operator: &Operator, records: &[Record]) -> Vec<String> {
    let (mut runner, mut rows) = (Runner::new(operator), Vec::new());
    for record in records {
        rows.extend(runner.push([record.clone()]).0);
        runner = Runner::restore(operator, &runner.save()).unwrap();
    }
    rows.extend(runner.finish().0);
    let word = |row: Row| match &row.cells[0] {
        Cell::Text(text) => text.to_string(),
        _ => row.status.to_string(),
    };
    rows.into_iter().map(word).collect()
}

#[test]
fn text_keeps_with_its_record_when_it_is_late_held_or_evicted() {
    let records = [(1, "a"), (3, "c"), (2, "b"), (4, "d"), (5, "e")]
        .map(|(time, label)| record(time, time as f64, label));
    assert_eq!(recite(&recital(None), &records), ["", "a1", "late", "a1 b2 c3", "b2 c3 d4"]);
    assert_eq!(recite(&recital(Some("2")), &records), ["", "a1", "a1 b2", "a1 b2 c3", "b2 c3 d4"]);
}

#[test]
fn records_without_labels_push_nothing_out_and_join_when_their_labels_come() {
    let mut records = vec![record(0, 0.0, "a")];
    records.extend((1..=5).map(|time| record(time, time as f64, "").with_texts(["", "y"])));
    // The record at 2 has waited longer than a window, and the one at 4 has its label already.
    records.extend([(4, "d"), (2, "b"), (4, "z")].map(|(time, label)| record(time, f64::NAN, label)));
    records.extend([record(3, 3.0, "c"), record(3, f64::NAN, "z"), record(6, 6.0, "")]);
    let expected = ["", "a0", "a0", "a0", "a0", "a0", "late", "late", "a0 c3 dy4"];
    assert_eq!(recite(&recital(None), &records), expected);
}

#[test]
fn unusable_text_is_rejected() {
    let long = "x".repeat(1025);
    let records = [record(0, 0.0, &long), record(1, 0.0, "a\0b"), record(2, 0.0, "").with_tags(["a", "b"])];
    let (rows, rejects) = Runner::new(&recital(None)).push(records);
    let reasons = Vec::from_iter(rejects.iter().map(|reject| reject.reason));
    assert_eq!((rows, reasons), (vec![], vec![Reason::BadValue, Reason::BadValue, Reason::Malformed]));
    run("density --tag site", format!("site,x\na,1\n{long},2\nb,3\n"))
        .says("longer than the limit of 1024 bytes");
}

#[test]
fn a_key_keeps_its_latest_tags() {
    for flags in ["density", "density --resample 10"] {
        let mut schema = Schema::new(["x"], Clock::Numbers { decimals: 0 });
        schema.tags = vec!["site".into(), "model".into(), "owner".into()];
        let operator = operator(flags, schema);
        let mut runner = Runner::new(&operator);
        let tagged = [
            (10, ["north", "", ""]),
            (20, ["south", "", ""]),
            (21, ["", "m1", ""]),
            (15, ["west", "", ""]),
            (30, [""; 3]),
        ];
        runner.push(tagged.map(|(time, tags)| Record::new("a", time, [1.0]).with_tags(tags)));
        let runner = Runner::restore(&operator, &runner.save()).unwrap();
        assert_eq!((runner.tags("a"), runner.tags("b")), (Some(vec!["south", "m1", ""]), None));
    }
}

#[test]
fn tags_change_no_result_and_are_not_taken_for_values() {
    let rows =
        (0..200).map(|row| format!("{},s{},{},{}\n", row / 2 * 7 % 100, row % 2, row % 3, row * row % 17));
    let input = format!("time,sensor,floor,x\n{}", String::from_iter(rows));
    let plain = run("density --sort --value x", &input);
    let tagged = run("density --sort --tag floor,sensor --workers 3", &input);
    assert_eq!(tagged.says(r#"key "sensor"; value "x"; tag "floor", "sensor""#).output(), plain.output());
    run("density --tag room", &input).fails_with("--tag \"room\" is not a column");
}
