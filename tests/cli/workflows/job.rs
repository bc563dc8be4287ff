//! Runs the shell steps of a job as GitHub's and Gitea's runners do, with their conditions and variables.

use std::iter::Peekable;
use std::process::Command;
use std::vec::IntoIter;

use regex::Regex;
use serde_json::{Value, json};

use crate::harness::Ran;

/// Runs `steps` until one fails, and says whether none did. `context` is what expressions can name, and `shell`
/// makes the command for a script. Steps that use another action are passed over.
pub fn run(steps: &Value, context: &Value, shell: impl Fn(&str) -> Command) -> bool {
    for step in steps.as_array().unwrap() {
        if !is_due(step, context) {
            continue;
        }
        let Some(script) = step["run"].as_str() else { continue };
        let ran = Ran::of(shell(script).envs(variables(&step["env"], context)));
        eprintln!("{}: {ran:?}", step["name"]);
        if ran.exit != Some(0) {
            return false;
        }
    }
    true
}

/// Whether the condition of a job or a step holds.
pub fn is_due(job: &Value, context: &Value) -> bool {
    job["if"].as_str().is_none_or(|condition| is_true(&evaluate(condition, context)))
}

pub fn variables(table: &Value, context: &Value) -> Vec<(String, String)> {
    let entries = table.as_object().into_iter().flatten();
    entries.map(|(name, value)| (name.clone(), expand(value.as_str().unwrap(), context))).collect()
}

/// `text` with each `${{ … }}` replaced by its value.
pub fn expand(text: &str, context: &Value) -> String {
    let expression = Regex::new(r"\$\{\{(.*?)\}\}").unwrap();
    let value_of = |found: &regex::Captures| match evaluate(&found[1], context) {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    };
    expression.replace_all(text, value_of).into_owned()
}

fn is_true(value: &Value) -> bool {
    !value.is_null() && *value != false && *value != ""
}

type Tokens<'a> = Peekable<IntoIter<&'a str>>;

fn evaluate(expression: &str, context: &Value) -> Value {
    let token = Regex::new(r"'[^']*'|[\w.-]+|&&|\|\||[=!]=|\S").unwrap();
    let tokens: Vec<&str> = token.find_iter(expression).map(|found| found.as_str()).collect();
    let mut tokens = tokens.into_iter().peekable();
    let value = operation(&mut tokens, context, 0);
    assert_eq!(tokens.next(), None, "in {expression}");
    value
}

/// The binary operators, from the loosest to the tightest.
const LEVELS: [&[&str]; 3] = [&["||"], &["&&"], &["==", "!="]];

fn operation(tokens: &mut Tokens, context: &Value, level: usize) -> Value {
    let Some(operators) = LEVELS.get(level) else {
        return operand(tokens, context);
    };
    let mut left = operation(tokens, context, level + 1);
    while let Some(operator) = tokens.next_if(|token| operators.contains(token)) {
        let right = operation(tokens, context, level + 1);
        left = match (operator, is_true(&left)) {
            ("||", true) | ("&&", false) => left,
            ("||" | "&&", _) => right,
            ("==", _) => json!(left == right),
            _ => json!(left != right),
        };
    }
    left
}

fn operand(tokens: &mut Tokens, context: &Value) -> Value {
    match tokens.next().unwrap() {
        "!" => json!(!is_true(&operand(tokens, context))),
        "(" => {
            let inner = operation(tokens, context, 0);
            assert_eq!(tokens.next(), Some(")"));
            inner
        }
        "startsWith" => {
            let mut argument = |before| {
                assert_eq!(tokens.next(), Some(before));
                operation(tokens, context, 0).as_str().unwrap_or_default().to_owned()
            };
            let starts = argument("(").starts_with(&argument(","));
            assert_eq!(tokens.next(), Some(")"));
            json!(starts)
        }
        "null" => Value::Null,
        text if text.starts_with('\'') => json!(text.trim_matches('\'')),
        path => path.split('.').fold(context, |value, key| &value[key]).clone(),
    }
}
