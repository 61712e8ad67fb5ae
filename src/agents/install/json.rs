//! Edits JSON settings without disturbing their comments, order or layout.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

/// Lets `edit` change the top-level object. The text is replaced only if its meaning changed.
pub(super) fn edit<T>(text: &mut String, edit: impl FnOnce(&CstObject) -> Result<T, String>) -> Result<T, String> {
    // Comments and trailing commas are common in settings; the parser's other liberties would hide mistakes.
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let source = if text.trim().is_empty() { "{}\n" } else { text.as_str() };
    let root = CstRootNode::parse(source, &options).map_err(|error| error.to_string())?;
    let settings = root.object_value_or_create().ok_or("it does not hold a JSON object")?;
    let before = settings.to_serde_value();
    let outcome = edit(&settings)?;
    if settings.to_serde_value() != before {
        *text = if is_blank(&root) { "{}\n".to_owned() } else { root.to_string() };
    }
    Ok(outcome)
}

pub(super) fn object_in(parent: &CstObject, key: &str) -> Result<CstObject, String> {
    parent.object_value_or_create(key).ok_or_else(|| format!("`{key}` is not an object"))
}

pub(super) fn value_in(object: &CstObject, key: &str) -> Value {
    object.get(key).and_then(|property| property.value()).as_ref().and_then(CstNode::to_serde_value).unwrap_or_default()
}

/// Removes `key` if its object or list holds nothing, not even a comment.
pub(super) fn prune(parent: &CstObject, key: &str) {
    if let Some(property) = parent.get(key).filter(|property| property.value().as_ref().is_some_and(is_blank)) {
        property.remove();
    }
}

fn is_blank(node: &impl ToString) -> bool {
    matches!(node.to_string().split_whitespace().collect::<String>().as_str(), "{}" | "[]")
}

pub(super) fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(map) => CstInputValue::Object(map.into_iter().map(|(key, value)| (key, input(value))).collect()),
    }
}
