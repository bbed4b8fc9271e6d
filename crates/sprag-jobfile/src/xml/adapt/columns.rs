//! Columns by position. Which they are is known only once the input is open.

use std::sync::Arc;

use sprag_core::arrow::array::StringArray;
use sprag_core::arrow::datatypes::Schema;
use sprag_core::column::{Columns, Type};
use sprag_core::document::{self, Projection, RowsAsJson};
use sprag_core::settings::Code;
use sprag_core::{Bound, Chunk, Context, Error, Place, RecordBatch, Result, SchemaRef, Transform};
use sprag_expr::Select;

use crate::xml::artifact::Property;

/// A name as an expression spells it.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Makes the transforms for rows of a schema, which are applied in order.
pub type Change = Box<dyn Fn(&SchemaRef) -> Result<Vec<Box<dyn Transform>>> + Send + Sync>;

/// Changes, one after another, as a transform.
pub struct Reshape(pub Vec<Change>);

impl Transform for Reshape {
    fn bind(&self, cx: &Context, input: &SchemaRef) -> Result<Bound> {
        let (mut shape, mut steps) = (Arc::clone(input), Vec::new());
        for change in &self.0 {
            for transform in change(&shape)? {
                let bound = transform.bind(cx, &shape)?;
                shape = bound.shape;
                steps.push(bound.apply);
            }
        }
        Ok(Bound::new(shape, move |chunk| steps.iter().try_fold(chunk, |chunk, apply| apply(chunk))))
    }
}

impl Property {
    /// An expression at this property's line.
    pub fn code(&self, text: String) -> Code {
        Code { text, place: Place::clone(&self.place) }
    }

    /// Fails unless the property's `entries` are one for each column.
    pub fn must_cover(&self, entries: usize, schema: &Schema) -> Result<()> {
        match schema.fields().len() {
            columns if columns == entries => Ok(()),
            columns => Err(self
                .error(format!("has {entries} entries, but there are {columns} columns"))
                .with_cure("give one for each column")),
        }
    }
}

/// Columns that a property asks for.
pub struct Wanted {
    pub property: Property,
    pub names: Vec<String>,
}

impl Wanted {
    pub fn listed_in(property: &Property) -> Self {
        Self { property: property.clone(), names: property.list() }
    }

    /// Gives the columns these names in order, and drops those whose name is `null`.
    /// With `surplus`, there may be more columns than names.
    pub fn by_position(self, surplus: bool) -> Change {
        Box::new(move |schema| {
            if document::is_documents(schema) {
                let error = self.property.error("takes values by position, but the reader gives documents");
                return Err(error.with_cure("set the writer's `beanType` to java.util.Map"));
            }
            if !surplus || self.names.len() > schema.fields().len() {
                self.property.must_cover(self.names.len(), schema)?;
            }
            let named = self.names.iter().zip(schema.fields()).filter(|(name, _)| *name != "null");
            Ok(self.select(schema, named.map(|(name, field)| (name, field.name())).collect()))
        })
    }

    /// Takes the columns, or the documents' keys, of these names, and calls them by their `titles`.
    pub fn by_name(self, titles: Vec<String>) -> Change {
        Box::new(move |schema| {
            let named = titles.iter().zip(&self.names).collect();
            if !document::is_documents(schema) {
                return Ok(self.select(schema, named));
            }
            let keys: Columns = self.names.iter().map(|name| (name, Type::Text)).collect();
            let mut transforms = self.select(&*keys.schema()?, named);
            transforms.insert(0, Box::new(Project(keys)));
            Ok(transforms)
        })
    }

    fn select(&self, schema: &Schema, named: Vec<(&String, &String)>) -> Vec<Box<dyn Transform>> {
        if named.iter().copied().eq(schema.fields().iter().map(|field| (field.name(), field.name()))) {
            return Vec::new();
        }
        let item = |(title, name): (&String, &String)| format!("{} AS {}", quoted(name), quoted(title));
        vec![Box::new(Select::new(named.into_iter().map(|pair| self.property.code(item(pair)))))]
    }
}

/// Documents to columns.
struct Project(Columns);

impl Transform for Project {
    fn bind(&self, _: &Context, _: &SchemaRef) -> Result<Bound> {
        let projection = Projection::new(&self.0).with_loose_keys();
        Ok(Bound::new(self.0.schema()?, move |chunk: Chunk<RecordBatch>| {
            let mut refused = Vec::new();
            let mut chunk = chunk.map(|batch| {
                let texts = document::texts(&batch).ok_or_else(|| Error::fatal("the rows are no documents"))?;
                projection.apply(texts, &mut refused)
            })?;
            chunk.reject(refused)?;
            Ok(chunk)
        }))
    }
}

/// Leaves a single column as it is, and spells anything else as one line of JSON.
pub fn as_lines() -> Change {
    Box::new(|schema| {
        let is_line = schema.fields().len() == 1 && !document::is_documents(schema);
        Ok(Vec::from_iter((!is_line).then(|| Box::new(JsonLines) as Box<dyn Transform>)))
    })
}

struct JsonLines;

impl Transform for JsonLines {
    fn bind(&self, _: &Context, _: &SchemaRef) -> Result<Bound> {
        Ok(Bound::new(document::schema(), |chunk: Chunk<RecordBatch>| {
            chunk.map(|batch| {
                let lines = RowsAsJson::new(&batch)?.all(b"", b"\n");
                document::batch(StringArray::from_iter_values(String::from_utf8_lossy(&lines).lines()))
            })
        }))
    }
}
