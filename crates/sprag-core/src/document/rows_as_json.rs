//! Rows as JSON objects.

use crate::column::{ColumnView, write_json_string};
use crate::{RecordBatch, Result};

/// Writes a batch's rows as JSON: an object for a row of columns, a document as it is.
pub struct RowsAsJson<'a> {
    /// Each column with the text that comes before its value.
    columns: Vec<(Vec<u8>, ColumnView<'a>)>,
    closing: &'static [u8],
}

impl<'a> RowsAsJson<'a> {
    /// Prepares to write the rows of `batch`.
    pub fn new(batch: &'a RecordBatch) -> Result<Self> {
        let views = ColumnView::all(batch)?;
        if super::is_documents(batch.schema_ref()) {
            return Ok(Self { columns: vec![(Vec::new(), views[0])], closing: b"" });
        }
        let keys = batch.schema_ref().fields().iter().enumerate().map(|(index, field)| {
            let mut key = vec![if index == 0 { b'{' } else { b',' }];
            write_json_string(field.name(), &mut key);
            key.push(b':');
            key
        });
        Ok(Self { closing: if views.is_empty() { b"{}" } else { b"}" }, columns: keys.zip(views).collect() })
    }

    /// Appends one row, on one line and with no line end.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        for (key, column) in &self.columns {
            out.extend_from_slice(key);
            column.value(row).write_json(out);
        }
        out.extend_from_slice(self.closing);
    }

    /// One row for a rejects file: an object, or its text as a string where parsing would alter a digit.
    pub fn value(&self, row: usize) -> serde_json::Value {
        let mut text = Vec::new();
        self.write(row, &mut text);
        let exact = serde_json::from_slice::<serde_json::Value>(&text)
            .ok()
            .filter(|value| value.to_string().as_bytes() == text);
        exact.unwrap_or_else(|| String::from_utf8_lossy(&text).into_owned().into())
    }
}
