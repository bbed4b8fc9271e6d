//! Settings that can be written in two ways.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{Deserialize, DeserializeOwned, Deserializer};

use super::{Content, Node};

/// A map of settings whose main one may stand alone, as `date` stands for `{type: date}`.
pub trait FromShort: From<Self::Short> {
    /// The form that is no map.
    type Short: DeserializeOwned + JsonSchema;
}

/// Reads `T` from its map or from its short form.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Short<T>(pub T);

impl<'de, T: FromShort + DeserializeOwned> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Node::convert(deserializer, |node| match node.content {
            Content::Map(_) => node.read().map(Self),
            _ => node.read::<T::Short>().map(|short| Self(short.into())),
        })
    }
}

impl<T: FromShort + JsonSchema> JsonSchema for Short<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Short{}", T::schema_name()).into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({ "anyOf": [generator.subschema_for::<T::Short>(), generator.subschema_for::<T>()] })
    }
}

/// A list whose brackets may be left out around a single item.
#[derive(Clone, Debug, PartialEq)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Node::convert(deserializer, |node| match &node.content {
            Content::List(items) => items.iter().map(Node::read).collect::<crate::Result<_>>().map(Self),
            _ => Ok(Self(vec![node.read()?])),
        })
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany{}", T::schema_name()).into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({ "anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()] })
    }
}
