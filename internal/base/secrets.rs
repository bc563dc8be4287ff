//! The one filter for outside text. Whatever a child prints, or we read from a repository, goes
//! through [`mask`] before it is stored, shown or sent.
//!
//! What is known to be secret belongs to the whole process, as its environment does, and only grows.
//! No caller can then hold a filter that knows less than another's.
//!
//! The lines that a git filter has decrypted for checks are kept apart, and are masked only in what
//! checks print. The branch wrote them, so masking them everywhere would let it hide any line of its
//! code from reviewers.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A shorter value is a stand-in such as `none`, and hiding it everywhere would mangle reviews.
pub const SHORTEST: usize = 7;
/// From this length on, a value is taken for a key whatever it is made of.
const KEY_LENGTH: usize = 16;

/// What is shown in place of a whole text if it cannot be searched.
const WITHHELD: &str = "[withheld: there are too many secrets to look for]";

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
const DESCRIPTIVE_WORDS: [&str; 18] = [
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
struct KnownSecrets {
    /// From a text to what is shown in its place.
    masks: BTreeMap<String, Mask>,
    /// Built from `masks` when first needed.
    finder: Option<AhoCorasick>,
    /// From a decrypted line to the path of its file.
    clear_text: BTreeMap<String, String>,
}

struct Mask {
    shown: String,
    /// False for a word that is hidden only beside its name, as in `PASSWORD=postgres`.
    is_unmistakable: bool,
}

fn known() -> MutexGuard<'static, KnownSecrets> {
    static KNOWN: LazyLock<Mutex<KnownSecrets>> =
        LazyLock::new(|| Mutex::new(KnownSecrets::from_environment()));
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `text` with each secret replaced by its name, as in `[GITHUB_TOKEN]`.
pub fn mask(text: &str) -> String {
    known().replace(text).0
}

/// [`mask`] of what was printed in `checkout`, whose own path would name the user's home.
pub fn filter(printed: &str, checkout: Option<&Path>) -> String {
    let masked = mask(printed);
    match checkout {
        Some(dir) => super::text::relative_to(dir, &masked),
        None => masked,
    }
}

/// [`filter`] for what a check printed. Checks can read decrypted files, so those lines are masked too.
pub fn filter_check_output(printed: &str, checkout: &Path) -> String {
    filter(&mask_clear_text(printed), Some(checkout))
}

/// `text` without the lines that [`learn_clear_text`] was given. Use it only on what a check made.
pub fn mask_clear_text(text: &str) -> String {
    known().replace_clear_text(text)
}

/// The masks of the secrets that `text` holds, one for each time.
pub fn found_in(text: &str) -> Vec<String> {
    known().replace(text).1
}

/// Every mask that stands for a secret wherever it is written.
pub fn masks() -> Vec<String> {
    let known = known();
    let masks = known.masks.values().filter(|mask| mask.is_unmistakable);
    masks.map(|mask| mask.shown.clone()).collect()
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
    let mut known = KnownSecrets::from_environment();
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

/// Learns the `lines` that a git filter has decrypted in the file at `path`.
pub fn learn_clear_text(path: &str, lines: &[&str]) {
    known().add_clear_text(path, lines);
}

/// Whether a line, or a piece of one, is long enough to give something away.
fn is_telling(line: &str) -> bool {
    line.len() >= SHORTEST && line.contains(char::is_alphanumeric)
}

fn is_secret_word(word: &str) -> bool {
    let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let singular = word.strip_suffix('S').unwrap_or(word);
    [word, singular].iter().any(|word| {
        SECRET_WORDS.contains(word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    })
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).collect();
    let mentions_a_secret = words.iter().any(|word| is_secret_word(word)) || name.ends_with("_PWD");
    // A webhook's address is all that it takes to use it.
    let only_describes_it = words.last().is_some_and(|last| DESCRIPTIVE_WORDS.contains(last))
        && !name.contains("WEBHOOK_UR");
    mentions_a_secret && !only_describes_it && !name.starts_with("GIT_CONFIG_KEY_")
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
    let mut forms = Vec::new();
    for start in 0..3 {
        let bytes = &value.as_bytes()[start..];
        forms.push(BASE64_STANDARD_NO_PAD.encode(&bytes[..bytes.len() / 3 * 3]));
    }
    forms
}

/// The password in an address such as `https://user:password@host`.
fn password_in_url(value: &str) -> Option<&str> {
    let (_, rest) = value.split_once("://")?;
    let (login, _) = rest.rsplit_once('@')?;
    match login.split_once(':') {
        Some((_, password)) => Some(password),
        // A token may stand alone where the user's name would be.
        None if is_keylike(login, KEY_LENGTH) => Some(login),
        None => None,
    }
}

/// The name and the value in a line such as `export NAME="value"` or `name: value`.
fn parse_assignment(line: &str) -> Option<(&str, &str)> {
    let (left, right) = line.split_once('=').or(line.split_once(':'))?;
    let mut words = left.rsplit(|c: char| c.is_whitespace() || ":{".contains(c));
    let name = unquoted(words.find(|word| !word.is_empty())?);
    let value = unquoted(right.split(" #").next()?);
    let is_name =
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    // The branch wrote this file, and must not be able to have a line of its code hidden.
    let could_be_code =
        value.contains(['(', ';']) || (value.contains(' ') && value.contains(['=', '|', '/']));
    if !is_name || could_be_code {
        return None;
    }
    Some((name, value))
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\'', ','])
}

