//! Findings, rule by rule.

use super::*;
use crate::base::limits;

/// The findings as `file:line`, with `?` after one that is not in the tree.
fn cited(text: &str) -> String {
    let mut places = Vec::new();
    for finding in read(&format!("{text}\n\nVerdict: BLOCK")).unwrap().findings {
        if let Some(at) = finding.at {
            places.push(format!("{at}{}", if finding.in_tree { "" } else { "?" }));
        }
    }
    places.join(" ")
}

/// The texts of the findings that have a place, or of those that have none.
fn texts(found: &Return, placed: bool) -> String {
    let findings = found.findings.iter().filter(|finding| finding.at.is_some() == placed);
    findings.map(|finding| finding.text.as_str()).collect::<Vec<_>>().join(" + ")
}

fn in_section(items: &str) -> String {
    cited(&format!("## Findings\n\n{items}\n\n## Verdict\n\nBLOCK\n"))
}

#[test]
fn a_numbered_finding_goes_on_with_the_section() {
    for items in [
        "1. src/cache.rs:10 panics\n\n**Notes:** only on Linux.\n\n2. src/cache.rs:40 leaks",
        "## Finding 1\n\nsrc/cache.rs:10 panics\n\n## Finding 2\n\nsrc/cache.rs:40 leaks",
        "1. src/cache.rs:10, 40\n\nNotes: two nits.\n\n1. src/cache.rs:1\n2. src/cache.rs:2",
    ] {
        assert_eq!(in_section(items), "src/cache.rs:10 src/cache.rs:40", "{items}");
    }
}

#[test]
fn one_line_in_many_spellings() {
    let spellings = [
        "line 12 of src/cache.rs",
        "at line 12 in `cache.rs`",
        "Line 12 of the file **cache.rs**",
        "cache.rs L12",
        "cache.rs (L12-L20)",
        "cache.rs:L12",
        "cache.rs#L12C3-L14C9",
        "cache.rs:~12",
        "`cache.rs`:12",
        "**cache.rs**:12",
        "cache.rs: 12",
        "cache.rs, around line 12",
        "cache.rs line ~12",
        "cache.rs, line 12, column 5",
        "cache.rs lines 12 to 20",
        "cache.rs:12..20",
        "cache.rs:12—the key",
        "cache.rs:12, 3 callers",
        "cache.rs:12, 500 errors",
        "(see cache.rs:12).",
        "Location:cache.rs:12",
        "_cache.rs:12_",
        "<code>cache.rs:12</code>",
        "'cache.rs:12'",
        "🔴cache.rs:12",
        ".\\src\\cache.rs:12",
        "b/cache.rs:12",
        "@src/cache.rs:12",
        "file:///home/user/project/src/cache.rs:12",
        "Line 12: the key in cache.rs is short",
        "`cache.rs` calls `self.get` on line 12",
        "retry.rs is misled by line 12 of cache.rs",
        "[here](src/cache.rs#L12)",
        "[cache.rs:99](./src/cache.rs#L12)",
        "[line 12](src/cache.rs)",
        "[cache.rs](src/cache.rs):12",
        "[cache.rs:12](https://github.com/o/r/blob/main/src/cache.rs#L99)",
        "cache.rs:12 listens on `:8080`, fills the L2 cache and takes `x[:14]`",
        "cache.rs:12 fails on line 3 of the input",
        "キーが短い（cache.rs:12）",
        "缺陷在src/cache.rs:12处",
    ];
    check(spellings.map(|item| (item, "src/cache.rs:12")), |item| in_section(&format!("- {item}")));
}

#[test]
fn odd_paths() {
    check(
        [
            ("- see docs/release notes.md:27", "docs/release notes.md:27"),
            ("- see release notes.md:27", "docs/release notes.md:27"),
            ("- line 27 of docs/release notes.md", "docs/release notes.md:27"),
            ("- In docs/release notes.md, line 27", "docs/release notes.md:27"),
            ("- [notes](docs/release%20notes.md#L27)", "docs/release notes.md:27"),
            ("- `docs/old notes.md:3`", "docs/old notes.md:3?"),
            ("- [id]/page.tsx:3", "web/app/orders/[id]/page.tsx:3"),
            ("- ((shop)/cart/page.tsx:3)", "web/app/(shop)/cart/page.tsx:3"),
            ("- [cart](web/app/(shop)/cart/page.tsx#L3)", "web/app/(shop)/cart/page.tsx:3"),
            ("- worker/jobs/\\_\\_init\\_\\_.py:5", "worker/jobs/__init__.py:5"),
            ("- `worker\\jobs\\__init__.py:5`", "worker/jobs/__init__.py:5"),
            ("- Makefile, line 4", "Makefile:4"),
            ("- é_:12", ""),
            ("- payment.rs line 4 and bin/deploy:8", "payment.rs:4? bin/deploy:8?"),
            ("- /etc/app/main.rs:4", "/etc/app/main.rs:4?"),
            ("- cache.rs:9999", "src/cache.rs:9999"),
            ("- cache.rs:0 and cache.rs:99999999999", ""),
            ("- db.internal:5432, ghcr.io/org/app:1, bitnami/redis:7, node:20-alpine, 16:9", ""),
            ("- https://github.com/o/r/blob/main/src/cache.rs#L12 and http://a.rs:80/x", ""),
        ],
        in_section,
    );
}

