//! What the monitor alerts on, what it leaves alone, and how it reports.

mod calendar;
mod junk;
mod options;
mod sensors;
mod views;

use kernelflow::{Cell, Monitor, Record, Runner};

use crate::support::{Folder, Live, Noise, SECOND, csv, numbers, operator, records, rows, run, schema};

/// The index among the rows, and the reason, of each `open`.
fn opens(flags: &str, records: &[Record]) -> Vec<(usize, String)> {
    let operator = operator(&format!("monitor {flags}"), schema(records[0].values.len()));
    let [event, reason] = ["event", "reason"].map(|name| operator.column(name).unwrap());
    let rows = rows(&operator, records).into_iter().enumerate();
    rows.filter_map(|(index, row)| match (&row.cells[event], &row.cells[reason]) {
        (Cell::Text(event), Cell::Text(reason)) if event == "open" => Some((index, reason.to_string())),
        _ => None,
    })
    .collect()
}

/// There must be one alert for each of `expected`: in that range of rows, with a reason that starts so.
#[track_caller]
fn assert_opens(flags: &str, records: &[Record], expected: &[(std::ops::Range<usize>, &str)]) {
    let opens = opens(flags, records);
    let matches = opens
        .iter()
        .zip(expected)
        .all(|((at, reason), (rows, start))| rows.contains(at) && reason.starts_with(start));
    assert!(matches && opens.len() == expected.len(), "{opens:?}");
}

/// `signal` with Gaussian noise of deviation 1.
fn noisy(len: usize, signal: impl Fn(usize) -> f64) -> Vec<Record> {
    let mut noise = Noise::new(11);
    records((0..len).map(|step| [signal(step) + noise.normal()]))
}

#[test]
fn one_step_of_the_resolution_is_quiet() {
    for unit in [1.0, 1e-9] {
        let data = records([230.0; 500].into_iter().chain([230.1, 260.0]).map(|value| [value * unit]));
        assert_opens("", &data, &[(501..502, "value: x0 2")]);
    }
    assert_opens(
        "",
        &records([230.0; 500].into_iter().chain([260.0]).map(|value| [value])),
        &[(500..501, "value")],
    );
}

#[test]
fn both_spikes_score_high_and_a_lasting_move_alerts_once() {
    let data = noisy(5000, |step| match step {
        300 | 302 => 80.0,
        450.. => 35.0,
        _ => 20.0,
    });
    assert_opens("", &data, &[(300..301, "value: x0 "), (450..451, "value: x0 3")]);
    let outcome = run("monitor", csv(&data));
    let scores = outcome.numbers("score");
    assert!(scores[300].min(scores[302]) > 5.0 * Monitor::THRESHOLD);
    assert!(outcome.column("state")[550..].iter().all(|state| state == "normal"));
}

#[test]
fn a_window_that_can_never_warm_up_says_so() {
    let input = String::from_iter((0..12).map(|step| format!("2026-01-05T10:{:02}:00Z,{step}\n", 5 * step)));
    let statuses = run("monitor --window 10m", format!("time,x\n{input}")).column("status");
    assert_eq!(statuses[..2], ["warming_up"; 2]);
    assert_eq!(statuses[2..], ["window_too_short"; 10]);
}

#[test]
fn an_episode_opens_at_the_threshold_and_keeps_its_id_until_it_closes() {
    let outcome =
        run("monitor", csv(&noisy(1500, |step| if [400, 410, 900].contains(&step) { 30.0 } else { 0.0 })));
    let (scores, [states, events, ids]) =
        (outcome.numbers("score"), ["state", "event", "episode"].map(|name| outcome.column(name)));
    let (mut open, mut count) = (false, 0);
    for row in 0..scores.len() {
        assert_eq!(events[row] == "open", !open && scores[row] >= Monitor::THRESHOLD);
        count += usize::from(events[row] == "open");
        open = events[row] == "open" || (open && events[row] != "close");
        assert_eq!(states[row] == "alert", open);
        assert_eq!(ids[row], if open || events[row] == "close" { count.to_string() } else { String::new() });
    }
    assert_eq!((open, count), (false, 2));
}

