//! `POST /write` and `POST /api/v2/write`.

use super::JOB;
use crate::support::Folder;

#[test]
fn each_field_is_a_series_whenever_it_first_appears() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    assert_eq!(server.get("/ping").status, 204);
    for lines in [
        "door,id=1 note=\"open\" 1767225600",
        "cpu,host=a idle=90 1767225600",
        "cpu,host=a idle=80,steal=4i 1767225610\nups online=t,model=\"x\" 1767225610",
    ] {
        assert_eq!(server.send("POST", "/write?db=plant&precision=s", &[], lines).status, 204, "{lines}");
    }
    assert_eq!(
        server.stop().readings(),
        [
            "cpu,host=a/idle 2026-01-01T00:00:00Z 90.0",
            "cpu,host=a/idle 2026-01-01T00:00:10Z 80.0",
            "cpu,host=a/steal 2026-01-01T00:00:10Z 4.0",
            "ups/online 2026-01-01T00:00:10Z 1.0"
        ]
    );
}

#[test]
fn times_have_the_stated_precision() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    let stated = [
        ("ns", 3_600_000_000_000_i64),
        ("us", 3_600_000_000),
        ("ms", 3_600_000),
        ("s", 3600),
        ("m", 60),
        ("h", 1),
    ];
    for (precision, hour) in stated {
        let path = format!("/api/v2/write?org=o&bucket=b&precision={precision}");
        assert_eq!(server.send("POST", &path, &[], format!("{precision} v=1 {hour}")).status, 204);
    }
    assert_eq!(server.send("POST", "/write", &[], "default v=1 3600000000000").status, 204);
    server.send("POST", "/write?precision=d", &[], "m v=1 1").refuses(400, "precision");
    assert_eq!(server.stop().column("time"), ["1970-01-01T01:00:00Z"; 7]);
}

#[test]
fn a_bad_line_makes_a_partial_write() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    server
        .send("POST", "/write", &[], "m v=1\nm v\nm v=2")
        .refuses(400, "partial write: 1 rejected; the first is number 2");
    assert_eq!(server.stop().numbers("value"), [1.0, 2.0]);
}

#[test]
fn a_wide_job_chooses_fields_by_wildcards_and_reports_the_rest() {
    let folder = Folder::new();
    let server = folder.serve(&format!("{JOB} --wide --value use*,free"));
    for lines in ["disk inodes=1", "mem use=2,free=3", "cpu,user=7 use_idle=4,load=5"] {
        assert_eq!(server.send("POST", "/write", &[], lines).status, 204, "{lines}");
    }
    assert_eq!(server.stop().says("\"inodes\" is not read").numbers("value"), [2.0, 3.0, 4.0]);
}

#[test]
fn named_values_stay_one_record_unless_the_job_is_wide() {
    let keys = |flags: &str| {
        let folder = Folder::new();
        let server = folder.serve(&format!("{JOB} --value lat,lon {flags}"));
        assert_eq!(server.send("POST", "/write", &[], "bird,id=7 lat=1,lon=2,battery=3").status, 204);
        server.stop().column("key")
    };
    assert_eq!(keys(""), ["bird,id=7"]);
    assert_eq!(keys("--wide"), ["bird,id=7/lat", "bird,id=7/lon"]);
}

#[test]
fn a_field_that_is_named_like_a_tag_is_a_series_too() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    assert_eq!(server.send("POST", "/write", &[], "m,room=a temp=1,room=3").status, 204);
    assert_eq!(server.stop().column("key"), ["m,room=a/temp", "m,room=a/room_field"]);
}
