//! The table of layers in `docs/architecture.md` is true: it has every module, and none imports from above.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each module's height in the table, from 0 at the bottom. Modules in one row count from its right.
fn documented_heights() -> BTreeMap<String, usize> {
    let page = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Layers")).unwrap();
    let mut modules = Vec::new();
    for row in section.lines().filter(|line| line.starts_with("| `")) {
        let names = row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2);
        modules.extend(names.map(|name| name.trim_end_matches('/').trim_end_matches(".rs").to_owned()));
    }
    modules.into_iter().rev().zip(0..).collect()
}

fn source_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| source_files(&entry.unwrap().path())).collect();
    }
    // A unit test may build its subject with any part of the crate.
    let is_test = path.ends_with("tests.rs") || path.ends_with("fuzz.rs");
    if path.extension().is_some_and(|extension| extension == "rs") && !is_test {
        vec![path.to_owned()]
    } else {
        Vec::new()
    }
}

/// A file's code, without comments.
fn code(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//"))).join("\n")
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

/// The names that follow `prefix` in paths: `a` and `b` for `crate::{a::X, b}`.
fn names_after<'a>(prefix: &str, code: &'a str) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    for rest in code.split(prefix).skip(1) {
        match rest.strip_prefix('{') {
            Some(list) => names.extend(list.split('}').next().unwrap().split(',').map(first_word)),
            None => _ = names.insert(first_word(rest)),
        }
    }
    names
}

/// For each top-level module of a crate, the others that it names, also through the crate's re-exports.
fn imports(source_folder: &str) -> BTreeMap<String, BTreeSet<String>> {
    let folder = Path::new(ROOT).join(source_folder);
    let root = code(&folder.join("lib.rs"));
    let modules = names_after("mod ", &root);
    let mut homes = BTreeMap::new();
    for &module in &modules {
        homes.insert(module, module);
        for statement in root.split(&format!("use {module}::")).skip(1) {
            let items = statement.split(';').next().unwrap().rsplit("::").next().unwrap();
            homes.extend(items.trim_start_matches('{').split(',').map(|item| (first_word(item), module)));
        }
    }
    homes.remove("");

    let mut imports = BTreeMap::new();
    for &module in &modules {
        let mut imported = BTreeSet::new();
        let own = if folder.join(module).is_dir() {
            folder.join(module)
        } else {
            folder.join(format!("{module}.rs"))
        };
        for file in source_files(&own) {
            let code = code(&file);
            imported.extend(
                names_after("crate::", &code)
                    .iter()
                    .filter_map(|name| homes.get(name))
                    .map(|home| home.to_string()),
            );
        }
        imported.remove(module);
        imports.insert(module.to_owned(), imported);
    }
    imports
}

#[test]
fn each_module_imports_only_from_those_below_it() {
    let heights = documented_heights();
    let imports = imports("src");
    assert_eq!(Vec::from_iter(heights.keys()), Vec::from_iter(imports.keys()));
    assert!(
        imports["job"].contains("state") && imports["dataflow"].contains("engine"),
        "imports are not being found"
    );
    for (module, imported) in &imports {
        for other in imported {
            assert!(heights[other] < heights[module], "{module} imports from {other}, which is above it");
        }
    }
}

#[test]
fn only_the_dataflow_names_timely_and_the_engine_does_no_io() {
    for file in source_files(&Path::new(ROOT).join("src")) {
        let module = file.strip_prefix(ROOT).unwrap().iter().nth(1).unwrap().to_str().unwrap();
        let forbidden: &[&str] = match module {
            "dataflow" | "lib.rs" => &["signal_hook"],
            "cli" => &["timely::", "differential_dataflow::"],
            "engine" | "record" => &["timely::", "signal_hook", "std::fs", "std::net", "std::thread"],
            _ => &["timely::", "differential_dataflow::", "signal_hook"],
        };
        let code = code(&file);
        for name in forbidden {
            assert!(!code.contains(name), "{} names {name}", file.display());
        }
    }
}

#[test]
fn the_estimators_stand_on_the_rest_of_their_crate() {
    let imports = imports("operators/src");
    assert!(imports["estimators"].contains("window"), "imports are not being found");
    for (module, imported) in &imports {
        assert!(module == "views" || !imported.contains("estimators"), "{module} imports from an estimator");
    }
}
