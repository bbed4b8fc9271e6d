//! JSON arrays, as documents hold them, into PostgreSQL's array columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use serde_json::value::RawValue;

/// PostgreSQL's own limit.
const MAX_DIMENSIONS: usize = 6;

/// Respells each text that is a JSON array as an array literal. Any other is left for the server to judge.
pub(super) fn literals(array: ArrayRef) -> ArrayRef {
    let Some(texts) = array.as_string_opt::<i32>() else { return array };
    let respell = |text: &str| literal(text, MAX_DIMENSIONS).unwrap_or_else(|| text.to_owned());
    Arc::new(texts.iter().map(|text| text.map(respell)).collect::<StringArray>())
}

fn literal(json: &str, dimensions: usize) -> Option<String> {
    let element = |json: &RawValue| match json.get() {
        "null" => Some("NULL".to_owned()),
        nested if nested.starts_with('[') => literal(nested, dimensions.checked_sub(1)?),
        other => Some(quote_element(&serde_json::from_str::<String>(other).unwrap_or_else(|_| other.to_owned()))),
    };
    let elements: Vec<&RawValue> = serde_json::from_str(json).ok()?;
    Some(format!("{{{}}}", elements.into_iter().map(element).collect::<Option<Vec<_>>>()?.join(",")))
}

/// Text as one element of an array literal.
pub(crate) fn quote_element(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}
