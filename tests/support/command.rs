//! Runs the real binary, on files in a temporary folder or on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use parquet::file::reader::{FileReader, SerializedFileReader};

/// Only a hung process takes this long.
pub(super) const HUNG: Duration = Duration::from_secs(120);

/// A temporary working folder.
pub struct Folder(tempfile::TempDir);

/// What a finished process left behind.
#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `arguments` on one file, called `in.csv`, that holds `input`.
pub fn run(arguments: &str, input: impl AsRef<[u8]>) -> Outcome {
    Folder::new().with("in.csv", input).run(&format!("{arguments} in.csv"))
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// A CSV file, as if a run had printed it.
    pub fn table(&self, name: &str) -> Outcome {
        Outcome { code: Some(0), stdout: self.read(name), stderr: String::new() }
    }

    /// A text file as it is, or a Parquet file with a line for each row.
    pub fn rows(&self, name: &str) -> String {
        if !name.ends_with("parquet") {
            return self.read(name);
        }
        let file = SerializedFileReader::new(std::fs::File::open(self.path(name)).unwrap()).unwrap();
        file.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string() + "\n").collect()
    }

    /// The binary with `arguments`, split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kernelflow"));
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path());
        command
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Outcome {
    /// The results of a run that must have succeeded.
    #[track_caller]
    pub fn output(&self) -> &str {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        &self.stdout
    }

    /// One column of the results.
    #[track_caller]
    pub fn column(&self, name: &str) -> Vec<String> {
        let mut reader = csv::Reader::from_reader(self.output().as_bytes());
        let column = reader.headers().unwrap().iter().position(|header| header == name);
        let column = column.unwrap_or_else(|| panic!("there is no column {name}"));
        reader.records().map(|row| row.unwrap()[column].to_owned()).collect()
    }

    /// The key, time and first value of each row.
    #[track_caller]
    pub fn readings(&self) -> Vec<String> {
        let mut reader = csv::Reader::from_reader(self.output().as_bytes());
        reader.records().map(|row| Vec::from_iter(row.unwrap().iter().take(3)).join(" ")).collect()
    }

    /// One column of the results, with NaN for an empty cell.
    #[track_caller]
    pub fn numbers(&self, name: &str) -> Vec<f64> {
        let number = |cell: &String| if cell.is_empty() { f64::NAN } else { cell.parse().unwrap() };
        self.column(name).iter().map(number).collect()
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "{text:?} is not in:\n{}", self.stderr);
        self
    }

    /// The run must have ended in an error of its own, not a panic, that holds `text`.
    #[track_caller]
    pub fn fails_with(&self, text: &str) -> &Self {
        assert!(matches!(self.code, Some(1 | 2)), "{self:?}");
        self.says(text)
    }
}

/// A running process whose input is a pipe that stays open.
pub struct Live {
    child: Child,
    input: Option<ChildStdin>,
    lines: Receiver<String>,
}

impl Live {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { input: child.stdin.take(), child, lines }
    }

    pub fn send(&mut self, text: &str) {
        self.input.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// Waits for the next line of results.
    #[track_caller]
    pub fn line(&self) -> String {
        self.lines.recv_timeout(HUNG).expect("no result came")
    }

    /// Ends the input, and returns the remaining lines.
    #[track_caller]
    pub fn finish(mut self) -> Vec<String> {
        self.input = None;
        assert!(self.child.wait().unwrap().success());
        self.lines.iter().collect()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
