//! What a live input hands over at one time, and acknowledges as one.

use std::ops::Range;

use super::{Receipt, Refusal};
use crate::input::infer::NameAsKey;
use crate::input::{Progress, ResolvedColumns, Samples};
use crate::limits;
use crate::record::Batch;

/// The body of a request.
pub(crate) struct Post {
    pub(crate) body: PostBody,
    pub(crate) idempotency_key: Option<String>,
    /// A number by which the post can be withdrawn, and the workers can tell what they made of it.
    pub(crate) id: Option<u64>,
}

pub(crate) enum PostBody {
    /// Text, and the syntax that the sender stated. Without one, the text shows it.
    Text(Vec<u8>, Option<PostSyntax>),
    Metrics(Box<Samples>),
}

/// The unit of line protocol's times: so many times `10^decimals` nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Precision {
    pub(crate) decimals: u8,
    pub(crate) multiple: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PostSyntax {
    Csv,
    /// JSON Lines, one object, or an array of them.
    JsonLines,
    LineProtocol,
    /// Line protocol as InfluxDB takes it, where each field is a series.
    Influx(Precision),
}

/// Tells a sender what became of its delivery.
pub(crate) type Reply = Box<dyn FnOnce(Result<Receipt, Refusal>) + Send>;

/// A body, and what is known about it from outside.
#[derive(Clone, Copy, Default)]
pub(super) struct Message<'a> {
    pub(super) body: &'a [u8],
    /// The body was over the limit, and has been left out.
    pub(super) is_oversized: bool,
    /// The name that the message travels under, such as its topic.
    pub(super) name: &'a str,
    pub(super) name_as_key: NameAsKey,
    /// When the message arrived, in nanoseconds since 1970.
    pub(super) time: i64,
    /// The message's place in its source, which rejects give in place of a line in the body.
    pub(super) number: Option<u64>,
}

/// A message whose name and body lie in its delivery's buffers.
struct StoredMessage {
    body: Range<usize>,
    name: Range<usize>,
    /// The message, with an empty name and body.
    rest: Message<'static>,
}

/// What a delivery may hold in place of messages.
pub(super) enum FeederEvent {
    /// Records that are already parsed, from so many bytes; or an instruction.
    Batch(Box<Batch>, usize),
    /// The columns that a followed file would give the job, if it has none yet.
    Proposal(Result<Box<ResolvedColumns>, String>),
    /// The input cannot go on.
    Failure(String),
}

/// Either some messages or one report.
#[derive(Default)]
pub(super) struct Delivery {
    pub(super) report: Option<FeederEvent>,
    /// The messages' bodies and names, end to end.
    bodies: Vec<u8>,
    names: String,
    messages: Vec<StoredMessage>,
    /// What a post of metrics has in place of a body.
    pub(super) samples: Option<Box<Samples>>,
    pub(super) syntax: Option<PostSyntax>,
    pub(super) idempotency_key: Option<String>,
    pub(super) post_id: Option<u64>,
    /// Whether this is one body whose sender hears of a refusal, so that it need not be kept as a reject.
    pub(super) is_post: bool,
    /// Where the input stands after this delivery.
    pub(super) progress: Option<Progress>,
    pub(super) reply: Option<Reply>,
}

impl From<FeederEvent> for Delivery {
    fn from(report: FeederEvent) -> Self {
        Self { report: Some(report), ..Self::default() }
    }
}

impl Delivery {
    /// Adds a copy of a message. Of a body over the limit, only enough is kept to show that.
    pub(super) fn push(&mut self, message: Message<'_>) {
        let Message { body, is_oversized, name, name_as_key, time, number } = message;
        let body_start = self.bodies.len();
        let name_start = self.names.len();
        self.bodies.extend_from_slice(&body[..body.len().min(limits::MESSAGE_BYTES + 1)]);
        self.names.push_str(name);
        self.messages.push(StoredMessage {
            body: body_start..self.bodies.len(),
            name: name_start..self.names.len(),
            rest: Message { is_oversized, name_as_key, time, number, ..Message::default() },
        });
    }

    pub(super) fn of_post(Post { body, idempotency_key, id }: Post, reply: Reply) -> Self {
        let (body, syntax, samples) = match body {
            PostBody::Text(text, syntax) => (text, syntax, None),
            PostBody::Metrics(samples) => (Vec::new(), None, Some(samples)),
        };
        let rest = Message { time: now(), ..Message::default() };
        let messages = vec![StoredMessage { body: 0..body.len(), name: 0..0, rest }];
        Self {
            bodies: body,
            messages,
            samples,
            syntax,
            idempotency_key,
            post_id: id,
            is_post: true,
            reply: Some(reply),
            ..Self::default()
        }
    }

    pub(super) fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        self.messages.iter().map(|StoredMessage { body, name, rest }| Message {
            body: &self.bodies[body.clone()],
            name: &self.names[name.clone()],
            ..*rest
        })
    }

    /// A checksum of the bodies, which is never 0.
    pub(super) fn checksum(&self) -> u64 {
        let of_text = || xxhash_rust::xxh3::xxh3_64(&self.bodies);
        self.samples.as_ref().map_or_else(of_text, |samples| samples.digest as u64).max(1)
    }

    /// The number of messages.
    pub(super) fn len(&self) -> usize {
        self.messages.len()
    }

    /// The size of the delivery's text.
    pub(super) fn bytes(&self) -> usize {
        match (&self.report, &self.samples) {
            (Some(FeederEvent::Batch(_, bytes)), _) => *bytes,
            (_, Some(samples)) => samples.bytes(),
            _ => self.bodies.len(),
        }
    }

    /// About how many bytes of memory the delivery holds.
    pub(super) fn weight(&self) -> usize {
        self.bytes() + self.names.len() + self.len() * size_of::<StoredMessage>() + size_of::<Self>()
    }

    /// Replies to the sender, unless that has been done.
    pub(super) fn answer(&mut self, outcome: Result<Receipt, Refusal>) {
        if let Some(reply) = self.reply.take() {
            reply(outcome);
        }
    }
}

/// The time of the machine's clock, in nanoseconds since 1970.
pub(super) fn now() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}
