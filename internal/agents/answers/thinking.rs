//! A model's reasoning, which some servers leave in its answer. Nothing in it counts.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// What a fence around an answer may be called. Under any other name, it may be reasoning.
const ANSWER_FENCES: [&str; 10] =
    ["", "json", "jsonc", "json5", "js", "javascript", "markdown", "md", "text", "txt"];

/// Each way to open reasoning, and its end.
const TAGS: [(&str, &str); 8] = [
    ("<|channel>thought", "<channel|>"),
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("◁think▷", "◁/think▷"),
    ("[think]", "[/think]"),
];

/// The text less its byte order mark and its reasoning. A tag opens that only at the start of a
/// line outside a fence, since a review of code that handles such tags names them too.
pub fn without_thinking(text: &str) -> String {
    let mut rest = text.trim_start_matches('\u{feff}');
    let (lower, mut shown) = (rest.to_ascii_lowercase(), String::new());
    let (mut is_fenced, mut is_first) = (false, true);
    while let Some(line) = rest.split_inclusive('\n').next() {
        let ahead = lower[lower.len() - rest.len()..].trim_start_matches([' ', '\t']);
        is_fenced ^= ahead.starts_with("```");
        let mut tags = TAGS.iter().filter(|_| !is_fenced);
        match tags
            .find(|(open, close)| ahead.starts_with(open) || ahead.starts_with(close) && is_first)
        {
            Some((_, close)) => {
                // With some chat templates the opening tag is in the prompt, and only its end is here.
                if ahead.starts_with(close) {
                    shown.clear();
                }
                let after = ahead.split_once(close).map_or(0, |(_, after)| after.len());
                (rest, is_first) = (&rest[rest.len() - after..], false);
            }
            None => {
                shown.push_str(line);
                rest = &rest[line.len()..];
            }
        }
    }
    shown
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

/// Whether `text` leaves reasoning open: under a name that we know, any tag that has a line to itself,
/// or a fence such as `thinking`.
pub fn ends_in_thought(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    if ends_in_other_fence(&text) {
        return true;
    }
    let is_open = |open: &str, close: &str| {
        // A tag in backticks or in a type's name is only being talked about.
        let opens = |at: &usize| !text[..*at].ends_with(|c: char| c == '`' || c.is_alphanumeric());
        let last = text.rmatch_indices(open).map(|(at, _)| at).find(opens);
        last.is_some_and(|at| !text[at..].contains(close))
    };
    let mut other = None;
    for tag in text
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with(['<', '◁']) && line.ends_with(['>', '▷']))
    {
        other = Some(tag).filter(|tag| !tag.contains('/') && !tag.contains("end"));
    }
    TAGS.iter().any(|(open, close)| is_open(open, close))
        || other.is_some_and(|tag| is_open(tag, &tag.replacen('<', "</", 1)))
}

/// The writer's own words: no reasoning, plain line ends, and no `markdown` fence around it all.
pub fn visible(text: &str) -> String {
    let text = without_thinking(&text.replace("\r\n", "\n"));
    let inside = || {
        let (first, rest) = text.trim().split_once('\n')?;
        let fence =
            first.trim_end().strip_suffix("markdown").or(first.trim_end().strip_suffix("md"))?;
        rest.strip_suffix(fence).filter(|_| fence.starts_with("```"))
    };
    inside().unwrap_or(&text).to_owned()
}
