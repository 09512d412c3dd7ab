//! Other people's programs, which some tests talk to.

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::thread;

/// Where the program `name` is installed. Without it the test is to return at once: it is reported as
/// skipped, unless `CI` is set, and then it fails.
pub fn program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    // Debian keeps servers where an ordinary user's PATH does not reach.
    let folders = env::split_paths(&path).chain([PathBuf::from("/usr/sbin")]);
    let found = folders.map(|folder| folder.join(name)).find(|file| file.is_file());
    if found.is_none() {
        assert!(env::var_os("CI").is_none(), "{name} is not installed, and CI skips no test");
        let test = thread::current().name().unwrap_or("a test").to_owned();
        // The harness hides what a passing test prints with `eprintln!`, but not this.
        let _ = writeln!(io::stderr(), "SKIPPED {test}: {name} is not installed");
    }
    found
}
