//! What a sink needs of an HTTP response.

use std::io::Read;
use std::time::{Duration, SystemTime};

use ureq::Body;
use ureq::http::{self, HeaderMap};

/// The most of a body that is read. InfluxDB's error may describe every line of a request.
const MAX_BODY_BYTES: u64 = 4 << 20;
/// The characters of a body that a message shows.
const EXCERPT_CHARS: usize = 200;
/// The longest pause that a server can ask for.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

#[derive(PartialEq)]
pub(super) struct Response {
    pub(super) status: u16,
    pub(super) body: String,
    /// The pause that the server asks for, or zero.
    pub(super) retry_after: Duration,
}

impl Response {
    /// Reads the start of the body, or else enough of it for any error of InfluxDB's.
    pub(super) fn read(response: http::Response<Body>, wants_whole_body: bool) -> Self {
        let (head, body) = response.into_parts();
        let limit = if wants_whole_body { MAX_BODY_BYTES } else { EXCERPT_CHARS as u64 };
        let mut bytes = Vec::new();
        // The status is the answer, even if the body breaks off.
        _ = body.into_reader().take(limit).read_to_end(&mut bytes);
        Self {
            status: head.status.as_u16(),
            body: String::from_utf8_lossy(bytes.trim_ascii()).into_owned(),
            retry_after: retry_after(&head.headers, SystemTime::now()).unwrap_or_default(),
        }
    }

    pub(super) fn excerpt(&self) -> String {
        self.body.chars().take(EXCERPT_CHARS).collect()
    }
}

/// The pause in a `Retry-After` header, which holds seconds or a date. A date counts from the response's own `Date`
/// if it has one, so that the two machines' clocks need not agree.
fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let pause = match text("retry-after")?.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds.clamp(0.0, MAX_RETRY_AFTER.as_secs_f64())).ok()?,
        Err(_) => date("retry-after")?.duration_since(date("date").unwrap_or(now)).ok()?,
    };
    Some(pause.min(MAX_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_any_of_the_three_kinds_of_date() {
        let now = httpdate::parse_http_date("Mon, 05 Jan 2026 10:00:00 GMT").unwrap();
        for (value, date, seconds) in [
            ("30", None, Some(30)),
            ("99999999999999999999999", None, Some(3600)),
            ("Mon, 05 Jan 2026 10:01:00 GMT", None, Some(60)),
            ("Monday, 05-Jan-26 10:01:00 GMT", None, Some(60)),
            ("Mon Jan  5 10:01:00 2026", None, Some(60)),
            ("Mon, 05 Jan 2026 09:00:10 GMT", Some("Mon, 05 Jan 2026 09:00:00 GMT"), Some(10)),
            ("Mon, 05 Jan 2026 09:00:10 GMT", None, None),
            ("NaN", None, None),
            ("soon", None, None),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert("retry-after", value.parse().unwrap());
            if let Some(date) = date {
                headers.insert("date", date.parse().unwrap());
            }
            assert_eq!(retry_after(&headers, now), seconds.map(Duration::from_secs), "{value}");
        }
    }
}
