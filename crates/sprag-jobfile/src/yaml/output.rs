//! One of a step's outputs.

use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::settings::{Content, Node};
use sprag_core::{Registry, Result, Routed, Writer};
use sprag_expr::{Filter, Select, Totals};

use super::schema::TransformChoice;

const OWN_KEYS: [&str; 4] = ["when", "transform", "totals", "select"];

/// A writer by its name, and beside it any of these keys, which apply in this order.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Output")]
pub(super) struct OutputSettings {
    /// Only the rows that meet this condition go here. A record that no output takes counts as filtered.
    when: Option<Filter>,
    /// Transforms for this output alone.
    #[serde(default)]
    #[schemars(with = "Vec<TransformChoice>")]
    transform: Vec<Node>,
    /// Totals over exactly the rows that are written here.
    totals: Option<Totals>,
    /// This output's own columns.
    select: Option<Select>,
}

pub(super) fn build(node: &Node, registry: &Registry) -> Result<Box<dyn Writer>> {
    let Content::Map(entries) = &node.content else { return registry.writers.build(node) };
    let (own, others): (Vec<_>, Vec<_>) =
        entries.iter().cloned().partition(|(key, _)| key.text().is_ok_and(|key| OWN_KEYS.contains(&&*key)));
    let part = |entries| Node { content: Content::Map(entries), place: node.place.clone() };
    let writer = registry.writers.build(&part(others))?;
    if own.is_empty() {
        return Ok(writer);
    }
    let OutputSettings { when, transform, totals, select } = part(own).read()?;
    let mut routed = when.into_iter().fold(Routed::new(writer), Routed::transform);
    for choice in &transform {
        routed = routed.transform(registry.transforms.build_in(choice, Some(registry))?);
    }
    routed = totals.into_iter().fold(routed, Routed::transform);
    Ok(Box::new(select.into_iter().fold(routed, Routed::transform)))
}
