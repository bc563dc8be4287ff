//! Telling a small, focused fix from the rest of a history, by its subject, paths and lines.
//!
//! These rules would rather lose a good fix than keep a doubtful one: a history has many fixes,
//! and every wrong label makes a model look worse than it is.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

macro_rules! pattern {
    ($(#[$doc:meta])* $name:ident = $text:literal) => {
        $(#[$doc])*
        static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($text).expect("the pattern is fixed, and tested"));
    };
}

pattern!(FIX = r"(?i)\b(bug|hot)?fix(es|ed)?\b");
pattern!(
    /// Fixes of something other than behaviour.
    CHORE = r"(?xi) ^(revert|merge|fixup|squash|wip|chore|build|feat|refactor|tests?|style)\b
        | \b(typos?|spelling|grammar|wording|docs?|docstrings?|documentation|comments?|readme
            |changelog|links?|lint\w*|clippy|flake8|pep8|mypy|pyright|\w*fmt|formatting|whitespace
            |indentation|style|typing|types|annotations?|hints?|typevar|overloads?|\w*warnings?
            |ruff|rst|flaky|ci|review|examples?)\b
        | \bfix\w*\W+((the|a|some|failing|broken|flaky|unit)\s+)*(tests?|build|imports?|merge|version)\b"
);
pattern!(
    /// Words that say nothing of what was wrong.
    FILLER = r"(?i)\b((bug|hot)?fix(e[sd])?|bugs?|issues?|for|the|small|minor|some|another|problems?|correct|last|commit|\w{1,2}|\d+)\b"
);
pattern!(
    /// Tests and documents, which would give away the label, and settings and generated files.
    NOT_SOURCE = r"(?x) (?i:(^|/)(tests?|specs?|__tests__|testdata|testsuite|fixtures|docs?|examples?)/)
        | (^|/)\.
        | (?i:(^|[/_.-])(tests?|spec|conftest)[_.-][^/]*$) | Tests?\.\w+$
        | (^|/)(CHANGE|NEWS|HISTORY|README|AUTHORS|CONTRIBUT|RELEASE)[^/]*$
        | (?i:\.(md|rst|adoc|lock|sum|snap|toml|ini|cfg|ya?ml)$) | -lock\.\w+$"
);
pattern!(COMMENT = r#"^\s*($|//|/\*|\*(\s|/|$)|#(\s|$)|--\s)"#);
pattern!(IMPORT = r"^\s*(import|use|using|from \S+ import|#include)\s");
pattern!(
    /// A test inside a source file, or a pointer to the bug report.
    TELLTALE = r"(?i)#\[(\w+::)?test\]|#\[cfg\(test\)\]|/issues/\d|\b(fix(es)?|issue|bug|see) #\d"
);

/// Whether a commit's subject says that it mends some behaviour, and which.
pub fn names_a_fix(subject: &str) -> bool {
    if !FIX.is_match(subject) || CHORE.is_match(subject) {
        return false;
    }
    FILLER.replace_all(subject, "").contains(char::is_alphabetic)
}

pub fn is_source(path: &str) -> bool {
    !NOT_SOURCE.is_match(path)
}

pub fn is_code(line: &str) -> bool {
    !COMMENT.is_match(line)
}

/// A fix often adds an import far from the defect.
pub fn is_import(line: &str) -> bool {
    IMPORT.is_match(line)
}

/// The lines, from 0, of triple-quoted strings that start a line.
pub fn docstring_lines(text: &str) -> BTreeSet<usize> {
    const QUOTES: &str = "\"\"\"";
    let mut lines = BTreeSet::new();
    let mut is_in_string = false;
    let mut is_docstring = false;
    for (number, line) in text.lines().enumerate() {
        if !is_in_string {
            is_docstring = line.trim_start().trim_start_matches('r').starts_with(QUOTES);
        }
        if is_docstring {
            lines.insert(number);
        }
        if line.matches(QUOTES).count() % 2 == 1 {
            is_in_string = !is_in_string;
        }
    }
    lines
}

pub fn gives_away_the_fix(line: &str) -> bool {
    TELLTALE.is_match(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_splits(rule: fn(&str) -> bool, yes: &[&str], no: &[&str]) {
        assert_eq!(yes.iter().find(|text| !rule(text)), None);
        assert_eq!(no.iter().find(|text| rule(text)), None);
    }

    #[test]
    fn a_subject_must_say_what_behaviour_was_fixed() {
        assert_splits(
            names_a_fix,
            &["Fix overflow", "fix(pager): skip no row, with a test", "Bugfix: lost cookie"],
            &[
                "Add a prefix",
                "Fix typo",
                "Fixed bug #12",
                "fix failing tests",
                "Revert \"Fix it all\"",
            ],
        );
    }

    #[test]
    fn tests_and_documents_are_not_source() {
        assert_splits(
            is_source,
            &["src/latest.rs", "contest.py", "lib/history.js", "inspect.c"],
            &[
                "tests/a.rs",
                "a_test.go",
                "x/test_a.py",
                "a.spec.ts",
                "ATest.java",
                "CHANGES",
                "a.md",
            ],
        );
    }

    #[test]
    fn comments_are_not_code_and_a_bug_number_is_a_giveaway() {
        assert_splits(
            is_code,
            &["*p = 0;", "#include <a.h>", "--n;"],
            &["", "  // a", " * a", "# a"],
        );
        assert_splits(is_import, &["use a::b;", "from a import b"], &["used = 1"]);
        let python = "def f():
  \"\"\"Doc
  more\"\"\"
  sql = \"\"\"
  x
  \"\"\"
  run()";
        assert_eq!(docstring_lines(python), [1, 2].into());
        assert_splits(gives_away_the_fix, &["# see #12", "#[test]"], &["color: #123;"]);
    }
}
