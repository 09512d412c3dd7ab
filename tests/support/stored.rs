//! State that a release wrote, and the rows that it gave on resuming. See `fixtures/releases/README.md`.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde_json::Value;

use super::{Folder, Outcome, free_hosts, wait_until};

const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/releases");
/// The last digits of a number may depend on the CPU. The absolute part serves numbers near 0.
const RELATIVE: f64 = 1e-6;
const ABSOLUTE: f64 = 1e-9;
/// The column or field that explains a reject. Its wording is no part of the promise.
const DETAIL: &str = "detail";
/// An alert's reason. Its view and its column are part of the promise, and the words after them are not.
const REASON: &str = "reason";
/// Outputs in which the release's numbers were wrong, each with the lines that come before the first wrong one.
/// With `rbf --refine`, 0.1.0 let rounding steer each refit, so that estimates changed with the data's units.
const CORRECTED: &[(&str, usize)] = &[("0.1.0/jobs/rbf-refined/out.csv", 5)];

/// A copy of a stored job, ready to be resumed.
pub struct Stored {
    pub name: String,
    /// Holds `state`, the further input, and any outputs that the job continues.
    pub folder: Folder,
    /// The arguments that resume it: one entry for each process.
    pub commands: Vec<String>,
    fixture: PathBuf,
}

impl Stored {
    /// The names in every release's folder `kind`, which is `jobs` or `runners`.
    pub fn names(kind: &str) -> Vec<String> {
        let mut names = Vec::new();
        for release in entries(Path::new(RELEASES)) {
            for name in entries(&Path::new(RELEASES).join(&release).join(kind)) {
                names.push(format!("{release}/{kind}/{name}"));
            }
        }
        assert!(!names.is_empty());
        names
    }

    /// Copies a job such as `0.1.0/jobs/monitor` into a temporary folder, with its further input.
    pub fn copy(name: &str) -> Self {
        let fixture = Path::new(RELEASES).join(name);
        let folder = Folder::new();
        unpack(&fixture.join("before"), &folder.path(""));
        let mut commands = text(&fixture.join("commands"));
        if commands.contains("HOSTS") {
            commands = commands.replace("HOSTS", &free_hosts(commands.lines().count()));
        }
        let commands = commands.lines().map(str::to_owned).collect();
        Self { name: name.to_owned(), folder, commands, fixture }
    }

    /// Whether its further input comes in posts. Its command then needs `--serve`.
    pub fn is_served(&self) -> bool {
        entries(&self.fixture).iter().any(|name| name == "requests.json")
    }

    /// Runs it over all the further input. Each process must succeed.
    pub fn resume(&self) -> Vec<Outcome> {
        let outcomes = if self.is_served() {
            vec![self.serve()]
        } else {
            let processes = Vec::from_iter(self.commands.iter().map(|command| self.folder.start(command)));
            processes.into_iter().map(|process| process.exit()).collect()
        };
        for outcome in &outcomes {
            assert_eq!(outcome.code, Some(0), "{}: {}", self.name, outcome.stderr);
        }
        outcomes
    }

    /// Sends the stored posts, and checks their receipts and the standing queries' answers.
    fn serve(&self) -> Outcome {
        let requests: Value = serde_json::from_str(&text(&self.fixture.join("requests.json"))).unwrap();
        let server = self.folder.serve(&self.commands[0]);
        for post in requests["posts"].as_array().unwrap() {
            let headers = [("idempotency-key", post["key"].as_str().unwrap())];
            let reply = server.send("POST", "/v1/records", &headers, post["body"].as_str().unwrap());
            assert_same_json(&reply.json(200), &post["receipt"], &format!("{}: {}", self.name, post["key"]));
        }
        // Only the output shows how far a followed file has been read.
        for (output, expected) in self.expected() {
            wait_until(|| self.folder.read(&output).lines().count() >= expected.lines().count());
        }
        for (query, expected) in requests["answers"].as_object().unwrap() {
            assert_same_json(&server.answer(query)["rows"], expected, &format!("{}: {query}", self.name));
        }
        server.stop()
    }

    /// The name and text of each output, as the release left it.
    pub fn expected(&self) -> Vec<(String, String)> {
        let folder = self.fixture.join("expected");
        entries(&folder).into_iter().map(|name| (name.clone(), text(&folder.join(name)))).collect()
    }

