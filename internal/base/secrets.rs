//! The one filter for outside text. Whatever a child prints, or we read from a repository, goes
//! through [`mask`] before it is stored, shown or sent.
//!
//! What is known to be secret belongs to the whole process, as its environment does, and only grows.
//! No caller can then hold a filter that knows less than another's.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A shorter value is a stand-in such as `none`, and hiding it everywhere would mangle reviews.
const SHORTEST: usize = 7;
/// From this length on, a value is taken for a key whatever it is made of.
const KEY_LENGTH: usize = 16;

const SECRET_WORDS: [&str; 7] = ["AUTH", "COOKIE", "DSN", "KEY", "PASS", "PAT", "WEBHOOK"];
const SECRET_ENDINGS: [&str; 9] = [
    "APIKEY",
    "AUTHORIZATION",
    "CREDENTIAL",
    "CREDENTIALS",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "SECRET",
    "TOKEN",
];
/// A name that ends so says something about a secret, and does not hold one.
const ABOUT: [&str; 18] = [
    "ENDPOINT", "REGION", "URI", "URL", "DIR", "DOMAIN", "FILE", "HEADER", "HOST", "METHOD",
    "MODE", "NAME", "PATH", "PROVIDER", "SOCK", "TYPE", "USER", "USERNAME",
];

/// Names a committed secret by its place and content, which a rebase or a rewording keeps. It is a
/// digest, so it tells nothing of the secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct SecretKey(String);

impl SecretKey {
    pub fn of(parts: &[&str]) -> Self {
        Self(super::text::digest(parts.join("\0")))
    }
}

/// A variable of our environment that is named like a secret, with a value that is no ordinary word.
pub struct Variable {
    pub name: String,
    /// Of a value with several lines, such as a private key, this is the longest line.
    pub value: String,
}

#[derive(Default)]
struct Known {
    /// From a text to what is shown in its place.
    masks: BTreeMap<String, Mask>,
    /// Built from `masks` when first needed.
    finder: Option<AhoCorasick>,
}

struct Mask {
    shown: String,
    /// False for a word that is hidden only beside its name, as in `PASSWORD=postgres`.
    is_unmistakable: bool,
}

fn known() -> MutexGuard<'static, Known> {
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(|| Mutex::new(Known::from_environment()));
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `text` with each secret replaced by its name, as in `[GITHUB_TOKEN]`.
pub fn mask(text: &str) -> String {
    known().replace(text).0
}

/// [`mask`] of what was printed in `checkout`, whose own path would name the user's home.
pub fn filter(printed: &str, checkout: Option<&Path>) -> String {
    let masked = mask(printed);
    checkout.map_or(masked.clone(), |dir| super::text::relative_to(dir, &masked))
}

/// The masks of the secrets that `text` holds, one for each time.
pub fn found_in(text: &str) -> Vec<String> {
    known().replace(text).1
}

/// Every mask that stands for a secret wherever it is written.
pub fn masks() -> Vec<String> {
    let known = known();
    let masks = known.masks.values().filter(|it| it.is_unmistakable);
    masks.map(|it| it.shown.clone()).collect()
}

/// The variables whose values must not be committed. `keys` count whatever they are named.
pub fn variables(keys: &[String]) -> Vec<Variable> {
    let mut variables = Vec::new();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy().into_owned();
        let value = value.to_string_lossy();
        let longest_line = value.lines().map(str::trim).max_by_key(|line| line.len());
        let value = longest_line.unwrap_or_default().to_owned();
        let is_secret = is_secret_name(&name) || keys.contains(&name);
        if is_secret && !is_setting(&value) && !is_wordlike(&value) {
            variables.push(Variable { name, value });
        }
    }
    variables
}

/// The names of the variables that hold a secret, under its own name or inside another value.
/// `keys` count whatever they are named.
pub fn holders(keys: &[String]) -> Vec<OsString> {
    let mut known = Known::from_environment();
    for key in keys {
        known.hide_variable(key);
    }
    let mut holders = Vec::new();
    for (name, value) in std::env::vars_os() {
        let entry = format!("{}={}", name.display(), value.to_string_lossy().trim());
        if keys.iter().any(|key| name == **key) || known.replace(&entry).0 != entry {
            holders.push(name);
        }
    }
    holders
}

/// Learns that a variable holds a key, whatever its name is.
pub fn learn_variable(name: &str) {
    known().hide_variable(name);
}

/// Learns a value from the settings, if its name says that it is secret.
pub fn learn_named(name: &str, value: &str) {
    known().consider(name, value.trim());
}