#[test]
fn a_line_belongs_to_the_file_of_its_item() {
    check(
        [
            (
                "### `cache.rs`\n- Line 1: a\n- Line 2: b\n### retry.rs\n- L3: c",
                "src/cache.rs:1 src/cache.rs:2 src/retry.rs:3",
            ),
            ("**cache.rs**\n- line 1: a\n\n**Other**\n- line 2: b", "src/cache.rs:1"),
            (
                "### cache.rs\n#### Leak\nAt line 1.\n#### Race\nAt line 2.",
                "src/cache.rs:1 src/cache.rs:2",
            ),
            (
                "- `cache.rs`\n  - line 1\n  - lines 2, 3, and 4",
                "src/cache.rs:1 src/cache.rs:2 src/cache.rs:3 src/cache.rs:4",
            ),
            ("- cache.rs has no test\n- line 2 is odd", ""),
            ("### Leak in cache.rs\nNo line.\n### Race\nAt line 2.", ""),
            (
                "- File: cache.rs\n- Problem: calls retry.rs\n- Line: 1\n- File: main.rs\n- Line: 2",
                "src/cache.rs:1 src/main.rs:2",
            ),
            ("Line: 1\nFile: cache.rs\n\nLine: 2\nFile: retry.rs", "src/cache.rs:1 src/retry.rs:2"),
            (
                "| Line(s) | Issue | File |\n|-|-|-|\n| 1, 2 | uses retry.rs | `cache.rs` |",
                "src/cache.rs:1 src/cache.rs:2",
            ),
            ("#### cache.rs\n\n| # | Line | Issue |\n|-|-|-|\n| 1 | ~7 | leak |", "src/cache.rs:7"),
            ("- cache.rs:1 leaks:\n  ```\n  at retry.rs:2\n  ```", "src/cache.rs:1"),
            ("- It panics:\n  ```\n  at retry.rs:2\n  ```", "src/retry.rs:2"),
        ],
        in_section,
    );
}

#[test]
fn the_section_opens_and_ends() {
    let texts = [
        "## 2. Findings (1)\n- @\n## Summary\n- %",
        "**🔎 Issues found:**\n- @\n\n**Suggestions**\n- %",
        "Findings: @\nNotes: %",
        "**Findings:** `@` leaks\n\n## Tests\n%",
        "**Findings**\n\n### 1. Leak\n@\n\n### Summary\n%",
        "<findings>\n@\n</findings>\n<notes>\n%",
        "<h2>Findings</h2>\n<li>@</li>\n<h2>Notes</h2>\n%",
        "1. **Analysis**\n   %\n2. **Findings**\n   - @\n3. **Notes**\n   - %",
        "## Findings\n- Leak\n  - Notes: see @\n### Notes\n%",
        "## Findings\n### 1. Style\n**Notes:** none\n### 2. Leak\n@",
        "## Findings\n### Nits\n- @\n# Appendix\n%",
        "## Findings\n- Leak\n```\n# Notes\n```\n- @",
        "## Previous findings\n- %\n## New findings\n- @",
        "# Review findings\n## Analysis\n%\n## Findings\n@",
        "## Critical issues\n- @\n## Strengths\n- %",
        "```\n## Findings\n```\n%\n\nFindings\n- @\n\nVerdict: BLOCK, see %",
        r#"{"findings": [{"path": "cache.rs", "line": "1-3"}], "notes": "%"}"#,
        r#"{"findings": ["@ leaks"]}"#,
    ];
    check(texts.map(|text| (text, "src/cache.rs:1")), |text| {
        cited(&text.replace('@', "cache.rs:1").replace('%', "retry.rs:2"))
    });
}

