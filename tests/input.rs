//! A file as users save or type it gives the clean file's results, or a message with the cause.

use crate::support::{Folder, run};

/// Two sensors over two days, every six hours, from 12 March 2024.
fn table(header: &str, row: impl Fn(u32, u32, &str, f64) -> String) -> String {
    let mut text = header.to_owned();
    for step in 0..8 {
        for (key, level) in [("a", 20.5), ("b", -3.25)] {
            text += &row(12 + step / 4, step % 4 * 6, key, level + f64::from(step * step % 5));
            text.push('\n');
        }
    }
    text
}

fn clean() -> String {
    table("time,sensor,temp\n", |day, hour, key, x| format!("2024-03-{day}T{hour:02}:00:00Z,{key},{x}"))
}

/// The rows, without the header that echoes the file's own spelling.
#[track_caller]
fn results(flags: &str, input: impl AsRef<[u8]>) -> String {
    run(&format!("density {flags}"), input).output().split_once('\n').unwrap().1.to_owned()
}

#[test]
fn the_choice_of_columns_is_printed() {
    run("density", clean()).says(r#"in.csv: time "time" (dates); key "sensor"; value "temp""#);
}

#[test]
fn untidy_layouts_give_the_clean_results() {
    let clean = clean();
    let body = clean.split_once('\n').unwrap().1;
    let reversed = Vec::from_iter(body.lines().rev()).join("\n");
    let variants = [
        clean.replace(',', ";"),
        clean.replace(',', ";").replace('.', ","),
        clean.replace(',', "\t"),
        clean.replace(',', "   "),
        clean.replace(',', " , "),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', ",,\n"),
        clean.replace('\n', "\n\n,,\n"),
        clean.trim_end().to_owned(),
        format!("\u{feff}{clean}"),
        format!("Plant report, week 11\nExported by: logger 7\n\n{clean}"),
        format!("# made by a logger\n{clean}# the end\n"),
        format!("time,sensor,temp\nUTC,,°C\n{body}"),
        format!(" Time , SENSOR ,Temp (°C)\n{body}"),
        format!("sep=;\n{}", clean.replace(',', ";")),
        format!("time,sensor,temp\n{reversed}"),
        body.to_owned(),
        clean.replace("2024-03-13T00:00:00Z,a", "time,sensor,temp\n2024-03-13T00:00:00Z,a"),
        table("temp,sensor,time\n", |day, hour, key, x| {
            format!(r#""{}","{key}","2024-03-{day} {hour}:00""#, x.to_string().replace('.', ","))
        }),
        table(",time,sensor,temp\n", |day, hour, key, x| {
            format!("{},2024-03-{day} {hour}:00,{key},{x}", day * 48 + hour * 2 + u32::from(key == "b"))
        }),
    ];
    for variant in variants {
        assert_eq!(results("", &variant), results("", &clean), "{variant}");
    }
}

#[test]
fn spellings_of_time_give_the_clean_results() {
    let half = |hour: u32| format!("{}:00 {}", (hour + 11) % 12 + 1, if hour < 12 { "AM" } else { "PM" });
    type Spell<'a> = &'a dyn Fn(u32, u32) -> String;
    let spellings: [(&str, &str, Spell<'_>); 9] = [
        ("", "time", &|day, hour| format!("{day}.03.2024 {hour:02}:00")),
        ("", "time", &|day, hour| format!("3/{day}/24 {}", half(hour))),
        ("", "time", &|day, hour| format!("{day}-Mar-2024 {hour}:00:00.000")),
        ("", "time", &|day, hour| format!("2024-03-{day}T{:02}:30+05:30", hour + 5)),
        ("", "date,time", &|day, hour| format!("{day}/03/2024,{hour:02}:00")),
        ("", "year,month,day,hour", &|day, hour| format!("2024,3,{day},{hour}")),
        ("--timezone Europe/Berlin", "time", &|day, hour| format!("2024-03-{day} {}:00", hour + 1)),
        ("--time-format '%Hh on %d|%m|%Y' --delimiter ,", "time", &|day, hour| {
            format!("{hour:02}h on {day}|03|2024")
        }),
        ("--time-format ydm", "time", &|day, hour| format!("24.{day}.03 {hour}:00")),
    ];
    for (flags, header, time) in spellings {
        let input = table(&format!("{header},sensor,temp\n"), |day, hour, key, x| {
            format!("{},{key},{x}", time(day, hour))
        });
        assert_eq!(results(flags, &input), results("", clean()), "{input}");
    }
}

#[test]
fn epochs_in_any_unit_are_exact_and_written_as_they_came() {
    for (first, second) in [
        ("1790000000.123", "1790000001.123"),
        ("1790000000123", "1790000001123"),
        ("1790000000123000", "1790000001123000"),
        ("1790000000123000001", "1790000001123000001"),
    ] {
        let input = format!("time,x\n{first},1\n{second},2\n");
        assert_eq!(run("density", &input).column("time"), [first, second]);
        // The first record is exactly a second old.
        let status =
            |window| run(&format!("density --bandwidth 1 --window {window}"), &input).column("status");
        assert_eq!([&status("1s")[1], &status("1s1ns")[1]], ["warming_up", "ok"]);
    }
}

#[test]
fn steps_and_positions_are_times_but_a_cycle_is_not() {
    assert_eq!(run("density", "step,x\n5,1.5\n6,2.5\n").column("time"), ["5", "6"]);
    assert_eq!(run("density", "key,x\na,7\nb,8\na,9\n").column("time"), ["0", "0", "1"]);
    let cycle: String = (0..100).map(|index| format!("{},1.5\n", index % 24)).collect();
    run("density --value x", format!("hour,x\n{cycle}")).says("no time column");
}

#[test]
fn daylight_saving_repeats_an_hour_and_skips_one() {
    let autumn =
        ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"].map(|time| format!("2024-10-27 {time},1\n"));
    let expected = ["26T23:30", "27T00:00", "27T00:30", "27T01:00", "27T01:30", "27T02:00"];
    let newest_first: String = autumn.iter().rev().cloned().collect();
    for (flags, rows) in [("", autumn.concat()), ("--sort", autumn.concat()), ("--sort", newest_first)] {
        let outcome = run(&format!("density --timezone Europe/Berlin {flags}"), format!("time,x\n{rows}"));
        assert_eq!(outcome.column("time"), expected.map(|time| format!("2024-10-{time}:00Z")), "{flags}");
    }
    let spring = "time,x\n2024-03-31 01:30,1\n2024-03-31 02:30,1\n2024-03-31 03:30,1\n";
    run("density --timezone Europe/Berlin", spring).says("line 3").says("skipped by daylight saving");
}

#[test]
fn the_order_of_dates_is_settled_far_down_a_file() {
    let row = |minute: u32| {
        format!("{:02}/01/2024 {}:{:02},1.5\n", 1 + minute / 1440, minute / 60 % 24, minute % 60)
    };
    let input = "time,x\n".to_owned() + &(0..3000).map(|row_number| row(row_number / 3)).collect::<String>();
    let outcome = run("density --emit last", input + "13/01/2024 0:00,1.5\n");
    assert_eq!(outcome.column("time"), ["2024-01-13T00:00:00Z"]);
}

#[test]
fn ambiguity_gets_a_message_with_the_option_that_settles_it() {
    for (input, cause, option) in [
        (
            "time,x\n01/02/2024 10:00,1\n01/02/2024 11:00,2\n",
            "\"01/02/2024 10:00\" is ambiguous",
            "--time-format dmy",
        ),
        ("time;x\n1;1,234\n2;2,345\n", "\"1,234\" could be a decimal or thousands", "--decimal comma"),
        ("20,5\n21,5\n", "commas could part columns or be decimal marks", "--delimiter none"),
        ("time,a,b\n1,2,3\n2,3,4\n", "several columns hold numbers: \"a\", \"b\"", "--wide"),
        (
            "from,to,x\n2024-01-01,2024-01-02,1\n2024-01-02,2024-01-03,1\n",
            "several columns hold dates",
            "--time",
        ),
        ("time,x\n10:00,1\n11:00,2\n", "has no date", "--time none"),
    ] {
        run("density", input).fails_with(cause).says(option.split(' ').next().unwrap());
        if option.contains(' ') || option == "--wide" {
            assert!(run(&format!("density {option}"), input).column("status").len() >= 2, "{option}");
        }
    }
}

#[test]
fn text_is_utf8_or_what_is_named() {
    let text = "time,sensor,°C\n1,Köln,2.5\n";
    let latin: Vec<u8> = text.chars().map(|c| c as u8).collect();
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, name) in [(&latin, "latin1"), (&wide, "utf-16le")] {
        run("density", bytes).fails_with("--encoding");
        assert_eq!(run(&format!("density --encoding {name}"), bytes).column("key"), ["Köln"]);
    }
    assert_eq!(run("density", "sensor,x\nK\u{f6}ln,1\nKo\u{308}ln,2\n").column("time"), ["0", "1"]);
}

#[test]
fn missing_words_and_sentinels_are_counted_out() {
    let input = "time,x\n1,4\n2,NA\n3,\n4,null\n5,-200\n6,-200.0\n7,n/a\n8,MM\n9,6\n";
    let outcome = run("density --missing -200,MM", input);
    assert_eq!(outcome.says("2 accepted, 7 missing").numbers("x"), [4.0, 6.0]);
    run("density", input).says("add --missing -200");
}

#[test]
fn wide_makes_each_column_a_series() {
    let wide: String = (0..8)
        .map(|step| {
            let rise = f64::from(step * step % 5);
            format!("2024-03-{} {}:00,{},{}\n", 12 + step / 4, step % 4 * 6, 20.5 + rise, rise - 3.25)
        })
        .collect();
    assert_eq!(results("--wide", format!("time,a,b\n{wide}")), results("", clean()));
    let sites = run("density --wide", "site,time,t,rh\nx,1,20,\ny,1,21,55\n");
    assert_eq!(sites.says("4 readings: 3 accepted, 1 missing").column("key"), ["x/t", "y/t", "y/rh"]);
}

#[test]
fn files_count_in_argument_order_each_with_its_own_layout() {
    let clean = clean();
    let (first, second) = clean.split_at(clean.find("2024-03-13").unwrap());
    let swap = |line: &str| Vec::from_iter(line.rsplit(',')).join(";") + "\n";
    let second: String = ["time,sensor,temp"].into_iter().chain(second.lines()).map(swap).collect();
    let folder = Folder::new().with("1.csv", first).with("empty.csv", "").with("2.csv", second);
    let expected = run("density", &clean);
    assert_eq!(folder.run("density 1.csv empty.csv 2.csv").output(), expected.output());
    assert_eq!(folder.run("density 2.csv 1.csv --sort").output(), expected.output());
}
