//! Making a projection deliver the sort keys, which the position is made of.

use bson::{Bson, Document};
use sprag_core::{Error, Result};

use super::order::Order;

/// A projection that also sends the keys of `order`, and the top-level fields to drop again.
pub(super) fn keeping(given: Document, order: &Order) -> Result<(Document, Vec<String>)> {
    let mut projection = Document::new();
    flatten("", given, &mut projection);
    let excludes = projection.iter().any(|(path, value)| path != "_id" && flag(value) == Some(false));
    let includes = !excludes && projection.values().any(|value| flag(value) != Some(false) && !is_neutral(value));
    if excludes && projection.get("_id").and_then(flag) == Some(true) {
        // Left alone by the changes below, it would exclude everything else.
        projection.remove("_id");
    }
    let mut hidden = Vec::new();
    for path in order.paths() {
        let root = path.split('.').next().unwrap_or(path);
        let overlapping = projection.iter().find(|(other, _)| is_within(path, other) || is_within(other, path));
        let is_root_named = projection.keys().any(|other| is_within(other, root));
        match overlapping.map(|(other, value)| (other.as_str(), flag(value))) {
            Some((other, Some(true))) if is_within(path, other) => continue,
            Some((other, Some(false))) if other == root => drop(projection.remove(root)),
            None if !includes || (root == "_id" && !is_root_named) => continue,
            None if !is_root_named => drop(projection.insert(root, 1)),
            _ => {
                return Err(Error::bad_job(format!("the projection changes or cuts `{path}`, which a resume needs"))
                    .with_cure(format!("keep `{path}` as it is, or leave all of `{root}` out")));
            }
        }
        hidden.push(root.to_owned());
    }
    Ok((projection, hidden))
}

/// Turns `{a: {b: 1}}` into `{"a.b": 1}`.
fn flatten(prefix: &str, nested: Document, flat: &mut Document) {
    for (name, value) in nested {
        match value {
            Bson::Document(inner) if inner.keys().next().is_some_and(|key| !key.starts_with('$')) => {
                flatten(&format!("{prefix}{name}."), inner, flat);
            }
            value => drop(flat.insert(format!("{prefix}{name}"), value)),
        }
    }
}

/// Whether the value includes or excludes its field; `None` if it computes it.
fn flag(value: &Bson) -> Option<bool> {
    match value {
        Bson::Boolean(flag) => Some(*flag),
        Bson::Int32(number) => Some(*number != 0),
        Bson::Int64(number) => Some(*number != 0),
        Bson::Double(number) => Some(*number != 0.0),
        _ => None,
    }
}

/// Whether the value says nothing about the other fields.
fn is_neutral(value: &Bson) -> bool {
    let is_count = |operand: &Bson| flag(operand.as_array().and_then(|both| both.first()).unwrap_or(operand)).is_some();
    value
        .as_document()
        .is_some_and(|operator| operator.contains_key("$meta") || operator.get("$slice").is_some_and(is_count))
}

fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
