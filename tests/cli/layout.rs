//! The rules of `docs/architecture.md` about which folder may use which.

use std::path::Path;

use regex::Regex;

/// Lowest first. A folder may use only those of a lower level.
const LEVELS: [&[&str]; 15] = [
    &["base"],
    &["process"],
    &["git"],
    &["checkout"],
    &["config"],
    &["sandbox"],
    &["run"],
    &["agents"],
    &["verdicts"],
    &["review", "pipeline", "measure"],
    &["report"],
    &["forge"],
    &["commands"],
    &["server"],
    &["cli"],
];

/// The text of every Rust file below `dir`.
fn source(dir: &Path) -> String {
    let mut code = String::new();
    for entry in dir.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            code += &source(&path);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            code += &std::fs::read_to_string(path).unwrap();
        }
    }
    code
}

#[test]
fn folders_use_only_lower_levels() {
    let internal = Path::new(env!("CARGO_MANIFEST_DIR")).join("internal");
    for entry in internal.read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(name == "main.rs" || LEVELS.concat().contains(&&*name), "{name} has no level");
    }
    let import = Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    for (level, folders) in LEVELS.iter().enumerate() {
        let lower = LEVELS[..level].concat();
        for folder in *folders {
            let code = source(&internal.join(folder));
            for found in import.captures_iter(&code) {
                let used = &found[1];
                assert!(used == *folder || lower.contains(&used), "{folder} uses {used}");
            }
            assert!(*folder == "git" || !code.contains("git2::"), "{folder} uses git2");
        }
    }
}
