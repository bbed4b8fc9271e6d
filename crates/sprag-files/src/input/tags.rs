//! Columns that say where each record came from.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use arrow::datatypes::Schema;
use sprag_core::column::Type;
use sprag_core::{Block, Chunk, Error, RecordBatch, Result, SchemaRef, Source};

/// The names of those that the job asks for.
#[derive(Clone)]
pub(crate) struct Tags {
    pub file: Option<String>,
    pub path: Option<String>,
    pub line: Option<String>,
}

impl Tags {
    /// `schema` with these columns after its own.
    pub fn schema(&self, mut schema: SchemaRef) -> Result<SchemaRef> {
        for (name, ty) in [(&self.file, Type::Text), (&self.path, Type::Text), (&self.line, Type::BigInt)] {
            let Some(name) = name else { continue };
            if sprag_core::document::is_documents(&schema) {
                return Err(Error::bad_job(format!("whole documents have no room for the column `{name}`"))
                    .with_cure("declare `columns:` on the reader"));
            }
            if schema.index_of(name).is_ok() {
                return Err(Error::bad_job(format!("the rows already have a column `{name}`"))
                    .with_cure("give `file_column`, `path_column` and `line_column` names of their own"));
            }
            let fields = schema.fields().iter().cloned().chain([Arc::new(ty.field(name))]);
            schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        }
        Ok(schema)
    }

    /// Adds them to the rows of a source, each of whose blocks is from one file.
    pub fn add_to(self, source: Box<dyn Source>) -> Result<Box<dyn Source>> {
        let schema = self.schema(source.shape())?;
        Ok(if schema == source.shape() { source } else { Box::new(Tagged { source, tags: Arc::new(self), schema }) })
    }

    fn values(&self, chunk: &Chunk<RecordBatch>) -> Vec<ArrayRef> {
        let (origins, records) = (chunk.origins(), chunk.records());
        let path = records.first().and_then(|first| origins.origin(*first).place.file).unwrap_or_default();
        let texts = [(&self.file, path.file_name().unwrap_or_default()), (&self.path, path.as_os_str())];
        let texts = texts
            .into_iter()
            .filter(|(name, _)| name.is_some())
            .map(|(_, text)| Arc::new(StringArray::new_repeated(text.to_string_lossy(), records.len())) as ArrayRef);
        let lines = self.line.as_ref().map(|_| {
            let lines = records.iter().map(|record| origins.line(*record).map(u64::cast_signed));
            Arc::new(lines.collect::<Int64Array>()) as ArrayRef
        });
        texts.chain(lines).collect()
    }
}

struct Tagged {
    source: Box<dyn Source>,
    tags: Arc<Tags>,
    schema: SchemaRef,
}

impl Source for Tagged {
    fn shape(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn read(&mut self, limit: usize) -> Result<Option<Block>> {
        let (tags, schema) = (Arc::clone(&self.tags), self.shape());
        Ok(self.source.read(limit)?.map(|block| {
            block.then(move |chunk| {
                let values = tags.values(&chunk);
                chunk.map(|rows| Ok(RecordBatch::try_new(schema, [rows.columns(), &values].concat())?))
            })
        }))
    }
}
