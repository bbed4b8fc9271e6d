//! Settings whose text needs care: code and secrets.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::{Content, Node};
use crate::{Error, Place};

/// SQL, CQL or an expression. Parameters are bound as `:name`; `${...}` is refused.
#[derive(Clone, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String", inline)]
pub struct Code {
    /// The text, as written.
    pub text: String,
    /// Where it stands in the job file.
    pub place: Place,
}

impl Code {
    /// Takes a setting as code. Use it where only the other settings say that one is code.
    pub fn from_node(node: &Node) -> crate::Result<Self> {
        let text = match &node.content {
            Content::Substituted(_) => return Err(substitution().at(node.place())),
            Content::Plain(text) if text.eq_ignore_ascii_case("null") => text.clone(),
            _ => node.text()?.into_owned(),
        };
        Ok(Self { text, place: node.place() })
    }

    /// Fails if the text holds `${`, for code that was read before any substitution.
    pub fn refuse_substitution(&self) -> crate::Result<()> {
        if self.text.contains("${") { Err(substitution().at(self.place.clone())) } else { Ok(()) }
    }

    /// A bad-job error at this code.
    pub fn error(&self, cause: impl fmt::Display) -> Error {
        Error::bad_job(cause).at(self.place.clone())
    }
}

fn substitution() -> Error {
    Error::bad_job("`${...}` cannot be used in SQL, CQL or an expression")
        .with_cure("write the parameter as `:name`, without quotes; it is then bound as a value")
}

impl<S: Into<String>> From<S> for Code {
    fn from(text: S) -> Self {
        Self { text: text.into(), place: Place::default() }
    }
}

impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Node::convert(deserializer, Self::from_node)
    }
}

/// A password. It does not print.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Secret(String);

impl Secret {
    /// The text, for the driver alone.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl<S: Into<String>> From<S> for Secret {
    fn from(text: S) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}
