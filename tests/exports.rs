//! Look-alikes of the files that loggers and dashboards write, with the commands of docs/input.md.

use serde_json::json;

use crate::support::{Folder, run};

/// Checks the key, time and value of every row.
#[track_caller]
fn reads(flags: &str, input: impl AsRef<[u8]>, expected: &[&str]) {
    assert_eq!(run(&format!("density --strict {flags}"), input).readings(), expected);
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

#[test]
fn river_gauges_are_keyed_by_their_number_and_their_zone_is_pointed_out() {
    let gauge = |site: u8| {
        format!(
            "# a gauge\nagency_cd\tsite_no\tdatetime\ttz_cd\t{site}_00065\t{site}_00065_cd\n5s\t15s\t20d\t6s\t14n\t10s\n\
             USGS\t0700{site}\t2025-06-01 00:00\tCDT\t{site}.5\tP\nUSGS\t0700{site}\t2025-06-01 00:15\tCDT\t{site}.25\tP\n"
        )
    };
    let folder = Folder::new().with("a.rdb", gauge(1)).with("b.rdb", gauge(2));
    let outcome = folder.run("density a.rdb b.rdb --value 5");
    assert_eq!(
        outcome.says("\"tz_cd\" names a time zone").column("key"),
        ["07001", "07001", "07002", "07002"]
    );
    let local = folder.run("density a.rdb --value 5 --timezone America/Chicago");
    assert_eq!(local.column("time")[0], "2025-06-01T05:00:00Z");
    assert!(!local.stderr.contains("warning"));
}

#[test]
fn a_flag_of_quality_is_no_key() {
    let row =
        |step: usize| format!("{step},{}.5,{}\n", step % 7, if step < 2500 { "Measured" } else { "Filled" });
    let input = "time,level,level method\n".to_owned() + &String::from_iter((0..2600).map(row));
    assert!(run("density --window 4", input).column("key").iter().all(String::is_empty));
}

#[test]
fn lorawan_uplinks_have_the_networks_time_and_not_a_gateways() {
    let uplink = |minute: u8, gateway: &str| {
        let heard =
            json!({"gateway_ids": {"gateway_id": gateway}, "time": format!("2019-01-01T00:0{minute}:00Z")});
        let message = json!({"decoded_payload": {"level": minute}, "rx_metadata": [heard]});
        let time = format!("2025-02-01T08:0{minute}:00Z");
        json!({"end_device_ids": {"device_id": "well"}, "received_at": time, "uplink_message": message})
            .to_string()
            + "\n"
    };
    reads(
        "",
        uplink(1, "roof") + &uplink(2, "mast"),
        &["well 2025-02-01T08:01:00Z 1.0", "well 2025-02-01T08:02:00Z 2.0"],
    );
}

#[test]
fn a_year_with_its_day_needs_a_format_in_which_100_is_one_in_the_morning() {
    let input = "Year,DOY,HHMM,Wind\n2021,32,5,3.5\n2021,32,100,4.5\n2021,32,1000,5.5\n";
    let flags = "--time 'Year,DOY,HHMM' --time-format '%Y %j %H%M'";
    run("density --value Wind", input).fails_with(flags);
    let expected = [" 2021-02-01T00:05:00Z 3.5", " 2021-02-01T01:00:00Z 4.5", " 2021-02-01T10:00:00Z 5.5"];
    reads(&format!("--value Wind {flags}"), input, &expected);
}

#[test]
fn a_range_of_times_stands_for_its_start() {
    let input = "MTU (CET/CEST),Price,Currency\n20.01.2025 00:00 - 20.01.2025 01:00,80.5,EUR\n20.01.2025 01:00 - 20.01.2025 02:00,78,EUR\n";
    run("density", input).says("give --timezone");
    reads("--timezone Europe/Paris", input, &[" 2025-01-19T23:00:00Z 80.5", " 2025-01-20T00:00:00Z 78.0"]);
}

#[test]
fn dates_without_a_year_ask_for_one() {
    let input = "Date/Time,Zone Air [C](Hourly)\n 02/28  23:00:00,19.5\n 02/28  24:00:00,19\n";
    run("density", input).fails_with("--year");
    reads("--year 2023", input, &[" 2023-02-28T23:00:00Z 19.5", " 2023-03-01T00:00:00Z 19.0"]);
}

#[test]
fn units_are_read_and_their_prefixes_scaled() {
    let input = "Time,Inlet,Pump,Cost\n1,4.5 °C,900 W,$0.25\n2,5 °C,1.5 kW,-$1.50\n";
    reads(
        "--wide",
        input,
        &["Inlet 1 4.5", "Pump 1 900.0", "Cost 1 0.25", "Inlet 2 5.0", "Pump 2 1500.0", "Cost 2 -1.5"],
    );
    run("density", "Time,Inlet\n1,4 °C\n2,5 °C\n3,41 °F\n").says("is not a number in °C");
}

#[test]
fn flags_are_one_and_zero() {
    let history = "entity_id,state,last_changed\nswitch.fan,on,2025-05-01T10:00:00Z\nswitch.fan,off,2025-05-01T11:00:00Z\n";
    reads("", history, &["switch.fan 2025-05-01T10:00:00Z 1.0", "switch.fan 2025-05-01T11:00:00Z 0.0"]);
    reads("", "{\"time\":1,\"open\":true}\n{\"time\":2,\"open\":false}\n", &[" 1 1.0", " 2 0.0"]);
    reads("--time-format s", "door open=t 1\ndoor open=FALSE 2\n", &["door 1 1.0", "door 2 0.0"]);
}

#[test]
fn a_field_that_comes_late_is_read_or_reported() {
    let early = String::from_iter((0..2500).map(|step| format!("cpu idle=90 {step}\n")));
    let input = early + "cpu idle=80,steal=9 2500\ncpu idle=80,steal=8 2501\n";
    assert_eq!(run("density --window 4 --wide", &input).readings().last().unwrap(), "cpu/steal 2501 8.0");
    let narrow = run("density --window 4", &input);
    assert_eq!(
        narrow.stderr.matches("the field \"steal\" is not read; --wide").count(),
        1,
        "{}",
        narrow.stderr
    );
}

#[test]
fn signs_of_wrong_inference_draw_warnings() {
    let two_series = String::from_iter((0..80).map(|step| format!("{},{}.5\n", step % 40, step % 3)));
    run("density --key none", format!("time,x\n{two_series}"))
        .says("most records of the series now come late");
    run("density", format!("time,x\n{}", "2025-01-01,1.5\n".repeat(5))).says("never moves");
    run("density", "time,x\n45292.04167,1.5\n45292.08333,2.5\n").says("count days as a spreadsheet does");
    let odd = "seen,x\n2025_01_05 10:00,1.5\n2025_01_05 11:00,2.5\n";
    run("density", odd).says("\"seen\" seems to hold dates");
}
