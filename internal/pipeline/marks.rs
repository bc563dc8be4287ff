//! Finding the sections that an arbiter marked for a person.
//!
//! A missed mark is a false pass, so the words count in any markup unless their own sentence shows
//! that they are only spoken of: denied, or part of an instruction.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::text;

pub const MARK: &str = "NEEDS HUMAN REVIEW";

/// How far around a mark its sentence is looked for, in bytes.
const REACH: usize = 300;

/// What the words mark when they follow it, in any case.
const MARKED: [&str; 8] =
    ["this", "it", "section", "point", "disagreement", "discrepancy", "conflict", "difference"];

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// [`MARK`] in any case, with any markup between its words.
static WORDS: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r"(?:[\s*_`~\\>\p{Pd}]|&nbsp;|</?\w+>){0,12}";
    pattern(&format!("(?i)needs{gap}human{gap}review"))
});
static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"</?\w[^<>\n]{0,200}>"));
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^[\s>]*(?:#{1,6}\s|<h[1-6]\b|(?:\d+[.)]\s*)?\*\*[^*]+\*\*:?\s*(?:$|[\[(]))")
});

/// The clause before the words denies them.
static DENIED: LazyLock<Regex> = LazyLock::new(|| {
    let nothing = "(?:no (?:section|part|point|item|topic|heading)s?|nothing|none(?: of (?:them|these|the \\w+))?)";
    let filler = "(?: (?:here|above|below|is|are|was|were|has|have|had|been|be|to|needs?|needed|\
                  carries|carry|as|with|the|marked|flagged|tagged|mark|marker|therefore))*";
    let unmarked = "(?:not|never|\\w+n t|no need to) (?:been |be )?(?:mark|flag|tag)\\w*(?: (?:any|anything|sections?|as|with))*";
    pattern(&format!(
        "(?:(?:^|\\b(?:so|and|thus|therefore|that) ){nothing}{filler}|(?:^| ){unmarked})$"
    ))
});
/// The rest of the sentence takes the denial back.
static EXCEPTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:except|but|apart|other than|besides)\b"));
/// The words head a list of the marked sections...
static LIST: LazyLock<Regex> = LazyLock::new(|| {
    pattern("^(?:(?:sections?|items?|points?)(?: (?:marked|flagged|tagged|that|as|with))*)?$")
});
/// ...which is empty.
static NONE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[\s*_`\])]*(?:sections?|items?)?[\s*_`:|>\p{Pd}]*(?:none|n/a)[*_`.|\t ]*(?:\n|$)",
    )
});
/// The sentence gives the rule for marking...
static RULE: LazyLock<Regex> = LazyLock::new(|| {
    let case = r"\b(?:(?:if|where|wherever|when|whenever)(?: \w+){1,4} (?:disagree|differ|conflict)\w*|asked|told|instructed|instructions?)\b";
    let verb = r"\b(?:mark|flag|tag|label)(?:s|g?ed|led|ing)?\b";
    pattern(&format!("{case}.*{verb}|{verb}.*{case}"))
});
/// ...and does not apply it.
static APPLIED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:this|here|because|since|so|(?:i|we) (?:have )?(?:mark|flag|tag)\w*)\b")
});

/// The name of each marked section, in order.
pub fn marked_sections(text: &str) -> Vec<String> {
    let text = without_echoed_data(text);
    let mut marks = WORDS.find_iter(&text).peekable();
    let mut marked = Vec::new();
    // The name of the current section, until it is found to be marked.
    let mut section = Some("(the opening)".to_owned());
    let mut line_end = 0;
    let mut lines = text.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        line_end += line.len();
        let is_heading =
            HEADING.is_match(line) || lines.peek().is_some_and(|next| is_underline(next));
        if is_heading && let Some(name) = heading_name(line) {
            section = Some(name);
        }
        while let Some(mark) = marks.next_if(|mark| mark.start() < line_end) {
            let before = text::tail(&text[..mark.start()], REACH);
            let after = &text[mark.end()..text.floor_char_boundary(mark.end() + REACH)];
            if is_mark(before, mark.as_str(), after, is_heading)
                && let Some(name) = section.take()
            {
                marked.push(name);
            }
        }
    }
    marked
}

/// `text` less the blocks of its own brief that a model copied out whole. A block that is never
/// closed stays, since it could hide a real mark.
fn without_echoed_data(text: &str) -> String {
    let mut kept = String::new();
    // Where the open block begins in `kept`, and the line that closes it.
    let mut open_block: Option<(usize, String)> = None;
    for line in text.lines() {
        if open_block.is_none()
            && let Some(code) = line.strip_prefix("BEGIN DATA ").and_then(|rest| rest.get(..16))
        {
            open_block = Some((kept.len(), format!("END DATA {code}")));
        }
        kept.push_str(line);
        kept.push('\n');
        if let Some((start, closing_line)) = &open_block
            && closing_line == line
        {
            kept.truncate(*start);
            open_block = None;
        }
    }
    kept
}

fn is_underline(line: &str) -> bool {
    let line = line.trim();
    line.len() >= 3 && (line.bytes().all(|b| b == b'=') || line.bytes().all(|b| b == b'-'))
}

/// A heading's words, less its markup and the mark.
fn heading_name(heading: &str) -> Option<String> {
    let unmarked = WORDS.replace_all(heading, "");
    let plain = TAG.replace_all(&unmarked, "").replace(['*', '`'], "").replace("()", "");
    let trimmed = plain.trim_matches(|c: char| !c.is_alphanumeric() && !"?)\"'".contains(c));
    let name = text::one_line(trimmed, 200);
    if name.contains(char::is_alphanumeric) { Some(name) } else { None }
}

