//! What a chunk can carry.

use arrow::array::BooleanArray;
use arrow::compute::filter_record_batch;

use crate::column::Type;
use crate::{RecordBatch, Result, SchemaRef};

/// A run of rows: an Arrow [`RecordBatch`], or a `Vec` of the user's own values.
pub trait Rows: Send + Sized + 'static {
    /// What is known of the rows before any is read: a schema, or nothing.
    type Shape: Clone + Send + Sync + 'static;

    /// The number of rows.
    fn count(&self) -> usize;

    /// The memory that they hold, roughly.
    fn bytes(&self) -> usize;

    /// Keeps the rows whose flag is set. There is one flag per row.
    fn retain_flagged(&mut self, keep: &[bool]) -> Result<()>;

    /// One run of rows from several, of which there is at least one.
    fn concat(parts: Vec<Self>) -> Result<Self>;

    /// The columns as `name type`, so that a resume can tell whether they changed.
    fn columns(shape: &Self::Shape) -> Vec<String>;

    /// The rows as JSON Lines, where they have a text form.
    fn show(&self) -> Option<Vec<u8>>;
}

impl Rows for RecordBatch {
    type Shape = SchemaRef;

    fn count(&self) -> usize {
        self.num_rows()
    }

    fn bytes(&self) -> usize {
        // A slice shares its parent's buffers, and must not be charged for all of them.
        self.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(0)).sum()
    }

    fn retain_flagged(&mut self, keep: &[bool]) -> Result<()> {
        let mask = arrow::buffer::BooleanBuffer::collect_bool(keep.len(), |row| keep[row]);
        *self = filter_record_batch(self, &BooleanArray::new(mask, None))?;
        Ok(())
    }

    fn concat(parts: Vec<Self>) -> Result<Self> {
        Ok(arrow::compute::concat_batches(parts[0].schema_ref(), &parts)?)
    }

    fn columns(shape: &SchemaRef) -> Vec<String> {
        let describe = |field: &arrow::datatypes::FieldRef| match Type::of(field) {
            Ok(ty) => format!("{} {ty}", field.name()),
            Err(_) => format!("{} {}", field.name(), field.data_type()),
        };
        shape.fields().iter().map(describe).collect()
    }

    fn show(&self) -> Option<Vec<u8>> {
        let objects = crate::document::RowsAsJson::new(self).ok()?;
        let mut out = Vec::new();
        for row in 0..self.num_rows() {
            objects.write(row, &mut out);
            out.push(b'\n');
        }
        Some(out)
    }
}

impl<T: Send + 'static> Rows for Vec<T> {
    type Shape = ();

    fn count(&self) -> usize {
        self.len()
    }

    fn bytes(&self) -> usize {
        std::mem::size_of_val(self.as_slice())
    }

    fn retain_flagged(&mut self, keep: &[bool]) -> Result<()> {
        let mut flags = keep.iter();
        self.retain(|_| flags.next().is_some_and(|keep| *keep));
        Ok(())
    }

    fn concat(parts: Vec<Self>) -> Result<Self> {
        Ok(parts.into_iter().flatten().collect())
    }

    fn columns((): &()) -> Vec<String> {
        Vec::new()
    }

    fn show(&self) -> Option<Vec<u8>> {
        None
    }
}
