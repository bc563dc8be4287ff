//! A model's Markdown reduced to words and code, the only markup that a report passes on.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde::Serialize;

use crate::base::text;

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "text", rename_all = "lowercase")]
pub enum Piece {
    Words(String),
    /// Code within a line.
    Code(String),
    /// Lines of code.
    Block(String),
}

/// Words are cut from the source and not taken from the parser, which would read `__init__` as
/// emphasis and drop a link's address. Of the other markup only bold's asterisks are removed.
pub fn pieces(markdown: &str) -> Vec<Piece> {
    let source = text::printable(markdown.trim());
    let mut pieces = Vec::new();
    let mut words = String::new();
    let mut taken = 0;
    let mut events = Parser::new(&source).into_offset_iter();
    while let Some((event, span)) = events.next() {
        let is_bold = || {
            source[span.start..].starts_with("**")
                && !source[..span.start].ends_with(char::is_alphanumeric)
        };
        let (cut, code) = match event {
            Event::Code(code) => (span, Some(Piece::Code(code.into_string()))),
            Event::Start(Tag::CodeBlock(_)) => {
                let lines = events.by_ref().map_while(|(event, _)| match event {
                    Event::Text(line) => Some(line.into_string()),
                    _ => None,
                });
                let code = lines.collect::<String>().trim_end().to_owned();
                (span, Some(Piece::Block(code)))
            }
            Event::Start(Tag::Strong) if is_bold() => (span.start..span.start + 2, None),
            Event::End(TagEnd::Strong) if is_bold() => (span.end - 2..span.end, None),
            _ => continue,
        };
        words.push_str(source.get(taken..cut.start).unwrap_or_default());
        taken = cut.end;
        if let Some(code) = code {
            push_words(&mut pieces, &mut words, matches!(code, Piece::Block(_)));
            pieces.push(code);
        }
    }
    words.push_str(source.get(taken..).unwrap_or_default());
    push_words(&mut pieces, &mut words, true);
    pieces
}

/// A block stands on lines of its own, so the space on either side of one is dropped.
fn push_words(pieces: &mut Vec<Piece>, words: &mut String, ends_line: bool) {
    let mut kept = words.as_str();
    if ends_line {
        kept = kept.trim_end();
    }
    if matches!(pieces.last(), Some(Piece::Block(_))) {
        kept = kept.trim_start();
    }
    if !kept.is_empty() {
        pieces.push(Piece::Words(kept.to_owned()));
    }
    words.clear();
}

#[cfg(test)]
mod tests {
    use super::Piece::{Block, Code, Words};
    use super::*;

    #[test]
    fn code_is_told_from_words_and_no_word_is_lost() {
        assert_eq!(
            pieces(
                "**Bug** in __init__.py: `f(x)` is x**2 + y**2\n\n```py\nf(0)\n```\n\nsee [a](b)"
            ),
            [
                Words("Bug in __init__.py: ".into()),
                Code("f(x)".into()),
                Words(" is x**2 + y**2".into()),
                Block("f(0)".into()),
                Words("see [a](b)".into()),
            ]
        );
    }
}