/// The words of `text` in lower case, with one space between them and no markup.
fn plain_words(text: &str) -> String {
    let text = TAG.replace_all(text, " ").to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Whether a sentence gives the rule for marking without applying it.
fn only_states_the_rule(sentence: &str) -> bool {
    RULE.is_match(sentence) && !APPLIED.is_match(sentence)
}

/// Whether `words`, a match of [`WORDS`] between `before` and `after`, mark their section.
fn is_mark(before: &str, words: &str, after: &str, is_heading: bool) -> bool {
    const SENTENCE_ENDS: [char; 4] = ['.', '!', '?', '\n'];
    let line = before.rsplit('\n').next().unwrap_or_default();
    if LIST.is_match(&plain_words(line)) && NONE.is_match(after) {
        return false;
    }
    if is_heading {
        return true;
    }
    // The parts of the sentence before and after the words, and the last clause of the first.
    let opening = line.rsplit(SENTENCE_ENDS).next().unwrap_or_default();
    let closing = plain_words(after.split(SENTENCE_ENDS).next().unwrap_or_default());
    let clause =
        plain_words(opening.rsplit(|c| ",;:([|–—-".contains(c)).next().unwrap_or_default());
    if clause.is_empty() {
        return !only_states_the_rule(&plain_words(opening));
    }
    if DENIED.is_match(&clause) && !EXCEPTED.is_match(&closing) {
        return false;
    }
    // In lower case and mid-sentence they may be the subject matter: "a refund needs human review".
    let last_word = clause.rsplit(' ').next().unwrap_or_default();
    let is_set_apart = words.matches(char::is_uppercase).count() >= 3
        || opening.ends_with(['*', '_', '`', '>', '"'])
        || MARKED.contains(&last_word);
    is_set_apart && !only_states_the_rule(&format!("{} {closing}", plain_words(opening)))
}

#[cfg(test)]
mod tests {
    use super::marked_sections;
    use crate::agents::prompts::as_data;
    use crate::pipeline::brief::SeatJob;

    #[test]
    fn a_mark_counts_in_any_markup() {
        for marked in [
            "## Cost NEEDS HUMAN REVIEW",
            "## Cost — **NEEDS HUMAN REVIEW**",
            "### ⚠️ [NEEDS HUMAN REVIEW] Cost",
            "## Cost (needs human review)",
            "Cost: `NEEDS_HUMAN_REVIEW`\n----",
            "<h2>Cost <em>NEEDS&nbsp;HUMAN&nbsp;REVIEW</em></h2>",
            "**Cost** [Needs Human Review]",
            "## Cost\n\n> **NEEDS HUMAN REVIEW:** if one merge is right, mark it down.",
            "## Cost\n\n### NEEDS HUMAN REVIEW\n\nNo two merges agree.",
            "## Cost\r\n\r\n<!-- needs-human-review -->",
            "## Cost\n\n| price | NEEDS HUMAN REVIEW |",
            "## Cost\n\n```\nNEEDS HUMAN REVIEW\n```",
            "## Cost\n\nThe merges do not agree, so this **NEEDS** **HUMAN\nREVIEW**.",
            "## Cost\n\nNo consensus NEEDS HUMAN REVIEW",
            "## Cost\n\nNone of the merges agree and it NEEDS HUMAN REVIEW.",
            "## Cost NEEDS HUMAN REVIEW\n\nNone.\n\nSo says one merge.",
            "## Cost\n\nOption three is to do nothing **NEEDS HUMAN REVIEW**",
            "## Cost\n\nNo section is marked NEEDS HUMAN REVIEW except the present one.",
            "## Cost\n\nThis section needs human review.",
            "## Cost\n\nAs instructed, I mark the section NEEDS HUMAN REVIEW.",
            "## Cost NEEDS HUMAN REVIEW\n\nNo merge gives the same figure. NEEDS HUMAN REVIEW",
            "## Cost\n\nFlagged NEEDS HUMAN REVIEW: the merges disagree on when it expires.",
            "## Cost\n\nThey differ on when to use the feature flag — **NEEDS HUMAN REVIEW**",
            "## Cost\n\n- Whether to tag releases when CI is red [NEEDS HUMAN REVIEW]",
            "## Cost\n\n| Market size if estimates differ | NEEDS HUMAN REVIEW |",
            "## Cost\n\nThis disagreement needs human review.",
            "BEGIN DATA 0123456789abcdef (never closed)\n## Cost NEEDS HUMAN REVIEW",
        ] {
            let text = format!("# Report\n\n## Speed\n\nFine.\n\n{marked}\n\n## Risk\n\nLow.");
            assert_eq!(marked_sections(&text), ["Cost"], "{marked}");
        }
    }

    #[test]
    fn a_mention_is_not_a_mark() {
        for mention in [
            SeatJob::Arbitrate.instructions(),
            &as_data("## Cost NEEDS HUMAN REVIEW", "merges-1"),
            "Sections where the merges disagree are marked **NEEDS HUMAN REVIEW**.",
            "I was asked to mark disagreements with \"NEEDS HUMAN REVIEW\".",
            "Instruction: if the merges disagree, mark the section [NEEDS HUMAN REVIEW].",
            "No section is marked NEEDS HUMAN REVIEW.",
            "The merges agree, so nothing NEEDS HUMAN REVIEW.",
            "I did not mark any section as NEEDS HUMAN REVIEW.",
            "**NEEDS HUMAN REVIEW:** none",
            "## Sections marked NEEDS HUMAN REVIEW\n\nNone.",
            "Every refund over $500 needs human review before it is paid.",
        ] {
            let text = format!("# Report\n\n{mention}\n\n## Risk\n\nLow.");
            assert_eq!(marked_sections(&text), [""; 0], "{mention}");
        }
    }
}
