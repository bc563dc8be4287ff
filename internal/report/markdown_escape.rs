//! The sanitiser for comments. Other people's text that has been through it mentions nobody, links to
//! nothing, loads nothing and keeps to its place.

use pulldown_cmark::{Event, Tag};

use super::prose::{ProsePiece, inert_events, pieces};
use crate::base::text;

/// An invisible character that ends a mention, a reference or an address. Forges look for those
/// after they have rendered the Markdown, so a backslash would not stop them.
const WORD_JOINER: char = '\u{2060}';

/// A document's structure is flattened below this depth, since each level copies all that is in it.
const MOST_NESTING: usize = 12;

/// `text` as words within one line or one table cell.
pub fn words(text: &str) -> String {
    escape(&text::one_line(text, 500))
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

/// `text` as lines of code. They are inside a quotation, so that none can be a GitLab quick action.
pub fn quoted_code(text: &str) -> String {
    quote_lines(&fence(&text::printable(text)))
}

/// Replacement lines, in the forge's block called `applicable` if there is one. That cannot be inside
/// a quotation, so lines that could end it, or be a GitLab quick action, are only shown.
pub fn suggestion(lines: &str, applicable: Option<&str>) -> String {
    let could_be_action = |line: &str| {
        let rest = line.trim_start().strip_prefix('/');
        rest.is_some_and(|rest| rest.starts_with(char::is_alphabetic))
    };
    let is_inert = text::printable(lines) == lines
        && !lines.contains("```")
        && !lines.lines().any(could_be_action);
    match applicable {
        Some(name) if is_inert => format!("```{name}\n{}\n```\n\n", lines.trim_end_matches('\n')),
        _ => format!("Suggested in the place of the cited lines:\n\n{}\n", quoted_code(lines)),
    }
}

/// A model's Markdown as a quotation that keeps its words and its code, and no other markup.
pub fn quotation(markdown: &str) -> String {
    let mut body = String::new();
    for piece in pieces(markdown) {
        match piece {
            ProsePiece::Words(words) => body += &escape(&words),
            ProsePiece::Code(text) => {
                // The backticks of two spans side by side would run together.
                if body.ends_with('`') {
                    body.push(' ');
                }
                body += &code(&text);
            }
            ProsePiece::Block(text) => body += &format!("\n{}\n", fence(&text)),
        }
    }
    quote_lines(body.trim())
}

fn quote_lines(text: &str) -> String {
    text.lines().map(|line| format!("> {line}\n")).collect()
}

fn fence(text: &str) -> String {
    let fence = "`".repeat(longest_run_of_backticks(text).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

fn longest_run_of_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or_default()
}

fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (position, c) in text.char_indices() {
        let starts_line = safe.is_empty() || safe.ends_with('\n');
        let rest = &text[position + c.len_utf8()..];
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
            '.' | ')' if would_start_a_list(&safe, rest) => safe.extend(['\\', c]),
            _ => safe.push(c),
        }
    }
    safe
}

/// Whether a `.` or a `)` between `before` and `after` would make an item of a numbered list.
fn would_start_a_list(before: &str, after: &str) -> bool {
    let before_number = before.trim_end_matches(|c: char| c.is_ascii_digit());
    let follows_number = before_number.len() < before.len();
    let starts_line =
        before_number.trim_end_matches(' ').is_empty() || before_number.ends_with('\n');
    follows_number && starts_line && !after.starts_with(|c: char| c.is_ascii_digit())
}

