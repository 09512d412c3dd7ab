//! `--where`, `--derive` and `--rate`.

mod rates;

use crate::support::{Folder, Outcome, run};

const JOB: &str = "density --bandwidth 1";
const PLANT: &str =
    "time,sensor,site,volts,amps\n1,a,north,10,2\n2,b,south,20,3\n3,a,north,30,\n4,a,north,-999,4\n";

fn shape(flags: &str) -> Outcome {
    run(&format!("{JOB} {flags}"), PLANT)
}

#[test]
fn where_keeps_rows_by_key_tag_or_value_and_counts_the_rest() {
    for (condition, kept) in [
        (r#"key == "b""#, &[20.0][..]),
        (r#"site == "north" and volts > 0"#, &[10.0, 30.0]),
        ("value > 15", &[20.0, 30.0]),
        (r#"site in ["south", "east"] or amps == 2"#, &[10.0, 20.0]),
        ("amps < 100", &[10.0, 20.0, -999.0]),
        ("amps is undefined", &[30.0]),
    ] {
        let outcome = shape(&format!("--value volts --tag site --where '{condition}'"));
        assert_eq!(outcome.numbers("volts"), kept, "{condition}");
        outcome.says(&format!("{} accepted, 0 missing, {} dropped", kept.len(), 4 - kept.len()));
    }
}

#[test]
fn where_judges_each_reading_of_a_wide_row() {
    let outcome = shape(r#"--wide --where 'value > 2' --where '_field == "amps" or key == "a/volts"'"#);
    assert_eq!(outcome.readings(), ["a/volts 1 10.0", "b/amps 2 3.0", "a/volts 3 30.0", "a/amps 4 4.0"]);
}

#[test]
fn a_condition_on_the_value_does_not_hide_text_in_its_place() {
    let rows = "time,sensor,temp\n1,a,5\n2,a,6\n3,a,-127\n4,a,error\n5,b,error\n6,a,7\n7,a,8\n";
    let outcome = run(&format!(r#"{JOB} --value temp --where 'value != -127' --where 'key == "a"'"#), rows);
    outcome.says("4 accepted, 0 missing, 2 dropped, 0 replaced, 1 rejected");
}

#[test]
fn a_derived_column_is_the_value_and_lacks_what_its_inputs_lack() {
    let outcome = shape(
        "--derive 'watts = volts * amps' --derive 'kw = abs(watts) / 1000' --where 'watts > -5000 or true'",
    );
    assert_eq!(outcome.numbers("kw"), [0.02, 0.06, 3.996]);
    shape("--derive 'watts = volts * amps'").says("3 accepted, 1 missing");
}

#[test]
fn a_derived_column_may_replace_one_or_be_the_key() {
    let outcome =
        shape(r#"--derive 'volts = max(volts, 0)' --derive 'place = site ~ "-" ~ sensor' --key place"#);
    assert_eq!(outcome.readings(), ["north-a 1 10.0", "south-b 2 20.0", "north-a 3 30.0", "north-a 4 0.0"]);
}

#[test]
fn expressions_read_nested_fields_and_numbers_in_any_spelling() {
    let json = r#"{"time":1,"data":{"c":100}}"#;
    assert_eq!(run(&format!("{JOB} --derive 'f = data.c * 1.8 + 32'"), json).numbers("f"), [212.0]);
    let german = "time;Leistung (kW);on\n1;1,5;yes\n2;2,25;no\n";
    assert_eq!(
        run(&format!("{JOB} --derive 'half = leistung * on / 2'"), german).numbers("half"),
        [0.75, 0.0]
    );
}

#[test]
fn a_row_on_which_an_expression_fails_is_rejected_alone() {
    let outcome = shape("--derive 'ratio = 1 / (volts - 20)'");
    assert_eq!(outcome.says("1 bad_value").numbers("ratio").len(), 3);
}

#[test]
fn mistakes_stop_the_run_before_it_starts() {
    for (flags, message) in [
        ("--where 'volts >'", "the operators are"),
        ("--value volts --where 'vols > 1'", "\"vols\" is not a column"),
        ("--derive 'volts * 2'", "a name, an equals sign and an expression"),
        ("--derive 'x = cosh(volts)'", "there is no function cosh"),
        ("--value volts,amps --rate=volts", "--rate must name all of the values"),
    ] {
        assert_eq!(shape(flags).fails_with(message).code, Some(2), "{flags}");
    }
}

#[test]
fn no_expression_can_hang_the_job_or_fill_its_memory() {
    let derive = |expression: &str| {
        run(&format!("{JOB} --derive 'x = {expression}'"), "time,n\n1,2\n2,9999999\n3,2\n")
    };
    for (costly, message) in [
        (r#"("x" * 99999999) | length"#, "more work or memory than an expression may"),
        ("[[1] * n] * n == [[1] * n] * n", "a list may only follow `in`"),
        ("0 in (1, 2) * n", "a list may only follow `in`"),
        ("0 in (0 or [1]) * n", "a list may only follow `in`"),
        ("n | tojson(n)", "tojson is unknown"),
    ] {
        derive(costly).fails_with(message);
    }
    // Here the cost hangs on the row.
    assert_eq!(derive(r#"("[" * n) | length"#).says("1 bad_value").numbers("x"), [2.0, 2.0]);
    assert_eq!(derive("(n in (2, 3)) * max(n, 1) * (n | string)[:1] | int").numbers("x"), [4.0, 0.0, 4.0]);
}

#[test]
fn a_pipeline_shapes_its_source_and_check_finds_its_mistakes() {
    let pipeline = |keys: &str| {
        let text = format!(
            "[source.plant]\ninput = 'in.csv'\n{keys}\n[operator.d]\nkind = 'density'\nvalue = 'x'\n[sink.out]\n"
        );
        Folder::new().with("in.csv", PLANT).with("job.toml", text)
    };
    let good = pipeline(
        "derive = ['x = max(volts, 0) * 2']\nwhere = 'site == \"north\" and volts > 0'\nrate = true",
    );
    assert_eq!(good.run("run job.toml").says("2 dropped").readings(), ["a 3 20.0"]);
    pipeline("derive = 'x = volts *'").run("check job.toml").fails_with("job.toml:3: [source.plant]");
    pipeline("derive = 'x = volts'\nwhere = 'sight == 1'")
        .run("check job.toml")
        .fails_with("\"sight\" is not a column");
}

#[test]
fn a_receipt_counts_the_dropped_and_a_restart_may_change_the_condition() {
    let folder = Folder::new();
    let job = |least: u8| format!("{JOB} --state state -o out.csv --where 'x > {least}'");
    let server = folder.serve(&job(5));
    let receipt = server.post("time,x\n1,1\n2,9\n");
    assert_eq!([&receipt["accepted"], &receipt["dropped"]], [1, 1]);
    server.process.kill();
    let server = folder.serve(&job(0));
    server.post("time,x\n3,2\n");
    server.stop().output();
    assert_eq!(folder.table("out.csv").numbers("x"), [9.0, 2.0]);
}

#[test]
fn text_is_neither_above_nor_below_a_number() {
    let table = "time,code,x\n1,200,1\n2,ERR,2\n3,503,3\n";
    for (condition, kept) in
        [("code >= 500", &[3.0][..]), ("-1 < code", &[1.0, 3.0]), ("code > \"A\"", &[2.0])]
    {
        assert_eq!(
            run(&format!("{JOB} --value x --where '{condition}'"), table).numbers("x"),
            kept,
            "{condition}"
        );
    }
}

#[test]
fn a_power_that_could_be_read_in_two_ways_needs_brackets() {
    for expression in ["exp(-amps**2)", "2**amps**2", "1 if amps else -abs(amps + 1) ** 2"] {
        shape(&format!("--derive 'x = {expression}'")).fails_with("a power needs brackets");
    }
    assert_eq!(shape("--derive 'x = volts - amps**2 + -(amps**2) + (-amps)**2'").numbers("x")[0], 6.0);
}

#[test]
fn a_derived_column_that_a_metric_cannot_use_is_refused() {
    let scrape = "# TYPE load gauge\nload{host=\"a\"} 2 1700000000000\n";
    run(&format!("{JOB} --derive 'bits = value * 8'"), scrape).fails_with("--derive 'value = …'");
    assert_eq!(run(&format!("{JOB} --derive 'value = value * 8'"), scrape).numbers("value"), [16.0]);
}

#[test]
fn fields_that_differ_in_case_within_one_message_are_two_series() {
    let outcome = run(&format!("{JOB} --wide"), r#"{"time":1,"p":1,"P":200}"#);
    assert_eq!(outcome.readings(), ["p 1 1.0", "P 1 200.0"]);
}
