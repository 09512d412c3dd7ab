//! A Parquet output that grows through many checkpoints.

use std::fs;

use crate::support::{Folder, fleet};

const JOB: &str = "density --window 50 --state state -o out.parquet";

/// Runs the job on each of so many days, which takes a checkpoint and writes a row group for each.
fn after_days(days: usize) -> Folder {
    let mut folder = Folder::new();
    for day in 0..days {
        folder = folder.with(&format!("{day}.csv"), fleet(0..2, 3 * day..3 * day + 3));
        folder.run(&format!("{JOB} {day}.csv")).output();
    }
    folder
}

/// The size of the newest manifest's list of outputs.
fn bytes_about_outputs(folder: &Folder) -> usize {
    let newest = folder.state_entries("checkpoint").pop().unwrap();
    let manifest: serde_json::Value =
        serde_json::from_str(&folder.read(&format!("{newest}/manifest.json"))).unwrap();
    manifest["checkpoint"]["outputs"].as_array().unwrap()[0].to_string().len()
}

#[test]
fn the_manifest_does_not_grow_with_the_row_groups() {
    let folder = after_days(8);
    // Only numbers get longer.
    assert!(bytes_about_outputs(&folder) < bytes_about_outputs(&after_days(1)) + 20);
    let folder = folder.with("all.csv", fleet(0..2, 0..24));
    folder.run("density --window 50 all.csv -o whole.parquet").output();
    assert_eq!(folder.rows("out.parquet"), folder.rows("whole.parquet"));
}

#[test]
fn a_footer_that_was_lost_is_made_again_and_an_addition_is_refused() {
    let folder = after_days(3);
    let whole = fs::read(folder.path("out.parquet")).unwrap();
    fs::write(folder.path("out.parquet"), [&whole, &b"note"[..]].concat()).unwrap();
    folder.run(&format!("{JOB} 2.csv")).fails_with(&format!("cut it back to {} bytes", whole.len()));
    fs::write(folder.path("out.parquet"), &whole[..whole.len() - 100]).unwrap();
    folder.run(&format!("{JOB} 2.csv")).output();
    assert!(fs::read(folder.path("out.parquet")).unwrap() == whole);
}

#[test]
fn a_file_whose_list_of_row_groups_is_damaged_keeps_its_footer() {
    let folder = after_days(8);
    let mut bytes = fs::read(folder.path("out.parquet")).unwrap();
    // The first checkpoint's metadata is the first place that has a column's name.
    let name = bytes.windows(11).position(|window| window == b"log_density").unwrap();
    bytes[name] ^= 1;
    fs::write(folder.path("out.parquet"), &bytes).unwrap();
    folder.run(&format!("{JOB} 7.csv")).fails_with("the list of its row groups is damaged");
    assert!(fs::read(folder.path("out.parquet")).unwrap() == bytes);
}
