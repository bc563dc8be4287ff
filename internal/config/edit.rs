//! `implement config set`: one key changed in a file's text, and all else left as it was.

use serde::Deserialize;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::file::{RepositoryFiles, SettingsFile};
use super::keys::{self, KEYS};
use super::layers::Layers;
use super::listing::Entry;
use super::parse::parse;
use super::settings::Layer;
use crate::base::{Error, Result, Role, Stage, text};

/// A known key with a valid value, for the machine's file or a repository's.
#[derive(Debug)]
pub struct Assignment {
    path: Vec<String>,
    value: Value,
    pub layer: Layer,
}

impl Assignment {
    /// Reads a key and a value as they are typed at a shell.
    pub fn new(key: &str, typed: &str, layer: Layer) -> Result<Self> {
        let mut path = key_path(key.trim())?;
        let mut typed = typed;
        // `ROLE=A,B`, as --reviewers takes it.
        if path == ["review", "reviewers"]
            && let Some((role, classes)) = typed.split_once('=')
            && let Ok(role) = role.parse::<Role>()
        {
            path.push(role.to_string());
            typed = classes;
        }
        if layer != Layer::Machine && keys::is_machine_only(&path) {
            let message = format!("only a machine may set `{}`", keys::dotted(&path));
            let hint = "add --machine to write it to this machine's file";
            return Err(Error::refused(Stage::Config, message, hint));
        }
        let as_text = || plain_value(&path, typed.into());
        let value = match typed.trim().parse::<toml::Value>() {
            Ok(list @ (toml::Value::Array(_) | toml::Value::Table(_))) => plain_value(&path, list),
            // `true` is a switch for one key and a command for another.
            Ok(value) => plain_value(&path, value).or_else(|cause| as_text().or(Err(cause))),
            Err(_) => as_text(),
        };
        let value = value.map_err(|cause| {
            let message = format!("`{}`: {cause}", keys::dotted(&path));
            Error::refused(Stage::Config, message, "correct the value; nothing was written")
        })?;
        Ok(Self { path, value, layer })
    }

    pub fn key(&self) -> String {
        keys::dotted(&self.path)
    }

    /// Whether `entry` is this key, or this key for one role.
    pub fn decides(&self, entry: &Entry) -> bool {
        let rest = entry.key.strip_prefix(&self.key());
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// [`Self::apply`], refused if it would spoil settings that work. Settings that a run already
    /// refuses may be changed freely, or two faults could never be mended one at a time.
    pub fn checked(
        &self,
        source: &str,
        origin: &str,
        repository: &RepositoryFiles,
    ) -> Result<String> {
        let before = Layers::supposing(self.layer, source, repository);
        let roles = match (&before, &self.path[..]) {
            (Ok(layers), _) => layers.stack.roles().value,
            // Without the roles, the others would lose the value that they all had.
            (Err(error), [table, _, _role]) if table == "review" => return Err(error.clone()),
            (Err(_), _) => Vec::new(),
        };
        let edited = self.apply(source, origin, &roles)?;
        if before.is_ok_and(|layers| layers.resolve().is_ok()) {
            let after = Layers::supposing(self.layer, &edited, repository);
            after.and_then(|layers| layers.resolve()).map_err(|error| Error {
                message: format!(
                    "nothing was written, because a run would be refused: {}",
                    error.message
                ),
                ..error
            })?;
        }
        Ok(edited)
    }

    /// `source` with the key set, checked as a whole. Messages call the file `origin`.
    ///
    /// When one role gets a value of its own, the rest of `roles` keep the one they all had.
    pub fn apply(&self, source: &str, origin: &str, roles: &[Role]) -> Result<String> {
        let mut document: DocumentMut = source.parse().or_else(|error: toml_edit::TomlError| {
            // Reading it as settings gives the same complaint with its line.
            parse(source, origin, self.layer)?;
            let message = format!("{origin}: {}", error.message());
            Err(Error::refused(Stage::Config, message, "correct the file"))
        })?;
        // Comments at the end of the file belong to its last table, not to one added after it.
        let comments = document.trailing().as_str().unwrap_or_default().to_owned();
        let before = document.to_string();
        set(document.as_table_mut(), &self.path, &self.value, roles);
        let mut edited = document.to_string();
        if let Some(added) = (before.strip_suffix(&comments))
            .and_then(|body| edited.strip_prefix(body)?.strip_suffix(&comments))
            .filter(|added| !comments.trim().is_empty() && added.trim_start().starts_with('['))
        {
            edited = format!("{}\n\n{}", before.trim_end(), added.trim_start());
        }
        // toml_edit writes line feeds.
        if source.contains("\r\n") {
            edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
        }

        parse(&edited, origin, self.layer)?;
        Ok(edited)
    }
}

impl std::fmt::Display for Assignment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} = {}", self.key(), self.value)
    }
}