/// Finds the longest of `texts` wherever several start at one place.
fn finder_of<T: AsRef<[u8]>>(texts: impl IntoIterator<Item = T>) -> Option<AhoCorasick> {
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::NoncontiguousNFA));
    builder.build(texts).ok()
}

impl KnownSecrets {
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
        const WRAPPING: [char; 4] = ['"', ' ', '{', '}'];
        let is_object = value.starts_with('{');
        let separator = if is_object { ',' } else { ';' };
        let assignment = if is_object { ':' } else { '=' };
        for pair in value.split(separator) {
            let Some((field, inner)) = pair.split_once(assignment) else {
                continue;
            };
            let field = field.trim_matches(WRAPPING);
            let inner = inner.trim_matches(WRAPPING);
            let is_secret = is_secret_name(field)
                || field.ends_with("Key")
                || field.eq_ignore_ascii_case("pwd");
            if is_secret && !field.contains(' ') && !is_setting(inner) && !is_wordlike(inner) {
                self.hide(name, inner);
            }
        }
    }

    /// Learns whatever is secret about a variable or a setting.
    fn consider(&mut self, name: &str, value: &str) {
        self.consider_fields(name, value);
        if let Some(password) = password_in_url(value) {
            if is_wordlike(password) {
                self.add(format!(":{password}@"), format!(":[{name}]@"), false);
            } else {
                self.hide(name, password);
            }
            return;
        }
        let is_numeric_password = name.to_ascii_uppercase().ends_with("PASSWORD")
            && value.len() >= SHORTEST
            && value.chars().all(|c| c.is_ascii_digit());
        if is_numeric_password {
            self.hide(name, value);
        } else if is_secret_name(name) && !is_setting(value) {
            if is_wordlike(value) {
                self.add(format!("{name}={value}"), format!("{name}=[{name}]"), false);
            } else {
                self.hide(name, value);
            }
        }
    }

    /// Learns the assigned values in a file of secrets, and every word in it that looks like a key.
    fn read(&mut self, file: &str) {
        for line in file.lines().filter(|line| !line.starts_with('#')) {
            if let Some((name, value)) = parse_assignment(line) {
                self.consider(name, value);
                let upper_case = name.to_ascii_uppercase();
                let is_descriptive =
                    DESCRIPTIVE_WORDS.iter().any(|word| upper_case.ends_with(word));
                if is_keylike(value, 12) && !is_descriptive {
                    self.hide(name, value);
                }
            }
            let line = line.replace("\\n", " ");
            for word in line.split(|c: char| c.is_whitespace() || "\"'\\:,".contains(c)) {
                let is_assignment = word.trim_end_matches('=').contains('=');
                if is_keylike(word, KEY_LENGTH) && !is_assignment {
                    self.hide("SECRET", word);
                }
            }
        }
    }

    /// The masked text, and the unmistakable masks in it.
    fn replace(&mut self, text: &str) -> (String, Vec<String>) {
        if self.masks.is_empty() {
            return (text.into(), Vec::new());
        }
        if self.finder.is_none() {
            self.finder = finder_of(self.masks.keys());
        }
        let Some(finder) = &self.finder else {
            return (WITHHELD.into(), Vec::new());
        };
        let mut masked = String::new();
        let mut found = Vec::new();
        finder.replace_all_with(text, &mut masked, |_, secret, masked| {
            let mask = &self.masks[secret];
            masked.push_str(&mask.shown);
            if mask.is_unmistakable {
                found.push(mask.shown.clone());
            }
            true
        });
        (masked, found)
    }

    fn add_clear_text(&mut self, path: &str, lines: &[&str]) {
        for line in lines {
            if is_telling(line.trim()) {
                self.clear_text.insert(line.trim().to_owned(), path.to_owned());
            }
        }
    }

    fn replace_clear_text(&mut self, text: &str) -> String {
        // Only the end of a long output is kept, so it may start in the middle of a line.
        let first_line = text.lines().next().unwrap_or_default().trim();
        let mut printed = BTreeMap::new();
        for (line, path) in &self.clear_text {
            if text.contains(line.as_str()) {
                printed.insert(line.clone(), path.clone());
            }
            if is_telling(first_line) && line.ends_with(first_line) {
                printed.insert(first_line.to_owned(), path.clone());
            }
        }
        if printed.is_empty() {
            return text.to_owned();
        }
        let mut replacements = Vec::new();
        for (line, path) in &printed {
            let path = super::text::one_line(path, 200);
            let (_, masks) = self.replace(line);
            replacements.push(match masks.first() {
                Some(mask) => format!("[a hidden line of {path}, with {mask}]"),
                None => format!("[a hidden line of {path}]"),
            });
        }
        match finder_of(printed.keys()) {
            Some(finder) => finder.replace_all(text, &replacements),
            None => WITHHELD.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::KnownSecrets;

    #[test]
    fn secrets_are_masked_and_ordinary_text_is_not() {
        let mut known = KnownSecrets::default();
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

    #[test]
    fn decrypted_lines_are_masked_only_on_request() {
        let mut known = KnownSecrets::default();
        known.add_clear_text("plan", &["  we buy them in March", "short", "----------"]);
        for (printed, expected) in [
            ("plan:1: we buy them in March!\n", "plan:1: [a hidden line of plan]!\n"),
            ("them in March\nfailed\n", "[a hidden line of plan]\nfailed\n"),
            ("short\n----------\n", "short\n----------\n"),
        ] {
            assert_eq!(known.replace_clear_text(printed), expected);
            assert_eq!(known.replace(printed).0, printed);
        }
    }
}
