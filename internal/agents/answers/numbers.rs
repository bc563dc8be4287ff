//! Line numbers as reviewers write them: `12`, `L12-L20`, `~12`, `12:5`, `10, 14 and 20`.

use super::words::{after_phrase, among, next_word, skip_phrases};

/// Words that show the number before them to count something else.
const UNITS: &str = "times ms s seconds minutes hours days bytes kb mb items rows others other more \
    places callers calls requests errors tests lines files of threads users retries entries";

/// Whether more than one line was announced, as by "lines" or a table's column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    One,
    Several,
}

/// The first line of each number or range that `text` starts with, and the text after them.
pub fn line_list(text: &str, expect: Expect) -> Option<(Vec<u32>, &str)> {
    let (mut last, mut rest) = line_range(text)?;
    let mut lines = vec![last];
    while let Some((line, after)) = after_joiner(rest, expect).and_then(line_range) {
        let noun = next_word(after);
        let counts = among(noun, UNITS) && !(expect == Expect::Several && among(noun, "of"))
            || expect == Expect::One && line < last && !noun.is_empty() && !among(noun, "and");
        if counts {
            break;
        }
        lines.push(line);
        (last, rest) = (line, after);
    }
    Some((lines, rest))
}

fn after_joiner(text: &str, expect: Expect) -> Option<&str> {
    let decoration = |c| c == ' ' || expect == Expect::Several && matches!(c, '`' | '*');
    let text = text.trim_start_matches(decoration);
    let marked = text.strip_prefix([',', '&']);
    let worded = after_phrase(marked.unwrap_or(text), "and");
    Some(worded.or(marked)?.trim_start_matches(decoration))
}

fn line_range(text: &str) -> Option<(u32, &str)> {
    let text = skip_phrases(text, "around|about|approx|approximately|near");
    let (line, rest) = position(text.trim_start_matches(['~', '≈', '.', ' ']))?;
    let spaced = rest.trim_start_matches(' ');
    let to = ["..=", "..", "-", "–", "—", "‑", "‐", "−"]
        .iter()
        .find_map(|dash| spaced.strip_prefix(dash));
    let end =
        to.or_else(|| after_phrase(rest, "to|through")).and_then(|end| position(end.trim_start()));
    let rest = end.map_or(rest, |(_, rest)| rest);

    // `3.11`, `20-alpine`, `5s` and `8080/health` are versions, tags, times and ports.
    let goes_on = |mark, with: fn(char) -> bool| {
        rest.strip_prefix(mark).is_some_and(|r: &str| r.starts_with(with))
    };
    let is_more = rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '%')
        || goes_on('.', |c| c.is_ascii_digit())
        || goes_on('/', char::is_alphabetic);
    (line > 0 && !is_more).then_some((line, rest))
}

/// A line and its column, if it has one.
fn position(text: &str) -> Option<(u32, &str)> {
    let (line, rest) = number(text.strip_prefix('L').unwrap_or(text))?;
    let column = rest.strip_prefix([':', 'C']).and_then(number);
    Some((line, column.map_or(rest, |(_, rest)| rest)))
}

pub fn number(text: &str) -> Option<(u32, &str)> {
    let digits = text.bytes().take(11).take_while(u8::is_ascii_digit).count();
    Some((text[..digits].parse().ok()?, &text[digits..]))
}

/// Whether `text` seems to cite a line. It is a guess for laying out items, and looks nothing up.
pub fn seems_located(text: &str) -> bool {
    let digit_at = |at: usize| text[at..].starts_with(|c: char| c.is_ascii_digit());
    text.match_indices([':', 'L']).any(|(at, _)| digit_at(at + 1))
        || ["ine ", "ines "]
            .iter()
            .any(|word| text.match_indices(word).any(|(at, _)| digit_at(at + word.len())))
}
