//! The job's settings, and the pipeline file that they make.

use crate::action::Change;
use crate::broker::{INPUT_TOPIC, OUTPUT_TOPIC};
use crate::followed::FILES;
use crate::ledger::Feed;

pub const HISTORY_FILE: &str = "history.csv";

/// How the feeds are divided among sources. Each source has an operator, and that has a sink of every kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// Followed files and no service, so there is no log, and only checkpoints hold the files' positions.
    FilesOnly,
    /// The followed files, the posts and MQTT share one source, and so one log.
    OneSource,
    /// The followed files, MQTT, and the posts with their history each have a source.
    ThreeSources,
}

impl Layout {
    /// Whether the job takes posts and MQTT messages.
    pub fn has_messages(self) -> bool {
        self != Self::FilesOnly
    }

    /// The feeds of each source. The rows of the first also go to standard output.
    pub fn sources(self) -> Vec<Vec<Feed>> {
        let files = Vec::from_iter((0..FILES.len()).map(Feed::Followed));
        match self {
            Self::FilesOnly => vec![files],
            Self::OneSource => vec![[&files[..], &[Feed::Mqtt, Feed::Posts]].concat()],
            Self::ThreeSources => vec![files, vec![Feed::Mqtt], vec![Feed::History, Feed::Posts]],
        }
    }

    /// The name of the last source, which takes the posts.
    pub fn posted_source(self) -> String {
        format!("source{}", self.sources().len() - 1)
    }

    pub fn operators(self) -> Vec<String> {
        (0..self.sources().len()).map(|index| format!("density{index}")).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub layout: Layout,
    /// Whether the job has `--duplicates first`.
    pub drops_duplicates: bool,
    pub workers: usize,
    pub processes: usize,
    pub checkpoint_every: &'static str,
    pub bandwidth: u32,
    pub window: &'static str,
    pub explains: bool,
}

/// The ports of loopback that a job uses.
pub struct Ports {
    pub service: u16,
    pub cluster: [u16; 3],
    pub input_broker: u16,
    pub output_broker: u16,
    pub endpoint: u16,
}

impl Settings {
    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Workers(workers) => self.workers = workers,
            Change::Processes(processes) => self.processes = processes,
            Change::CheckpointEvery(period) => self.checkpoint_every = period,
            Change::Bandwidth(bandwidth) => self.bandwidth = bandwidth,
            Change::Window(window) => self.window = window,
            Change::ToggleExplain => self.explains = !self.explains,
        }
    }

    pub fn pipeline(&self, ports: &Ports) -> String {
        let Self { workers, checkpoint_every, .. } = self;
        let mut text =
            format!("state = 'state'\nworkers = {workers}\ncheckpoint-every = '{checkpoint_every}'\n");
        if self.processes > 1 {
            let hosts = ports.cluster.map(|port| format!("127.0.0.1:{port}"));
            text += &format!("hosts = {:?}\n", &hosts[..self.processes]);
        }
        for (index, (feeds, operator)) in
            self.layout.sources().iter().zip(self.layout.operators()).enumerate()
        {
            text += &self.source(index, feeds, ports);
            text += &self.operator(&operator, index);
            text += &sinks(&operator, index, feeds, ports);
        }
        text
    }

    fn source(&self, index: usize, feeds: &[Feed], ports: &Ports) -> String {
        let mut inputs = Vec::new();
        for feed in feeds {
            match feed {
                Feed::History => inputs.push(HISTORY_FILE.to_owned()),
                Feed::Followed(file) => inputs.push(format!("in/{}", FILES[*file])),
                Feed::Mqtt => inputs.push(format!("mqtt://127.0.0.1:{}/{INPUT_TOPIC}", ports.input_broker)),
                Feed::Posts => {}
            }
        }
        let follows = feeds.contains(&Feed::Followed(0));
        // An MQTT session and idempotency keys belong to one process. Files move when the cluster is rescaled.
        let is_bound = feeds.contains(&Feed::Mqtt) || feeds.contains(&Feed::Posts);
        let process = if is_bound { 0 } else { self.processes - 1 };
        format!(
            "\n[source.source{index}]\ninput = {inputs:?}\nfollow = {follows}\nprocess = {process}\n\
             time = 'time'\ntime-format = 's'\nkey = 'key'\n"
        )
    }

    /// A feed's numbers jump wherever other feeds have taken many, which is no wrong clock.
    fn operator(&self, name: &str, source: usize) -> String {
        let Self { bandwidth, window, explains, .. } = self;
        let duplicates = if self.drops_duplicates { "first" } else { "keep" };
        format!(
            "\n[operator.{name}]\nkind = 'density'\nfrom = 'source{source}'\nvalue = 'n'\nmax-jump = '1000d'\n\
             bandwidth = {bandwidth}\nwindow = '{window}'\nexplain = {explains}\nduplicates = '{duplicates}'\n\
             rejects = 'rejects/{name}-{{process}}.csv'\n"
        )
    }
}

fn sinks(operator: &str, index: usize, feeds: &[Feed], ports: &Ports) -> String {
    // A webhook takes a request for each row, so it gets the operator that has fewest.
    let route = if feeds == [Feed::Mqtt] { "hook" } else { "write?db=campaign" };
    let outputs = [
        format!("out/{operator}-{{process}}.csv"),
        format!("out/{operator}-{{process}}.jsonl"),
        format!("out/{operator}-{{process}}.parquet"),
        format!("mqtt://127.0.0.1:{}/{OUTPUT_TOPIC}/{operator}", ports.output_broker),
        format!("http://127.0.0.1:{}/{route}", ports.endpoint),
    ];
    let mut text = String::new();
    for (sink, output) in outputs.iter().enumerate() {
        text += &format!("\n[sink.{operator}-{sink}]\nfrom = '{operator}'\noutput = '{output}'\n");
    }
    if index == 0 {
        text += &format!("\n[sink.pipe]\nfrom = '{operator}'\n");
    }
    text
}
