//! Words and phrases in a line of Markdown, whatever their case and decoration.
//!
//! Everything is matched by hand: compiling regular expressions for these rules would take longer
//! than reading a return does.

fn is_apostrophe(c: char) -> bool {
    matches!(c, '\'' | '’')
}

/// The entries of `list` that begin with `word`, each from the end of that word on. A list is in
/// lower case and has no apostrophes. Every rule comes through here, hence the plain byte loops.
fn entries<'l>(word: &str, list: &'l str, separator: u8) -> impl Iterator<Item = &'l str> {
    let (word, bytes) = (word.as_bytes(), list.as_bytes());
    let mut at = if word.is_empty() { bytes.len() } else { 0 };
    std::iter::from_fn(move || {
        while at < bytes.len() {
            let mut read = 0;
            while read < word.len() {
                match word[read..] {
                    [b'\'', ..] => read += 1,
                    [0xe2, 0x80, 0x99, ..] => read += '’'.len_utf8(),
                    [letter, ..]
                        if at < bytes.len() && letter.to_ascii_lowercase() == bytes[at] =>
                    {
                        (read, at) = (read + 1, at + 1)
                    }
                    _ => break,
                }
            }
            let matched = at;
            while at < bytes.len() && bytes[at] != separator {
                at += 1;
            }
            at += 1;
            if read == word.len() && (matched + 1 == at || bytes[matched] == b' ') {
                return list.get(matched..at - 1);
            }
        }
        None
    })
}

/// Whether `word` is in the space-separated `list`.
pub fn among(word: &str, list: &str) -> bool {
    entries(word, list, b' ').any(str::is_empty) && !word.contains(' ')
}

/// The word that `text` starts with, which may be empty, and what follows it.
pub fn split_word(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_alphanumeric() && !is_apostrophe(c));
    let word = text[..end.unwrap_or(text.len())].trim_end_matches(is_apostrophe);
    text.split_at(word.len())
}

/// The word that follows spaces alone; empty if punctuation comes first.
pub fn next_word(text: &str) -> &str {
    split_word(text.trim_start()).0
}

pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !is_apostrophe(c))
        .map(|word| word.trim_matches(is_apostrophe))
        .filter(|word| !word.is_empty())
}

pub fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}

pub fn mentions(text: &str, list: &str) -> bool {
    words(text).any(|word| among(word, list))
}

/// `text` from its first letter or digit.
pub fn from_first_word(text: &str) -> &str {
    text.trim_start_matches(|c: char| !c.is_alphanumeric())
}

/// What follows the first of the `|`-separated `phrases` that `text` starts with.
pub fn after_phrase<'a>(text: &'a str, phrases: &str) -> Option<&'a str> {
    let joins = |c: char| c.is_whitespace() || "*_`-‐‑".contains(c);
    let (first, rest) = split_word(text.trim_start());
    entries(first, phrases, b'|').find_map(|wanted| {
        wanted.split_whitespace().try_fold(rest, |rest, want| {
            let (word, rest) = split_word(rest.trim_start_matches(joins));
            among(word, want).then_some(rest)
        })
    })
}

pub fn starts_with_phrase(text: &str, phrases: &str) -> bool {
    after_phrase(text, phrases).is_some()
}

/// `text` less every leading phrase that is one of `phrases`.
pub fn skip_phrases<'a>(mut text: &'a str, phrases: &str) -> &'a str {
    while let Some(rest) = after_phrase(text, phrases) {
        text = rest;
    }
    text.trim_start()
}

/// At most `most` bytes from the start. Looking no further keeps a search from every position linear.
pub fn head(text: &str, most: usize) -> &str {
    &text[..text.floor_char_boundary(most)]
}

/// The reason that follows a verdict or a status, without the punctuation that joined them.
pub fn reason_after(rest: &str) -> &str {
    let joins = |c: char| c.is_whitespace() || ":;,.!|-‐‑–—→=".contains(c);
    let rest = rest.trim_start_matches(|c| "*_`])\"".contains(c) || ":.!".contains(c));
    rest.trim_start_matches(joins).trim_end()
}

/// `text` without emphasis, tags and symbols.
pub fn plain(text: &str) -> String {
    let pieces = text.split('<').enumerate();
    let untagged = pieces.map(|(number, piece)| {
        piece.split_once('>').filter(|_| number > 0).map_or(piece, |(_, rest)| rest)
    });
    let kept = untagged
        .flat_map(str::chars)
        .filter(|c| c.is_alphanumeric() || c.is_ascii() && !"*_`".contains(*c));
    kept.collect::<String>().trim().to_owned()
}
