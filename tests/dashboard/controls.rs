//! The keyboard and touch.

use super::{ENTER, NAMES, new_range, sees_points, spike, steady};
use crate::support::{Browser, Folder, Server};

const TAB: &str = "\u{e004}";
const SHIFT: &str = "\u{e008}";
const HOME: &str = "\u{e011}";
const LEFT: &str = "\u{e012}";

/// Two keys that have warmed up, of which `fan` is in alert.
fn two_keys(folder: &Folder) -> Server {
    let job = folder.serve("monitor");
    job.post(&steady(&["fan", "pump"], 0..300));
    job.post(&spike("fan", 300));
    job
}

/// Gives `pump` the highest score, and waits until the list shows its alert.
fn raise_pump(job: &Server, browser: &Browser) {
    job.post("key,time,temp\npump,2026-01-05T05:00:00Z,9000\n");
    browser.await_texts("#keys .bad .name", |names| names.len() == 2);
}

#[track_caller]
fn tab_to(browser: &Browser, selector: &str) {
    let has_focus = format!("document.activeElement.matches('{selector}')");
    for _ in 0..30 {
        browser.press(TAB);
        if browser.evaluate(&has_focus) == true {
            return;
        }
    }
    panic!("Tab does not reach {selector}");
}

#[test]
fn the_keyboard_walks_a_still_list_and_reads_and_moves_the_chart() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new();
    let job = two_keys(&folder);
    browser.open(&job);
    browser.sees(NAMES, &["fan", "pump"]);
    tab_to(&browser, "#keys [title=pump]");
    raise_pump(&job, &browser);
    assert_eq!(browser.texts(NAMES), ["fan", "pump"]);
    browser.press(ENTER);
    browser.sees("#key, #summary div:first-child .figure", &["pump", "9000"]);

    tab_to(&browser, "#series");
    browser.sees(NAMES, &["pump", "fan"]);
    browser.sees_part("#reading", "5 Jan 2026, 00:00 EST, temp 9000");
    browser.press(LEFT);
    browser.sees(".tooltip .faint", &["4 Jan 2026, 23:59 EST"]);
    browser.press(HOME);
    browser.sees_part("#reading", "4 Jan 2026, 20:01 EST, temp ");

    browser.press("+");
    let zoomed = new_range(&browser, None);
    sees_points(&browser, 122);
    browser.press(&format!("{SHIFT}{LEFT}"));
    assert!(new_range(&browser, Some(zoomed))[0] < zoomed[0]);
    browser.press(" ");
    sees_points(&browser, 240);
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn on_a_phone_the_reason_comes_first_and_fingers_read_and_stretch_the_chart() {
    let Some(browser) = Browser::phone() else { return };
    let folder = Folder::new();
    let job = two_keys(&folder);
    browser.visit(&format!("http://{}/#key=pump", job.address));
    browser.sees(NAMES, &["fan", "pump"]);
    sees_points(&browser, 240);

    // The list holds for some seconds after a touch, so the page's clock is stopped meanwhile.
    browser.evaluate("(now => { performance.now = () => now })(performance.now())");
    browser.tap("#keys [title=fan]");
    browser.sees_part("#concern .reason", "temp 80");
    raise_pump(&job, &browser);
    assert_eq!(browser.texts(NAMES), ["fan", "pump"]);
    browser.evaluate("delete performance.now");
    let reason = "document.querySelector('#concern .reason').getBoundingClientRect()";
    browser.await_true(&format!("{reason}.top > 0 && {reason}.bottom < innerHeight / 4"));

    let shown = "[...document.querySelectorAll('button, input, td')].filter(e => e.checkVisibility())";
    let is_small = "e => e.tagName !== 'TD' && Math.min(e.offsetWidth, e.offsetHeight) < 44";
    let is_cut = "e => e.getBoundingClientRect().right > 390";
    for fault in [is_small, is_cut] {
        assert_eq!(browser.evaluate(&format!("{shown}.filter({fault}).map(e => e.outerHTML).join()")), "");
    }

    sees_points(&browser, 240);
    browser.tap("#series");
    browser.sees_part(".tooltip .faint", "4 Jan 2026, 2");
    browser.touch("#series", &[&[0.5], &[0.7], &[0.99]]);
    // The reading stays after the finger has left, and when the chart is drawn again.
    job.post(&steady(&["fan"], 301..302));
    browser.sees_part("#summary", "5 Jan 2026, 00:01 EST");
    browser.sees_part(".tooltip", "5 Jan 2026, 00:00 ESTtemp 80");

    browser.touch("#series", &[&[0.45, 0.65], &[0.25, 0.85]]);
    let [from, until] = new_range(&browser, None);
    assert!(until - from < 200.0 * 60_000.0, "{from} to {until}");
    assert_eq!(browser.complaints(), [""; 0]);
}
