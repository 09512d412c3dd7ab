//! Moving in time, and going to an alert.

use std::fmt::Write as _;

use super::{LEGEND, new_range, sees_points, steady};
use crate::support::{Browser, Folder, Noise};

const MINUTE: f64 = 60_000.0;
/// 2026-01-05T00:00:00Z, in milliseconds.
const START: f64 = 1_767_571_200_000.0;

#[test]
fn the_chart_pauses_zooms_pans_and_goes_live_again() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new();
    let job = folder.serve("monitor");
    job.post(&steady(&["pump"], 0..600));
    browser.open(&job);
    sees_points(&browser, 240);
    browser.sees("#series-legend .records", &["temp, by time in America/New_York"]);
    let minutes = |range: [f64; 2]| range.map(|time| ((time - START) / MINUTE).round());

    browser.click("#pause");
    let paused = new_range(&browser, None);
    assert_eq!(minutes(paused), [360.0, 599.0]);
    job.post(&steady(&["pump"], 600..700));
    browser.sees_part("#summary", "5 Jan 2026, 06:39 EST");
    // One more record at each end takes the line to the edges.
    sees_points(&browser, 242);

    browser.click("#moves [value=in]");
    let zoomed = new_range(&browser, Some(paused));
    assert_eq!(minutes(zoomed), [420.0, 539.0]);
    sees_points(&browser, 122);
    browser.click("#moves [value=earlier]");
    let earlier = new_range(&browser, Some(zoomed));
    assert_eq!(earlier[1], zoomed[0].midpoint(zoomed[1]));
    browser.drag("#series", 0.25, 0.75);
    let dragged = new_range(&browser, Some(earlier));
    assert!((55.0..70.0).contains(&((earlier[0] - dragged[0]) / MINUTE)), "{earlier:?} {dragged:?}");

    browser.sees("#pause", &["Go live"]);
    browser.click("#pause");
    sees_points(&browser, 240);
    browser.click("#range [value=all]");
    sees_points(&browser, 700);
    assert_eq!(browser.complaints(), [""; 0]);
}

/// The key `pump` at some `steps`, whose second column has a spike at step 300.
fn two_columns(steps: std::ops::Range<usize>) -> String {
    let (mut text, mut noise) = (String::from("key,time,temp,flow\n"), Noise::new(steps.start as u64));
    for step in steps {
        let flow = if step == 300 { 90.0 } else { 5.0 + noise.normal() };
        _ = writeln!(text, "pump,{step},{:.2},{flow:.2}", 20.0 + noise.normal());
    }
    text
}

#[test]
fn an_alert_opens_in_its_column_with_what_was_expected_even_once_it_has_left_the_window() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new();
    let job = folder.serve("monitor --window 400 --time time --false-alarms 1e-9");
    job.post(&two_columns(0..600));
    // The spike lies above the expected range, and in the middle of it from left to right.
    let is_at_spike = "(() => {
        const box = document.querySelector('#series .area.expected')?.getBBox();
        const line = document.querySelector('#series .line.records')?.getAttribute('d') ?? '';
        const points = [...line.matchAll(/([\\d.]+),([\\d.]+)/g)].map(([, x, y]) => [Number(x), Number(y)]);
        const [x, y] = points.sort((a, b) => a[1] - b[1])[0] ?? [];
        return Math.abs(box?.x + box?.width / 2 - x) < 1 && y < box.y - 100;
    })()";
    let open_alert = || {
        browser.click("[data-page=alerts]");
        browser.click("#fleet-alerts li:last-child a");
        browser.sees("#values [aria-pressed=true]", &["flow"]);
        browser.sees_part("#concern .reason", "flow 90");
        browser.sees_part(LEGEND, "Expected when it opened");
        browser.await_true(is_at_spike);
    };
    browser.open(&job);
    browser.sees("#values [aria-pressed=true]", &["temp"]);
    open_alert();
    browser.sees("#series-legend .records", &["flow"]);

    browser.click("#pause");
    job.post(&two_columns(600..1000));
    open_alert();
    browser.sees("#series-legend .records", &["flow, as kept with the alert"]);
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn a_long_outage_leaves_the_readings_their_room() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new();
    let job = folder.serve("density");
    job.post(&steady(&["pump"], 0..100));
    job.post(&steady(&["pump"], 0..100).replace("2026-01-05", "2026-12-05"));
    browser.open(&job);
    sees_points(&browser, 200);
    browser.sees_part(LEGEND, "No records, not to scale");
    let share = "document.querySelector('#series .outage').getBBox().width / document.querySelector('#series').clientWidth";
    assert!(browser.evaluate(share).as_f64().unwrap() < 0.05);
    for day in ["4 Jan", "4 Dec"] {
        browser.sees_part("#series text", day);
    }
}
