//! Reading one settings file, with the file and line in every complaint.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::Deserialize;
use toml::de::{DeTable, DeValue, Deserializer};

use super::file::SettingsFile;
use super::keys;
use super::settings::Layer;
use crate::base::{Error, Result, Stage, limits, text};

pub(super) struct Parsed {
    pub file: SettingsFile,
    /// The machine-only keys and tables that a repository's file holds.
    pub skipped: Vec<String>,
}

/// Reads `source`, which messages call `origin`.
///
/// Messages quote no line of the file, because a line may hold a key pasted in the wrong place.
pub(super) fn parse(source: &str, origin: &str, layer: Layer) -> Result<Parsed> {
    check_size(source, origin)?;
    let mut reader = Reader { source, origin, layer, skipped: Vec::new(), spans: Vec::new() };
    let mut root = DeTable::parse(source).map_err(|error| reader.broken(&error))?;
    reader.check_keys(root.get_mut(), &[])?;
    let mut file = SettingsFile::deserialize(Deserializer::from(root))
        .map_err(|error| reader.bad_value(&error))?;
    file.providers = (file.providers.into_iter())
        .map(|(name, provider)| (name.trim().to_lowercase(), provider))
        .collect();
    Ok(Parsed { file, skipped: reader.skipped })
}

pub(super) fn check_size(source: &str, origin: &str) -> Result<()> {
    if source.len() <= limits::SETTINGS_BYTES {
        return Ok(());
    }
    let limit = limits::SETTINGS_BYTES / limits::MIB;
    let message = format!("{origin} is larger than the limit of {limit} MiB");
    Err(Error::refused(Stage::Config, message, "shorten the file"))
}

struct Reader<'a> {
    source: &'a str,
    origin: &'a str,
    layer: Layer,
    skipped: Vec<String>,
    /// Where each key's value is, a table before its keys.
    spans: Vec<(Vec<String>, Range<usize>)>,
}

impl Reader<'_> {
    /// Refuses unknown keys, and takes out those that this layer may not set.
    fn check_keys(&mut self, table: &mut DeTable, at: &[String]) -> Result<()> {
        let mut seen = BTreeSet::new();
        for (name, mut value) in std::mem::take(table) {
            let path = [at, &[name.get_ref().to_string()]].concat();
            if self.layer == Layer::Repository && keys::is_machine_only(&path) {
                self.skip(&path, value.get_ref());
                continue;
            }
            if !keys::is_known(&path) {
                let message = format!("unknown key `{}`", keys::dotted(&path));
                return Err(self.refusal(Some(name.span()), &message, keys::suggestion(&path)));
            }
            if !seen.insert(name.get_ref().trim().to_lowercase()) {
                let message = format!("`{}` is set twice", keys::dotted(&path));
                let hint = "names are read without regard to case: keep one of the two";
                return Err(self.refusal(Some(name.span()), &message, hint));
            }
            self.spans.push((path.clone(), value.span()));
            match value.get_mut() {
                DeValue::Table(inner) if keys::holds_keys(&path) => {
                    self.check_keys(inner, &path)?
                }
                DeValue::Table(_) if path == ["review", "paths"] => {
                    let hint = "start each rule with `[[review.paths]]`, in double brackets";
                    return Err(self.refusal(
                        Some(name.span()),
                        "`review.paths` is a list of rules",
                        hint,
                    ));
                }
                DeValue::Table(_) => {}
                _ if keys::position(&path).is_some() => {}
                _ => {
                    let key = keys::dotted(&path);
                    let message = format!("`{key}` is a table of keys, not a value or a list");
                    let hint = format!("write `[{key}]` on a line, and its keys below that");
                    return Err(self.refusal(Some(name.span()), &message, hint));
                }
            }
            table.insert(name, value);
        }
        Ok(())
    }

    /// Names what is skipped one level down, as `models.classes` or `providers.mine`.
    fn skip(&mut self, path: &[String], value: &DeValue) {
        match (path, value) {
            ([table], DeValue::Table(inner)) => self.skipped.extend(
                (inner.keys()).map(|key| keys::dotted(&[table.clone(), key.get_ref().to_string()])),
            ),
            _ => self.skipped.push(keys::dotted(path)),
        }
    }

    fn broken(&self, error: &toml::de::Error) -> Error {
        let message = format!("not valid TOML: {}", error.message());
        let at = error.span().unwrap_or_default().start;
        let before = self.source.bytes().take(at).filter(|&byte| byte == b'\n');
        let line = self.source.lines().nth(before.count()).unwrap_or_default();
        let hint = if line.contains('\r') {
            "save the file with LF or CRLF line endings"
        } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
            "that line has a space that is not a plain one, as pasting can leave: type it again"
        } else if line.trim_start().starts_with("```") {
            "delete the Markdown fence around the settings"
        } else {
            r#"correct that line; text goes in straight quotes, as in fixer = "middle""#
        };
        self.refusal(error.span(), &message, hint)
    }

    fn bad_value(&self, error: &toml::de::Error) -> Error {
        let start = error.span().unwrap_or_default().start;
        let message = match self.spans.iter().rfind(|(_, span)| span.contains(&start)) {
            Some((path, _)) => format!("`{}`: {}", keys::dotted(path), error.message()),
            None => error.message().to_owned(),
        };
        let hint = "correct the value, or delete the line to use the default";
        self.refusal(error.span(), &message, hint)
    }

    fn refusal(&self, at: Option<Range<usize>>, cause: &str, hint: impl Into<String>) -> Error {
        let line = at.map_or_else(String::new, |span| {
            let before = self.source.bytes().take(span.start);
            format!(":{}", before.filter(|&byte| byte == b'\n').count() + 1)
        });
        let message = format!("{}{line}: {}", self.origin, text::one_line(cause, 300));
        Error::refused(Stage::Config, message, hint)
    }
}
