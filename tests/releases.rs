//! State that a release saved must go on to the numbers that the release itself gave.

#[path = "fixtures/releases/transcript.rs"]
mod transcript;

use std::fs;

use kernelflow::{Registry, Runner};

use crate::support::Stored;

#[test]
fn a_stored_job_resumes_to_the_rows_of_its_release() {
    for name in Stored::names("jobs") {
        let job = Stored::copy(&name);
        job.resume();
        assert!(job.assert_outputs() > 0 || job.is_served(), "{name} compares no number");
    }
}

#[test]
fn a_saved_runner_resumes_to_the_rows_of_its_release() {
    for name in Stored::names("runners") {
        let stored = Stored::copy(&name);
        let (operator, records) = transcript::read(&stored.commands[0], &stored.folder.read("further.csv"));
        let saved = fs::read(stored.folder.path("saved")).unwrap();
        let runner = Runner::restore(&operator, &saved).unwrap_or_else(|error| panic!("{name}: {error}"));
        fs::write(stored.folder.path("out.csv"), transcript::finish(&operator, runner, records)).unwrap();
        assert!(stored.assert_outputs() > 0, "{name} compares no number");
    }
}

#[test]
fn every_estimator_has_a_stored_job_and_a_saved_runner() {
    for kind in ["jobs", "runners"] {
        let stored = Stored::names(kind);
        for estimator in Registry::default().names() {
            let wanted = format!("/{kind}/{estimator}");
            assert!(stored.iter().any(|name| name.ends_with(&wanted)), "no release has {wanted}");
        }
    }
}

#[test]
#[should_panic(expected = "The release wrote")]
fn a_job_that_has_lost_its_state_fails_the_comparison() {
    let job = Stored::copy("0.1.0/jobs/density");
    fs::remove_dir_all(job.folder.path("state")).unwrap();
    job.resume();
    job.assert_outputs();
}