#[test]
fn a_huge_glitch_neither_hides_later_faults_nor_outlives_the_window() {
    let data = noisy(2500, |step| match step {
        1200 => 3.4e38,
        1700 => 12.0,
        _ => 0.0,
    });
    assert_opens("", &data, &[(1200..1201, "value"), (1700..1701, "value")]);
    assert_opens("--window 300", &data, &[(1200..1201, "value"), (1700..1701, "value")]);
}

#[test]
fn a_lacking_value_leaves_the_other_columns_watched() {
    let mut noise = Noise::new(3);
    let mut data =
        records((0..900).map(|step| [noise.normal(), if step % 3 == 0 { noise.normal() } else { f64::NAN }]));
    (data[601].values[0], data[801].values[1]) = (20.0, 40.0);
    assert_opens("", &data, &[(601..602, "value: x0 20,"), (801..802, "value: x1 40,")]);
}

#[test]
fn a_late_record_raises_no_alert_and_becomes_a_precedent() {
    let mut data = noisy(700, |_| 0.0);
    data[600].values[0] = 30.0;
    let operator = operator("monitor", schema(1));
    let score = |data: &[Record], at| numbers(&operator, &rows(&operator, data), "score")[at];
    let alone = score(&data, 600);
    data.insert(400, Record::new("a", data[300].time + SECOND, [30.0]));
    assert!(score(&data, 400).is_nan() && score(&data, 601) < alone);
    assert_opens("", &data, &[(601..602, "residual")]);
}

#[test]
fn a_gap_in_event_time_is_a_silence_that_the_next_record_ends() {
    let outcome = run(
        "monitor --silent-after 1m",
        "time,x\n2026-01-05T10:00:00Z,1\n2026-01-05T10:01:00Z,2\n2026-01-05T10:30:00Z,1\n",
    );
    assert_eq!(outcome.column("event"), ["", "", "open", "close"]);
    assert_eq!(outcome.column("time")[2], "2026-01-05T10:02:00Z");
    assert_eq!(outcome.column("reason")[2], "silent: no record for 1m");
}

#[test]
fn silence_is_noticed_on_a_live_pipe_with_no_record_at_all() {
    let folder = Folder::new();
    let mut live = Live::start(folder.command("monitor - -q --silent-after 300ms --events-only"));
    live.send("time,key,x\n1,a,5\n");
    assert_eq!(live.line(), "key,time,x,score,state,event,reason,episode,status");
    assert_eq!(live.line(), "a,1.3,,1.0,alert,open,silent: no record for 300ms,1,ok");
    live.send("2,a,6\n");
    assert!(live.line().starts_with("a,2,6.0,,normal,close,silent: no record for 300ms,1,"));
}

#[test]
fn a_restart_in_an_open_alert_keeps_its_id_and_its_timer() {
    let mut data = noisy(600, |step| if step == 400 { 30.0 } else { 0.0 });
    data.drain(403..450);
    let operator = operator("monitor --silent-after 5m --events-only", schema(1));
    let mut runner = Runner::new(&operator);
    let mut events = runner.push(data[..403].iter().cloned()).0;
    events.extend(Runner::restore(&operator, &runner.save()).unwrap().push(data[403..].iter().cloned()).0);
    assert_eq!(numbers(&operator, &events, "episode"), [1.0, 1.0]);
    assert_eq!(
        events[1].cells[operator.column("reason").unwrap()],
        Cell::Text("silent: no record for 5m".into())
    );
}

#[test]
fn noise_that_comes_in_bursts_is_quiet() {
    let (mut noise, mut text) = (Noise::new(1), "time,key,x\n".to_owned());
    for key in 0..30 {
        let mut time = 0;
        for _ in 0..400 {
            time += if noise.uniform() < 0.2 { 500 } else { 1 };
            text += &format!("{time},k{key},{}\n", 20.0 + noise.normal());
        }
    }
    let opened = run("monitor", text).column("event").iter().filter(|event| *event == "open").count();
    assert!(opened <= 2, "{opened}");
}