#[test]
fn a_finding_keeps_its_whole_item() {
    fn both(items: &str) -> String {
        let found = read(&format!("## Findings\n\n{items}\n\n## Verdict\n\nBLOCK\n")).unwrap();
        format!("{} / {}", texts(&found, true), texts(&found, false))
    }
    check(
        [
            (
                "1. a.rs:1 leaks\r\n   - on error\r\n2. No test covers it",
                "a.rs:1 leaks\n   - on error / No test covers it",
            ),
            (
                "### Leak\n\n- File: a.rs:1\n\nOn error.\n\n---\n\n### Docs\nStale.",
                "Leak\n\n- File: a.rs:1\n\nOn error. / Docs\nStale.",
            ),
            ("### High\n- a.rs:1 x\n- a.rs:2 y", "a.rs:1 x + a.rs:2 y / "),
            (
                "Two problems:\n\n- a.rs:1 x\n\nScenario: y\n\n- a.rs:2 z",
                "a.rs:1 x\n\nScenario: y + a.rs:2 z / ",
            ),
            ("a.rs:1 x\na.rs:2 y", "a.rs:1 x + a.rs:2 y / "),
            (
                "**Leak**\na.rs:1\n\nOn error.\n\n**Race**\na.rs:2",
                "**Leak**\na.rs:1\n\nOn error. + **Race**\na.rs:2 / ",
            ),
            ("- a.rs:1 x\n- a.rs:1 y", "a.rs:1 x + a.rs:1 y / "),
            (
                "- a.rs:1 x\n- Nothing here handles a missing file.",
                "a.rs:1 x / Nothing here handles a missing file.",
            ),
            ("None. I checked `a.rs:7` and it is fine.\n\n- a.rs:1 x", "a.rs:1 x / "),
            ("| At | What |\n|-|-|\n| a.rs:1 | x |", "a.rs:1 | x / "),
            ("- **High:** the key is logged\n- a.rs:1 x", "a.rs:1 x / **High:** the key is logged"),
        ],
        both,
    );
}

#[test]
fn a_fail_always_gives_the_fixer_something() {
    check(
        [
            (
                "Findings: none\n\nVerdict: **NEEDS-INPUT** — is `my_key` set?",
                "Findings: none\n\nVerdict: **NEEDS-INPUT** — is `my_key` set?",
            ),
            ("## Findings\n- a.rs:1 x\n## Verdict\nBLOCK\n\nRotate the key.", "Rotate the key."),
            ("## Findings\n- a.rs:1 x\n## Verdict\n**BLOCK**", ""),
            (
                "<think>x</think>a.rs:1 leaks.\nVerdict: BLOCK - sorry",
                "a.rs:1 leaks.\nVerdict: BLOCK - sorry",
            ),
        ],
        |text| texts(&read(text).unwrap(), false),
    );
}

#[test]
fn notes_are_kept_apart() {
    check(
        [
            ("## Notes\n\n- a\n- b\n\n## Verdict\nBLOCK", "- a\n- b"),
            ("**Notes:** Nothing here is logged.\nVerdict: BLOCK", "Nothing here is logged."),
            ("## Notes\nNone.\n## Verdict\nBLOCK", ""),
            (r#"{"verdict": "ship", "notes": "a"}"#, "a"),
        ],
        |text| read(text).unwrap().notes.unwrap_or_default(),
    );
}

#[test]
fn the_number_and_size_of_findings_are_bounded() {
    fn citing(count: usize) -> Result<Return, Unreadable> {
        let lines: Vec<String> = (1..=count).map(|line| line.to_string()).collect();
        read(&format!("Findings:\n- cache.rs:{}\n\nVerdict: BLOCK", lines.join(", ")))
    }
    let most = citing(limits::FINDINGS).unwrap().findings;
    assert_eq!(most.len(), limits::FINDINGS);
    assert!(most.iter().all(|finding| finding.text.len() < 500));
    assert_eq!(citing(limits::FINDINGS + 1), Err(Unreadable::TooManyFindings));
}

#[test]
fn the_tree_is_walked_only_for_partial_paths_and_once_for_each() {
    struct Counting(std::cell::Cell<usize>);
    impl Tree for Counting {
        fn contains(&self, path: &str) -> bool {
            path == "src/a.rs"
        }
        fn ending_with(&self, _: &str) -> Vec<String> {
            self.0.set(self.0.get() + 1);
            vec!["src/b.rs".into()]
        }
    }
    let tree = Counting(0.into());
    let text = "## Findings\n### Leak in x.y\nsrc/a.rs:1 calls `foo.bar` at 12:30, b.rs:2 and b.rs:3 in c.rs";
    assert_eq!(findings_of(text, &tree).len(), 3);
    assert_eq!(tree.0.get(), 1);
}
