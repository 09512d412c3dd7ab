//! `check` reports every mistake at its line, and nothing else.

use crate::support::Folder;

const READINGS: &str = "time,key,a,b\n2026-01-01,x,1,2\n2026-01-02,x,2,3\n";

/// Each line with a comment `#! TEXT` must get a message that holds the text, and no other may.
#[track_caller]
fn assert_marked(pipeline: &str) {
    let folder =
        Folder::new().with("in.csv", READINGS).with("out.csv", "precious").with("job.toml", pipeline);
    let marked = pipeline.lines().zip(1..).filter_map(|(text, line)| Some((line, text.split_once("#! ")?.1)));
    let marked = Vec::from_iter(marked);
    for command in ["check", "run"] {
        let outcome = folder.run(&format!("{command} job.toml"));
        let reported = Vec::from_iter(outcome.stderr.lines().skip(1));
        assert_eq!((outcome.code, reported.len()), (Some(2), marked.len()), "{}", outcome.stderr);
        for (message, (line, text)) in reported.iter().zip(&marked) {
            let is_right = message.starts_with(&format!("job.toml:{line}: ")) && message.contains(text);
            assert!(is_right, "line {line} should say {text:?}:\n{}", outcome.stderr);
        }
        assert_eq!(folder.read("out.csv"), "precious");
        assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 3);
    }
}

#[test]
fn keys_and_values() {
    assert_marked(
        r#"
        workers = 0                 #! invalid `workers` 0: it must be from 1 to 256
        checkpoint-every = "5s"     #! `checkpoint-every` needs `state`
        connect_timeout = 5         #! did you mean `connect-timeout`?
        [source.s]
        input = "in.csv"
        wide = "yes"                #! must be true or false
        timezone = "Mars/Olympus"   #! the tz database
        window = 5                  #! it belongs to an operator
        [operator.f]
        kind = "forecast"
        value = "a"
        horizon = 0                 #! [operator.f] invalid `horizon` 0
        level = 7                   #! invalid `level` 7
        order = [1, 2]              #! must be one string or number
        kernel = "round"            #! choose among gaussian
        lags = [1, "x"]             #! invalid `lags` "x"
        components = 2              #! of the kind mixture
        workers = 2                 #! above the first table
        window = 6h                 #! quoted
        plot = "f.png"              #! ends in .svg
        [sink.out]
        output = "out.csv"
        format = "xml"              #! choose among csv, jsonl, parquet
        "#,
    );
}

#[test]
fn links_between_tables() {
    assert_marked(
        r#"
        [source.s]
        input = "in.csv"
        [operator.typo]
        kind = "densty"             #! did you mean `density`?
        [operator.kindless]         #! `kind` must be one of
        [operator.lost]
        kind = "forecast"
        from = "sensors"            #! no source or operator called "sensors"
        value = "residual"
        horizon = 0                 #! invalid `horizon` 0
        [operator.hen]
        kind = "density"
        from = "egg"
        [operator.egg]
        kind = "density"
        from = "hen"                #! hen reads egg reads hen
        [sink.a]                    #! `from` must name one operator
        [sink.b]                    #! the sink "a" writes to standard output
        from = "hen"
        [sinks.c]                   #! did you mean `sink`?
        "#,
    );
    assert_marked(
        r#"
        [source.s]
        input = "in.csv"
        process = 1                 #! must be below 1
        [source.idle]               #! no operator reads it
        input = "in.csv"
        [operator.unused]           #! its rows go nowhere
        kind = "monitor"
        from = "s"
        "#,
    );
    assert_marked("#! needs an [operator.name]");
    assert_marked("[[source]] #! such as [source.name]\ninput = 'in.csv'");
    assert_marked("[source.s #! expected `]`\ninput = 'in.csv'");
}

