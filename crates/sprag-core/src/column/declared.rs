//! Columns as a job declares them.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Type;
use crate::settings::{FromShort, Short};
use crate::{Error, Result, SchemaRef};

/// A column's type, and how its values are spelled.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Column {
    /// The type; text by default.
    #[serde(rename = "type", default)]
    pub ty: Type,
    /// For dates and times, a strftime pattern such as `%d.%m.%Y`; ISO 8601 by default.
    /// For bytes, `hex` or `base64`; by default, hexadecimal digits after `\x`.
    /// For numbers, 1234.56 as the data spells it: `"1.234,56"`, `"1,234.56"`, `"1 234,56"` or `"1234,56"`.
    pub format: Option<String>,
    /// The zone, such as `Europe/Berlin`, in which a time with no offset and an instant are the same.
    pub zone: Option<String>,
    /// What to do with a local time that a clock change in `zone` repeats or leaves out. By default it is a bad record.
    pub dst: Option<Dst>,
    /// In a document, the dotted path of the value, such as `studio.name`; by default, the column's name.
    pub path: Option<String>,
}

/// Which of two instants a local time at a clock change means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dst {
    /// The earlier one.
    Earlier,
    /// The later one.
    Later,
}

impl From<Type> for Column {
    fn from(ty: Type) -> Self {
        Self { ty, ..Self::default() }
    }
}

impl FromShort for Column {
    type Short = Type;
}

/// Named columns, in order: each a type, or a map with `type` and more.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Columns(IndexMap<String, Short<Column>>);

impl Columns {
    /// The columns of a schema, with their types.
    pub fn of(schema: &arrow::datatypes::Schema) -> Result<Self> {
        schema.fields().iter().map(|field| Ok((field.name().as_str(), Type::of(field)?))).collect()
    }

    /// Each name with its declaration.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Column)> {
        self.0.iter().map(|(name, column)| (name.as_str(), &column.0))
    }

    /// Their Arrow schema, or an error if there are none or one's settings do not fit its type.
    pub fn schema(&self) -> Result<SchemaRef> {
        if self.0.is_empty() {
            return Err(
                Error::bad_job("`columns` is empty").with_cure("name at least one column, or leave the key out")
            );
        }
        Ok(super::BatchBuilder::new(self, 0)?.schema())
    }
}

impl<N: Into<String>, C: Into<Column>> FromIterator<(N, C)> for Columns {
    fn from_iter<I: IntoIterator<Item = (N, C)>>(columns: I) -> Self {
        Self(columns.into_iter().map(|(name, column)| (name.into(), Short(column.into()))).collect())
    }
}
