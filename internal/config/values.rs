//! Values as people type them. Each type reads several spellings and writes one.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use toml::Value;

use crate::base::{Class, Role, text};

/// Gives a type that is `TryFrom<Value>` its `Deserialize`, and the schema of what it accepts.
macro_rules! setting {
    ([$($generics:tt)*] $name:ty, |$generator:pat_param| $schema:tt) => {
        impl<'de, $($generics)*> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                Self::try_from(Value::deserialize(source)?).map_err(D::Error::custom)
            }
        }

        impl<$($generics)*> JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

fn expected(what: &str, found: &Value) -> String {
    format!("expected {what}, found {}", text::one_line(&found.to_string(), 60))
}

fn is_word(value: &Value, word: &str) -> bool {
    value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case(word))
}

/// The entries of a list of strings, or those that `split` finds in a single string.
fn strings(value: &Value, split: fn(&str) -> Vec<&str>) -> Result<Vec<&str>, String> {
    let entries = match value {
        Value::String(text) => Some(split(text)),
        Value::Array(entries) => entries.iter().map(Value::as_str).collect(),
        _ => None,
    };
    entries.ok_or_else(|| expected("a string or a list of strings", value))
}

/// One string, read without the spaces around it.
#[derive(Clone, Debug, Serialize)]
pub struct Loose<T>(pub T);

impl<T: FromStr<Err: Display>> TryFrom<Value> for Loose<T> {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        let read = |text: &str| text.trim().parse().map_err(|cause| format!("{cause}"));
        let wrong_type = || expected("one string, in quotes", &value);
        match &value {
            Value::String(text) if text.trim().is_empty() => Err("it is empty".into()),
            Value::String(text) => read(text).map(Self),
            // The type's own complaint says more: `timeout = 15` lacks a unit, not just quotes.
            Value::Integer(_) | Value::Float(_) => {
                Err(read(&value.to_string()).err().unwrap_or_else(wrong_type))
            }
            _ => Err(wrong_type()),
        }
    }
}
setting!([T: FromStr<Err: Display>] Loose<T>, |_| { "type": "string" });

/// A list, or one string with commas between its entries.
#[derive(Clone, Debug, Serialize)]
pub struct List<T>(pub Vec<T>);

impl<T: FromStr<Err: Display>> TryFrom<Value> for List<T> {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        let entries = strings(&value, split_at_commas)?.into_iter().map(str::trim);
        let entries = entries.filter(|entry| !entry.is_empty());
        let read = entries.map(|entry| entry.parse().map_err(|cause| format!("{cause}")));
        read.collect::<Result<_, _>>().map(Self)
    }
}
setting!([T: FromStr<Err: Display>] List<T>, |_| {
    "type": ["array", "string"], "items": { "type": "string" }
});

/// A comma inside braces belongs to a glob such as `*.{js,css}`.
pub fn split_at_commas(text: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let separates = |c| {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    };
    text.split(separates).collect()
}

/// Shell commands. A single string is one command, whatever commas it holds.
#[derive(Clone, Debug, Serialize)]
pub struct Commands(pub Vec<String>);

impl TryFrom<Value> for Commands {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        let commands = strings(&value, |one| vec![one])?.into_iter().map(str::trim);
        let commands = commands.filter(|command| !command.is_empty());
        Ok(Self(commands.map(|c| c.replace("\r\n", "\n")).collect()))
    }
}
setting!([] Commands, |_| { "type": ["array", "string"], "items": { "type": "string" } });

/// A program and its arguments. A single string is split as a shell would, but no shell runs it.
#[derive(Clone, Debug, Serialize)]
pub struct CommandLine(pub Vec<String>);

impl TryFrom<Value> for CommandLine {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        let words = match value.as_str() {
            Some(line) => split_command(line)?,
            None => (strings(&value, |one| vec![one])?.into_iter().map(Into::into)).collect(),
        };
        match words.first() {
            Some(program) if !program.trim().is_empty() => Ok(Self(words)),
            _ => Err("it names no program".into()),
        }
    }
}
setting!([] CommandLine, |_| {
    "type": ["array", "string"], "items": { "type": "string" }, "minItems": 1
});

fn split_command(line: &str) -> Result<Vec<String>, String> {
    let words = shlex::split(line).ok_or("a quote in it is not closed")?;
    let operators = ["|", "||", "&&", ";", "<", ">", ">>", "2>&1"];
    match words.iter().find(|word| operators.contains(&word.as_str())) {
        Some(word) => Err(format!(
            r#"no shell runs it, so `{word}` would be an argument: write ["sh", "-c", "…"]"#
        )),
        None => Ok(words),
    }
}

/// A whole number in a range, both ends included.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Between<const LEAST: u32, const MOST: u32>(pub u32);

