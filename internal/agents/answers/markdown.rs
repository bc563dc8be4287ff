//! The shape of an answer: which parts are a model's reasoning, and which kind of Markdown block
//! each of the other lines belongs to.
//!
//! Lines are slices of the source. The parser's own text would mangle a path such as `__init__.py`.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use super::words::{split_number, starts_with_digit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Text,
    /// The first line of a list item.
    Item,
    Heading(u8),
    /// A table's row of column names.
    TableHeader,
    TableRow,
    Quote,
    /// A fence or a line inside one.
    Fenced,
}

/// A line that is not blank, nor a rule.
#[derive(Clone, Copy, Debug)]
pub struct MarkdownLine<'a> {
    /// The line without the space around it.
    pub text: &'a str,
    /// `text` without its list or heading marker.
    pub body: &'a str,
    /// Where `text` starts in the source.
    pub start: usize,
    pub indent: usize,
    pub kind: LineKind,
    pub after_blank: bool,
}

impl<'a> MarkdownLine<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether it is a quotation or code, and so not the writer's own statement.
    pub fn is_quoted(&self) -> bool {
        matches!(self.kind, LineKind::Quote | LineKind::Fenced)
    }

    pub fn is_heading(&self) -> bool {
        matches!(self.kind, LineKind::Heading(_))
    }

    pub fn is_in_table(&self) -> bool {
        matches!(self.kind, LineKind::TableHeader | LineKind::TableRow)
    }

    /// A single space is too easily a slip to count.
    pub fn is_indented_under(&self, other: &Self) -> bool {
        self.indent > other.indent + 1
    }

    /// The number of an item or a heading that has one.
    pub fn number(&self) -> Option<u32> {
        let (number, rest) = split_number(self.text.trim_start_matches(['#', '*', ' ']))?;
        if rest.starts_with(['.', ')']) { Some(number) } else { None }
    }

    pub fn cells(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.text.trim_start_matches('|').split('|').map(str::trim)
    }

    /// `text`, which ends this line, as a line of its own.
    pub fn ending(&self, text: &'a str) -> Self {
        Self { text, body: text, start: self.end() - text.len(), kind: LineKind::Text, ..*self }
    }
}

/// The lines of `source`. Each is first classified by its own marker, since models' Markdown is
/// often invalid, and then corrected by the parser, which knows the blocks that span lines.
pub fn parse_lines(source: &str) -> Vec<MarkdownLine<'_>> {
    let mut lines = lines_by_marker(source);
    for (event, span) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
        let Event::Start(tag) = event else {
            continue;
        };
        let Some(kind) = block_kind(&tag, &source[span.clone()]) else {
            continue;
        };
        let first = lines.partition_point(|line| line.end() <= span.start);
        for line in lines[first..].iter_mut().take_while(|line| line.start < span.end) {
            // A paragraph straight under a table is no row of it, and a quoted block stays a quote.
            let is_paragraph = kind == LineKind::TableRow && !line.text.contains('|');
            if line.kind != LineKind::Quote && !is_paragraph {
                line.kind = kind;
            }
        }
    }
    lines
}

fn block_kind(tag: &Tag, block: &str) -> Option<LineKind> {
    match tag {
        Tag::CodeBlock(CodeBlockKind::Fenced(_)) => Some(LineKind::Fenced),
        Tag::HtmlBlock if block.trim_start().starts_with("<!--") => Some(LineKind::Quote),
        Tag::TableHead => Some(LineKind::TableHeader),
        Tag::TableRow => Some(LineKind::TableRow),
        // Dashes under a sentence only separate one finding from the next.
        Tag::Heading { level, .. } if block.len() < 40 && !block.contains(':') => {
            Some(LineKind::Heading(*level as u8))
        }
        _ => None,
    }
}

fn lines_by_marker(source: &str) -> Vec<MarkdownLine<'_>> {
    let mut lines = Vec::new();
    let mut offset = 0;
    let mut after_blank = true;
    for raw in source.split_inclusive('\n') {
        let text = raw.trim();
        let indent = raw.len() - raw.trim_start().len();
        let is_blank = text.chars().all(|c| "-=*_|: ".contains(c));
        if !is_blank {
            let (kind, body) = split_marker(text);
            let start = offset + indent;
            lines.push(MarkdownLine { text, body, start, indent, kind, after_blank });
        }
        offset += raw.len();
        after_blank = is_blank;
    }
    lines
}

