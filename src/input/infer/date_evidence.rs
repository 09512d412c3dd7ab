//! What a series of dates such as `03/04/21` shows about their order of day, month and year.
//!
//! The dates are read in each order. A wrong order fails on some of them, or makes the series jump.

use jiff::civil::DateTime;

use crate::input::cells::{DateOrder, parse_date};

/// The most steps from which the usual one is taken.
const MAX_STEPS: usize = 1000;

pub(crate) struct DateEvidence {
    /// The first date that did not say its own order.
    example: Option<String>,
    candidates: [OrderCandidate; 3],
}

impl Default for DateEvidence {
    fn default() -> Self {
        let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];
        Self { example: None, candidates: orders.map(OrderCandidate::new) }
    }
}

impl DateEvidence {
    /// Takes the next time. It counts only if it is a date that does not say its own order.
    pub(crate) fn add(&mut self, text: &str) {
        let dates = self.candidates.each_ref().map(|candidate| parse_date(text, Some(candidate.order)));
        if dates.iter().all(Option::is_none) || parse_date(text, None).is_some() {
            return;
        }
        self.example.get_or_insert_with(|| text.to_owned());
        for (candidate, date) in self.candidates.iter_mut().zip(dates) {
            match date {
                Some((date, _)) => candidate.add(date),
                None => candidate.failures += 1,
            }
        }
    }

    /// The next date comes from another file, so the step to it says nothing.
    pub(crate) fn begin_file(&mut self) {
        for candidate in &mut self.candidates {
            candidate.previous = None;
        }
    }

    pub(super) fn example(&self) -> Option<&str> {
        self.example.as_deref()
    }

    /// The only order that reads the dates, or the only one in which they run on without a break.
    /// A two-digit year in front is never assumed, since the day may then precede the month.
    pub(crate) fn verdict(&self) -> Option<DateOrder> {
        let likely = self.likely();
        let unbroken: Vec<_> =
            likely.iter().filter(|candidate| candidate.longest_gap().is_none_or(|gap| gap < 10)).collect();
        let order = match (&likely[..], &unbroken[..]) {
            ([only], _) => only.order,
            (_, [only]) if only.longest_gap().is_some_and(|gap| gap <= 4) => only.order,
            _ => return None,
        };
        (order != DateOrder::Ymd).then_some(order)
    }

    /// Whether the dates could well be in this order.
    pub(super) fn allows(&self, order: DateOrder) -> bool {
        self.likely().iter().any(|candidate| candidate.order == order)
    }

    /// One of the likely orders, if they all give the same range, as for a file with only 01/01/2020.
    pub(super) fn indifferent_order(&self) -> Option<DateOrder> {
        let likely = self.likely();
        let first = likely.first()?;
        likely.iter().all(|candidate| candidate.range == first.range).then_some(first.order)
    }

    /// The orders that read the most dates. A two-digit year is not taken to come first if that
    /// would stretch the data tenfold.
    fn likely(&self) -> Vec<&OrderCandidate> {
        let fewest = self.candidates.iter().map(|candidate| candidate.failures).min();
        let mut likely: Vec<_> =
            self.candidates.iter().filter(|candidate| Some(candidate.failures) == fewest).collect();
        let shortest = likely.iter().map(|candidate| candidate.span()).min().unwrap_or(0);
        likely.retain(|candidate| candidate.order != DateOrder::Ymd || candidate.span() <= 10 * shortest);
        likely
    }
}

/// The dates as one order reads them. Times and steps are in seconds.
struct OrderCandidate {
    order: DateOrder,
    /// How many dates are impossible in this order.
    failures: usize,
    /// The earliest and the latest time.
    range: Option<(i64, i64)>,
    previous: Option<i64>,
    /// The first steps between rows that are not 0.
    steps: Vec<i64>,
    longest_forward: i64,
    longest_back: i64,
}

impl OrderCandidate {
    fn new(order: DateOrder) -> Self {
        Self {
            order,
            failures: 0,
            range: None,
            previous: None,
            steps: Vec::new(),
            longest_forward: 0,
            longest_back: 0,
        }
    }

    fn add(&mut self, date: DateTime) {
        let time = date.duration_since(DateTime::ZERO).as_secs();
        let step = time - self.previous.unwrap_or(time);
        self.previous = Some(time);
        let (earliest, latest) = self.range.unwrap_or((time, time));
        self.range = Some((earliest.min(time), latest.max(time)));
        self.longest_forward = self.longest_forward.max(step);
        self.longest_back = self.longest_back.max(-step);
        if step != 0 && self.steps.len() < MAX_STEPS {
            self.steps.push(step);
        }
    }

    /// The longest step in the series' own direction, as a multiple of the median step.
    fn longest_gap(&self) -> Option<i64> {
        let mut steps = self.steps.clone();
        steps.sort_unstable();
        let median = *steps.get(steps.len() / 2)?;
        let longest = if median > 0 { self.longest_forward } else { self.longest_back };
        Some(longest / median.abs())
    }

    fn span(&self) -> i64 {
        self.range.map_or(0, |(earliest, latest)| latest - earliest)
    }
}
