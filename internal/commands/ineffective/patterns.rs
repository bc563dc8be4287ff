//! Patterns that are valid, and yet written so that no ordinary file can match them.

use crate::config::{ReviewSet, split_at_commas};

/// The characters that a pattern has a reason to escape. `*` and `?` are not among them, because no
/// ordinary name holds one.
const ESCAPABLE: &str = "#![]{}(), .$^";
/// How paths of the machine start. A pattern's `/` is the repository's root.
const OUTSIDE: [&str; 3] = ["~/", "/Users/", "//"];

pub(super) fn that_cannot_match(review: &ReviewSet) -> Vec<String> {
    let mut warnings = Vec::new();
    for (key, list) in [
        ("review.exclude", &review.exclude),
        ("review.not_secret", &review.not_secret),
        ("review.test_files", &review.test_files),
    ] {
        warnings.extend(in_list(key, list.place(), &list.value));
    }
    let place = review.paths.place();
    for rule in &review.paths.value {
        warnings.extend(in_list("review.paths", place, &rule.patterns));
    }
    warnings
}

fn in_list(key: &str, place: &str, patterns: &[String]) -> Vec<String> {
    let mut warnings = Vec::new();
    for pattern in patterns {
        if let Some(cure) = cure_for(pattern.strip_prefix('!').unwrap_or(pattern)) {
            warnings
                .push(format!("the pattern `{pattern}` of {key} in {place} has no effect: {cure}"));
        }
    }
    if !patterns.is_empty() && patterns.iter().all(|pattern| pattern.starts_with('!')) {
        warnings.push(format!(
            "`{}` of {key} in {place} has no effect: `!` only takes back what an earlier pattern matched, so put `*` first",
            patterns.join(", ")
        ));
    }
    warnings
}

/// What to write instead, if the pattern has a mistake.
fn cure_for(pattern: &str) -> Option<&'static str> {
    if pattern.starts_with('^') || pattern.ends_with('$') || pattern.contains(r".*\.") {
        return Some("write it as in .gitignore, and not as a regular expression");
    }
    let mut after_backslashes = pattern.split('\\').skip(1);
    if after_backslashes.any(|rest| !rest.starts_with(|next| ESCAPABLE.contains(next))) {
        return Some("separate directories with `/`");
    }
    if split_at_commas(&pattern.replace(r"\,", "")).len() > 1 {
        return Some(r"give each pattern its own quotes, or write `\,` for a comma in a name");
    }
    let is_outside = OUTSIDE.iter().any(|start| pattern.starts_with(start));
    if is_outside || pattern.split('/').any(|part| part == "..") {
        return Some("write the path from the repository's root");
    }
    None
}
