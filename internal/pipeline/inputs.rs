//! `--input KEY=VALUE`, and putting the values into a pipeline's own strings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::base::limits::{INPUT_BYTES, MIB};
use crate::base::{Error, Result, Stage, secrets, text};

pub type Values = BTreeMap<String, String>;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{\s*inputs\.([\w-]+)\s*\}\}").expect("a valid pattern"));

static ATTEMPT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\{\{\s*inputs?\.[^{}]*\}{0,2}").expect("a valid pattern"));

/// An input as it was typed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Input {
    pub(super) key: String,
    pub(super) value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Value {
    Text(String),
    File(PathBuf),
}

fn is_key(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

impl FromStr for Input {
    type Err = String;
    fn from_str(typed: &str) -> Result<Self, String> {
        let pair = typed.split_once('=');
        let Some((key, value)) = pair.filter(|(key, _)| is_key(key.trim())) else {
            return Err("write KEY=VALUE or KEY=@FILE, such as request=\"a URL shortener\"".into());
        };
        let value = match value.strip_prefix('@') {
            Some(text) if text.starts_with('@') => Value::Text(text.into()),
            Some(path) => Value::File(path.into()),
            None => Value::Text(value.into()),
        };
        let key = key.trim().into();
        Ok(Self { key, value })
    }
}

impl Input {
    /// An input from elsewhere than a person's own command line, where `@FILE` must mean nothing.
    pub fn text(key: String, text: String) -> Result<Self> {
        if is_key(&key) {
            return Ok(Self { key, value: Value::Text(text) });
        }
        let message = format!("`{}` is not the name of an input", text::one_line(&key, 80));
        Err(Error::refused(Stage::Usage, message, "use letters, digits, `-` and `_`"))
    }

    /// The same input in a form that means the same from any directory and on any day: a file by
    /// its whole path, and a pipe by what comes through it.
    pub fn settled(&self) -> Result<Self> {
        let value = match &self.value {
            Value::File(path) if path.exists() && !path.is_file() => Value::Text(self.read()?),
            Value::File(path) => Value::File(std::path::absolute(path).unwrap_or(path.clone())),
            text => text.clone(),
        };
        let key = self.key.clone();
        Ok(Self { key, value })
    }

    /// Its key and its path, if it is a file.
    pub(super) fn file(&self) -> Option<(String, PathBuf)> {
        match &self.value {
            Value::File(path) => Some((self.key.clone(), path.clone())),
            Value::Text(_) => None,
        }
    }

    fn read(&self) -> Result<String> {
        match &self.value {
            Value::Text(text) => Ok(text.clone()),
            Value::File(path) => text::read_file(path, INPUT_BYTES)
                .map(|text| text.replace("\r\n", "\n"))
                .map_err(|cause| Error::io(Stage::Pipeline, "read", path, &cause)),
        }
    }
}

pub fn read(inputs: &[Input]) -> Result<Values> {
    let mut values = Values::new();
    for input in inputs {
        if values.insert(input.key.clone(), secrets::mask(&input.read()?)).is_some() {
            let message = format!("--input {} is given twice", input.key);
            return Err(Error::refused(Stage::Usage, message, "give each key once"));
        }
    }
    Ok(values)
}

/// The keys that `template` names.
pub fn keys(template: &str) -> impl Iterator<Item = &str> {
    let found = PLACEHOLDER.captures_iter(template);
    found.filter_map(|found| Some(found.get(1)?.as_str()))
}

/// The first thing in `template` that was meant for a placeholder and is none.
pub fn misspelt(template: &str) -> Option<&str> {
    let mut attempts = ATTEMPT.find_iter(template).map(|found| found.as_str());
    attempts.find(|attempt| !PLACEHOLDER.is_match(attempt))
}

/// `template` with its inputs put in. It takes one pass, so a value is never itself searched.
pub fn fill(template: &str, values: &Values) -> Result<String, String> {
    let added = keys(template).filter_map(|key| values.get(key));
    if added.map(String::len).sum::<usize>() > INPUT_BYTES {
        let limit = INPUT_BYTES / MIB;
        return Err(format!("the inputs put in here are larger than the limit of {limit} MiB"));
    }
    let value = |found: &regex::Captures| match values.get(&found[1]) {
        Some(value) => value.clone(),
        None => found[0].to_owned(),
    };
    Ok(PLACEHOLDER.replace_all(template, value).into_owned())
}