#[test]
fn columns_and_files() {
    assert_marked(
        r#"
        [source.s]
        input = "in.csv"
        key = "sensor"              #! `key` "sensor" is not a column
        [source.gone]
        input = "gone.csv"          #! gone.csv: No such file
        [operator.f]
        kind = "forecast"
        from = "s"
        value = "a"
        rejects = "in.csv"          #! it is also an input
        [operator.g]
        kind = "forecast"
        from = "s"
        value = "c"                 #! `value` "c" is not a column
        horizon = 0                 #! invalid `horizon` 0
        [operator.d]
        kind = "density"
        from = "f"
        value = "forcast"           #! the numeric columns are a, step, forecast
        [operator.e]
        kind = "density"
        from = "f"
        value = "forecast"
        at = "points.csv"           #! points.csv: No such file
        [operator.m]
        kind = "mixture"
        from = "gone"
        forgetting = 2              #! invalid `forgetting` 2
        [sink.d]
        from = "d"
        output = "out.csv"
        [sink.e]
        from = "e"
        output = "out.csv"          #! must differ
        [sink.g]
        from = "g"
        output = "job.toml"         #! it is this pipeline
        [sink.m]
        from = "m"
        output = "no/m.csv"         #! its folder does not exist
        "#,
    );
}

#[test]
fn queries() {
    assert_marked(
        r#"
        serve = "nowhere"           #! invalid `serve`
        source.s.input = "in.csv"
        operator.d = { kind = "density", value = "a,b" }
        [query.typo]
        kind = "quantils"           #! did you mean `quantiles`?
        level = 0.5                 #! did you mean `levels`?
        [query.kindless]            #! `kind` must be one of density, probability
        [query.types]
        kind = "density"
        at = true                   #! invalid `at`
        pool = "yes"                #! expected a boolean
        from = "d"                  #! did you mean `operator`?
        output = 3                  #! the name of a file
        [query.values]
        kind = "quantiles"
        levels = [0.5, 2]           #! between 0 and 1
        horizon = 3                 #! does not go with the kind quantiles
        operator = "e"              #! choose among d
        [query.lacking]
        kind = "forecast"           #! it needs a forecast operator
        [query.column]
        kind = "mixture"
        value = "c"                 #! "c" is not among a, b
        [query.tag]
        kind = "outliers"
        group-by = "site"           #! invalid `group-by`: the job has no tags
        [query.vague]               #! it needs `value`
        kind = "probability"
        low = 1
        "#,
    );
    assert_marked(
        r#"
        source.s.input = "in.csv"
        operator.m.kind = "monitor"
        operator.idle = { kind = "density", value = "a" }   #! its rows go nowhere
        query.mute.kind = "alerts"                          #! its answer goes nowhere
        query.first = { kind = "alerts", output = "-" }
        query.second = { kind = "alerts", output = "-" }    #! the query "first" writes to standard output
        query.over = { kind = "alerts", output = "in.csv" } #! it is also an input
        query.zip = { kind = "alerts", output = "a.gz" }    #! plain csv or jsonl
        query.lost = { kind = "alerts", output = "no/a" }   #! its folder does not exist
        "#,
    );
    // What is wrong with an operator is not held against its queries.
    assert_marked(
        r#"
        source.s.input = "in.csv"
        operator.f = { kind = "forcast", value = "a" }      #! did you mean `forecast`?
        operator.m = { kind = "monitor", value = "c" }      #! "c" is not a column
        query.ahead = { kind = "forecast", output = "out.csv" }
        query.median = { kind = "quantiles", operator = "m", levels = 0.5, output = "-" }
        "#,
    );
}

#[test]
fn a_pipe_is_not_read_and_its_unknown_columns_are_no_mistake() {
    let pipeline = r#"
        source.s.input = "-"
        sink.out = {}
        [operator.m]
        kind = "monitor"
        min-deviation = [1, 2, 3]
        bounds = "humidity=0:100"
    "#;
    let folder = Folder::new().with("job.toml", format!("\u{feff}{}", pipeline.replace('\n', "\r\n")));
    let outcome = folder.start("check job.toml").exit();
    assert_eq!(outcome.output(), "job.toml: no mistakes in 1 source, 1 operator, 1 sink\n");
    assert_marked(&format!("{pipeline}window = 0 #! invalid `window` 0"));
    folder.run("check job.toml --workers 0").fails_with("the command line: invalid `workers` 0");
}

#[test]
fn a_file_past_the_limits_is_refused() {
    let keys = String::from_iter((0..500).map(|key| format!("key{key} = 1\n")));
    Folder::new().with("job.toml", keys).run("check job.toml").fails_with("100 mistakes or more");
    Folder::new()
        .with("job.toml", "#".repeat(2 << 20))
        .run("check job.toml")
        .fails_with("at most 1048576 bytes");
    let deep = format!("a = {}", "[".repeat(100_000));
    Folder::new().with("job.toml", deep).run("check job.toml").fails_with("job.toml:1: ");
}
