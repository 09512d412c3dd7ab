//! The view in the address, and the search.

use super::{ENTER, NAMES, sees_points, steady};
use crate::support::{Browser, Folder};

#[test]
fn a_view_outlasts_reloading_sharing_and_going_back() {
    let Some(browser) = Browser::start() else { return };
    let folder = Folder::new().with("in.csv", steady(&["fan", "pump 1", "pump 2"], 0..300));
    let job = folder.serve("monitor in.csv");
    browser.open(&job);
    browser.click("#order [value=key]");
    browser.type_into("#search", "pump");
    browser.sees(NAMES, &["pump 1", "pump 2"]);
    browser.click("#keys [title='pump 2']");
    browser.click("#range [value='60']");
    let sees_view = || {
        browser.sees(
            "#keys-page [aria-pressed=true], #keys .name, #key",
            &["By name", "pump 1", "pump 2", "pump 2", "60"],
        );
        sees_points(&browser, 60);
        assert_eq!(browser.evaluate("document.querySelector('#search').value"), "pump");
        assert_eq!(browser.evaluate("document.title"), "pump 2 · kernelflow");
    };
    sees_view();
    let address = browser.evaluate("location.href");
    browser.reload();
    sees_view();

    browser.click("#keys [title='pump 1']");
    browser.click("#range [value=all]");
    sees_points(&browser, 300);
    browser.back();
    browser.back();
    sees_view();

    browser.visit("about:blank");
    browser.visit(&format!("{}&utm_source=mail&from=x&alert=y&page=z", address.as_str().unwrap()));
    sees_view();
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn a_search_puts_the_exact_name_first_and_enter_opens_it() {
    let Some(browser) = Browser::start() else { return };
    // More than a page of keys hold the exact name, and sort before it.
    let mut keys = Vec::from_iter((0..150).map(|number| format!("old-sensor-1{number:03}")));
    keys.extend(["sensor-1", "JFK/temp", "JFK/wind"].map(String::from));
    let folder = Folder::new().with("in.csv", steady(&Vec::from_iter(keys.iter().map(String::as_str)), 0..3));
    let job = folder.serve("monitor in.csv");
    browser.open(&job);
    browser.sees("#key", &["JFK/temp"]);
    browser.type_into("#search", &format!("sensor-1{ENTER}"));
    browser.sees("#keys li:first-child .name, #key", &["sensor-1", "sensor-1"]);
    browser.sees("#shown", &["101 of 151 matching, among 153 keys"]);

    browser.evaluate("document.querySelector('#search').select()");
    browser.type_into("#search", &format!("wind jfk {ENTER}"));
    browser.sees("#keys .name, #key", &["JFK/wind", "JFK/wind"]);
}

#[test]
fn long_names_with_a_common_start_can_be_told_apart() {
    let Some(browser) = Browser::start() else { return };
    let keys = [1, 2].map(|unit| format!("{}unit-{unit}", "plant_north_line_".repeat(6)));
    let folder = Folder::new().with("in.csv", steady(&[&keys[0], &keys[1]], 0..3));
    let job = folder.serve("monitor in.csv");
    browser.open(&job);
    browser.sees(NAMES, &[&keys[0], &keys[1]]);
    let is_whole = "name => name.scrollWidth <= name.clientWidth && name.scrollHeight <= name.clientHeight";
    assert_eq!(
        browser.evaluate(&format!("[...document.querySelectorAll('{NAMES}')].every({is_whole})")),
        true
    );
}