/// The kind that a line's first characters give it, and what follows them.
fn split_marker(text: &str) -> (LineKind, &str) {
    if text.starts_with('>') {
        return (LineKind::Quote, text);
    }
    let title = text.trim_start_matches('#');
    let level = text.len() - title.len();
    if (2..=6).contains(&level) || (level == 1 && title.starts_with(' ')) {
        return (LineKind::Heading(level as u8), title.trim_start());
    }
    match after_list_marker(text) {
        Some(body) if body.starts_with("> ") => (LineKind::Quote, body),
        Some(body) => (LineKind::Item, body),
        None => (LineKind::Text, text),
    }
}

fn after_list_marker(text: &str) -> Option<&str> {
    let rest = if starts_with_digit(text) {
        text.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix(['.', ')'])?
    } else {
        text.strip_prefix(['-', '*', '+', '•'])?
    };
    Some(rest.strip_prefix(char::is_whitespace)?.trim_start())
}

/// Each way to open reasoning, and its end. Some servers leave it in the answer.
const REASONING_TAGS: [(&str, &str); 8] = [
    ("<|channel>thought", "<channel|>"),
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("◁think▷", "◁/think▷"),
    ("[think]", "[/think]"),
];

/// What a fence around an answer may be called. Under any other name, it may be reasoning.
const ANSWER_FENCES: [&str; 10] =
    ["", "json", "jsonc", "json5", "js", "javascript", "markdown", "md", "text", "txt"];

/// The writer's own words: no reasoning, plain line ends, and no `markdown` fence around it all.
pub fn visible(text: &str) -> String {
    let text = without_thinking(&text.replace("\r\n", "\n"));
    inside_markdown_fence(&text).unwrap_or(&text).to_owned()
}

fn inside_markdown_fence(text: &str) -> Option<&str> {
    let (first, rest) = text.trim().split_once('\n')?;
    let first = first.trim_end();
    let fence = first.strip_suffix("markdown").or(first.strip_suffix("md"))?;
    if fence.starts_with("```") { rest.strip_suffix(fence) } else { None }
}

/// The text without its byte order mark and its reasoning. A tag opens reasoning only at the start
/// of a line outside a fence, since a review of code that handles such tags names them too.
pub fn without_thinking(text: &str) -> String {
    let mut rest = text.trim_start_matches('\u{feff}');
    let lower = rest.to_ascii_lowercase();
    let mut shown = String::new();
    let mut is_fenced = false;
    let mut is_first_tag = true;
    while let Some(line) = rest.split_inclusive('\n').next() {
        let ahead = lower[lower.len() - rest.len()..].trim_start_matches([' ', '\t']);
        if ahead.starts_with("```") {
            is_fenced = !is_fenced;
        }
        let tag = REASONING_TAGS.iter().find(|(open, close)| {
            ahead.starts_with(open) || (is_first_tag && ahead.starts_with(close))
        });
        match tag {
            Some((_, close)) if !is_fenced => {
                // With some chat templates the opening tag is in the prompt, and only its end is here.
                if ahead.starts_with(close) {
                    shown.clear();
                }
                let left = ahead.split_once(close).map_or(0, |(_, after)| after.len());
                rest = &rest[rest.len() - left..];
                is_first_tag = false;
            }
            _ => {
                shown.push_str(line);
                rest = &rest[line.len()..];
            }
        }
    }
    shown
}

/// Whether `text` leaves reasoning open: under a name that we know, any tag that has a line to
/// itself, or a fence such as `thinking`.
pub fn ends_in_thought(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    if ends_in_other_fence(&text)
        || REASONING_TAGS.iter().any(|(open, close)| is_left_open(&text, open, close))
    {
        return true;
    }
    let mut lines = text.lines().map(str::trim);
    match lines.rfind(|line| line.starts_with(['<', '◁']) && line.ends_with(['>', '▷'])) {
        Some(tag) if !tag.contains('/') && !tag.contains("end") => {
            is_left_open(&text, tag, &tag.replacen('<', "</", 1))
        }
        _ => false,
    }
}

fn is_left_open(text: &str, open: &str, close: &str) -> bool {
    for (start, _) in text.rmatch_indices(open) {
        // A tag in backticks or in a type's name is only being talked about.
        if !text[..start].ends_with(|c: char| c == '`' || c.is_alphanumeric()) {
            return !text[start..].contains(close);
        }
    }
    false
}

/// Whether what follows `text` would stand in a fence that is not named for an answer.
fn ends_in_other_fence(text: &str) -> bool {
    let continued = format!("{text}{{}}");
    for (event, span) in Parser::new(&continued).into_offset_iter() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) = event
            && span.end == continued.len()
        {
            // The object may begin on the fence's own line.
            return !ANSWER_FENCES.contains(&name.trim_end_matches("{}").trim());
        }
    }
    false
}
