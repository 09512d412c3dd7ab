//! The largest inputs and settings that the engine accepts, beside those of the estimators.

pub(crate) use kernelflow_operators::limits::*;

/// Bytes in one line of input.
pub(crate) const LINE_BYTES: usize = 1 << 20;
/// Line breaks inside one quoted cell.
pub(crate) const QUOTED_LINES: usize = 32;
/// Columns in an input, or fields in its objects.
pub(crate) const COLUMNS: usize = 16_384;
/// Levels of nesting in JSON.
pub(crate) const JSON_DEPTH: usize = 32;
/// Bytes in the path of a nested JSON object or array, which the name of each of its leaves repeats.
pub(crate) const JSON_PATH_BYTES: usize = 1024;
/// Decimals in a numeric clock, whose unit must fit in an `i64`.
pub(crate) const CLOCK_DECIMALS: u8 = 18;
/// Bytes in a key.
pub(crate) const KEY_BYTES: usize = 4096;
/// Bytes in a label, a discrete value or a tag.
pub(crate) const TEXT_BYTES: usize = 1024;
/// Columns of text in a record, and tags likewise.
pub(crate) const TEXTS: usize = 64;
/// Live keys, unless `--max-keys` says otherwise.
pub(crate) const KEYS: usize = 10_000_000;
/// Processes in a cluster.
pub(crate) const PROCESSES: usize = 128;
/// Worker threads.
pub(crate) const WORKERS: usize = 256;
/// Labelled intervals in a backtest.
pub(crate) const LABELS: usize = 1_000_000;
/// Classes that a backtest lists.
pub(crate) const REPORTED_CLASSES: usize = 4096;
/// Bytes in a pipeline file.
pub(crate) const PIPELINE_BYTES: usize = 1 << 20;
/// Sources in a pipeline, and operators, sinks and queries likewise.
pub(crate) const TABLES: usize = 1024;
/// Mistakes that are reported of a pipeline.
pub(crate) const MISTAKES: usize = 100;
/// Keys in a plot.
pub(crate) const PLOTTED_KEYS: usize = 64;
/// Bytes in a broker's message.
pub(crate) const MESSAGE_BYTES: usize = 16 << 20;
/// Bytes that may be queued for a broker or an endpoint before the job blocks.
pub(crate) const OUTBOX_BYTES: usize = 32 << 20;
/// Lines in one post or message.
pub(crate) const MESSAGE_LINES: usize = 1_000_000;
/// Bytes that may wait in a live input's queue before it takes no more.
pub(crate) const INBOX_BYTES: usize = 32 << 20;
/// Bad lines that a receipt lists.
pub(crate) const BAD_LINES: usize = 100;
/// Idempotency keys that a process remembers for each source.
pub(crate) const IDEMPOTENCY_KEYS: usize = 100_000;
/// Bytes of bad lines in remembered receipts. Beyond this, the oldest receipts keep only their counts.
pub(crate) const RECEIPT_BYTES: usize = 4 << 20;
/// Empty intervals through which `--aggregate hold` carries a reading. A longer gap is an outage.
pub(crate) const HELD_INTERVALS: i64 = 10_000;
/// Silences of one monitor. Those that have ended make room for new ones.
pub(crate) const SILENCES: usize = 1000;
/// The body of a request that instructs a monitor, and a note in it.
pub(crate) const INSTRUCTION_BYTES: usize = 8 << 10;
pub(crate) const NOTE_BYTES: usize = 1024;
/// Alerts on one page, and in one notification.
pub(crate) const LISTED_ALERTS: usize = 1000;
/// Keys of one operator that `--key-metrics` shows.
pub(crate) const KEY_METRICS: usize = 10_000;
/// A template for a webhook's body.
pub(crate) const TEMPLATE_BYTES: usize = 256 << 10;
/// An expression of `--where` or `--derive`.
pub(crate) const EXPRESSION_BYTES: usize = 2048;
/// Samples in one request of metrics, and objects or nested messages likewise.
pub(crate) const SAMPLES: usize = 1_000_000;
/// Bytes in the keys of one request of metrics, in which each repeats what its series share.
pub(crate) const SAMPLE_KEY_BYTES: usize = 32 << 20;
/// Metrics whose declared types are remembered.
pub(crate) const DECLARED_METRICS: usize = 50_000;
/// Bytes in a saved reply to a query of Prometheus.
pub(crate) const QUERY_REPLY_BYTES: u64 = 256 << 20;
/// A file of holidays.
pub(crate) const HOLIDAY_BYTES: u64 = 4 << 20;
/// Rows in a query's answer about one key or pool.
pub(crate) const ANSWER_ROWS: usize = 4096;
/// Rows for each key or group in any other answer.
pub(crate) const ANSWER_ROWS_EACH: usize = 256;
/// Columns in a pooled density.
pub(crate) const POOLED_DENSITY_COLUMNS: usize = 4;
/// Columns in a pooled mixture.
pub(crate) const POOLED_MIXTURE_COLUMNS: usize = 8;
/// Standing queries.
pub(crate) const QUERIES: usize = 10_000;
/// Standing queries that name no key.
pub(crate) const WIDE_QUERIES: usize = 256;
/// Rows in all the queries that name no key, when another is added.
pub(crate) const QUERY_ROWS: u64 = 5_000_000;
/// Evaluations of a kernel that answering all those queries afresh may take.
pub(crate) const QUERY_WORK: u64 = 100_000_000_000;
/// Requests that wait for the workers.
pub(crate) const WAITING_REQUESTS: usize = 4096;
/// Bytes in all the bodies that are being received at one time.
pub(crate) const UPLOAD_BYTES: usize = 128 << 20;
/// Connections to the service, if the process may open twice as many files.
pub(crate) const CONNECTIONS: usize = 4096;
/// Bytes in a body of records, before and after gzip.
pub(crate) const POST_BYTES: usize = 16 << 20;
/// Bytes in a query.
pub(crate) const QUERY_BYTES: usize = 256 << 10;
/// Bytes in an idempotency key.
pub(crate) const IDEMPOTENCY_KEY_BYTES: usize = 256;
/// Streams of changes from one process.
pub(crate) const SUBSCRIBERS: usize = 256;
/// Bytes of changes that wait for one subscriber.
pub(crate) const BACKLOG_BYTES: usize = 16 << 20;
/// Keys in one page of a list.
pub(crate) const LISTED_KEYS: usize = 1000;
