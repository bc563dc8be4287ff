//! The rules of `docs/architecture.md` about which module may use which.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

const LEVELS: [&[&str]; 14] = [
    &["shared"],
    &["process"],
    &["config", "git", "store"],
    &["record"],
    &["review"],
    &["runner", "settings"],
    &["calls", "verdicts"],
    &["runs"],
    &["validate", "pipeline", "measure"],
    &["report"],
    &["forge"],
    &["engine"],
    &["serve", "mcp"],
    &["cli"],
];

/// What a front end may use: the engine, the values that go in and out of it, and signals.
const FOR_FRONT_ENDS: [&str; 10] =
    ["cli", "serve", "mcp", "engine", "report", "record", "config", "review", "shared", "process"];

fn files(dir: &Path) -> Vec<PathBuf> {
    let paths = dir.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn module(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("internal").join(name)
}

fn source(path: &Path) -> String {
    let read = |file: &PathBuf| std::fs::read_to_string(file).unwrap();
    if path.is_dir() { files(path).iter().map(read).collect() } else { read(&path.into()) }
}

/// The names that follow `prefix::` in `code`, alone or in braces.
fn used(code: &str, prefix: &str) -> BTreeSet<String> {
    let paths = Regex::new(&format!(r"\b{prefix}::(\w+|\{{[^}}]*\}})")).unwrap();
    let mut names = BTreeSet::new();
    for found in paths.captures_iter(code) {
        let list = found[1].trim_matches(['{', '}']).split(',');
        names.extend(list.filter_map(|path| Some(path.trim().split("::").next()?.to_owned())));
    }
    names.remove("");
    names
}

#[test]
fn modules_use_only_lower_levels() {
    let listed = LEVELS.concat();
    for entry in module("").read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(name == "main.rs" || listed.contains(&&*name), "{name} has no level");
    }
    for (level, names) in LEVELS.iter().enumerate() {
        for name in *names {
            let code = source(&module(name));
            for other in used(&code, "crate") {
                let is_lower = LEVELS[..level].concat().contains(&&*other);
                assert!(is_lower || other == *name, "{name} uses {other}");
            }
            assert!(*name == "git" || !code.contains("git2::"), "{name} uses git2");
        }
    }
}

#[test]
fn a_front_end_reaches_runs_only_through_the_engine() {
    let code = ["cli", "serve", "mcp"].map(|name| source(&module(name))).concat();
    for other in used(&code, "crate") {
        assert!(FOR_FRONT_ENDS.contains(&&*other), "cli uses {other}");
    }
    for name in used(&code, "crate::record") {
        assert!(name.starts_with(char::is_uppercase), "cli calls record::{name}");
    }
    assert!(!code.contains("record::load"));
}

#[test]
fn no_files_of_the_command_line_use_each_other_in_a_cycle() {
    let mut uses = BTreeMap::new();
    for entry in module("cli").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let (code, name) = (source(&path), path.file_stem().unwrap().to_str().unwrap().to_owned());
        uses.insert(name, &used(&code, "super") | &used(&code, "crate::cli"));
    }
    while !uses.is_empty() {
        let left: BTreeSet<String> = uses.keys().cloned().collect();
        uses.retain(|_, others| !others.is_disjoint(&left));
        assert!(uses.len() < left.len(), "a cycle among {left:?}");
    }
}
