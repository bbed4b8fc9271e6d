//! Filling all the columns of a batch.

use std::sync::Arc;

use arrow::array::RecordBatchOptions;
use arrow::datatypes::Schema;

use super::{ColumnBuilder, Columns};
use crate::{RecordBatch, Result, SchemaRef};

/// Builds a batch row by row, so that one bad value costs only its own row.
pub struct BatchBuilder {
    columns: Vec<ColumnBuilder>,
    rows: usize,
}

impl BatchBuilder {
    /// A builder for these columns, with room for `rows` rows.
    pub fn new(columns: &Columns, rows: usize) -> Result<Self> {
        let columns = columns.iter().map(|(name, column)| ColumnBuilder::new(name, column, rows));
        Ok(Self { columns: columns.collect::<Result<_>>()?, rows: 0 })
    }

    /// Adds a row if `fill`, which pushes one value to every column, succeeds. Otherwise adds nothing.
    #[inline]
    pub fn push_row(&mut self, fill: impl FnOnce(&mut [ColumnBuilder]) -> Result<()>) -> Result<()> {
        match fill(&mut self.columns) {
            Ok(()) => {
                self.rows += 1;
                Ok(())
            }
            Err(error) => {
                self.truncate(self.rows);
                Err(error)
            }
        }
    }

    /// Adds `rows` rows a column at a time: `fill` pushes that many values to the column with this index.
    pub(super) fn fill_columns(&mut self, rows: usize, mut fill: impl FnMut(usize, &mut ColumnBuilder)) {
        self.columns.iter_mut().enumerate().for_each(|(index, column)| fill(index, column));
        self.rows += rows;
    }

    /// The number of rows so far.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Drops the rows past the first `rows`.
    pub fn truncate(&mut self, rows: usize) {
        self.rows = self.rows.min(rows);
        self.columns.iter_mut().for_each(|column| column.truncate(rows));
    }

    /// The schema of the batch.
    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.columns.iter().map(|column| column.ty().field(column.name())).collect::<Vec<_>>()))
    }

    /// The finished batch.
    pub fn finish(self) -> Result<RecordBatch> {
        let (schema, options) = (self.schema(), RecordBatchOptions::new().with_row_count(Some(self.rows)));
        let arrays = self.columns.into_iter().map(ColumnBuilder::finish).collect::<Result<_>>()?;
        Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
    }
}
