//! Other people's text in a comment: it mentions nobody, loads nothing and keeps to its place.

use crate::base::text;
use crate::report::prose::{Piece, pieces};

/// Invisible, and ends a mention, a reference or an address. Forges look for those after they
/// have rendered the Markdown, so a backslash would not stop them.
const WORD_JOINER: char = '\u{2060}';

/// `text` as words within one line or one table cell.
pub fn words(text: &str) -> String {
    escaped(&text::one_line(text, 500))
}

/// `text` as code within one line.
pub fn code(text: &str) -> String {
    let text = text::printable(text).replace('\n', " ");
    match longest_run_of_backticks(&text) {
        0 if text.trim().is_empty() => " ".to_owned(),
        0 => format!("`{text}`"),
        run => format!("{0} {text} {0}", "`".repeat(run + 1)),
    }
}

/// `text` as lines of code, inside a quotation so that no line can be a GitLab quick action.
pub fn quoted_code(text: &str) -> String {
    quoted(&fenced(&text::printable(text)))
}

/// A model's Markdown as a quotation that keeps its words and its code, and no other markup.
pub fn quotation(markdown: &str) -> String {
    let mut body = String::new();
    for piece in pieces(markdown) {
        match piece {
            Piece::Words(words) => body.push_str(&escaped(&words)),
            // The backticks of two spans side by side would run together.
            Piece::Code(text) if body.ends_with('`') => body.extend([" ", &code(&text)]),
            Piece::Code(text) => body.push_str(&code(&text)),
            Piece::Block(text) => body.extend(["\n", &fenced(&text), "\n"]),
        }
    }
    quoted(body.trim())
}

pub fn quoted(lines: &str) -> String {
    lines.lines().map(|line| format!("> {line}\n")).collect()
}

fn fenced(text: &str) -> String {
    let fence = "`".repeat(longest_run_of_backticks(text).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

fn longest_run_of_backticks(text: &str) -> usize {
    let runs = text.split(|c| c != '`');
    runs.map(str::len).max().unwrap_or_default()
}

pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let starts_line = safe.is_empty() || safe.ends_with('\n');
        let rest = &text[at + c.len_utf8()..];
        match c {
            // Indentation would start a code block.
            ' ' | '\t' if safe.ends_with('\n') => {}
            '<' => safe.push_str("&lt;"),
            '&' => safe.push_str("&amp;"),
            '@' => safe.extend([c, WORD_JOINER]),
            '#' => safe.extend(['\\', c, WORD_JOINER]),
            ':' if rest.starts_with("//") => safe.extend([c, WORD_JOINER]),
            '.' if safe.ends_with("www") => safe.extend([WORD_JOINER, c]),
            '\\' | '`' | '*' | '_' | '[' | ']' | '>' | '|' | '~' | '$' => safe.extend(['\\', c]),
            '-' | '+' | '=' | '/' | ':' if starts_line => safe.extend(['\\', c]),
            '.' | ')'
                if is_list_number(&safe) && !rest.starts_with(|c: char| c.is_ascii_digit()) =>
            {
                safe.extend(['\\', c])
            }
            _ => safe.push(c),
        }
    }
    safe
}

fn is_list_number(before: &str) -> bool {
    let rest = before.trim_end_matches(|c: char| c.is_ascii_digit());
    rest.len() < before.len() && (rest.trim_end_matches(' ').is_empty() || rest.ends_with('\n'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    const MARKUP: [&str; 34] = [
        "@name",
        "#1",
        "![a](http://x/y)",
        "<img src=x>",
        "</details>",
        "<!--",
        "`",
        "``",
        "```",
        "~~~",
        "\n",
        "\n\n",
        "\r",
        " ",
        "    ",
        "\t",
        "**",
        "_",
        "# ",
        "---",
        "===",
        "- ",
        "1. ",
        "> ",
        "|",
        "\\",
        "&#64;name",
        "[a]: b",
        "[a]",
        "$",
        "www.x.y",
        ":-:",
        "word",
        "é",
    ];

    fn hostile() -> impl Strategy<Value = String> {
        let parts = prop::collection::vec(prop::sample::select(&MARKUP[..]), 0..14);
        parts.prop_map(|parts| parts.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_document_mentions_links_and_loads_nothing(text in hostile()) {
            let comment = crate::report::markdown::document::document(&text) + "end";
            let (mut prose, mut in_block) = (String::new(), false);
            for event in Parser::new_ext(&comment, Options::ENABLE_TABLES) {
                match &event {
                    Event::Start(Tag::CodeBlock(_)) => in_block = true,
                    Event::End(_) => in_block = false,
                    Event::Text(text) if !in_block => prose.push_str(text),
                    Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => {
                        prop_assert!(false, "{event:?} in {comment:?}");
                    }
                    _ => {}
                }
            }
            prop_assert!(!prose.contains("@name") && prose.ends_with("end"), "{comment:?}");
        }

        #[test]
        fn no_text_becomes_markup_or_a_mention(text in hostile()) {
            let (words, code) = (words(&text), code(&text));
            let (quotation, output) = (quotation(&text), quoted_code(&text));
            let comment = format!("a {words} b {code} c\n\n{quotation}\n{output}\nend");
            let (mut prose, mut in_block) = (String::new(), false);
            for event in Parser::new_ext(&comment, Options::all()) {
                match &event {
                    Event::Start(Tag::CodeBlock(_)) => in_block = true,
                    Event::End(_) => in_block = false,
                    Event::Text(text) if !in_block => prose.push_str(text),
                    Event::Start(Tag::Paragraph | Tag::BlockQuote(None)) | Event::Text(_) => {}
                    Event::Code(_) | Event::SoftBreak | Event::HardBreak => {}
                    other => prop_assert!(false, "{other:?} in {comment:?}"),
                }
            }
            for live in ["@name", "#1", "://", "www."] {
                prop_assert!(!prose.contains(live), "{live} in {comment:?}");
            }
            prop_assert!(prose.ends_with("end"), "{comment:?}");
        }
    }
}
