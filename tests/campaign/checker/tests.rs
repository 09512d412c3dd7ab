//! The checker on doctored outputs: each broken guarantee fails it, and nothing else does.

use super::*;
use crate::ledger::Hazard;

const FILE: Feed = Feed::Followed(0);
const WARNING: &str = "warning: in/north.csv: any lines that followed line 3 are lost\n";

/// Records 0 to 7 come from a file and 8 to 15 by MQTT, and every sink has each of them once.
fn faultless() -> (Ledger, Observed) {
    let mut ledger = Ledger::default();
    ledger.issue(FILE, 8);
    ledger.issue(Feed::Mqtt, 8);
    let rows = Vec::from_iter((0..16).map(row));
    let sink = |name, guarantee| Sink { name, guarantee, parts: vec![rows.clone()], feeds: None };
    let observed = Observed {
        csv: sink("CSV", Guarantee::ExactlyOnce),
        others: vec![sink("Parquet", Guarantee::ExactlyOnce), sink("HTTP", Guarantee::AtLeastOnce)],
        duplicates: Vec::new(),
        drops_duplicates: false,
        log: String::new(),
    };
    (ledger, observed)
}

fn row(number: usize) -> Row {
    let feed = if number < 8 { FILE } else { Feed::Mqtt };
    Row { key: feed.key(number), number }
}

fn in_every_sink(observed: &mut Observed, doctor: impl Fn(&mut Vec<Row>)) {
    doctor(&mut observed.csv.parts[0]);
    for sink in &mut observed.others {
        doctor(&mut sink.parts[0]);
    }
}

fn problems(ledger: &Ledger, observed: &Observed) -> Vec<String> {
    check(ledger, observed).err().unwrap_or_default()
}

#[test]
fn faultless_outputs_pass() {
    let (ledger, observed) = faultless();
    assert_eq!(check(&ledger, &observed), Ok(Tally { records: 16, rows: 48, reported_lost: 0, repeated: 0 }));
}

#[test]
fn a_loss_fails_even_with_a_warning_if_no_fault_destroyed_the_records() {
    let (mut ledger, mut observed) = faultless();
    ledger.endanger(6, Hazard { feed: FILE, log_offset: 0 });
    observed.log = WARNING.into();
    in_every_sink(&mut observed, |rows| rows.retain(|row| ![1, 2, 3, 5, 9].contains(&row.number)));
    assert_eq!(
        problems(&ledger, &observed),
        ["Followed(0): lost: 4 records, 1 to 3, 5", "Mqtt: lost: 1 records, 9"]
    );
}

#[test]
fn destroyed_records_need_a_warning_about_that_input_and_that_fault() {
    let earlier = "a line before the fault, which is as long as the warning that follows\n";
    let (mut ledger, mut observed) = faultless();
    ledger.endanger(6, Hazard { feed: FILE, log_offset: earlier.len() });
    in_every_sink(&mut observed, |rows| rows.retain(|row| row.number != 7));
    let unreported = ["Followed(0): destroyed, and not reported: 1 records, 7"];
    for log in [
        earlier.to_owned(),
        format!("{WARNING}{earlier}"),
        format!("{earlier}{}", WARNING.replace("north", "south")),
        format!("{earlier}{}", WARNING.replace("warning: ", "")),
    ] {
        observed.log = log;
        assert_eq!(problems(&ledger, &observed), unreported, "{}", observed.log);
    }

    observed.log = format!("{earlier}{WARNING}");
    assert_eq!(check(&ledger, &observed).unwrap().reported_lost, 1);
    ledger.endanger(16, Hazard { feed: FILE, log_offset: earlier.len() });
    assert_eq!(problems(&ledger, &observed), unreported, "the warning is about the later fault");
}

#[test]
fn a_source_repeats_a_record_only_as_often_as_faults_allow() {
    let (mut ledger, mut observed) = faultless();
    in_every_sink(&mut observed, |rows| rows.push(row(9)));
    assert_eq!(problems(&ledger, &observed), ["Mqtt: repeated: 1 records, 9"]);

    ledger.allow_repeat(Feed::Mqtt, 0..16);
    assert_eq!(check(&ledger, &observed).unwrap().repeated, 1);

    in_every_sink(&mut observed, |rows| rows.extend([row(9), row(2)]));
    assert_eq!(
        problems(&ledger, &observed),
        ["Followed(0): repeated: 1 records, 2", "Mqtt: repeated: 1 records, 9"]
    );
}

#[test]
fn duplicates_first_must_drop_a_repeat_and_hides_none() {
    let (mut ledger, mut observed) = faultless();
    ledger.allow_repeat(Feed::Mqtt, 0..16);
    observed.drops_duplicates = true;
    observed.duplicates = vec![row(9)];
    assert!(check(&ledger, &observed).is_ok());

    observed.duplicates.push(row(2));
    in_every_sink(&mut observed, |rows| rows.push(row(10)));
    assert_eq!(
        problems(&ledger, &observed),
        [
            "Followed(0): repeated: 1 records, 2",
            "Mqtt: repeated in spite of --duplicates first: 1 records, 10"
        ]
    );
}

#[test]
fn no_sink_may_lose_a_row_and_only_one_that_is_at_least_once_may_repeat_it() {
    let (ledger, mut observed) = faultless();
    for sink in &mut observed.others {
        sink.parts[0].remove(3);
        sink.parts.push(vec![row(5)]);
    }
    assert_eq!(
        problems(&ledger, &observed),
        ["HTTP: lost: 1 records, 3", "Parquet: lost: 1 records, 3", "Parquet: repeated: 1 records, 5"]
    );
}

#[test]
fn a_sink_of_some_feeds_needs_only_their_rows() {
    let (ledger, mut observed) = faultless();
    observed.others[1].feeds = Some(vec![FILE]);
    observed.others[1].parts[0].truncate(7);
    assert_eq!(problems(&ledger, &observed), ["HTTP: lost: 1 records, 7"]);
}

#[test]
fn rows_out_of_order_or_never_sent_fail() {
    let (ledger, mut observed) = faultless();
    observed.csv.parts[0].swap(0, 4);
    observed.others[1].parts[0].extend([row(16), Row { number: 1, ..row(2) }]);
    assert_eq!(
        problems(&ledger, &observed),
        ["CSV: out of order: 1 records, 0", "HTTP: never sent: 2 records, 1, 16"]
    );
}
