//! Reading a model's Markdown for a report, in one of two ways. A finding keeps only its words and its
//! code. A pipeline's text also keeps its headings, lists and tables. Neither keeps anything that can
//! run, load or link.

use std::ops::Range;

use pulldown_cmark::{
    Alignment, Event, HeadingLevel, Options, Parser, Tag, TagEnd, TextMergeStream,
};
use serde::Serialize;

use crate::base::text;

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "text", rename_all = "lowercase")]
pub enum ProsePiece {
    Words(String),
    /// Code within a line.
    Code(String),
    /// Lines of code.
    Block(String),
}

/// Splits Markdown into words and code.
///
/// The words are cut from the source and not taken from the parser, which would read `__init__` as
/// emphasis and drop a link's address. Of the other markup, only the asterisks of bold are removed.
pub fn pieces(markdown: &str) -> Vec<ProsePiece> {
    let source = text::printable(markdown.trim());
    let mut pieces = Vec::new();
    let mut words = String::new();
    let mut copied_to = 0;
    let mut events = Parser::new(&source).into_offset_iter();
    while let Some((event, span)) = events.next() {
        let (removed, code) = match event {
            Event::Code(code) => (span, Some(ProsePiece::Code(code.into_string()))),
            Event::Start(Tag::CodeBlock(_)) => {
                let mut code = String::new();
                while let Some((Event::Text(line), _)) = events.next() {
                    code += &line;
                }
                (span, Some(ProsePiece::Block(code.trim_end().to_owned())))
            }
            Event::Start(Tag::Strong) if is_bold(&source, &span) => {
                (span.start..span.start + 2, None)
            }
            Event::End(TagEnd::Strong) if is_bold(&source, &span) => (span.end - 2..span.end, None),
            _ => continue,
        };
        words += source.get(copied_to..removed.start).unwrap_or_default();
        copied_to = removed.end;
        if let Some(code) = code {
            // A block stands on lines of its own, so the space before it is dropped.
            let is_block = matches!(code, ProsePiece::Block(_));
            push_words(&mut pieces, if is_block { words.trim_end() } else { &words });
            words.clear();
            pieces.push(code);
        }
    }
    words += source.get(copied_to..).unwrap_or_default();
    push_words(&mut pieces, words.trim_end());
    pieces
}

/// The parser also reads `__init__` and `x**2 + y**2` as strong text.
fn is_bold(source: &str, span: &Range<usize>) -> bool {
    let (before, from) = source.split_at(span.start);
    from.starts_with("**") && !before.ends_with(char::is_alphanumeric)
}

fn push_words(pieces: &mut Vec<ProsePiece>, mut words: &str) {
    if matches!(pieces.last(), Some(ProsePiece::Block(_))) {
        words = words.trim_start();
    }
    if !words.is_empty() {
        pieces.push(ProsePiece::Words(words.to_owned()));
    }
}

/// Parses a document. HTML becomes text, and a link or an image becomes its words and its address.
pub fn inert_events(markdown: &str) -> Vec<Event<'static>> {
    let source = text::printable(markdown);
    let mut addresses = Vec::new();
    let mut events = Vec::new();
    for event in Parser::new_ext(&source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        events.push(match event {
            Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                addresses.push(dest_url);
                continue;
            }
            Event::End(TagEnd::Link | TagEnd::Image) => match addresses.pop() {
                Some(address) => Event::Text(format!(" ({address})").into()),
                None => continue,
            },
            Event::Start(Tag::Heading { level, .. }) => Event::Start(Tag::Heading {
                level: demote(level),
                id: None,
                classes: Vec::new(),
                attrs: Vec::new(),
            }),
            Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(demote(level))),
            Event::Start(Tag::Table(columns)) => {
                Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
            }
            other => other,
        });
    }
    TextMergeStream::new(events.into_iter()).map(Event::into_static).collect()
}

/// Keeps a document's headings below the report's own.
fn demote(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}

#[cfg(test)]
mod tests {
    use super::ProsePiece::{Block, Code, Words};
    use super::*;

    #[test]
    fn code_is_told_from_words_and_no_word_is_lost() {
        let text =
            "**Bug** in __init__.py: `f(x)` is x**2 + y**2\n\n```py\nf(0)\n```\n\nsee [a](b)";
        let expected = [
            Words("Bug in __init__.py: ".into()),
            Code("f(x)".into()),
            Words(" is x**2 + y**2".into()),
            Block("f(0)".into()),
            Words("see [a](b)".into()),
        ];
        assert_eq!(pieces(text), expected);
    }
}
