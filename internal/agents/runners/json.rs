//! Reading the JSON of agents and endpoints, where any field may be missing.

use serde_json::Value;

/// The string at a JSON pointer, or an empty one.
pub(super) fn text_at<'a>(value: &'a Value, pointer: &str) -> &'a str {
    let found = value.pointer(pointer).and_then(Value::as_str);
    found.unwrap_or_default()
}

/// The sum of the counts at some JSON pointers; a missing one is zero.
pub(super) fn sum_at(value: &Value, pointers: &[&str]) -> u64 {
    let counts = pointers.iter().filter_map(|pointer| value.pointer(pointer)?.as_u64());
    counts.fold(0, u64::saturating_add)
}

/// The elements of an array; none if it is anything else.
pub(super) fn elements(value: &Value) -> &[Value] {
    match value {
        Value::Array(elements) => elements,
        _ => &[],
    }
}
