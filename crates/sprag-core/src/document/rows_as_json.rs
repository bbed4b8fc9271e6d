//! Rows as JSON objects.

use crate::column::{ColumnView, Texts, Type, Window, append_start, write_escaped, write_json_string};
use crate::{RecordBatch, Result};

/// Writes a batch's rows as JSON: an object for a row of columns, a document as it is.
pub struct RowsAsJson<'a> {
    members: Vec<Member<'a>>,
    closing: &'static [u8],
}

struct Member<'a> {
    /// The text before the value, then a quote, then padding for a copy of fixed size.
    key: Vec<u8>,
    key_length: usize,
    view: ColumnView<'a>,
    /// For a text column, its values and whether any of them needs an escape.
    strings: Option<(Texts<'a>, bool)>,
}

impl<'a> Member<'a> {
    fn new(mut key: Vec<u8>, view: ColumnView<'a>) -> Self {
        let key_length = key.len();
        key.resize(key_length + 64, b'"');
        let texts = view.texts().filter(|_| matches!(view.ty(), Type::Text | Type::Uuid));
        Self { key, key_length, view, strings: texts.map(|texts| (texts, texts.contain(Window::special_in_json))) }
    }
}

impl<'a> RowsAsJson<'a> {
    /// Prepares to write the rows of `batch`.
    pub fn new(batch: &'a RecordBatch) -> Result<Self> {
        let views = ColumnView::all(batch)?;
        if super::is_documents(batch.schema_ref()) {
            return Ok(Self { members: vec![Member::new(Vec::new(), views[0])], closing: b"" });
        }
        let closing: &[u8] = if views.is_empty() { b"{}" } else { b"}" };
        let members = batch.schema_ref().fields().iter().zip(views).enumerate().map(|(index, (field, view))| {
            let mut key = Vec::with_capacity(field.name().len() + 72);
            key.push(if index == 0 { b'{' } else { b',' });
            write_json_string(field.name(), &mut key);
            key.push(b':');
            Member::new(key, view)
        });
        Ok(Self { members: members.collect(), closing })
    }

    /// Appends one row, on one line and with no line end.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        for Member { key, key_length, view, strings } in &self.members {
            match strings {
                Some((texts, has_escapes)) if !view.is_null(row) => {
                    let (text, length) = texts.get(row);
                    append_start(key, key_length + 1, out);
                    if *has_escapes {
                        write_escaped(text, length, out)
                    } else {
                        append_start(text, length, out)
                    }
                    out.push(b'"');
                }
                _ => {
                    append_start(key, *key_length, out);
                    view.value(row).write_json(out);
                }
            }
        }
        self.closing.iter().for_each(|byte| out.push(*byte));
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