/// The last part of a key may hold dots, as a model's name does.
fn key_path(typed: &str) -> Result<Vec<String>> {
    let split = |parts: usize| -> Vec<String> {
        let names = typed.splitn(parts, '.').enumerate();
        let names = names.map(|(depth, name)| (depth, name.trim().trim_matches(['"', '\''])));
        // Only the name of a model or a header lies this deep, and it keeps its case.
        let fold = |(depth, name): (usize, &str)| match depth {
            3 => name.to_owned(),
            _ => name.to_lowercase(),
        };
        names.map(fold).collect()
    };
    let mut readings = KEYS.iter().map(|key| split(key.split('.').count()));
    readings.find(|path| keys::position(path).is_some()).ok_or_else(|| {
        let path = split(usize::MAX);
        let below: Vec<&str> =
            KEYS.iter().copied().filter(|key| keys::leads_to(&path, key)).collect();
        let hint = match below.as_slice() {
            [] => keys::suggestion(&path),
            keys => format!("use one of: {}", keys.join(", ")),
        };
        let message = format!("unknown key `{}`", text::one_line(typed, 100));
        Error::refused(Stage::Config, message, hint)
    })
}

/// Reads `value` as the key's own type would in a file, and gives back its plain spelling.
fn plain_value(path: &[String], value: toml::Value) -> Result<Value, String> {
    let nest = |inner, name: &String| toml::Table::from_iter([(name.clone(), inner)]).into();
    let file = SettingsFile::deserialize(path.iter().rfold(value, nest));
    let table = toml::Value::Table(file.map_err(|e| e.message().to_owned())?.to_table());
    let plain = path.iter().try_fold(&table, |table, name| table.get(name));
    let plain = plain.and_then(|value| value.to_string().parse().ok());
    plain.ok_or_else(|| "it cannot be written as a setting".to_owned())
}

fn set(table: &mut dyn TableLike, path: &[String], value: &Value, roles: &[Role]) {
    let Some((name, rest)) = path.split_first() else {
        return;
    };
    let name = spelling(table, name).to_owned();
    // A value that replaces a `[header]` cannot keep the header's spacing.
    if rest.is_empty() && table.get(&name).is_some_and(Item::is_table) {
        table.remove(&name);
    }
    if !table.contains_key(&name) {
        let mut inner = Table::new();
        inner.set_implicit(true);
        let fresh = if rest.is_empty() { Item::Value(value.clone()) } else { Item::Table(inner) };
        table.insert(&name, fresh);
    }
    let Some(item) = table.get_mut(&name) else {
        return;
    };
    if rest.is_empty() {
        return replace(item, value.clone());
    }
    if let Some(for_all) = item.as_value().filter(|value| !value.is_inline_table()) {
        let for_all = for_all.clone().decorated(" ", "");
        let each = roles.iter().map(|role| (role.as_str(), for_all.clone()));
        let mut each: InlineTable = each.collect();
        set(&mut each, rest, value, roles);
        each.fmt();
        replace(item, each.into());
    } else if let Some(inner) = item.as_table_like_mut() {
        set(inner, rest, value, roles);
    }
}

/// A name that the file spells in another case is the same name.
fn spelling<'a>(table: &'a dyn TableLike, name: &'a str) -> &'a str {
    let mut keys = table.iter().map(|(key, _)| key);
    let same = keys.find(|key| key.to_lowercase() == name.to_lowercase());
    same.unwrap_or(name)
}

/// Keeps the comment that follows the old value.
fn replace(item: &mut Item, mut value: Value) {
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = Item::Value(value);
}
