//! Small text helpers: what makes other people's text safe to show, and how figures are worded.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

use super::limits::MIB;

/// The commands that GitHub Actions and Azure Pipelines obey when they stand in a job's log.
static LOG_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^([^\S\n]*:)(:[\w-]+(?:[^\S\n].*?)?::)|(##)((?:vso)?\[)")
        .expect("a valid pattern")
});

/// `text` without anything that a terminal or a CI log would obey. Control characters other than
/// line feed and tab are replaced, as are the marks that reorder text; a log command gets a space.
pub fn printable(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let is_obeyed = (c.is_control() && c != '\n' && c != '\t') || reorders(c);
        plain.push(if is_obeyed { char::REPLACEMENT_CHARACTER } else { c });
    }
    LOG_COMMAND.replace_all(&plain, "$1$3 $2$4").into_owned()
}

/// `text` as one printable line of at most `most` characters.
pub fn one_line(text: &str, most: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().take(most).collect();
    clip(&printable(&words.join(" ")), most)
}

/// The first `most` characters, the last of them an ellipsis if there were more.
pub fn clip(text: &str, most: usize) -> String {
    if text.chars().nth(most).is_none() {
        return text.to_owned();
    }
    text.chars().take(most.saturating_sub(1)).chain(['…']).collect()
}

/// The last `most` bytes, cut at a character.
pub fn tail(text: &str, most: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(most))..]
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `0.4s`, `41s`, `3m 05s`.
pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match whole {
        0..10 => format!("{seconds:.1}s"),
        10..60 => format!("{whole}s"),
        _ => format!("{}m {:02}s", whole / 60, whole % 60),
    }
}

/// `$1.25`, with more digits for less than a cent.
pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 { format!("${amount:.4}") } else { format!("${amount:.2}") }
}

/// `word` as a shell would need it typed, for commands that we suggest.
pub fn shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| printable(word), Into::into)
}

/// The SHA-256 of `bytes`, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads at most `limit` bytes; more is an error, however much more there is.
pub fn read_limited(source: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        let cause = format!("it is larger than the limit of {} MiB", limit / MIB);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    Ok(bytes)
}

/// Text that a person saved: UTF-8, or what its byte order mark says.
pub fn read_text(source: impl Read, limit: usize) -> io::Result<String> {
    let bytes = read_limited(source, limit)?;
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    if has_errors {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "it is not valid UTF-8"));
    }
    Ok(text.into_owned())
}

/// [`read_text`] of a file.
pub fn read_file(path: &Path, limit: usize) -> io::Result<String> {
    read_text(File::open(path)?, limit)
}

/// Text that a program printed or a commit holds: UTF-8, or what its byte order mark says. Bytes
/// that are neither are replaced.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// `text` with each path inside `dir` given from there on, so that it names nobody's home.
pub fn relative_to(dir: &Path, text: &str) -> String {
    let mut text = text.to_owned();
    let real = dir.canonicalize().ok();
    for spelling in real.as_deref().into_iter().chain([dir]) {
        let spelling = spelling.to_string_lossy();
        text = text.replace(&format!("{spelling}/"), "").replace(&*spelling, ".");
    }
    text
}

/// One line of a file for a model to read, with every character that would hide text or fake a
/// new line spelt out.
pub fn spelt_out(line: &str) -> String {
    let mut shown = String::with_capacity(line.len());
    for c in line.chars() {
        let breaks = matches!(c, '\u{2028}' | '\u{2029}');
        if (c.is_control() && c != '\t') || breaks || reorders(c) {
            shown.push_str(&format!("<U+{:04X}>", u32::from(c)));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Whether `c` changes the direction of the text after it, which can make code look like a comment.
fn reorders(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// JSON with the same meaning and nothing that a terminal or a CI log would obey. The format itself
/// only escapes the first 32 control characters.
pub fn printable_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if c > '~' && (c.is_control() || reorders(c)) {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            safe.push(c);
        }
    }
    safe.replace("##[", "#\\u0023[").replace("##vso[", "#\\u0023vso[")
}

/// What a text says, apart from case, spacing, a final full stop, and a citation that it starts with.
pub fn plain_words(text: &str) -> String {
    let mut words = text.trim_end().trim_end_matches('.').split_whitespace().peekable();
    words.next_if(|first| is_citation(first));
    let plain = words.collect::<Vec<_>>().join(" ").to_lowercase();
    if plain.is_empty() { text.to_owned() } else { plain }
}

/// Whether two findings have the same words. Nothing looser may lift one: a single other word, such
/// as `not` or the name of a variable, can make another defect.
pub fn is_same_text(one: &str, other: &str) -> bool {
    plain_words(one) == plain_words(other)
}

/// Whether `word` is of the form `FILE:LINE`.
pub fn is_citation(word: &str) -> bool {
    word.rsplit_once(':').is_some_and(|(_, line)| line.starts_with(|c: char| c.is_ascii_digit()))
}
