//! `--plot`: well-formed SVG that shows what it should, and changes no result.

use std::fmt::Write;

use crate::support::{Folder, Noise};

fn folder(keys: &[&str]) -> Folder {
    let (mut text, mut noise) = ("time,key,x,y,z\n".to_owned(), Noise::new(2));
    for (hour, key) in (0..300).flat_map(|hour| keys.iter().map(move |key| (hour, key))) {
        let level = if hour % 12 < 6 { 10.0 } else { 20.0 };
        let [x, y, z] = [level, -level, 0.0].map(|mean| mean + noise.normal());
        _ = writeln!(text, "2026-01-{:02}T{:02}:00Z,{key},{x},{y},{z}", 5 + hour / 24, hour % 24);
    }
    Folder::new().with("in.csv", text)
}

/// The texts of the plot that `flags` draw.
fn texts(folder: &Folder, flags: &str) -> Vec<String> {
    folder.run(&format!("{flags} in.csv --plot out.svg")).output();
    let svg = folder.read("out.svg");
    let document = roxmltree::Document::parse(&svg).unwrap();
    let shapes = ["svg", "rect", "line", "polyline", "polygon", "circle", "text"];
    assert!(
        document.descendants().all(|node| !node.is_element() || shapes.contains(&node.tag_name().name()))
    );
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.filter_map(|node| Some(node.text()?.trim().to_owned())).collect()
}

#[test]
fn each_operator_draws_its_own_picture_and_writes_the_same_results() {
    let folder = folder(&["a"]);
    for (flags, label) in [
        ("forecast --value x --horizon 12 --level 0.8 --emit last", "80% interval"),
        ("backtest --value x --horizon 3", "seasonal_naive"),
        ("density --value x", "density"),
        ("density --value x,y --grid 5", "window"),
        ("density --value x,y,z", "slice through the densest record"),
        ("mixture --value x --components 2", "component 1, weight 0.50"),
        ("mixture --value x,y,z --components 2", "component 1, weight 0.50"),
        ("monitor", "score"),
        ("smooth --value x", "two standard errors"),
        ("smooth --value x --by y,z --span 0.5", "above"),
        ("smooth --value x --by y,z --additive --span 0.5", "term z"),
        ("smooth --value x --linear y", "coefficient of y"),
        ("rbf --value x --by y", "estimate"),
        ("rbf --value x --by y,z --over-time", "estimate, other predictors at their means"),
    ] {
        assert!(texts(&folder, flags).contains(&label.to_owned()), "{flags}");
        let results = |plot| folder.run(&format!("{flags} in.csv {plot}")).stdout;
        assert_eq!(results(""), results("--plot out.svg"));
    }
}

#[test]
fn the_first_keys_are_drawn_for_any_workers_unless_others_are_named() {
    let keys = ["k9", "k8", "k7", "k6", "k5", "k4", "k3", "k2"];
    let folder = folder(&keys);
    let titles = |flags| {
        Vec::from_iter(texts(&folder, flags).into_iter().filter(|text| keys.contains(&text.as_str())))
    };
    assert_eq!(titles("density --value x"), keys[..6]);
    let alone = folder.read("out.svg");
    assert_eq!(titles("density --value x --workers 3"), keys[..6]);
    assert_eq!(folder.read("out.svg"), alone);
    assert_eq!(titles("density --value x --plot-key k2 --plot-key k8"), ["k8", "k2"]);
    folder.run("density in.csv --value x --plot out.svg --plot-key k1").fails_with("\"k1\" is not a key");
}

#[test]
fn a_key_stays_text() {
    let texts = texts(&folder(&["<script>&\u{7}</text>"]), "density --value x --key key");
    assert!(texts.contains(&"<script>& </text>".to_owned()), "{texts:?}");
}

#[test]
fn short_flat_and_huge_series_are_drawn() {
    for values in
        [vec![1.0], vec![0.0; 80], vec![1e100; 80], [1e-300, 2e-300].repeat(40), [-1e100, 1e100].repeat(40)]
    {
        let text = values.iter().fold("x\n".to_owned(), |text, value| text + &format!("{value:e}\n"));
        let folder = Folder::new().with("in.csv", text);
        for operator in ["forecast", "density", "mixture", "monitor", "smooth", "rbf"] {
            assert!(texts(&folder, operator).contains(&"x".to_owned()), "{operator} on {:e}", values[0]);
        }
    }
}

#[test]
fn a_run_with_nothing_new_leaves_the_plot_alone() {
    let (folder, job) = (folder(&["a"]), "density --value x --state state --plot-key a");
    assert_eq!(texts(&folder, job), texts(&folder, job));
}

#[test]
fn only_svg_is_offered() {
    folder(&["a"]).run("density in.csv --value x --plot out.png").fails_with("ends in .svg");
}
