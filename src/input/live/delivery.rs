//! What a live input hands over at one time, and acknowledges as one.

use std::ops::Range;

use super::{Receipt, Refusal};
use crate::input::{Progress, ResolvedColumns};
use crate::limits;
use crate::record::Batch;

/// The body of a request.
pub(crate) struct Post {
    pub(crate) body: Vec<u8>,
    /// Without one, the body shows it.
    pub(crate) syntax: Option<PostSyntax>,
    pub(crate) idempotency_key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PostSyntax {
    Csv,
    /// Also one object, or an array of them.
    JsonLines,
    LineProtocol,
}

pub(crate) type Reply = Box<dyn FnOnce(Result<Receipt, Refusal>) + Send>;

/// When the name that a message travels under, such as its topic, is the key of its records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Naming {
    /// It has no name.
    #[default]
    Never,
    /// Unless it has a column that is called like a key.
    Fallback,
    /// Unless it has the job's key columns.
    Preferred,
}

/// A body, and what is known about it from outside.
#[derive(Clone, Copy, Default)]
pub(super) struct Message<'a> {
    pub(super) body: &'a [u8],
    pub(super) name: &'a str,
    pub(super) naming: Naming,
    /// When it arrived, in nanoseconds since 1970.
    pub(super) time: i64,
    /// Its place in its source, which rejects give in place of a line in the body.
    pub(super) number: Option<u64>,
}

/// A message whose name and body lie in its delivery's buffers.
struct Packed {
    body: Range<usize>,
    name: Range<usize>,
    rest: Message<'static>,
}

/// What a delivery may hold in place of messages.
pub(super) enum Report {
    /// Records that are already parsed, from so many bytes.
    Batch(Box<Batch>, usize),
    /// The columns that a followed file would give the job, if it has none yet.
    Proposal(Result<Box<ResolvedColumns>, String>),
    /// The input cannot go on.
    Failure(String),
}

#[derive(Default)]
pub(super) struct Delivery {
    pub(super) report: Option<Report>,
    bodies: Vec<u8>,
    names: String,
    messages: Vec<Packed>,
    pub(super) syntax: Option<PostSyntax>,
    pub(super) idempotency_key: Option<String>,
    /// It is one body whose sender hears of a refusal, so that it need not be kept as a reject.
    pub(super) is_post: bool,
    /// Where its source stands after it.
    pub(super) progress: Option<Progress>,
    pub(super) reply: Option<Reply>,
}

impl From<Report> for Delivery {
    fn from(report: Report) -> Self {
        Self { report: Some(report), ..Self::default() }
    }
}

impl Delivery {
    /// Of a body over the limit it keeps only enough to show that.
    pub(super) fn push(&mut self, Message { body, name, naming, time, number }: Message<'_>) {
        let starts = (self.bodies.len(), self.names.len());
        self.bodies.extend_from_slice(&body[..body.len().min(limits::MESSAGE_BYTES + 1)]);
        self.names.push_str(name);
        let rest = Message { naming, time, number, ..Message::default() };
        self.messages.push(Packed {
            body: starts.0..self.bodies.len(),
            name: starts.1..self.names.len(),
            rest,
        });
    }

    pub(super) fn of_post(Post { body, syntax, idempotency_key }: Post, reply: Reply) -> Self {
        let rest = Message { time: now(), ..Message::default() };
        let messages = vec![Packed { body: 0..body.len(), name: 0..0, rest }];
        Self {
            bodies: body,
            messages,
            syntax,
            idempotency_key,
            is_post: true,
            reply: Some(reply),
            ..Self::default()
        }
    }

    pub(super) fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        self.messages.iter().map(|Packed { body, name, rest }| Message {
            body: &self.bodies[body.clone()],
            name: &self.names[name.clone()],
            ..*rest
        })
    }

    pub(super) fn len(&self) -> usize {
        self.messages.len()
    }

    /// The bytes of its bodies.
    pub(super) fn bytes(&self) -> usize {
        if let Some(Report::Batch(_, bytes)) = self.report { bytes } else { self.bodies.len() }
    }

    /// About how much memory it holds.
    pub(super) fn weight(&self) -> usize {
        self.bytes() + self.names.len() + self.len() * size_of::<Packed>() + size_of::<Self>()
    }

    pub(super) fn answer(&mut self, outcome: Result<Receipt, Refusal>) {
        if let Some(reply) = self.reply.take() {
            reply(outcome);
        }
    }
}

/// In nanoseconds since 1970.
pub(super) fn now() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}
