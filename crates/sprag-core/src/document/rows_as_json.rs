//! Rows as JSON objects.

use crate::column::{ColumnView, Printed, Type, Window, append_start, write_escaped, write_json_string};
use crate::{RecordBatch, Result};

/// Writes a batch's rows as JSON: an object for a row of columns, a document as it is.
pub struct RowsAsJson<'a> {
    /// Each column with the text that comes before its value.
    columns: Vec<(Vec<u8>, ColumnView<'a>)>,
    closing: &'static [u8],
    rows: usize,
}

impl<'a> RowsAsJson<'a> {
    /// Prepares to write the rows of `batch`.
    pub fn new(batch: &'a RecordBatch) -> Result<Self> {
        let views = ColumnView::all(batch)?;
        if super::is_documents(batch.schema_ref()) {
            return Ok(Self { columns: vec![(Vec::new(), views[0])], closing: b"", rows: batch.num_rows() });
        }
        let keys = batch.schema_ref().fields().iter().enumerate().map(|(index, field)| {
            let mut key = vec![if index == 0 { b'{' } else { b',' }];
            write_json_string(field.name(), &mut key);
            key.push(b':');
            key
        });
        Ok(Self {
            closing: if views.is_empty() { b"{}" } else { b"}" },
            columns: keys.zip(views).collect(),
            rows: batch.num_rows(),
        })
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

    /// All rows, each between `before` and `after`. It is much faster than writing them one by one.
    pub fn all(&self, before: &[u8], after: &[u8]) -> Vec<u8> {
        let mut between = before;
        let columns = self.columns.iter().map(|(key, view)| {
            let (printed, quote) = self.print(view);
            ([std::mem::replace(&mut between, quote), key, quote].concat(), printed)
        });
        let columns: Vec<_> = columns.collect();
        Printed::weave(self.rows, &columns, &[between, self.closing, after].concat())
    }

    /// A column's values, and the quote that is still to be put around each.
    fn print(&self, view: &ColumnView<'a>) -> (Printed<'a>, &'static [u8]) {
        let Some(texts) = view.texts().filter(|_| matches!(view.ty(), Type::Text | Type::Uuid)) else {
            return (view.print_json(self.rows), b"");
        };
        let has_escapes = texts.contain(Window::special_in_json);
        if !has_escapes && !view.has_nulls() {
            return (texts.into(), b"\"");
        }
        let printed = Printed::each(self.rows, texts.bytes() / 8 * 9 + 4 * self.rows, |row, out| {
            if view.is_null(row) {
                return out.extend_from_slice(b"null");
            }
            let (text, length) = texts.get(row);
            out.push(b'"');
            if has_escapes {
                write_escaped(text, length, out)
            } else {
                append_start(text, length, out)
            }
            out.push(b'"');
        });
        (printed, b"")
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
