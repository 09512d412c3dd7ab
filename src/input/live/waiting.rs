//! A job with no history waits for the first message that it can use, which settles its columns.

use std::time::{Duration, Instant};

use super::body::Body;
use super::delivery::{Delivery, Message, Report};
use super::{Intake, PostSyntax, Refusal};
use crate::error::Error;
use crate::input::infer::{describe, fit};
use crate::input::{InputOptions, ResolvedColumns};
use crate::{Clock, limits};

/// Fails if the job cannot run on these columns.
pub(crate) type Check<'a> = &'a dyn Fn(&ResolvedColumns, &InputOptions) -> Result<(), Error>;

/// The messages that are warned of, before the rest are only kept.
const WARNINGS: usize = 5;
/// For this long they are not acknowledged, so that a restart with other options gets them again.
/// Then they are, because a broker sends only so many before it hears back.
const DOUBT: Duration = Duration::from_secs(30);

impl Intake {
    /// `None` if no usable message comes in this time. The one that does is taken later, like any other.
    pub(crate) fn await_choice(
        &mut self,
        check: Check<'_>,
        patience: Duration,
    ) -> Result<Option<ResolvedColumns>, Error> {
        if !self.opened {
            self.open()?;
            self.start_scouts()?;
        }
        let deadline = Instant::now() + patience;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if self.first_unusable.is_some_and(|since| since.elapsed() >= DOUBT) {
                let answered = self.backlog.iter().rposition(|(_, delivery)| delivery.reply.is_none());
                for (_, delivery) in self.backlog.range_mut(answered.map_or(0, |last| last + 1)..) {
                    delivery.answer(Err(Refusal::Unreadable("the job has not started".into())));
                }
            }
            match self.poll_inboxes() {
                Some((index, delivery)) => {
                    if let Some(choice) = self.consider(index, delivery, check)? {
                        return Ok(Some(choice));
                    }
                }
                None => std::thread::park_timeout(left.min(DOUBT / 8)),
            }
        }
        Ok(None)
    }

    fn consider(
        &mut self,
        index: usize,
        mut delivery: Delivery,
        check: Check<'_>,
    ) -> Result<Option<ResolvedColumns>, Error> {
        let name = self.inputs[index].inbox.to_string();
        match delivery.report.take() {
            Some(Report::Proposal(Ok(choice))) => return Ok(Some(*choice)),
            Some(Report::Proposal(Err(problem)) | Report::Failure(problem)) => {
                return Err(Error::Input { name, problem });
            }
            Some(Report::Batch(..)) => unreachable!("a file is followed once the job has its columns"),
            None => {}
        }
        let mut problem = String::new();
        let settled = delivery.messages().find_map(|message| {
            self.settle(message, delivery.syntax, check).map_err(|why| problem = why).ok()
        });
        if let Some((choice, description)) = settled {
            self.console.note(format_args!("{name}: {description}"));
            self.backlog.push_back((index, delivery));
            return Ok(Some(choice));
        } else if delivery.is_post {
            delivery.answer(Err(Refusal::Unreadable(problem)));
            return Ok(None);
        } else if delivery.len() > 0 {
            self.first_unusable.get_or_insert_with(Instant::now);
            if self.backlog.iter().filter(|backlog| backlog.1.len() > 0).nth(WARNINGS - 1).is_none() {
                self.console.warn(format_args!("{name}: the job cannot start from a message: {problem}"));
            }
        }
        // It is kept for the account.
        self.backlog_weight += delivery.weight();
        if self.backlog_weight > limits::INBOX_BYTES {
            let problem = format!("of its first messages, none can be used: {problem}");
            return Err(Error::Input { name, problem });
        }
        self.backlog.push_back((index, delivery));
        Ok(None)
    }

    fn settle(
        &self,
        message: Message<'_>,
        syntax: Option<PostSyntax>,
        check: Check<'_>,
    ) -> Result<(ResolvedColumns, String), String> {
        let options = &self.options;
        let body = Body::new(message.body, syntax, options)?;
        let (rows, line) = body.rows();
        let mut sample = body.sample(rows, options)?;
        if sample.rows.is_empty() {
            return Err("it has no row that is a number, JSON, line protocol, or CSV under a header".into());
        }
        let fit = fit(&mut sample, options, None, message.naming).map_err(|doubt| doubt.to_string())?;
        let first = fit.layout.parse(rows, line);
        if first.readings.len() == 0 {
            return Err(first
                .rejects
                .first()
                .map_or("its values are missing".into(), |reject| reject.detail.clone()));
        }
        let (mut choice, mut description) =
            (fit.layout.choice(options, fit.layout.is_dated(&first), false), describe(&sample, &fit.layout));
        // Later messages may bring a time or a key of their own.
        if choice.clock == Clock::Positions
            && !options.time.iter().any(|name| name.eq_ignore_ascii_case("none"))
        {
            (choice.time, choice.clock, choice.dated) = (options.time.clone(), Clock::Dates, true);
            description = description.replacen("no time column", "the time of arrival", 1);
        }
        if fit.named || (options.key.is_empty() && fit.layout.roles.key.is_empty() && !sample.names_a_key()) {
            choice.key.clear();
        }
        if fit.named {
            description =
                description.replacen("no key column", &format!("keys such as {:?}", message.name), 1);
        }
        let mut adopted = options.clone();
        adopted.adopt(&choice);
        check(&choice, &adopted).map_err(|error| error.to_string())?;
        Ok((choice, description))
    }
}
