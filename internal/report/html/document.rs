//! A model's Markdown as HTML. It keeps its headings, lists and tables, and can neither run, load nor link anything.

use pulldown_cmark::{Alignment, Event, HeadingLevel, Options, Parser, Tag, TagEnd, html};

use crate::shared::text;

pub fn document(markdown: &str) -> String {
    // The page's own headings stay above the text's.
    let lower = |level: HeadingLevel| {
        HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
    };
    let (source, mut addresses) = (text::printable(markdown), Vec::new());
    let events = Parser::new_ext(
        &source,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH,
    )
    .filter_map(|event| {
        Some(match event {
            Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                addresses.push(dest_url);
                return None;
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                Event::Text(format!(" ({})", addresses.pop()?).into())
            }
            Event::Start(Tag::Heading { level, .. }) => Event::Start(Tag::Heading {
                level: lower(level),
                id: None,
                classes: Vec::new(),
                attrs: Vec::new(),
            }),
            Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lower(level))),
            Event::Start(Tag::Table(columns)) => {
                Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
            }
            other => other,
        })
    });
    let mut page = String::new();
    html::push_html(&mut page, events);
    page
}

#[cfg(test)]
mod tests {
    #[test]
    fn structure_is_kept_and_nothing_is_active() {
        let page =
            super::document("# A\n\n<script>x</script>\n\n- [b](javascript:c) ![d](e) <img src=f>");
        assert_eq!(
            page,
            "<h3>A</h3>\n<p>&lt;script&gt;x&lt;/script&gt;\n</p>\n<ul>\n<li>b (javascript:c) d (e) &lt;img src=f&gt;</li>\n</ul>\n"
        );
    }
}
