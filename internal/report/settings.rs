//! The settings as text for a terminal.

use toml::Value;

use super::page::{Page, Tone};
use crate::config::{Entry, Layer};

/// A row for each setting, then one for what was cut from it and for each value that it shadows.
pub fn settings_text(page: &mut Page, entries: &[Entry]) {
    let mut rows = Vec::new();
    for entry in entries {
        let layer = entry.setting.layer;
        let tone = if layer == Layer::Bundled { Tone::Plain } else { Tone::Strong };
        let row = |tone, cells: [String; 3]| cells.map(|cell| (tone, cell)).to_vec();
        let value = shown(entry, &entry.setting.value);
        rows.push(row(tone, [entry.key.clone(), layer.to_string(), value]));
        if !entry.clamped.is_empty() {
            let cut = shown(entry, &entry.clamped.clone().into());
            rows.push(row(Tone::Warning, ["  cut by max_reviewers".into(), String::new(), cut]));
        }
        for lower in &entry.shadows {
            let value = shown(entry, &lower.value);
            rows.push(row(Tone::Dim, ["  shadows".into(), lower.layer.to_string(), value]));
        }
    }
    page.table(0, &rows);
}

/// Classes with their models beside them, and any other value as a file would have it.
fn shown(entry: &Entry, value: &Value) -> String {
    let Some(models) = &entry.models else {
        return value.to_string();
    };
    let label = |name: &str| match models.iter().find(|(class, _)| class.as_str() == name) {
        Some((_, model)) => format!("{name} ({model})"),
        None if name == "none" => name.to_owned(),
        None => format!("{name} (no such class)"),
    };
    let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let labels: Vec<_> = names.iter().filter_map(Value::as_str).map(label).collect();
    labels.join(", ")
}
