//! A model's Markdown, written anew so that it keeps its structure and is safe in a comment.

use pulldown_cmark::{Event, Tag};

use super::escape::{code, escaped, quoted, quoted_code};
use crate::report::document::inert;

/// Deeper structure is flattened, since each level copies all that is inside it.
const DEEPEST: usize = 12;

/// An element that has begun, with its content so far.
struct Open {
    tag: Tag<'static>,
    content: String,
}

pub fn document(markdown: &str) -> String {
    let (mut open, mut whole) = (Vec::<Open>::new(), String::new());
    for event in inert(markdown) {
        let is_in = |is: fn(&Tag) -> bool| open.iter().rev().take(DEEPEST).any(|it| is(&it.tag));
        let piece = match event {
            Event::Start(tag) => {
                open.push(Open { tag, content: String::new() });
                continue;
            }
            Event::End(_) => match open.pop() {
                Some(element) if open.len() < DEEPEST => element.written(open.last_mut()),
                Some(Open { tag: Tag::CodeBlock(_), content }) => escaped(&content),
                other => other.map(|it| it.content + " ").unwrap_or_default(),
            },
            Event::Text(text) if is_in(|it| matches!(it, Tag::CodeBlock(_))) => text.into_string(),
            // A bar would end a cell, and two spans side by side would run together.
            Event::Code(text)
                if !text.contains('|')
                    && !open.last().is_some_and(|it| it.content.ends_with('`')) =>
            {
                code(&text)
            }
            Event::Text(text) | Event::Code(text) => escaped(&text.replace('\n', " ")),
            Event::Rule => "\n\n* * *\n\n".into(),
            _ => " ".into(),
        };
        open.last_mut().map_or(&mut whole, |it| &mut it.content).push_str(&piece);
    }
    whole.trim().to_owned() + "\n\n"
}

impl Open {
    fn written(self, parent: Option<&mut Self>) -> String {
        let content = self.content.trim();
        match self.tag {
            Tag::Heading { level, .. } => format!("\n{} {content}\n", "#".repeat(level as usize)),
            Tag::Emphasis => format!("*{content}*"),
            Tag::Strong => format!("**{content}**"),
            Tag::Strikethrough => format!("~~{content}~~"),
            Tag::BlockQuote(_) => format!("\n{}", quoted(content)),
            Tag::CodeBlock(_) => format!("\n{}\n", quoted_code(&self.content)),
            Tag::Item => {
                let bullet = match parent.map(|it| &mut it.tag) {
                    Some(Tag::List(Some(number))) => {
                        format!("{}. ", std::mem::replace(number, *number + 1))
                    }
                    _ => "- ".into(),
                };
                format!(
                    "{bullet}{}\n",
                    content.replace('\n', &format!("\n{:1$}", "", bullet.len()))
                )
            }
            Tag::TableCell => format!("{content} | "),
            Tag::TableRow => format!("| {content}\n"),
            Tag::TableHead => {
                format!("| {content}\n|{}\n", "---|".repeat(self.content.matches(" | ").count()))
            }
            _ => format!("\n{content}\n"),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn structure_is_kept() {
        let text = "# A\n\nSome **b** and `c`,\n[d](e).\n\n1. f\n   - g\n2. h\n\n| i | j |\n|---|---|\n| k | l |\n";
        assert_eq!(
            super::document(text),
            "### A\n\nSome **b** and `c`, d (e).\n\n1. f\n   - g\n2. h\n\n| i | j |\n|---|---|\n| k | l |\n\n"
        );
    }
}