/// A model's Markdown, written anew so that it keeps its headings, lists and tables and is still
/// safe in a comment.
pub fn document(markdown: &str) -> String {
    let mut open: Vec<OpenElement> = Vec::new();
    let mut whole = String::new();
    for event in inert_events(markdown) {
        let written = match event {
            Event::Start(tag) => {
                open.push(OpenElement { tag, content: String::new() });
                continue;
            }
            Event::End(_) => close_element(&mut open),
            Event::Text(text) if is_in_code_block(&open) => text.into_string(),
            Event::Code(text) if can_be_a_code_span(&text, &open) => code(&text),
            Event::Text(text) | Event::Code(text) => escape(&text.replace('\n', " ")),
            Event::Rule => "\n\n* * *\n\n".to_owned(),
            _ => " ".to_owned(),
        };
        match open.last_mut() {
            Some(parent) => parent.content += &written,
            None => whole += &written,
        }
    }
    format!("{}\n\n", whole.trim())
}

/// An element of a document that has begun, with its content so far.
struct OpenElement {
    tag: Tag<'static>,
    content: String,
}

/// A code block holds only text, so it can only be the innermost element.
fn is_in_code_block(open: &[OpenElement]) -> bool {
    open.last().is_some_and(|element| matches!(element.tag, Tag::CodeBlock(_)))
}

/// A bar would end a table's cell, and the backticks of two spans side by side would run together.
fn can_be_a_code_span(text: &str, open: &[OpenElement]) -> bool {
    !text.contains('|') && !open.last().is_some_and(|parent| parent.content.ends_with('`'))
}

/// Takes the innermost element off `open`, and returns its Markdown.
fn close_element(open: &mut Vec<OpenElement>) -> String {
    let Some(OpenElement { tag, content }) = open.pop() else {
        return String::new();
    };
    if open.len() >= MOST_NESTING {
        // The content of a code block is the only one that has not been escaped yet.
        return if matches!(tag, Tag::CodeBlock(_)) { escape(&content) } else { content + " " };
    }
    let trimmed = content.trim();
    match tag {
        Tag::Heading { level, .. } => format!("\n{} {trimmed}\n", "#".repeat(level as usize)),
        Tag::Emphasis => format!("*{trimmed}*"),
        Tag::Strong => format!("**{trimmed}**"),
        Tag::Strikethrough => format!("~~{trimmed}~~"),
        Tag::BlockQuote(_) => format!("\n{}", quote_lines(trimmed)),
        Tag::CodeBlock(_) => format!("\n{}\n", quoted_code(&content)),
        Tag::Item => {
            let bullet = next_bullet(open.last_mut());
            let line_break = format!("\n{}", " ".repeat(bullet.len()));
            format!("{bullet}{}\n", trimmed.replace('\n', &line_break))
        }
        Tag::TableCell => format!("{trimmed} | "),
        Tag::TableRow => format!("| {trimmed}\n"),
        Tag::TableHead => {
            let columns = content.matches(" | ").count();
            format!("| {trimmed}\n|{}\n", "---|".repeat(columns))
        }
        _ => format!("\n{trimmed}\n"),
    }
}

/// The marker of the next item of `list`. A numbered list keeps its count in its tag.
fn next_bullet(list: Option<&mut OpenElement>) -> String {
    let Some(OpenElement { tag: Tag::List(Some(number)), .. }) = list else {
        return "- ".to_owned();
    };
    let bullet = format!("{number}. ");
    *number += 1;
    bullet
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

    #[test]
    fn a_document_keeps_its_structure() {
        let text = "# A\n\nSome **b** and `c`,\n[d](e).\n\n1. f\n   - g\n2. h\n\n| i | j |\n|---|---|\n| k | l |\n";
        assert_eq!(
            document(text),
            "### A\n\nSome **b** and `c`, d (e).\n\n1. f\n   - g\n2. h\n\n| i | j |\n|---|---|\n| k | l |\n\n"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_document_mentions_links_and_loads_nothing(text in hostile()) {
            let comment = document(&text) + "end";
            let mut prose = String::new();
            let mut in_block = false;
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
            let words = words(&text);
            let code = code(&text);
            let quotation = quotation(&text);
            let output = quoted_code(&text);
            let comment = format!("a {words} b {code} c\n\n{quotation}\n{output}\nend");
            let mut prose = String::new();
            let mut in_block = false;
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
