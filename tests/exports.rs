//! Look-alikes of the files that loggers and dashboards write, with the commands of docs/input.md.

use crate::support::run;

/// Checks the key, time and value of every row.
#[track_caller]
fn reads(flags: &str, input: impl AsRef<[u8]>, expected: &[&str]) {
    let outcome = run(&format!("density --strict {flags}"), input);
    let mut reader = csv::Reader::from_reader(outcome.output().as_bytes());
    let rows = reader.records().map(|row| Vec::from_iter(row.unwrap().iter().take(3)).join(" "));
    assert_eq!(Vec::from_iter(rows), expected);
}

#[test]
fn campbell_toa5() {
    let input = r#""TOA5","Plot_4","CR300","1234","CR300.Std.10","CPU:soil.CR300","555","Soil"
"TIMESTAMP","RECORD","VWC(1,1)","VWC(1,2)"
"TS","RN","m^3/m^3",""
"","","Smp","Avg"
"2025-05-01 00:00:00",71,0.31,"NAN"
"2025-05-01 00:15:00",72,0.32,0.28
"#;
    let expected = [
        "VWC(1,1) 2025-05-01T00:00:00Z 0.31",
        "VWC(1,1) 2025-05-01T00:15:00Z 0.32",
        "VWC(1,2) 2025-05-01T00:15:00Z 0.28",
    ];
    reads("--wide", input, &expected);
}

#[test]
fn grafana_series_as_rows_and_as_columns() {
    let long = "\u{feff}\"Series\";\"Time\";\"Value\"\n\"Tank\";\"2025-05-01T10:00:00+02:00\";null\n\"Tank\";\"2025-05-01T10:00:01+02:00\";7.5\n";
    reads("", long, &["Tank 2025-05-01T08:00:01Z 7.5"]);
    let wide = "\u{feff}sep=;\n\"Time\";\"in\";\"out\"\nTime,in,out\n\"2025-05-01T10:00:00+02:00\";null;3.5\n\"2025-05-01T10:05:00+02:00\";21;null\n";
    reads("--wide", wide, &["out 2025-05-01T08:00:00Z 3.5", "in 2025-05-01T08:05:00Z 21.0"]);
}

const HOBO: &str = "\u{feff}\"Plot Title: 9\"\n\"#\",\"Date Time, GMT+01:00\",\"Temp, °C (LGR S/N: 1)\",\"End Of File (LGR S/N: 1)\"\n";

#[test]
fn hobo_with_a_twelve_hour_clock() {
    let rows = "1,03/04/25 10:00:00 PM,5.5,\n2,03/04/25 11:00:00 PM,5.25,\n3,03/05/25 12:00:00 AM,5,\n4,03/05/25 12:07:00 AM,,Logged\n";
    reads(
        "",
        format!("{HOBO}{rows}"),
        &[" 2025-03-04T21:00:00Z 5.5", " 2025-03-04T22:00:00Z 5.25", " 2025-03-04T23:00:00Z 5.0"],
    );
}

#[test]
fn hobo_with_dotted_dates() {
    let input = format!("{HOBO}1,25.03.04 22:00:00,5.5,\n2,25.03.04 23:00:00,5.25,\n");
    run("density", &input).fails_with("--time-format ymd for 4 March 2025");
    reads("--time-format ymd", input, &[" 2025-03-04T21:00:00Z 5.5", " 2025-03-04T22:00:00Z 5.25"]);
}

#[test]
fn home_assistant_history() {
    let input = "entity_id,state,last_changed\nsensor.hall,19.5,2025-05-01T10:00:04.000Z\nsensor.hall,unavailable,2025-05-01T11:00:00.000Z\n";
    reads("", input, &["sensor.hall 2025-05-01T10:00:04Z 19.5"]);
}

#[test]
fn influx_annotated_csv() {
    let range = "2025-05-01T00:00:00Z,2025-05-02T00:00:00Z";
    let head = "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,string,string,dateTime:RFC3339,double
#group,false,false,true,true,true,true,false,false
#default,_result,,,,,,,
,result,table,_start,_stop,_field,_measurement,_time,_value";
    let input = format!(
        "{head}\n,,0,{range},level,tank,2025-05-01T00:06:00Z,4.5\n\n{head}\n,,1,{range},flow,tank,2025-05-01T00:06:00Z,2\n"
    );
    reads("", input, &["level 2025-05-01T00:06:00Z 4.5", "flow 2025-05-01T00:06:00Z 2.0"]);
}

#[test]
fn influx_line_protocol() {
    let input = "# birds\ntrack,id=7,cell=a\\ b lat=8.5,note=\"a, b=c\" 1554123600000000000\ntrack,cell=c,id=7 lat=9i 1554102000000000000\n";
    reads(
        "",
        input,
        &["track,cell=a\\ b,id=7 1554123600000000000 8.5", "track,cell=c,id=7 1554102000000000000 9.0"],
    );
    reads("--key id --sort", input, &["7 1554102000000000000 9.0", "7 1554123600000000000 8.5"]);
}

#[test]
fn weather_station_in_latin1() {
    let input = b"Date Time,p (mbar),T (degC),SWDR (W/m\xb2)\n19.06.2025 23:40:00,982.9,19,0\n19.06.2025 23:50:00,982.8,18.5,0\n20.06.2025 00:00:00,982.7,18.25,0\n";
    reads(
        "--encoding latin1 --value T",
        input,
        &[" 2025-06-19T23:40:00Z 19.0", " 2025-06-19T23:50:00Z 18.5", " 2025-06-20T00:00:00Z 18.25"],
    );
}

#[test]
fn ndbc_buoy() {
    let input = "#YY  MM DD hh mm WSPD  WVHT  ATMP
#yr  mo dy hr mn m/s      m  degC
2025 05 01 15 10  6.0    MM    MM
2025 05 01 15 00  7.0   1.2    MM
2025 05 01 14 50  7.5   1.1    MM
2025 05 01 14 40   MM   1.0    MM
";
    let expected = [" 2025-05-01T14:50:00Z 7.5", " 2025-05-01T15:00:00Z 7.0", " 2025-05-01T15:10:00Z 6.0"];
    reads("--value wspd --missing MM", input, &expected);
    run("density --value wspd", input).says("no key column").says("see --missing");
    reads(
        "--value wvht --missing MM",
        input,
        &[" 2025-05-01T14:40:00Z 1.0", " 2025-05-01T14:50:00Z 1.1", " 2025-05-01T15:00:00Z 1.2"],
    );
}

#[test]
fn tomst_without_a_header() {
    let input = "0;2025.05.01 00:00;4;10;9.5;1551;0\n1;2025.05.01 00:15;4;10.5;9.25;1551;0\n";
    reads("--value 5", input, &[" 2025-05-01T00:00:00Z 9.5", " 2025-05-01T00:15:00Z 9.25"]);
}

#[test]
fn air_quality_with_sentinels() {
    let input =
        "Date;Time;CO(GT);T;;\n12/03/2025;23.00.00;2,6;-200;;\n13/03/2025;00.00.00;-200,0;13,5;;\n;;;;;\n";
    reads(
        "--wide --missing -200",
        input,
        &["CO(GT) 2025-03-12T23:00:00Z 2.6", "T 2025-03-13T00:00:00Z 13.5"],
    );
}