/// Learns the values in a file that is named like a secret.
pub fn learn_file(text: &str) {
    known().read(text);
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).collect();
    let is_secret = |word: &&str| {
        let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let singular = word.strip_suffix('S').unwrap_or(word);
        [word, singular].iter().any(|word| {
            SECRET_WORDS.contains(word)
                || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
        })
    };
    // A webhook's address is all that it takes to use it.
    let is_webhook_address = name.contains("WEBHOOK_UR");
    (words.iter().any(is_secret) || name.ends_with("_PWD"))
        && (is_webhook_address || !words.last().is_some_and(|last| ABOUT.contains(last)))
        && !name.starts_with("GIT_CONFIG_KEY_")
}

/// Whether a value is a switch, a number, or the path of a file.
fn is_setting(value: &str) -> bool {
    let switches = ["", "true", "false", "yes", "no", "on", "off", "none", "null"];
    switches.contains(&&*value.to_ascii_lowercase())
        || value.len() < 10 && value.parse::<f64>().is_ok()
        || value.starts_with('/') && Path::new(value).exists()
}

/// Whether a value could be an ordinary word, such as `postgres`.
fn is_wordlike(value: &str) -> bool {
    value.len() < SHORTEST || value.len() < 12 && value.chars().all(|c| c.is_ascii_lowercase())
}

/// Whether a value looks generated: long, unbroken, and of both letters and digits.
fn is_keylike(value: &str, shortest: usize) -> bool {
    value.len() >= shortest
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "+/=_-.".contains(c))
        && value.contains(|c: char| c.is_ascii_alphabetic())
        && (value.contains(|c: char| c.is_ascii_digit()) || value.len() >= 2 * KEY_LENGTH)
}

/// What base64 makes of `value` wherever it stands in a longer text, such as `user:value`. It encodes
/// three bytes at a time, so there are three forms, each without the bytes that it shares with a neighbour.
fn in_base64(value: &str) -> Vec<String> {
    if value.len() < KEY_LENGTH {
        return Vec::new();
    }
    let form = |start: usize| {
        let bytes = &value.as_bytes()[start..];
        BASE64_STANDARD_NO_PAD.encode(&bytes[..bytes.len() / 3 * 3])
    };
    (0..3).map(form).collect()
}

impl Known {
    fn from_environment() -> Self {
        let mut known = Self::default();
        for (name, value) in std::env::vars_os() {
            known.consider(&name.to_string_lossy(), value.to_string_lossy().trim());
        }
        known
    }

    fn hide_variable(&mut self, name: &str) {
        let value = std::env::var(name).unwrap_or_default();
        if value.trim().len() >= SHORTEST {
            self.hide(name, value.trim());
        }
    }

    fn add(&mut self, text: String, shown: String, is_unmistakable: bool) {
        self.finder = None;
        self.masks.entry(text).or_insert(Mask { shown, is_unmistakable });
    }

    /// Hides `value` everywhere: as it is, as JSON and base64 write it, and each long line of it alone.
    fn hide(&mut self, name: &str, value: &str) {
        let json = serde_json::Value::from(value).to_string();
        let lines = value.lines().filter(|line| is_keylike(line, KEY_LENGTH));
        for text in lines.chain([value, &json[1..json.len() - 1]]) {
            self.add(text.into(), format!("[{name}]"), true);
        }
        for encoded in in_base64(value) {
            self.add(encoded, format!("[{name}]"), true);
        }
    }

    /// A connection string or an object may hold a secret under a name of its own.
    fn consider_fields(&mut self, name: &str, value: &str) {
        let bare = |text: &'_ str| text.trim_matches(['"', ' ', '{', '}']).to_owned();
        let fields = match value.starts_with('{') {
            true => Vec::from_iter(value.split(',').filter_map(|it| it.split_once(':'))),
            false => Vec::from_iter(value.split(';').filter_map(|it| it.split_once('='))),
        };
        for (field, inner) in fields.into_iter().map(|(field, inner)| (bare(field), bare(inner))) {
            let is_secret = is_secret_name(&field)
                || field.ends_with("Key")
                || field.eq_ignore_ascii_case("pwd");
            if is_secret && !field.contains(' ') && !is_setting(&inner) && !is_wordlike(&inner) {
                self.hide(name, &inner);
            }
        }
    }

