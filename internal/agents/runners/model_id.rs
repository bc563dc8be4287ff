//! Whether the model that answered is the one that was asked for.

/// Names that stand for a maker's current model of one tier, with the word its ids begin with.
const ALIASES: [(&str, &str); 7] = [
    ("claude", "fable"),
    ("claude", "opus"),
    ("claude", "sonnet"),
    ("claude", "haiku"),
    ("gemini", "pro"),
    ("gemini", "flash"),
    ("gemini", "flash-lite"),
];

/// Endings that choose a route, a window or a tool set, and leave the model the same.
const VARIANTS: [&str; 10] = [
    "[1m]",
    ":free",
    ":nitro",
    ":floor",
    ":online",
    ":exacto",
    ":latest",
    "-latest",
    "-customtools",
    "-v1:0",
];

/// Allows for aliases, dates and spelling, but not for another version or size.
pub(super) fn is_same(asked: &str, reported: &str) -> bool {
    let asked = words(asked);
    let reported = words(reported);
    let dated = reported.strip_prefix(asked.as_slice());
    !asked.is_empty() && (dated.is_some_and(is_date_or_nothing) || is_alias(&asked, &reported))
}

/// `anthropic/Claude-Opus-5.5:free` is `claude`, `opus`, `5`, `5`.
fn words(id: &str) -> Vec<String> {
    let id = id.trim().to_lowercase();
    // Bedrock joins the vendor on with a dot.
    let name = id.rsplit('/').next().unwrap_or_default();
    let mut name = name.rsplit("anthropic.").next().unwrap_or_default();
    for ending in VARIANTS {
        name = name.trim_end_matches(ending);
    }
    let words = name.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(Into::into).collect()
}

fn is_number(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

/// `20260301`, `2026-03-01`, `0613` or `001`; never the `5` or `10` of a point release.
fn is_date_or_nothing(ending: &[String]) -> bool {
    let is_all_numbers = ending.iter().all(|word| word.len() >= 2 && is_number(word));
    ending.is_empty() || (is_all_numbers && ending.concat().len() >= 3)
}

fn is_alias(asked: &[String], reported: &[String]) -> bool {
    let mut unversioned = reported.to_vec();
    unversioned.retain(|word| !is_number(word) && word != "preview");
    let asked = asked.join("-");
    let unversioned = unversioned.join("-");
    ALIASES.iter().any(|(maker, tier)| {
        let whole = format!("{maker}-{tier}");
        unversioned == whole && (asked == *tier || asked == whole)
    })
}

#[cfg(test)]
mod tests {
    use super::is_same;

    #[test]
    fn aliases_dates_and_spellings_are_the_same_model() {
        for (asked, reported) in [
            ("opus", "claude-opus-5-6"),
            ("sonnet[1m]", "claude-3-5-sonnet-20241022"),
            ("opus", "us.anthropic.claude-opus-5-6-v1:0"),
            ("pro", "gemini-3.1-pro-preview-customtools"),
            ("flash-lite", "gemini-3.5-flash-lite"),
            ("gemini-flash-latest", "models/gemini-3.8-flash"),
            ("gpt-6.2-sol", "gpt-6.2-sol-2026-11-03"),
            ("anthropic/claude-opus-5.5", "claude-opus-5-5-20260801"),
            ("z-ai/glm-5.3:nitro", "z-ai/GLM-5.3"),
            ("qwen3", "qwen3:latest"),
        ] {
            assert!(is_same(asked, reported), "{asked} and {reported}");
        }
    }

    #[test]
    fn another_version_size_or_tier_is_another_model() {
        for (asked, reported) in [
            ("opus", "claude-sonnet-5-6"),
            ("opus", "magnum-opus"),
            ("flash", "gemini-3.5-flash-lite"),
            ("gemini-3.5-flash", "gemini-3.8-flash"),
            ("claude-opus-5", "claude-opus-5-6"),
            ("claude-opus-5", "claude-opus-5-6-20260801"),
            ("gpt-6", "gpt-6.10"),
            ("gpt-6", "gpt-6-mini"),
            ("gpt-6-2026-01-01", "gpt-6-2026-06-01"),
            ("qwen3:32b", "qwen3:4b"),
            ("m1", ""),
        ] {
            assert!(!is_same(asked, reported), "{asked} and {reported}");
        }
    }
}
