//! The tree of a job file's settings.

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use serde::de::{DeserializeOwned, Deserializer};

use super::deserializer::NodeDeserializer;
use crate::column::Scalar;
use crate::{Error, Place, Result, did_you_mean};

/// One value of a job file, with its place. A field of this type takes its part of the tree as it is.
#[derive(Clone, Debug)]
pub struct Node {
    /// The value.
    pub content: Content,
    /// Where it stands.
    pub place: Arc<Place>,
}

/// What a [`Node`] holds.
#[derive(Clone, Debug)]
pub enum Content {
    /// Text without quotes. It is a number, a bool or null only where the setting wants or allows one.
    Plain(String),
    /// Text that is nothing but text.
    Quoted(String),
    /// Text with `${...}` in it, evaluated. An error counts only once the setting is read as a value.
    Substituted(Result<Substituted>),
    /// A list.
    List(Vec<Node>),
    /// A map, in the file's order, with no key twice.
    Map(Vec<(Node, Node)>),
}

/// The value of a setting with `${...}` in it. It is one value, and is never parsed again.
#[derive(Clone, Debug)]
pub struct Substituted {
    /// The value: typed if the setting is one `${...}` and nothing else, otherwise text.
    pub value: Scalar,
    /// It starts with something from the command line or the environment, so that as a path it is
    /// relative to the current folder.
    pub from_outside: bool,
}

thread_local! {
    /// Serde has no way to pass a value of our own to a `Deserialize`, so the node goes round it.
    pub(super) static HANDED_OVER: RefCell<Option<Node>> = const { RefCell::new(None) };
}

pub(super) const NODE_TOKEN: &str = "sprag::Node";

impl Node {
    /// A node that stands in no file.
    pub fn new(content: Content) -> Self {
        Self { content, place: Arc::default() }
    }

    /// Reads the settings into `T`. An error is a bad job, with the line and a cure.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(NodeDeserializer(self)).map_err(|error| error.at(self.place()))
    }

    /// Where it stands.
    pub fn place(&self) -> Place {
        Place::clone(&self.place)
    }

    /// A bad-job error at this node.
    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::bad_job(cause).at(self.place())
    }

    /// Whether it is empty, `~` or `null`, or a substitution that gave NULL.
    pub fn is_null(&self) -> bool {
        match &self.content {
            Content::Plain(text) => matches!(text.as_str(), "" | "~" | "null" | "Null" | "NULL"),
            Content::Substituted(Ok(substituted)) => substituted.value.value() == crate::column::Value::Null,
            _ => false,
        }
    }

    /// The text of a single value.
    pub fn text(&self) -> Result<Cow<'_, str>> {
        match &self.content {
            _ if self.is_null() => {
                Err(self.error("this setting has no value").with_cure("give it one; write \"\" for empty text"))
            }
            Content::Plain(text) | Content::Quoted(text) => Ok(text.into()),
            Content::Substituted(Ok(substituted)) => Ok(substituted.value.to_string().into()),
            Content::Substituted(Err(error)) => Err(error.clone().at(self.place())),
            Content::List(_) | Content::Map(_) => Err(self
                .error("expected a single value, found a list or map")
                .with_cure("put text in quotes if it starts with [ or { or holds `: `")),
        }
    }

    /// The folder that a relative path in this node starts from; empty for the current one.
    pub fn base(&self) -> &Path {
        match (&self.content, &self.place.file) {
            (Content::Substituted(Ok(Substituted { from_outside: true, .. })), _) | (_, None) => Path::new(""),
            (_, Some(file)) => file.parent().unwrap_or(Path::new("")),
        }
    }

    /// The key and the value of a map that chooses one of `known`, as in `csv: {...}`.
    pub fn choice(&self, noun: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(&Node, &Node)> {
        match &self.content {
            Content::Map(entries) if entries.len() == 1 => Ok((&entries[0].0, &entries[0].1)),
            Content::Map(entries) if entries.len() > 1 => {
                Err(entries[1].0.error(format!("expected one {noun}, found a second key")).with_cure(format!(
                    "indent the settings of `{}` under it, or start a new list item with `-`",
                    entries[0].0.text()?
                )))
            }
            _ => Err(self
                .error(format!("expected a {noun} with its settings, as `name: ...`"))
                .with_cure(did_you_mean("", known))),
        }
    }

    /// The node that `deserializer` is at, turned into `T` by `convert`, whose errors get the node's place.
    pub fn convert<'de, D: Deserializer<'de>, T>(
        deserializer: D,
        convert: impl FnOnce(&Node) -> Result<T>,
    ) -> Result<T, D::Error> {
        let node = <Self as serde::Deserialize>::deserialize(deserializer)?;
        convert(&node).map_err(|error| super::deserializer::pass_through(error.at(node.place())))
    }
}

impl From<serde_json::Value> for Node {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        Self::new(match json {
            Json::String(text) => Content::Quoted(text),
            Json::Array(items) => Content::List(items.into_iter().map(Self::from).collect()),
            Json::Object(entries) => Content::Map(
                entries.into_iter().map(|(key, value)| (Self::new(Content::Quoted(key)), value.into())).collect(),
            ),
            other => Content::Plain(other.to_string()),
        })
    }
}

impl<'de> serde::Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Receiver;

        impl<'de> serde::de::Visitor<'de> for Receiver {
            type Value = Node;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a setting")
            }

            fn visit_unit<E: serde::de::Error>(self) -> Result<Node, E> {
                HANDED_OVER.take().ok_or_else(|| E::custom("expected a setting"))
            }

            // Any other format has no lines to keep.
            fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Node, D::Error> {
                <serde_json::Value as serde::Deserialize>::deserialize(inner).map(Node::from)
            }
        }

        deserializer.deserialize_newtype_struct(NODE_TOKEN, Receiver)
    }
}

impl schemars::JsonSchema for Node {
    fn schema_name() -> Cow<'static, str> {
        "Any".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({})
    }
}
