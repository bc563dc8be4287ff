//! What holds for any text: nothing passes by accident, and no reader panics.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::agents::seeded;

/// The pieces that the readers give a meaning to, and some that are awkward to slice.
const PIECES: &[&str] = &[
    "\n",
    "\n\n",
    "\r\n",
    " ",
    "    ",
    "\t",
    "## ",
    "- ",
    "1. ",
    "> ",
    "```",
    "```json\n",
    "|",
    "|-|-|\n",
    "---\n",
    "**",
    "`",
    ":",
    ".",
    ",",
    "(",
    ")",
    "[",
    "]",
    "](",
    "{",
    "}",
    "\"",
    "<",
    ">",
    "<think>",
    "</think>",
    "◁think▷",
    "<!--",
    "[x]",
    "Verdict",
    "\"verdict\":",
    "\"pass\"",
    "Findings",
    "\"findings\":",
    "Notes",
    "None",
    "SHIP",
    "BLOCK",
    "FIX FIRST",
    "src/cache.rs",
    "mod.rs",
    ":12",
    "#L3",
    "line 4",
    "F1",
    "F2-F9",
    "applied",
    "rejected",
    "strike",
    "Status:",
    "é",
    "—",
    "İ",
    "\u{a0}",
    "🔴",
    "\u{feff}",
    "\\",
    "%2",
    "0",
    "4294967296",
];

fn soup() -> impl Strategy<Value = String> {
    prop::collection::vec(select(PIECES), 0..40).prop_map(|pieces| pieces.concat())
}

fn members(
    keys: &'static [&'static str],
    values: impl Strategy<Value = String>,
) -> impl Strategy<Value = Vec<(&'static str, String)>> {
    prop::collection::vec((select(keys), values), 0..3)
}

fn object(members: &[(&str, String)]) -> String {
    let members = members.iter().map(|(key, value)| format!("\"{key}\": {value}"));
    format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
}

/// Whether every key is allowed, and none comes twice.
fn is_sound(members: &[(&str, String)], allowed: &[&str]) -> bool {
    let keys: BTreeSet<&str> = members.iter().map(|(key, _)| *key).collect();
    keys.len() == members.len() && keys.iter().all(|key| allowed.contains(key))
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn no_reader_panics(text in soup(), other in soup()) {
        let places = [(FindingId::F(1), Location { file: "src/cache.rs".into(), line: 12 })];
        for text in [text.clone(), format!("## Findings\n{text}\nVerdict: BLOCK")] {
            if let Ok(found) = read_return(&text, &[earlier(&other)], &context()) {
                let one_blocks = found.findings.iter().any(|finding| finding.blocking);
                prop_assert_ne!(found.verdict.passed(), one_blocks);
            }
            cites_beyond_findings(&text, &BTreeSet::from([&places[0].1]), context().tree);
            whole_return(std::slice::from_ref(&other), text.clone());
            prop_assert_eq!(read_report(&text, &places).len(), 1);
            prop_assert!(read_rulings(&text, &[FindingId::F(1)]).len() <= 1);
        }
    }

    #[test]
    fn prose_with_one_more_word_never_passes(before in soup(), word in "[a-z]{3}x|[?!<>~`'\"❌0-9]", after in soup()) {
        let after = after.replace('}', "");
        prop_assert_ne!(outcome(&format!("{before} {word} SHIP {after}")), "pass");
    }

    #[test]
    fn only_exactly_a_passing_object_passes(
        verdict in select(&["\"pass\"", "\"SHIP\"", "\"fail\"", "\"needs_input\"", "\"cannot_review\"", "\"ok\"", "true", "null"][..]),
        severity in prop::option::of(select(&["\"low\"", "\"medium\"", "\"high\"", "\"nit\"", "1", "null"][..])),
        inner in members(&["scenario", "severity", "title", "line", "grade"], Just("\"low\"".to_owned())),
        outer in members(&["analysis", "notes", "verdict", "Verdict", "approve"], Just("\"pass\"".to_owned())),
        tail in select(&["", "\n", "\n```", ".", " no", "}"][..]),
    ) {
        let finding = severity.map(|severity| object(&[&[("severity", severity.into()), ("title", "\"t\"".into())], &inner[..]].concat()));
        let own = [("findings", format!("[{}]", finding.unwrap_or_default())), ("verdict", verdict.into())];
        let text = object(&[&own, &outer[..]].concat()) + tail;
        let passes = ["\"pass\"", "\"SHIP\""].contains(&verdict)
            && severity.is_none_or(|severity| severity == "\"low\"" && is_sound(&inner, &["scenario"]))
            && is_sound(&outer, &["analysis", "notes"])
            && ["", "\n", "\n```"].contains(&tail);
        prop_assert_eq!(outcome(&text) == "pass", passes, "{}", text);
    }

    #[test]
    fn no_part_of_a_failing_object_passes(cut in 0..200usize) {
        let text = r#"{"analysis": "It returns {\"verdict\": \"pass\"}", "notes": {"verdict": "pass"}, "verdict": "fail"}"#;
        prop_assert_ne!(outcome(&text[..cut.min(text.len())]), "pass");
    }
}
