//! The steps of a round: traffic, faults, and the waits between them.

/// A followed file is given by its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Append {
        file: usize,
        lines: usize,
    },
    /// Appends more bytes than the job will hold in memory, so that a stalled job falls behind the file.
    Flood {
        file: usize,
    },
    /// Appends the start of a line. The next action on the file completes it.
    HalfLine {
        file: usize,
    },
    Rotate {
        file: usize,
        rotation: Rotation,
        compression: Compression,
    },
    /// Truncates a file and keeps no copy, which may destroy records.
    Discard {
        file: usize,
    },

    /// Queues posts for a client that sends each again until it is acknowledged.
    Post {
        posts: usize,
        records_each: usize,
        has_key: bool,
    },
    /// Queues an earlier post again, under its idempotency key. It is the one so far `back` among those with keys.
    Repost {
        back: usize,
    },
    Publish {
        messages: usize,
    },

    /// Stops a broker in good order, and starts it again with its sessions.
    RestartBroker {
        side: Side,
        down_millis: u64,
    },
    /// Kills the input's broker and starts it without its sessions, which may destroy records.
    WipeBroker,
    /// Waits until the input's broker has the job's subscription.
    AwaitSubscription,

    Stall(Stall),
    /// Ends every stall.
    Unstall,

    Start,
    /// SIGKILL. In a cluster the process with this number, modulo their count, dies a moment before the others.
    Kill {
        first: usize,
    },
    /// SIGKILL, this long after a start.
    KillStarting {
        after_millis: u64,
    },
    /// SIGTERM.
    Stop,
    /// SIGSTOP.
    Freeze,
    /// SIGCONT.
    Thaw,

    /// Takes effect at the next start.
    Change(Change),
    /// Follows a kill, and leaves what a power cut might.
    Tear {
        target: Tear,
        bytes: usize,
    },

    Pause {
        millis: u64,
    },
    /// Sends a record through every feed, and waits for their rows.
    CatchUp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rotation {
    /// The file is renamed, and an empty one takes its place. The writer adds `late_lines` to the old one.
    Rename {
        late_lines: usize,
    },
    /// The file is renamed, and has no successor until the next line is written.
    RenameAway,
    CopyAndTruncate,
}

/// Which of the rotated files are compressed after a rotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    /// All but the newest, as with logrotate's `delaycompress`.
    Delayed,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Input,
    Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    /// Nobody reads the job's standard output.
    Pipe,
    /// The output's broker gets SIGSTOP.
    Broker,
    Endpoint(Misbehaviour),
}

/// What the HTTP endpoint does with a request while it is stalled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misbehaviour {
    /// It stores nothing and never answers.
    Hang,
    /// It stores nothing and answers 503.
    Refuse,
    /// It stores the rows, and closes the connection without an answer.
    DropAnswer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Workers(usize),
    Processes(usize),
    CheckpointEvery(&'static str),
    /// This rebuilds every key's model, and so does `Window`.
    Bandwidth(u32),
    Window(&'static str),
    /// Adds or removes a column, so that the CSV and Parquet files so far are set aside.
    ToggleExplain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tear {
    /// Garbage follows the end of each output file.
    Outputs,
    /// Half a frame follows the end of each log.
    Logs,
    /// A checkpoint is half written, and not published.
    PartialCheckpoint,
    /// A file of the newest published checkpoint is cut short.
    NewestCheckpoint,
}

impl Action {
    /// The kind of fault under which the action is counted, unless it is only traffic or a wait.
    pub fn fault(self) -> Option<&'static str> {
        Some(match self {
            Self::HalfLine { .. } => "torn write: half an input line",
            Self::Rotate { rotation, compression, .. } => match (rotation, compression) {
                (Rotation::CopyAndTruncate, Compression::None) => "rotation: copy and truncate",
                (Rotation::CopyAndTruncate, _) => "rotation: copy, truncate and compress",
                (_, Compression::None) => "rotation: rename",
                (_, _) => "rotation: rename and compress",
            },
            Self::Discard { .. } => "rotation: truncate with no copy",
            Self::Repost { .. } => "post: sent again under its key",
            Self::RestartBroker { .. } => "broker: restart",
            Self::WipeBroker => "broker: restart without its sessions",
            Self::Stall(Stall::Pipe) => "stalled sink: standard output",
            Self::Stall(Stall::Broker) => "stalled sink: MQTT",
            Self::Stall(Stall::Endpoint(_)) => "stalled sink: HTTP",
            Self::Kill { .. } => "signal: SIGKILL",
            Self::KillStarting { .. } => "signal: SIGKILL just after a start",
            Self::Stop => "signal: SIGTERM",
            Self::Freeze => "signal: SIGSTOP",
            Self::Change(Change::Workers(_)) => "rescaling: workers",
            Self::Change(Change::Processes(_)) => "rescaling: processes",
            Self::Change(_) => "changed setting",
            Self::Tear { target: Tear::Outputs, .. } => "torn write: garbage after the outputs",
            Self::Tear { target: Tear::Logs, .. } => "torn write: garbage after the logs",
            Self::Tear { target: Tear::PartialCheckpoint, .. } => "torn write: an unpublished checkpoint",
            Self::Tear { target: Tear::NewestCheckpoint, .. } => "torn write: the newest checkpoint",
            Self::Append { .. }
            | Self::Flood { .. }
            | Self::Post { .. }
            | Self::Publish { .. }
            | Self::AwaitSubscription
            | Self::Unstall
            | Self::Start
            | Self::Thaw
            | Self::Pause { .. }
            | Self::CatchUp => return None,
        })
    }
}