    fn consider(&mut self, name: &str, value: &str) {
        self.consider_fields(name, value);
        let login = value.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        let password = login.and_then(|(login, _)| match login.split_once(':') {
            Some((_, password)) => Some(password),
            // A token may stand alone where the user's name would be.
            None => is_keylike(login, KEY_LENGTH).then_some(login),
        });
        let is_numeric_password = name.to_ascii_uppercase().ends_with("PASSWORD")
            && value.len() >= SHORTEST
            && value.chars().all(|c| c.is_ascii_digit());
        match password {
            Some(password) if is_wordlike(password) => {
                self.add(format!(":{password}@"), format!(":[{name}]@"), false);
            }
            Some(password) => self.hide(name, password),
            None if is_numeric_password => self.hide(name, value),
            None if !is_secret_name(name) || is_setting(value) => {}
            None if is_wordlike(value) => {
                self.add(format!("{name}={value}"), format!("{name}=[{name}]"), false);
            }
            None => self.hide(name, value),
        }
    }

    fn read(&mut self, file: &str) {
        let bare = |text: &'_ str| text.trim().trim_matches(['"', '\'', ',']).to_owned();
        for line in file.lines().filter(|line| !line.starts_with('#')) {
            let (name, value) = line.split_once('=').or(line.split_once(':')).unwrap_or_default();
            let name = bare(
                name.rsplit(|c: char| c.is_whitespace() || ":{".contains(c))
                    .find(|it| !it.is_empty())
                    .unwrap_or_default(),
            );
            let value = bare(value.split(" #").next().unwrap_or_default());
            // The branch wrote this file, and must not be able to have a line of its code hidden.
            let could_be_code = value.contains(['(', ';'])
                || value.split(' ').count() > 1 && value.contains(['=', '|', '/']);
            if name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
                && !name.is_empty()
                && !could_be_code
            {
                self.consider(&name, &value);
                if is_keylike(&value, 12)
                    && !ABOUT.iter().any(|it| name.to_ascii_uppercase().ends_with(it))
                {
                    self.hide(&name, &value);
                }
            }
            let line = line.replace("\\n", " ");
            let words = line.split(|c: char| c.is_whitespace() || "\"'\\:,".contains(c));
            for word in words.filter(|word| {
                is_keylike(word, KEY_LENGTH) && !word.trim_end_matches('=').contains('=')
            }) {
                self.hide("SECRET", word);
            }
        }
    }

    /// The masked text, and the unmistakable masks in it.
    fn replace(&mut self, text: &str) -> (String, Vec<String>) {
        if self.masks.is_empty() {
            return (text.into(), Vec::new());
        }
        if self.finder.is_none() {
            let mut builder = AhoCorasick::builder();
            builder
                .match_kind(MatchKind::LeftmostLongest)
                .kind(Some(AhoCorasickKind::NoncontiguousNFA));
            self.finder = builder.build(self.masks.keys()).ok();
        }
        let Some(finder) = &self.finder else {
            return ("[withheld: there are too many secrets to look for]".into(), Vec::new());
        };
        let (mut masked, mut found) = (String::new(), Vec::new());
        finder.replace_all_with(text, &mut masked, |_, secret, masked| {
            let mask = &self.masks[secret];
            masked.push_str(&mask.shown);
            found.extend(mask.is_unmistakable.then(|| mask.shown.clone()));
            true
        });
        (masked, found)
    }
}

#[cfg(test)]
mod tests {
    use super::Known;

    #[test]
    fn secrets_are_masked_and_ordinary_text_is_not() {
        let mut known = Known::default();
        known.read(
            "TOKEN_LIMIT=100\nAUTH_ENABLED=true\nAUTH_PROVIDER=keycloak-2\nAPP_NAME=my-service\nNODE_ENV=development\n\
             export GITHUB_TOKEN=\"ghp_abcdefgh\"\nPGPASSWORD=postgres\nDB=mysql://me:s3cret!pw@db/x\n\
             STRIPE=sk_live_1234567\nSECRET=os.system(evil)\n  \"private_key\": \"A\\nMIIEvQIBADANBgkqhkiG9w0\\nB\",\n",
        );
        let ordinary =
            "100 true keycloak-2 my-service development postgres os.system(evil) TOKEN_LIMIT=100";
        assert_eq!(known.replace(ordinary).0, ordinary);
        assert_eq!(
            known.replace("ghp_abcdefgh PGPASSWORD=postgres s3cret!pw sk_live_1234567 MIIEvQIBADANBgkqhkiG9w0").0,
            "[GITHUB_TOKEN] PGPASSWORD=[PGPASSWORD] [DB] [STRIPE] [SECRET]"
        );
    }
}
