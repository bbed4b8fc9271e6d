//! Records that are JSON values.

use arrow::array::AsArray;
use serde::de::DeserializeOwned;
use sprag_core::column::{Column, Columns, Type};
use sprag_core::document::{self, Projection};
use sprag_core::{Error, Result, SchemaRef};

use super::{Decode, Decoded, Table, each_record, trimmed};
use crate::input::Records;

pub(crate) struct Json {
    table: Table,
    /// `None` for whole documents.
    projection: Option<Projection>,
    /// What a value may not start with, and why.
    unwanted: Option<fn(u8) -> Option<Error>>,
    is_lines: bool,
}

impl Json {
    fn with(columns: Columns, projection: Option<Projection>) -> Result<Self> {
        Ok(Self {
            table: Table { by_hand: false, ..Table::new(columns)? },
            projection,
            unwanted: None,
            is_lines: false,
        })
    }

    /// Objects as these columns, or with none, any values as documents.
    pub fn new(columns: Option<&Columns>) -> Result<Self> {
        match columns {
            Some(columns) => Self::with(columns.clone(), Some(Projection::new(columns).with_loose_keys())),
            None => Self::with([("document", Type::Text)].into_iter().collect(), None),
        }
    }

    /// The same for JSON Lines, which is often mistaken for a JSON array.
    pub fn lines(columns: Option<&Columns>) -> Result<Self> {
        Ok(Self { is_lines: true, ..Self::new(columns)? })
    }

    /// Objects, and nothing else, as documents.
    pub fn objects() -> Result<Self> {
        let unwanted = |first| {
            (first != b'{').then(|| {
                Error::bad_record("this is no object, unlike the array's first element")
                    .with_cure("set `type: json` to take any value")
            })
        };
        Ok(Self { unwanted: Some(unwanted), ..Self::new(None)? })
    }

    /// Single values in the column `value`.
    pub fn scalars(column: &Column) -> Result<Self> {
        let unwanted: fn(u8) -> Option<Error> = |first| {
            matches!(first, b'{' | b'[').then(|| {
                Error::bad_record("this is an object or array among single values")
                    .with_cure("set `type: json` to take any value")
            })
        };
        let columns = [("value", column.clone())].into_iter().collect();
        let projection = Projection::whole(&columns);
        Ok(Self { unwanted: (column.ty != Type::Json).then_some(unwanted), ..Self::with(columns, Some(projection))? })
    }
}

impl Decode for Json {
    fn shape(&self) -> SchemaRef {
        if self.projection.is_some() { self.table.schema.clone() } else { document::schema() }
    }

    fn width(&self) -> usize {
        self.table.width
    }

    fn decode(&self, records: &Records) -> Decoded {
        let mut project = self.projection.as_ref().map(Projection::filler);
        let (batch, bad) = self.table.fill(records, records.text(), |_, value, grid| {
            let bytes = grid.source();
            if let Some(error) = self.unwanted.and_then(|unwanted| unwanted(*bytes.get(value.start)?)) {
                return Err(error);
            }
            let first = bytes.get(value.start);
            let pushed = match &mut project {
                Some(project) => project(value, grid),
                None => document::check(bytes, value.clone()).map(|()| grid.push(trimmed(bytes, value, true, true))),
            };
            pushed.map_err(|error| match first.filter(|_| self.is_lines) {
                Some(b'[') => error.with_cure("read a file that holds one array as `json`"),
                Some(b'#' | b'/') => error.with_cure("set `comments` to its prefix if this line is a comment"),
                _ => error,
            })
        })?;
        Ok((if project.is_some() { batch } else { document::batch(batch.column(0).as_string().clone())? }, bad))
    }
}

/// Each value as the user's own type.
pub(crate) struct Deserialized;

impl<T: DeserializeOwned + Send + 'static> Decode<Vec<T>> for Deserialized {
    fn shape(&self) {}

    fn decode(&self, records: &Records) -> Decoded<Vec<T>> {
        each_record(records, |json, _| {
            serde_json::from_str(json).map_err(|error| {
                Error::bad_record(format!("{error} of the element"))
                    .with_cure(format!("mend it to fit `{}`", std::any::type_name::<T>()))
            })
        })
    }
}
