//! Alarm limits, and settings for some keys.

use crate::support::{Folder, Noise, Outcome};

/// Three keys with a tag. Each has a spike of 30 at the step 5, during warm-up, and one of -15 at the step 300.
fn plant() -> Folder {
    let (mut noise, mut text) = (Noise::new(2), "time,key,site,temp\n".to_owned());
    for step in 0..400 {
        for (key, site) in [("boiler 1", "north"), ("boiler 2", "south"), ("pump", "south")] {
            let spike =
                [(5, 30.0), (300, -15.0)].iter().find(|(at, _)| *at == step).map_or(0.0, |(_, size)| *size);
            text += &format!("{step},{key},{site},{}\n", 20.0 + spike + noise.normal());
        }
    }
    Folder::new().with("in.csv", text)
}

/// The key, the time and the view of each alert.
fn opened(outcome: &Outcome) -> Vec<String> {
    let [keys, times, events, reasons] = ["key", "time", "event", "reason"].map(|name| outcome.column(name));
    let describe =
        |row: usize| format!("{} {} {}", keys[row], times[row], reasons[row].split(':').next().unwrap());
    (0..keys.len()).filter(|&row| events[row] == "open").map(describe).collect()
}

const JOB: &str = "monitor in.csv --key key --tag site --events-only";

#[test]
fn rules_choose_keys_by_pattern_and_tag_and_a_later_one_wins() {
    let folder = plant().with(
        "job.toml",
        "[source.plant]\ninput = 'in.csv'\nkey = 'key'\ntag = 'site'\n\
         [operator.watch]\nkind = 'monitor'\nevents-only = true\n\
         [[operator.watch.sensor]]\nkey = 'boiler *'\nlimits = { temp = ':40' }\nmin-deviation = 50\n\
         [[operator.watch.sensor]]\ntag = { site = 'south' }\nmin-deviation = 1\n\
         [[operator.watch.sensor]]\nkey = 'pump'\ndirection = 'above'\n\
         [sink.out]\n",
    );
    let rules = r#"--sensor 'key="boiler *" limits=temp=:40 min-deviation=50' --sensor 'tag=site=south min-deviation=1'
        --sensor 'key=pump direction=above'"#;
    let expected = ["boiler 1 5 limit", "boiler 2 5 limit", "boiler 2 300 value"];
    assert_eq!(opened(&folder.run(&format!("{JOB} {rules} --workers 2"))), expected);
    assert_eq!(opened(&folder.run("run job.toml")), expected);
}

#[test]
fn each_column_of_a_wide_table_has_its_own_bounds_and_timeout_after_a_restart() {
    let folder = Folder::new()
        .with("first.csv", "time,temp,humidity\n0,20,50\n60,21,51\n")
        .with("second.csv", "time,temp,humidity\n120,120,120\n600,22,52\n");
    let job = "--wide --events-only --state state --sensor 'key=humidity bounds=0:100' --sensor 'key=temp silent-after=5m'";
    folder.run(&format!("monitor first.csv {job}")).output();
    assert_eq!(
        opened(&folder.run(&format!("monitor second.csv {job}"))),
        ["humidity 120 bounds", "temp 420 silent"]
    );
}

#[test]
fn a_bad_rule_says_what_is_allowed() {
    let folder = plant();
    for (rule, message) in [
        ("limits=0:1", "such as key=boiler-*"),
        ("key=a window=5", "unexpected argument 'window"),
        ("tag=floor=2 limits=0:1", "there is no tag \"floor\""),
        ("key=a limits=9:1", "LOW below HIGH"),
        ("key=a false-alarms=1", "to 0.01"),
    ] {
        folder.run(&format!("{JOB} --sensor '{rule}'")).fails_with(message);
    }
}

#[test]
fn a_rule_for_one_column_leaves_the_others_their_limits() {
    let folder = Folder::new().with("in.csv", "time,key,temp,bar\n1,a,95,1\n1,b,20,4\n1,c,20,6\n");
    for limits in ["temp=5:90", "0:90"] {
        let job =
            format!("monitor in.csv --key key --time time --limits {limits} --sensor 'key=* limits=bar=0:5'");
        assert_eq!(opened(&folder.run(&job)), ["a 1 limit", "c 1 limit"]);
    }
}

#[test]
fn a_limit_that_is_crossed_in_an_open_alert_escalates_it_once() {
    let mut noise = Noise::new(2);
    let rise = |step: i32| f64::from((step - 299).max(0)) * 10.0;
    let rows =
        String::from_iter((0..310).map(|step| format!("{step},{}\n", 20.0 + rise(step) + noise.normal())));
    let outcome = Folder::new()
        .with("in.csv", format!("time,temp\n{rows}"))
        .run("monitor in.csv --limits :55 --events-only");
    assert_eq!(outcome.column("event"), ["open", "escalate"]);
    assert_eq!((outcome.numbers("time"), outcome.numbers("episode")), (vec![300.0, 303.0], vec![1.0; 2]));
}

#[test]
fn the_alert_of_a_key_that_expires_is_closed() {
    let folder = Folder::new().with("in.csv", "time,temp\n1,99\n500,20\n");
    let outcome = folder.run("monitor in.csv --limits :50 --expire-after 100 --events-only");
    assert_eq!(outcome.column("event"), ["open", "close"]);
    assert_eq!(outcome.column("reason")[1], "expired");
}
