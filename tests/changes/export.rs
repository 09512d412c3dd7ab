//! `kernelflow state --export`.

use super::{last_lines, run_without_effect, two_files};
use crate::support::{Folder, Stored, assert_close};

#[test]
fn exported_windows_warm_a_new_job_as_the_old_one_was() {
    for file in ["windows.csv", "windows.jsonl"] {
        let folder = two_files();
        folder.run("density --value x,y --window 50 a.csv --state state --workers 2").output();
        folder
            .run(&format!("state state --export {file} --input-names"))
            .says("100 records of 2 keys")
            .output();
        let warmed = folder.run(&format!("density --value x,y --window 50 {file} b.csv"));
        let resumed = folder.run("density --value x,y --window 50 b.csv --state state");
        assert_close(&warmed.numbers("log_density")[100..], &resumed.numbers("log_density"), 1e-9);
    }
}

#[test]
fn an_export_has_labels_tags_weights_and_the_records_that_are_held() {
    let input = "t,id,site,w,time,class\n1.5,=a,north,2,10,up\n2.5,=a,south,1,11,\n9.5,=a,,3,12,down\n";
    let folder = Folder::new().with("in.csv", input);
    let job =
        "classify in.csv - --time t --key id --tag site --weight w --value time --label class --lateness 5";
    let running = folder.start(&format!("{job} --state state --checkpoint-every 1ms"));
    folder.await_checkpoint("in.csv: read to its end");
    running.signal("TERM");
    running.exit().output();

    let exported = folder.run("state state --export - --raw-text");
    let expected = "key,time,value_time,class,site,weight\n=a,1.5,10.0,up,south,2.0\n=a,2.5,11.0,,south,1.0\n=a,9.5,12.0,down,,3.0\n";
    assert_eq!(exported.output(), expected);
    assert!(folder.run("state state --export -").says("see --raw-text").output().contains("\n'=a,"));
}

#[test]
fn a_series_without_keys_or_times_comes_back() {
    let folder = Folder::new().with("in.csv", "x\n1\n4\n2\n8\n5\n7\n");
    let rows = folder.run("density --window 4 in.csv --state state");
    folder.run("state state --export out.csv").output();
    assert_eq!(folder.read("out.csv"), "key,time,x\n,2,2.0\n,3,8.0\n,4,5.0\n,5,7.0\n");
    assert_eq!(folder.run("density out.csv").column("x"), rows.column("x")[2..]);
}

#[test]
fn a_pipeline_of_format_1_is_exported_by_operator_and_left_as_it_is() {
    let job = Stored::copy("0.1.0/jobs/pipeline");
    run_without_effect(&job.folder, "state state --export -")
        .fails_with("choose among next, regimes, surprise, level");
    let exported = run_without_effect(&job.folder, "state state --export - --operator regimes");
    assert!(exported.output().starts_with("key,time,y,z,site\n"));
    assert_eq!(last_lines(exported.output(), 400).len() + 1, exported.output().lines().count());
}

#[test]
fn an_export_overwrites_none_of_the_jobs_files() {
    let folder = two_files();
    folder.run("density --value x a.csv --state state -o out.csv").output();
    for file in ["a.csv", "./out.csv", "state/checkpoint-00000002/keys-0-0"] {
        run_without_effect(&folder, &format!("state state --export {file}"))
            .fails_with("the job's own files");
    }
    run_without_effect(&folder, "state state --export windows.parquet").fails_with("csv or jsonl");
}
