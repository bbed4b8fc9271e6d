//! One value that owns its data, such as a job parameter.

use std::fmt;

use arrow::array::ArrayRef;

use super::{ColumnBuilder, ColumnView, Type, Value};
use crate::{Error, Result};

/// A typed value: a column of one row.
#[derive(Clone, Debug)]
pub struct Scalar {
    ty: Type,
    array: ArrayRef,
}

impl Scalar {
    /// `value` as type `ty`, if that can hold it exactly. Text is parsed.
    pub fn new(ty: Type, value: Value<'_>) -> Result<Self> {
        let mut builder = ColumnBuilder::new("value", &ty.into(), 1)?;
        builder.push_value(value).map_err(|error| {
            let bare = Error::bad_record(error.cause().trim_start_matches("column `value`: "));
            error.cure().map_or(bare.clone(), |cure| bare.with_cure(cure))
        })?;
        Ok(Self { ty, array: builder.finish()? })
    }

    /// A text value.
    pub fn text(text: &str) -> Self {
        Self { ty: Type::Text, array: std::sync::Arc::new(arrow::array::StringArray::from(vec![text])) }
    }

    /// Its type.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// The value.
    pub fn value(&self) -> Value<'_> {
        ColumnView::new(self.ty, &self.array).expect("it was built with this type").value(0)
    }

    /// The value as an Arrow array of one row.
    pub fn array(&self) -> &ArrayRef {
        &self.array
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value().fmt(f)
    }
}

/// Stored as its type and its text form, which is exact.
impl serde::Serialize for Scalar {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.ty.to_string(), (self.value() != Value::Null).then(|| self.to_string())).serialize(serializer)
    }
}

impl<'de> serde::Deserialize<'de> for Scalar {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (ty, text) = <(Type, Option<String>)>::deserialize(deserializer)?;
        Self::new(ty, text.as_deref().map_or(Value::Null, Value::Text)).map_err(serde::de::Error::custom)
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty && self.value() == other.value()
    }
}

impl From<i64> for Scalar {
    fn from(number: i64) -> Self {
        Self { ty: Type::BigInt, array: std::sync::Arc::new(arrow::array::Int64Array::from(vec![number])) }
    }
}

impl From<&str> for Scalar {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}
