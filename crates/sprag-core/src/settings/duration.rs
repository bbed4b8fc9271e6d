//! Lengths of time.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::Node;
use crate::{Error, Result};

/// A length of time with its unit, such as `500ms`, `10s`, `5m`, `2h` or `30d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String", inline)]
pub struct Duration(pub std::time::Duration);

impl From<Duration> for std::time::Duration {
    fn from(duration: Duration) -> Self {
        duration.0
    }
}

impl std::str::FromStr for Duration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        humantime::parse_duration(text).map(Self).map_err(|_| {
            Error::bad_job(format!("`{text}` is no length of time"))
                .with_cure("write it like 500ms, 10s, 5m, 2h or 30d")
        })
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Node::convert(deserializer, |node| node.text()?.parse())
    }
}
