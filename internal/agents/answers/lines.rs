//! A text as lines, each with the kind of Markdown block that it belongs to.
//!
//! Lines are slices of the source. The parser's own text would mangle a path such as `__init__.py`.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use super::numbers::number;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    /// The first line of a list item.
    Item,
    Heading(u8),
    /// A table's row of column names.
    Header,
    Row,
    Quote,
    /// A fence or a line inside one.
    Fenced,
}

/// A line that is not blank, nor a rule.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// The line without the space around it.
    pub text: &'a str,
    /// `text` without its list or heading marker.
    pub body: &'a str,
    /// Where `text` starts in the source.
    pub at: usize,
    pub indent: usize,
    pub kind: Kind,
    pub after_blank: bool,
}

impl<'a> Line<'a> {
    pub fn end(&self) -> usize {
        self.at + self.text.len()
    }

    pub fn is_quoted(&self) -> bool {
        matches!(self.kind, Kind::Quote | Kind::Fenced)
    }

    pub fn is_heading(&self) -> bool {
        matches!(self.kind, Kind::Heading(_))
    }

    /// The number of an item or a heading that has one.
    pub fn number(&self) -> Option<u32> {
        let (number, rest) = number(self.text.trim_start_matches(['#', '*', ' ']))?;
        rest.starts_with(['.', ')']).then_some(number)
    }

    pub fn cells(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.text.trim_start_matches('|').split('|').map(str::trim)
    }

    /// The words that end this line, as a line of their own.
    pub fn beside_label(&self, text: &'a str) -> Self {
        let (at, kind) = (self.end() - text.len(), Kind::Text);
        Self { text, body: text, at, kind, ..*self }
    }
}

pub fn lines(source: &str) -> Vec<Line<'_>> {
    let mut lines = split(source);
    for (event, span) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
        let is_comment = || source[span.clone()].trim_start().starts_with("<!--");
        let kind = match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => Kind::Fenced,
            Event::Start(Tag::HtmlBlock) if is_comment() => Kind::Quote,
            Event::Start(Tag::TableHead) => Kind::Header,
            Event::Start(Tag::TableRow) => Kind::Row,
            // Dashes under a sentence only part one finding from the next.
            Event::Start(Tag::Heading { level, .. })
                if span.len() < 40 && !source[span.clone()].contains(':') =>
            {
                Kind::Heading(level as u8)
            }
            _ => continue,
        };
        let first = lines.partition_point(|line| line.end() <= span.start);
        let inside = lines[first..].iter_mut().take_while(|line| line.at < span.end);
        // A paragraph straight under a table is no row of it, and a quoted block stays a quote.
        for line in inside.filter(|line| {
            line.kind != Kind::Quote && (kind != Kind::Row || line.text.contains('|'))
        }) {
            line.kind = kind;
        }
    }
    lines
}

fn split(source: &str) -> Vec<Line<'_>> {
    let (mut next, mut was_blank) = (0, true);
    let lines = source.split_inclusive('\n').filter_map(|raw| {
        let (text, indent) = (raw.trim(), raw.len() - raw.trim_start().len());
        let at = next + indent;
        next += raw.len();
        let is_blank = text.chars().all(|c| "-=*_|: ".contains(c));
        let after_blank = std::mem::replace(&mut was_blank, is_blank);
        let (kind, body) = marker(text);
        (!is_blank).then_some(Line { text, body, at, indent, kind, after_blank })
    });
    lines.collect()
}

/// The kind that a line's first characters give it, and what follows them.
fn marker(text: &str) -> (Kind, &str) {
    let (title, numbered) =
        (text.trim_start_matches('#'), text.trim_start_matches(|c: char| c.is_ascii_digit()));
    let after_number = numbered.strip_prefix(['.', ')']).filter(|_| numbered.len() < text.len());
    let item = after_number
        .or(text.strip_prefix(['-', '*', '+', '•']))
        .filter(|it| it.starts_with(char::is_whitespace));
    match (text.len() - title.len(), item.map(str::trim_start)) {
        _ if text.starts_with('>') => (Kind::Quote, text),
        (level @ 1..=6, _) if level > 1 || title.starts_with(' ') => {
            (Kind::Heading(level as u8), title.trim_start())
        }
        (_, Some(body)) if body.starts_with("> ") => (Kind::Quote, body),
        (_, Some(body)) => (Kind::Item, body),
        _ => (Kind::Text, text),
    }
}
