//! `--input KEY=VALUE`, and putting the values into a pipeline's own strings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::base::limits::{INPUT_BYTES, MIB};
use crate::base::{Error, Result, Stage, secrets, text};

/// The text of each input, by its key.
pub type InputValues = BTreeMap<String, String>;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{\s*inputs\.([\w-]+)\s*\}\}").expect("a valid pattern"));

/// Anything that looks meant as a placeholder.
static ATTEMPTED_PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\{\{\s*inputs?\.[^{}]*\}{0,2}").expect("a valid pattern"));

/// An input as it was typed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Input {
    pub(super) key: String,
    pub(super) value: TypedValue,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum TypedValue {
    Text(String),
    File(PathBuf),
}

fn is_key(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

impl FromStr for Input {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let Some((key, value)) = typed.split_once('=').filter(|(key, _)| is_key(key.trim())) else {
            return Err("write KEY=VALUE or KEY=@FILE, such as request=\"a URL shortener\"".into());
        };
        let value = match value.strip_prefix('@') {
            // `@@` stands for a text that starts with `@`.
            Some(text) if text.starts_with('@') => TypedValue::Text(text.into()),
            Some(path) => TypedValue::File(path.into()),
            None => TypedValue::Text(value.into()),
        };
        Ok(Self { key: key.trim().into(), value })
    }
}

impl Input {
    /// An input from elsewhere than a person's own command line, where `@FILE` must mean nothing.
    pub fn text(key: String, text: String) -> Result<Self> {
        if !is_key(&key) {
            let message = format!("`{}` is not the name of an input", text::one_line(&key, 80));
            return Err(Error::refused(Stage::Usage, message, "use letters, digits, `-` and `_`"));
        }
        Ok(Self { key, value: TypedValue::Text(text) })
    }

    /// The same input in a form that means the same from any directory and on any day: a file by
    /// its absolute path, and a pipe by what comes through it.
    pub fn settled(&self) -> Result<Self> {
        let value = match &self.value {
            TypedValue::Text(text) => TypedValue::Text(text.clone()),
            TypedValue::File(path) if path.exists() && !path.is_file() => {
                TypedValue::Text(read_file(path)?)
            }
            TypedValue::File(path) => {
                TypedValue::File(std::path::absolute(path).unwrap_or(path.clone()))
            }
        };
        Ok(Self { key: self.key.clone(), value })
    }
}

fn read_file(path: &Path) -> Result<String> {
    let text = text::read_file(path, INPUT_BYTES)
        .map_err(|cause| Error::io(Stage::Pipeline, "read", path, &cause))?;
    Ok(text.replace("\r\n", "\n"))
}

/// The value that `KEY=@path` has now, with its secrets masked.
pub fn file_value(path: &Path) -> Result<String> {
    Ok(secrets::mask(&read_file(path)?))
}

/// Reads the inputs, and masks their secrets.
pub fn read(inputs: &[Input]) -> Result<InputValues> {
    let mut values = InputValues::new();
    for input in inputs {
        let value = match &input.value {
            TypedValue::Text(text) => secrets::mask(text),
            TypedValue::File(path) => file_value(path)?,
        };
        if values.insert(input.key.clone(), value).is_some() {
            let message = format!("--input {} is given twice", input.key);
            return Err(Error::refused(Stage::Usage, message, "give each key once"));
        }
    }
    Ok(values)
}

/// The path of each input that is a file, by its key.
pub fn files(inputs: &[Input]) -> BTreeMap<String, PathBuf> {
    let mut files = BTreeMap::new();
    for input in inputs {
        if let TypedValue::File(path) = &input.value {
            files.insert(input.key.clone(), path.clone());
        }
    }
    files
}

/// The keys that `template` names.
pub fn keys(template: &str) -> impl Iterator<Item = &str> {
    PLACEHOLDER.captures_iter(template).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// The first thing in `template` that was meant for a placeholder and is none.
pub fn misspelt_placeholder(template: &str) -> Option<&str> {
    let mut attempts = ATTEMPTED_PLACEHOLDER.find_iter(template).map(|found| found.as_str());
    attempts.find(|attempt| !PLACEHOLDER.is_match(attempt))
}

/// `template` with its inputs put in. It takes one pass, so a value is never itself searched.
pub fn substitute(template: &str, values: &InputValues) -> Result<String, String> {
    let added: usize = keys(template).filter_map(|key| values.get(key)).map(String::len).sum();
    if added > INPUT_BYTES {
        let limit = INPUT_BYTES / MIB;
        return Err(format!("the inputs put in here are larger than the limit of {limit} MiB"));
    }
    let filled = PLACEHOLDER.replace_all(template, |found: &regex::Captures| {
        values.get(&found[1]).map_or(&found[0], String::as_str).to_owned()
    });
    Ok(filled.into_owned())
}