impl<const LEAST: u32, const MOST: u32> TryFrom<Value> for Between<LEAST, MOST> {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        let number = value.as_integer().and_then(|n| u32::try_from(n).ok());
        let number = number.filter(|n| (LEAST..=MOST).contains(n)).map(Self);
        number.ok_or_else(|| expected(&format!("a whole number from {LEAST} to {MOST}"), &value))
    }
}
setting!([const LEAST: u32, const MOST: u32] Between<LEAST, MOST>, |_| {
    "type": "integer", "minimum": LEAST, "maximum": MOST
});

/// Defines an optional value whose absence is spelt as a word, since TOML has no null.
macro_rules! or_word {
    ($(#[$doc:meta])* $name:ident($inner:ty), $word:literal, $read:expr, $schema:tt) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name(pub Option<$inner>);

        impl TryFrom<Value> for $name {
            type Error = String;
            fn try_from(value: Value) -> Result<Self, String> {
                if is_word(&value, $word) {
                    return Ok(Self(None));
                }
                $read(value).map(|inner| Self(Some(inner)))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, sink: S) -> Result<S::Ok, S::Error> {
                match &self.0 {
                    Some(inner) => inner.serialize(sink),
                    None => sink.serialize_str($word),
                }
            }
        }

        setting!([] $name, |_| { "anyOf": [$schema, { "const": $word }] });
    };
}

or_word!(
    /// The class of a seat that may stay empty.
    ClassOrNone(Class), "none", class, { "type": "string" }
);
or_word!(
    /// US dollars.
    Budget(f64), "none", dollars, { "type": "number", "exclusiveMinimum": 0 }
);
or_word!(
    /// How many reviewers must approve. Zero is read, so that the review set can refuse it.
    Approvals(u32), "all", approvals, { "type": "integer", "minimum": 1 }
);

fn class(value: Value) -> Result<Class, String> {
    Loose::try_from(value).map(|Loose(class)| class)
}

fn dollars(value: Value) -> Result<f64, String> {
    let amount = value.as_float().or(value.as_integer().map(|n| n as f64));
    let amount = amount.filter(|amount| amount.is_finite() && *amount > 0.0);
    amount.ok_or_else(|| expected(r#"a number of dollars above 0, or "none""#, &value))
}

fn approvals(value: Value) -> Result<u32, String> {
    let number = value.as_integer().and_then(|n| u32::try_from(n).ok());
    number.ok_or_else(|| expected(r#"a number of approvals, or "all""#, &value))
}

/// The name of an environment variable.
#[derive(Clone, Debug, Serialize)]
pub struct VariableName(pub String);

impl TryFrom<Value> for VariableName {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        value.as_str().unwrap_or_default().parse()
    }
}

impl FromStr for VariableName {
    type Err = String;
    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.trim();
        let name = name.strip_prefix('$').unwrap_or(name);
        let is_random = |word: &str| {
            word.len() >= 20 && word.contains(char::is_numeric) && word.contains(char::is_lowercase)
        };
        if name.starts_with(|c: char| !c.is_ascii_digit())
            && !name.split('_').any(is_random)
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            return Ok(Self(name.into()));
        }
        // The likeliest mistake is to paste the key here, so the value is never repeated.
        Err("expected the name of a variable, such as MY_API_KEY, never the key itself".into())
    }
}
setting!([] VariableName, |_| { "type": "string" });

/// One value for every role, or a table that leaves the roles it omits to lower layers.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum ByRole<T> {
    All(T),
    Each(BTreeMap<Role, T>),
}

impl<T> ByRole<T> {
    pub fn of(&self, role: &Role) -> Option<&T> {
        match self {
            Self::All(value) => Some(value),
            Self::Each(values) => values.get(role),
        }
    }

    /// The roles that it mentions by name.
    pub fn roles(&self) -> Vec<&Role> {
        match self {
            Self::All(_) => Vec::new(),
            Self::Each(values) => values.keys().collect(),
        }
    }
}

impl<T: DeserializeOwned> TryFrom<Value> for ByRole<T> {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        let read = |value: Value| T::deserialize(value).map_err(|e| e.message().to_owned());
        let Value::Table(table) = value else {
            return read(value).map(Self::All);
        };
        let entries = table.into_iter().map(|(role, value)| {
            let value = read(value).map_err(|cause| format!("for `{role}`, {cause}"))?;
            Ok((role.parse()?, value))
        });
        entries.collect::<Result<_, _>>().map(Self::Each)
    }
}
setting!([T: DeserializeOwned + JsonSchema] ByRole<T>, |generator| {
    "anyOf": [
        generator.subschema_for::<T>(),
        { "type": "object", "additionalProperties": generator.subschema_for::<T>() }
    ]
});
