//! Parquet files as other programs write them, which `fixtures/parquet/make.py` has made with pyarrow.

use std::fs;

use parquet::basic::{LogicalType, TimeUnit};
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::support::{Folder, Outcome, Shape, csv};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/parquet");

fn read(name: &str, flags: &str) -> Outcome {
    Folder::new().run(&format!("density '{FIXTURES}/{name}' {flags}"))
}

#[test]
fn a_date_and_a_time_of_day_make_one_time() {
    assert_eq!(
        read("date_and_time.parquet", "").column("time"),
        ["2026-01-05T06:00:00Z", "2026-01-05T06:30:15Z"]
    );
}

#[test]
fn int96_keeps_its_nanoseconds_and_is_in_utc() {
    let outcome = read("int96_brotli.parquet", "--timezone Europe/Berlin");
    assert_eq!(outcome.column("time")[1], "2026-01-05T00:00:01.000000007Z");
}

#[test]
fn a_damaged_page_is_found_by_its_checksum() {
    let mut bytes = fs::read(format!("{FIXTURES}/checksums.parquet")).unwrap();
    assert_eq!(read("checksums.parquet", "").numbers("x"), [1.5, 2.25]);
    // The statistics have each number too, but only the page has one after the other.
    let page = [1.5f64.to_le_bytes(), 2.25f64.to_le_bytes()].concat();
    let at = bytes.windows(16).position(|window| window == page).unwrap();
    bytes[at + 14] ^= 0x40;
    let outcome = Folder::new().with("in.parquet", bytes).run("density in.parquet");
    assert!(outcome.code != Some(0) && outcome.stderr.contains("checksum"), "{}", outcome.stderr);
}

#[test]
fn odd_keys_flags_a_huge_cell_and_the_index_of_pandas_are_read_as_pyarrow_has_them() {
    let by_uuid = read("odd_columns.parquet", "--key uuid,id");
    assert_eq!(by_uuid.column("key")[0], "00010203-0405-0607-0809-0a0b0c0d0e0f/12");
    assert_eq!(by_uuid.numbers("x"), [1.5, 2.25]);
    let by_decimal = read("odd_columns.parquet", "--key id --value open");
    assert_eq!(
        (by_decimal.column("key"), by_decimal.numbers("open")),
        (vec!["12".into(), "345".into()], vec![1.0, 0.0])
    );
}

#[test]
fn the_partitions_of_a_folder_are_columns() {
    let outcome = read("hive", "");
    assert_eq!(outcome.column("key"), ["a/b", "a/b", "c", "c"]);
    assert_eq!(outcome.numbers("x"), [2.0, 10.0, 2.0, 10.0]);
    assert_eq!(read("hive", "--key sensor,month").column("key")[3], "c/10");
}

#[test]
fn a_file_that_is_written_again_with_more_rows_goes_on_and_a_changed_one_is_refused() {
    let mut records = Shape::Cycle.records(9000, 1, 1);
    let folder = Folder::new();
    let write = |records: &[kernelflow::Record]| {
        fs::write(folder.path("in.csv"), csv(records)).unwrap();
        folder.run("density --window 2 in.csv -o in.parquet").output();
    };
    let job = "density --window 20 --value x0 in.parquet";
    for len in [100, 8500, 9000] {
        write(&records[..len]);
        folder.run(&format!("{job} --state state -o out.csv")).output();
    }
    assert!(folder.read("out.csv") == folder.run(job).output());
    records[5].values[0] += 1.0;
    write(&records);
    folder.run(&format!("{job} --state state -o out.csv")).fails_with("it has been replaced");
}

#[test]
fn dates_can_be_written_in_microseconds() {
    let folder = Folder::new().with("in.csv", "time,x\n2026-01-05T00:00:00.1234567Z,1\n");
    folder.run("density in.csv -o out.parquet --microseconds").output();
    let file = SerializedFileReader::new(fs::File::open(folder.path("out.parquet")).unwrap()).unwrap();
    let time = file.metadata().file_metadata().schema_descr().column(1);
    assert_eq!(time.logical_type_ref(), Some(&LogicalType::timestamp(true, TimeUnit::MICROS)));
    assert_eq!(folder.run("density out.parquet --value x").column("time"), ["2026-01-05T00:00:00.123456Z"]);
}
