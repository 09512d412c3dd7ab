//! InfluxDB's write API, which VictoriaMetrics and others share: its paths, its precision and its errors.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::remote::Url;

/// The segments of a URL's path, from the last to the first.
fn segments(url: &Url) -> Vec<&str> {
    url.path.rsplit('/').filter(|segment| !segment.is_empty()).collect()
}

/// Whether a URL names one of the write APIs, perhaps under a proxy's prefix. A webhook's path may end in `write`
/// too, so version 1 under a prefix must say `influx` or name a database.
pub(in crate::output::remote) fn is_write_api(url: &Url) -> bool {
    match segments(url)[..] {
        ["write"] | ["write", "v2", "api", ..] | ["write_lp", "v3", "api", ..] => true,
        ["write", ref prefix @ ..] => {
            let parameters = url.parameters().unwrap_or_default();
            prefix.iter().any(|segment| segment.to_ascii_lowercase().contains("influx"))
                || parameters.iter().any(|(name, _)| name == "db" || name == "bucket")
        }
        _ => false,
    }
}

/// Whether a URL could be a write API, though [`is_write_api`] may not know it for one.
pub(in crate::output::remote) fn may_be_write_api(url: &Url) -> bool {
    segments(url).first() == Some(&"write")
}

/// The whole URL, saying that times are in nanoseconds. Without that, InfluxDB 3 and VictoriaMetrics guess the unit
/// from a time's size. Fails if the URL names another unit.
pub(super) fn with_precision(url: &Url) -> Result<String, String> {
    for (name, value) in url.parameters()? {
        if name == "precision" && !["n", "ns", "nanosecond"].contains(&value.as_str()) {
            return Err("times are written in nanoseconds; leave precision out".into());
        }
    }
    let whole = url.revealed();
    let precision = match segments(url).first() {
        Some(&"write") => "precision=ns",
        Some(&"write_lp") => "precision=nanosecond",
        // Nothing is known of another endpoint's parameters.
        _ => return Ok(whole),
    };
    let (address, query) = whole.split_once('?').unwrap_or((&whole, ""));
    let mut pairs = Vec::from_iter(query.split('&'));
    pairs.retain(|pair| !pair.is_empty() && !pair.starts_with("precision="));
    pairs.push(precision);
    Ok(format!("{address}?{}", pairs.join("&")))
}

/// InfluxDB 3's answer to a partial write, which has an item for each line that it dropped.
#[derive(Deserialize)]
struct PartialWrite {
    error: String,
    data: Vec<IgnoredAny>,
}

/// How many of a request's `lines` were dropped, if the `body` of the error says so for certain. The other lines
/// have then been stored.
pub(super) fn dropped_lines(body: &str, lines: usize) -> Option<usize> {
    if !body.contains("partial write") {
        return None;
    }
    if let Ok(PartialWrite { error, data }) = serde_json::from_str(body) {
        return (error.starts_with("partial write") && (1..=lines).contains(&data.len()))
            .then_some(data.len());
    }
    // Versions 1 and 2 end with a count, which covers only one cause in one shard, and no line that they could not
    // parse. They speak of the retention policy only if no shard had anything to say.
    if body.contains("unable to parse") {
        return None;
    }
    let (_, rest) = body.rsplit_once(" dropped=")?;
    let dropped: usize = rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()?;
    let is_about_age = body.contains("beyond retention policy") || body.contains("outside retention policy");
    (dropped == lines || (is_about_age && (1..lines).contains(&dropped))).then_some(dropped)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn url(path: &str) -> Url {
        Url::of(Path::new(&format!("http://host/{path}"))).unwrap()
    }

    #[test]
    fn write_apis_are_told_from_webhooks() {
        for path in [
            "write",
            "influx/write",
            "insert/0/influx/write/",
            "v1/influxdb/write",
            "metrics/write?db=a",
            "influx/api/v2/write",
            "api/v3/write_lp?db=a",
        ] {
            assert!(is_write_api(&url(path)), "{path}");
        }
        for path in ["", "hooks/write", "api/v1/write", "influx/overwrite", "write/hook", "hook?db=a"] {
            assert!(!is_write_api(&url(path)), "{path}");
        }
    }

    #[test]
    fn each_api_is_told_the_precision_in_its_own_word() {
        for (path, stated) in [
            ("influx/write", "influx/write?precision=ns"),
            ("write?precision=n&db=a%26b", "write?db=a%26b&precision=ns"),
            ("api/v3/write_lp?db=a", "api/v3/write_lp?db=a&precision=nanosecond"),
            ("collect?signature=1", "collect?signature=1"),
        ] {
            assert_eq!(with_precision(&url(path)), Ok(format!("http://host/{stated}")));
        }
        assert!(with_precision(&url("api/v3/write_lp?precision=auto")).is_err());
    }

    #[test]
    fn a_count_of_dropped_lines_is_believed_only_where_it_is_whole() {
        let conflict = r#"{"error":"partial write: field type conflict: input field \"v\" dropped=2"}"#;
        let too_old = r#"{"error":"partial write: points beyond retention policy dropped=2"}"#;
        let unparsed = r#"{"error":"partial write: unable to parse 'm v=': missing field value dropped=0"}"#;
        let listed = r#"{"error":"partial write of line protocol occurred","data":[{"line_number":2}]}"#;
        let refused = r#"{"error":"parsing failed for write_lp endpoint","data":{"line_number":2}}"#;
        let counts = [conflict, too_old, unparsed, listed, refused].map(|body| dropped_lines(body, 5));
        assert_eq!(counts, [None, Some(2), None, Some(1), None]);
        assert_eq!(dropped_lines(conflict, 2), Some(2));
    }
}