    /// Compares every output with the release's, and gives the count of fractional numbers compared.
    pub fn assert_outputs(&self) -> usize {
        // Where several feeds race, only the order within a key is fixed.
        let by_key = self.commands.len() > 1 || self.is_served();
        let mut compared = 0;
        for (output, expected) in self.expected() {
            let place = format!("{}/{output}", self.name);
            let mut actual = table(&self.folder.read(&output), by_key);
            let mut expected = table(&expected, by_key);
            if let Some(&(_, lines)) = CORRECTED.iter().find(|(corrected, _)| *corrected == place) {
                assert_eq!(actual.len(), expected.len(), "the lines of {place}");
                actual.truncate(lines);
                expected.truncate(lines);
            }
            compared += assert_same_table(&actual, &expected, &place);
        }
        compared
    }
}

/// The sorted names in a folder, without the `.gz` of a compressed file. There are none if it is no folder.
fn entries(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        names.push(name.trim_end_matches(".gz").to_owned());
    }
    names.sort();
    names
}

/// The content of a file that is stored plain or compressed.
fn bytes(path: &Path) -> Vec<u8> {
    if path.exists() {
        return fs::read(path).unwrap();
    }
    let compressed = File::open(path.with_added_extension("gz"));
    let compressed = compressed.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let mut bytes = Vec::new();
    GzDecoder::new(compressed).read_to_end(&mut bytes).unwrap();
    bytes
}

fn text(path: &Path) -> String {
    String::from_utf8(bytes(path)).unwrap()
}

fn unpack(from: &Path, to: &Path) {
    if !from.is_dir() {
        return fs::write(to, bytes(from)).unwrap();
    }
    fs::create_dir_all(to).unwrap();
    for name in entries(from) {
        unpack(&from.join(&name), &to.join(&name));
    }
}

/// The lines of a CSV file, with the header first.
fn table(text: &str, by_key: bool) -> Vec<csv::StringRecord> {
    let reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut lines = Vec::from_iter(reader.into_records().map(Result::unwrap));
    if by_key && !lines.is_empty() {
        lines[1..].sort_by_key(|line| line[0].to_owned());
    }
    lines
}

fn assert_same_table(actual: &[csv::StringRecord], expected: &[csv::StringRecord], place: &str) -> usize {
    let mut compared = 0;
    for (index, (line, wanted)) in actual.iter().zip(expected).enumerate() {
        let mut same = line.len() == wanted.len();
        for (column, (cell, wanted)) in line.iter().zip(wanted).enumerate() {
            same &= match expected[0].get(column) {
                Some(DETAIL) => true,
                Some(REASON) => subject(cell) == subject(wanted),
                // A forecast lists these as `name=number`, with all their digits.
                Some("coefficients") => {
                    let [words, wanted] = [cell, wanted].map(|list| Vec::from_iter(list.split([' ', '='])));
                    words.len() == wanted.len()
                        && words.iter().zip(wanted).all(|(word, wanted)| is_same(word, wanted, &mut compared))
                }
                _ => is_same(cell, wanted, &mut compared),
            };
        }
        assert!(same, "{place}, line {}:\n{line:?}\nThe release wrote:\n{wanted:?}", index + 1);
    }
    assert_eq!(actual.len(), expected.len(), "the lines of {place}");
    compared
}

/// The first two words of a reason.
fn subject(reason: &str) -> Vec<&str> {
    reason.split(' ').take(2).collect()
}

/// Adds 1 to `compared` for a fractional number. Two integers are counts or times, which must be equal.
fn is_same(cell: &str, expected: &str, compared: &mut usize) -> bool {
    let integers = cell.parse::<i64>().is_ok() && expected.parse::<i64>().is_ok();
    match (cell.parse(), expected.parse()) {
        (Ok(number), Ok(expected)) if !integers => {
            *compared += 1;
            is_close(number, expected)
        }
        _ => cell == expected,
    }
}

/// An object may have gained fields since the release.
fn assert_same_json(actual: &Value, expected: &Value, place: &str) {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, field) in fields.iter().filter(|(name, _)| *name != DETAIL) {
                match (actual[name].as_str(), field.as_str()) {
                    (Some(reason), Some(wanted)) if name == REASON => {
                        assert_eq!(subject(reason), subject(wanted))
                    }
                    _ => assert_same_json(&actual[name], field, &format!("{place}.{name}")),
                }
            }
        }
        (Value::Array(items), Value::Array(wanted)) if items.len() == wanted.len() => {
            for (item, wanted) in items.iter().zip(wanted) {
                assert_same_json(item, wanted, place);
            }
        }
        (Value::Number(number), Value::Number(wanted)) if wanted.is_f64() => {
            let close = is_close(number.as_f64().unwrap(), wanted.as_f64().unwrap());
            assert!(close, "{place} is {number}, and the release gave {wanted}");
        }
        _ => assert_eq!(actual, expected, "{place}"),
    }
}

fn is_close(actual: f64, expected: f64) -> bool {
    (actual - expected).abs() <= RELATIVE * expected.abs() + ABSOLUTE
        || (actual.is_nan() && expected.is_nan())
}
