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
