//! From the columns of a Parquet file to those that the job asks for. This runs on the workers.

use std::path::Path;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use sprag_core::column::{Column, Columns, convert, loose_name};
use sprag_core::document::RowsAsJson;
use sprag_core::{Chunk, Error, Origin, Origins, Place, RecordBatch, Result, SchemaRef, did_you_mean};

use super::values::Shape;

pub(super) fn unreadable(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::fatal(format!("this is no Parquet file, or it is cut off or damaged: {error}"))
        .at(Place::file(path))
        .with_cure("get the whole file, then run the same command again")
}

/// A column of the rows, and the file's column that it is made from.
struct Pick {
    name: String,
    column: Column,
    root: usize,
    shape: Shape,
}

/// What the workers need to make rows of a batch.
pub(super) struct Table {
    pub path: Arc<Path>,
    picks: Vec<Pick>,
    /// The file's columns that are read, in its order.
    pub roots: Vec<usize>,
    pub schema: SchemaRef,
}

impl Table {
    /// `found` is the footer as the file has it, and `read` as it is read.
    pub fn new(
        path: &Arc<Path>,
        read: &ArrowReaderMetadata,
        found: &ArrowReaderMetadata,
        columns: Option<&Columns>,
    ) -> Result<Self> {
        let fields = read.schema().fields();
        let mut shapes = Shape::of_all(fields, found).into_iter();
        let picks: Vec<Pick> = match columns {
            None => {
                let pick = |(root, field): (usize, &arrow::datatypes::FieldRef)| {
                    let shape = shapes.next().ok_or_else(|| Error::fatal("a column has no type"))??;
                    Ok(Pick { name: field.name().clone(), column: shape.ty().into(), root, shape })
                };
                fields.iter().enumerate().map(pick).collect::<Result<_>>()?
            }
            Some(columns) => {
                let pick = |(name, column): (&str, &Column)| {
                    let root = find(read.schema(), column.path.as_deref().unwrap_or(name))?;
                    Ok(Pick {
                        name: name.to_owned(),
                        column: column.clone(),
                        root,
                        shape: shapes.as_slice()[root].clone()?,
                    })
                };
                columns.iter().map(pick).collect::<Result<_>>()?
            }
        };
        let columns: Columns = picks.iter().map(|pick| (pick.name.as_str(), pick.column.clone())).collect();
        if picks.is_empty() || columns.iter().len() < picks.len() {
            return Err(Error::fatal("the file has no column, or two of one name").with_cure("have it written anew"));
        }
        let mut roots: Vec<usize> = picks.iter().map(|pick| pick.root).collect();
        roots.sort_unstable();
        roots.dedup();
        Ok(Self { path: Arc::clone(path), picks, roots, schema: columns.schema()? })
    }

    pub fn decode(self: Arc<Self>, batch: &RecordBatch, before: u64) -> Result<Chunk<RecordBatch>> {
        let (mut fields, mut exact, mut columns, mut refused) = (vec![], Vec::<ArrayRef>::new(), vec![], vec![]);
        for Pick { name, column, root, shape } in &self.picks {
            let stored = batch.column(self.roots.partition_point(|other| other < root));
            let (ty, values) = shape.values(stored, column.ty).map_err(|error| unreadable(&self.path, error))?;
            columns.push(convert(name, &values, ty, column, &mut refused)?);
            fields.push(ty.field(name));
            exact.push(values);
        }
        let rows = RecordBatch::try_new(Arc::clone(&self.schema), columns)?;
        let exact = RecordBatch::try_new(Arc::new(Schema::new(fields)), exact)?;
        let mut chunk = Chunk::new(rows, Vec::new(), StoredRows { table: self, exact, before });
        chunk.reject(refused).map(|()| chunk)
    }
}

/// The column with this name: exactly, or else loosely.
fn find(schema: &Schema, name: &str) -> Result<usize> {
    let names = || schema.fields().iter().map(|field| field.name());
    let loose: Vec<_> = names().enumerate().filter(|(_, other)| loose_name(other) == loose_name(name)).collect();
    match (schema.index_of(name), &loose[..]) {
        (Ok(index), _) | (_, &[(index, _)]) => Ok(index),
        _ => {
            Err(Error::fatal(format!("the file has no column `{name}`"))
                .with_cure(did_you_mean(name, names().take(50))))
        }
    }
}

/// A block's rows before they got their declared types.
struct StoredRows {
    table: Arc<Table>,
    exact: RecordBatch,
    before: u64,
}

impl Origins for StoredRows {
    fn origin(&self, record: u32) -> Origin {
        let mut object = Vec::new();
        if let Ok(objects) = RowsAsJson::new(&self.exact) {
            objects.write(record as usize, &mut object);
        }
        let header: Vec<_> = self.table.picks.iter().map(|pick| (&pick.name, pick.column.ty.to_string())).collect();
        Origin {
            place: Place { line: self.line(record), ..Place::file(&self.table.path) },
            record: String::from_utf8_lossy(&object).into(),
            hints: [("header".to_owned(), serde_json::json!(header).to_string().into())].into_iter().collect(),
            bytes: None,
        }
    }

    fn line(&self, record: u32) -> Option<u64> {
        Some(self.before + u64::from(record) + 1)
    }
}
