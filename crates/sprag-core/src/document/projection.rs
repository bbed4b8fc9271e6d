//! Picking columns out of documents.

use std::borrow::Cow;
use std::fmt;

use arrow::array::StringArray;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::column::{BatchBuilder, ColumnBuilder, Columns, Type, Value};
use crate::{Error, RecordBatch, Refusal, Result};

/// Reads declared columns out of JSON objects. A path that a document lacks is NULL.
pub struct Projection {
    columns: Columns,
    root: Vec<Branch>,
}

/// One key of an object, with the columns at and below it.
struct Branch {
    key: String,
    columns: Vec<usize>,
    below: Vec<Branch>,
}

impl Projection {
    /// A projection onto `columns`.
    pub fn new(columns: &Columns) -> Self {
        let mut root = Vec::new();
        for (index, (name, column)) in columns.iter().enumerate() {
            let path = column.path.as_ref().map_or(vec![name], |path| path.split('.').collect());
            Branch::add(&mut root, &path, index);
        }
        Self { columns: columns.clone(), root }
    }

    /// Adds the row for one document to a builder made for the same columns, or fails with a bad record.
    pub fn push(&self, document: &str, builder: &mut BatchBuilder) -> Result<()> {
        builder.push_row(|columns| {
            let mut found = vec![None; columns.len()];
            find(document, &self.root, &mut found).map_err(|error| {
                Error::bad_record(format!("this is no JSON object that fits the columns: {error}"))
                    .with_cure("mend the document")
            })?;
            columns.iter_mut().zip(found).try_for_each(|(column, json)| push_json(column, json.unwrap_or("null")))
        })
    }

    /// Projects a batch of documents. One that does not fit is pushed to `refused`, and is all NULL in the result.
    pub fn apply(&self, documents: &StringArray, refused: &mut Vec<Refusal>) -> Result<RecordBatch> {
        let mut builder = BatchBuilder::new(&self.columns, documents.iter().len())?;
        for (row, document) in documents.iter().enumerate() {
            if let Err(error) = self.push(document.unwrap_or("null"), &mut builder) {
                refused.push(Refusal { row, error });
                self.push("{}", &mut builder)?;
            }
        }
        builder.finish()
    }
}

impl Branch {
    fn add(branches: &mut Vec<Self>, path: &[&str], column: usize) {
        let Some((key, rest)) = path.split_first() else { return };
        let index = branches.iter().position(|branch| branch.key == *key).unwrap_or_else(|| {
            branches.push(Self { key: (*key).to_owned(), columns: Vec::new(), below: Vec::new() });
            branches.len() - 1
        });
        if rest.is_empty() {
            branches[index].columns.push(column);
        }
        Self::add(&mut branches[index].below, rest, column);
    }
}

fn find<'a>(json: &'a str, branches: &[Branch], found: &mut [Option<&'a str>]) -> serde_json::Result<()> {
    let mut parser = serde_json::Deserializer::from_str(json);
    parser.deserialize_map(Finder { branches, found })?;
    parser.end()
}

struct Finder<'a, 'b> {
    branches: &'b [Branch],
    found: &'b mut [Option<&'a str>],
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for Finder<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        // Keys mostly come in the declared order, so the search starts after the last match.
        let mut next = 0;
        while let Some((Key(key), value)) = map.next_entry::<Key<'a>, &'a RawValue>()? {
            let mut order = (next..self.branches.len()).chain(0..next);
            let Some(index) = order.find(|index| self.branches[*index].key == key) else { continue };
            next = index + 1;
            let (branch, value) = (&self.branches[index], value.get());
            for column in &branch.columns {
                if self.found[*column].replace(value).is_some() {
                    return Err(serde::de::Error::custom(format_args!("the key `{key}` stands twice")));
                }
            }
            if !branch.below.is_empty() && value != "null" {
                find(value, &branch.below, self.found)
                    .map_err(|error| serde::de::Error::custom(format_args!("in `{key}`: {error}")))?;
            }
        }
        Ok(())
    }
}

fn push_json(column: &mut ColumnBuilder, json: &str) -> Result<()> {
    match json.as_bytes() {
        b"null" => column.push_value(Value::Null),
        _ if column.ty() == Type::Json => column.push_value(Value::Json(json)),
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => column.push_text(inner),
        [b'"', ..] => column.push_text(serde_json::from_str::<String>(json).map_err(Error::bad_record)?.as_bytes()),
        other => column.push_text(other),
    }
}
