//! A setting that holds SQL, or the id of a statement in a mapper file.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use sprag_core::settings::{Code, Node};
use sprag_core::{Error, Result};

/// SQL with `:name` markers; or, beside `mapper`, the id of a statement in that file.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "String", inline)]
pub struct Sql {
    pub(crate) given: Code,
    /// Why it can only be an id: it came from `${...}`.
    not_code: Option<Error>,
}

impl Sql {
    pub(crate) fn code(&self) -> Result<&Code> {
        self.not_code.clone().map_or(Ok(&self.given), Err)
    }
}

impl From<Code> for Sql {
    fn from(given: Code) -> Self {
        Self { given, not_code: None }
    }
}

impl From<&str> for Sql {
    fn from(text: &str) -> Self {
        Code::from(text).into()
    }
}

impl From<String> for Sql {
    fn from(text: String) -> Self {
        Code::from(text).into()
    }
}

impl<'de> Deserialize<'de> for Sql {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Node::convert(deserializer, |node| {
            let given = Code { text: node.text()?.into_owned(), place: node.place() };
            Ok(Self { given, not_code: Code::from_node(node).err() })
        })
    }
}
