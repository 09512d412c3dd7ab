//! The dashboard's files. They hold no data: the page gets that from the API, like any client.

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::routing::get;

/// Only the job's own files may load, no other page may frame this one, and the browser refuses
/// to parse any string as markup.
const SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($kind:literal: $($name:literal),+;)+) => {
        &[
            ("/", "text/html; charset=utf-8", include_str!("index.html")),
            $($((concat!("/dashboard/", $name), concat!($kind, "; charset=utf-8"), include_str!($name)),)+)+
        ]
    };
}

/// The path, media type and text of each file.
const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml": "icon.svg";
    "text/css": "charts.css", "lists.css", "narrow.css", "page.css";
    "text/javascript": "alert-list.js", "alerts.js", "answers.js", "api.js", "axis.js", "chart.js", "connection.js",
        "distributions.js", "dom.js", "fleet.js", "format.js", "health.js", "live-list.js", "main.js", "navigation.js",
        "pictures.js", "queries.js", "readout.js", "sensor.js", "series.js", "summary.js", "table.js", "timeline.js",
        "view.js", "welcome.js";
};

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let mut router = Router::new();
    for &(path, media_type, text) in FILES {
        let headers = [
            (CONTENT_TYPE, media_type),
            (CONTENT_SECURITY_POLICY, SECURITY_POLICY),
            (REFERRER_POLICY, "no-referrer"),
        ];
        router = router.route(path, get(move || async move { (headers, text) }));
    }
    router
}
