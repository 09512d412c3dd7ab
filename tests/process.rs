//! The command as a process: workers, pipes, options and its own files.

use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::support::{Folder, Live, run};

const WEATHER: &str = include_str!("../examples/data/weather.csv");

#[test]
fn the_readmes_command_forecasts_better_than_the_last_value() {
    let outcome = run("forecast --time time --key station --value temp", WEATHER);
    let (keys, values, forecasts) =
        (outcome.column("key"), outcome.numbers("temp"), outcome.numbers("forecast"));
    let newark = Vec::from_iter((0..keys.len()).filter(|&row| keys[row] == "EWR").skip(200));
    let error = |guesses: &[f64]| {
        newark.windows(2).map(|rows| (guesses[rows[0]] - values[rows[1]]).abs()).sum::<f64>()
    };
    assert!(error(&forecasts) < error(&values));
}

#[test]
fn output_is_the_same_bytes_for_any_number_of_workers() {
    // Several chunks, with late, repeated and bad rows among them.
    let row = |index: u64| match (index / 37, index % 37) {
        _ if index % 5003 == 5002 => "broken\n".to_owned(),
        (time, key) => {
            format!(
                "{},k{key},{}\n",
                time - time.min(3) * u64::from(index.is_multiple_of(101)),
                index * index % 1013
            )
        }
    };
    let folder =
        Folder::new().with("in.csv", "time,key,x\n".to_owned() + &(0..60_000).map(row).collect::<String>());
    for flags in [
        "forecast --order 2 --window 30 --horizon 2",
        "density --window 30 --lateness 2s --duplicates last --format jsonl",
        "density --window 30 --grid 900",
        "mixture --window 30 --components 2 --emit last",
    ] {
        let outputs = [1, 2, 5].map(|workers| {
            let outcome = folder.run(&format!("{flags} in.csv --workers {workers} --rejects bad.csv"));
            (outcome.output().to_owned(), outcome.stderr, folder.read("bad.csv"))
        });
        assert!(
            outputs[0].0.lines().count() > 37 && outputs[0] == outputs[1] && outputs[0] == outputs[2],
            "{flags}"
        );
    }
}

#[test]
fn each_result_appears_before_the_next_record_is_sent() {
    let folder = Folder::new();
    for workers in [1, 3] {
        let mut live = Live::start(folder.command(&format!("density - -q --workers {workers}")));
        live.send("time,key,x\r\n");
        for time in 0..6 {
            live.send(&format!("{time},k{},", time % 2));
            live.send("1.5\r\n");
            if time == 0 {
                assert_eq!(live.line(), "key,time,x,log_density,status");
            }
            assert!(live.line().starts_with(&format!("k{},{time},1.5,", time % 2)));
        }
        assert!(live.finish().is_empty());
    }
}

#[test]
fn a_stalled_sink_stops_the_input_and_a_closed_one_ends_the_run_quietly() {
    let folder = Folder::new();
    let mut command = folder.command("density - -q --window 2 --workers 2");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, sent) = (child.stdin.take().unwrap(), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let block = "20.0000000000000001\n".repeat(1000);
            while sent.fetch_add(block.len(), SeqCst) < 200 << 20 && input.write_all(block.as_bytes()).is_ok()
            {
            }
        });
        child.stdout.as_mut().unwrap().read_exact(&mut [0; 100]).unwrap();
        let mut before = 0;
        while sent.load(SeqCst) > before {
            before = sent.load(SeqCst);
            std::thread::sleep(std::time::Duration::from_millis(300));
        }
        drop(child.stdout.take());
        assert!(before < 20 << 20, "{before} bytes were taken in");
    });
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn a_bad_option_says_what_is_allowed() {
    for (flags, message) in [
        ("density --value tmp", r#"the columns are "time", "station", "temp""#),
        ("density --kernel cube", "gaussian, epanechnikov, tricube"),
        ("density --value temp --bandwidth -1", "a positive number"),
        ("density --value temp --bandwidth NaN", "a positive number"),
        ("density --value temp --tolerance 2", "from 0 to 1"),
        ("density --value temp --window 0", "from 1 to 100000000"),
        ("density --value temp --window 999999999999", "from 1 to 100000000"),
        ("density --value temp --lateness 5", "needs a unit"),
        ("density --value temp,dewp --grid 2000", "at most 1000000 points"),
        ("density --value temp --workers 0", "from 1 to 256"),
        ("density --value temp --timezone Mars", "such as Europe/Berlin"),
        ("forecast --value temp --horizon 99999", "from 1 to 10000"),
        ("forecast --value temp --order 300", "from 1 to 256"),
        ("forecast --value temp --lags 0,1", "from 1 to 1000000"),
        ("forecast --value temp --order 8 --window 9", "needs at least"),
        ("forecast --value temp,dewp", "--wide"),
        ("mixture --value temp --components 0", "from 1 to 64"),
    ] {
        let outcome = run(flags, WEATHER);
        assert_eq!((outcome.says(message).code, &*outcome.stdout), (Some(2), ""), "{flags}");
    }
}

#[test]
fn no_input_is_overwritten_and_a_mistake_spares_the_old_output() {
    let folder = Folder::new().with("in.csv", "x\n1\n").with("out.csv", "old");
    folder.run("density in.csv -o ./in.csv").fails_with("it is also an input");
    folder.run("density in.csv --rejects in.csv").fails_with("it is also an input");
    folder.run("density in.csv absent.csv -o out.csv").fails_with("absent.csv");
    folder.run("density in.csv --window 0 -o out.csv").fails_with("--window");
    assert_eq!([folder.read("in.csv"), folder.read("out.csv")], ["x\n1\n", "old"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    run("density -o /dev/full", "x\n1\n").fails_with("/dev/full");
}

#[test]
fn bash_completes_subcommands_and_their_options() {
    let folder = Folder::new();
    let script = folder.run("completions bash").output().to_owned();
    let folder = folder.with("script", script);
    let complete = |words: &str, index| {
        let call =
            r#"_kernelflow kernelflow "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
        let line = format!("source ./script; COMP_WORDS=(kernelflow {words}); COMP_CWORD={index}; {call}");
        let output =
            std::process::Command::new("bash").args(["-c", &line]).current_dir(folder.path("")).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_eq!([complete("fore", 1), complete("density --tol", 2)], ["forecast\n", "--tolerance\n"]);
}
