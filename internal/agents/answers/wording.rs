//! Whether two findings make the same complaint, going by their words.

use std::collections::BTreeSet;

const FILLERS: &str = "a an the is are was be been it its this that of to in on at by for with when if and as can may will would here line";

fn is_citation(word: &str) -> bool {
    word.rsplit_once(':').is_some_and(|(_, line)| line.starts_with(|c: char| c.is_ascii_digit()))
}

/// The words that carry a text's meaning, without their endings. A citation is none of them.
fn words(text: &str) -> BTreeSet<String> {
    let all = text.split_whitespace().filter(|word| !is_citation(word));
    let bare = all.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase());
    let telling = bare.filter(|word| !word.is_empty() && !FILLERS.split(' ').any(|it| it == word));
    let stem = |word: String| {
        let stem =
            ["ing", "ed", "es", "s", "e"].into_iter().find_map(|ending| word.strip_suffix(ending));
        stem.filter(|it| it.len() > 2).unwrap_or(&word).to_owned()
    };
    telling.map(stem).collect()
}

/// Whether two texts say exactly the same, apart from case, spacing, a final full stop, and the
/// citation that they start with. Only this may lift a finding: one other word, such as `not` or the
/// name of a variable, can make another defect.
pub fn is_same_text(one: &str, other: &str) -> bool {
    let plain = |text: &str| {
        let mut words = text.trim_end().trim_end_matches('.').split_whitespace().peekable();
        words.next_if(|first| is_citation(first));
        words.map(str::to_lowercase).collect::<Vec<_>>()
    };
    if one == other {
        return true;
    }
    let words = plain(one);
    !words.is_empty() && words == plain(other)
}

/// Whether two texts seem to make the same complaint. That is a guess, so it never unblocks anything. One text may have a few more words than the
/// other. A word in place of another, as `null check` for `bounds check`, is allowed only among many.
pub fn is_same_complaint(one: &str, other: &str) -> bool {
    let (ours, theirs) = (words(one), words(other));
    let (shared, all) = (ours.intersection(&theirs).count(), ours.union(&theirs).count());
    let least = if shared == ours.len().min(theirs.len()) { 65 } else { 80 };
    one == other || shared > 0 && 100 * shared >= least * all
}

#[cfg(test)]
mod tests {
    use super::is_same_complaint as same;

    #[test]
    fn another_defect_in_like_words_is_another_complaint() {
        assert!(same(
            "a.py:3 An empty basket divides by zero.",
            "a.py:9 Dividing by zero when the basket is empty"
        ));
        assert!(same("The token is logged", "The auth token is logged"));
        assert!(!same("Missing null check on user input", "Missing length check on user input"));
        assert!(!same("Divides by zero", "Divides by zero and leaks the token"));
        assert!(!same("x1 is unchecked", "x2 is unchecked"));
        assert!(!same("a.py:3", "a.py:4"));
    }
}
