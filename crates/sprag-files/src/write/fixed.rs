//! Printing fields of fixed widths.

use indexmap::IndexMap;
use sprag_core::column::{Column, ColumnView, Type, convert};
use sprag_core::{Error, RecordBatch, Refusal, Result, SchemaRef, did_you_mean};

use super::{Storage, print_rows, without_line_break};
use crate::{Align, Charset, FixedField, Widths};

struct Field {
    name: String,
    declared: FixedField,
    /// The column's index, its type, and the type to write it as; `None` for filler.
    column: Option<(usize, Type, Column)>,
    align: Align,
}

pub(super) struct FixedPrinter {
    fields: Vec<Field>,
    storage: Storage,
    /// The encoding whose bytes the widths count, if they do not count characters.
    bytes_of: Option<Charset>,
}

impl FixedPrinter {
    pub fn new(
        declared: &IndexMap<String, FixedField>,
        widths: Option<Widths>,
        storage: Storage,
        schema: &SchemaRef,
    ) -> Result<Self> {
        FixedField::total(declared)?;
        let fields = declared.iter().map(|(name, field)| Field::new(name, field, schema)).collect::<Result<_>>()?;
        Ok(Self { fields, storage, bytes_of: (widths == Some(Widths::Bytes)).then_some(storage.charset) })
    }

    pub fn print(&self, batch: &RecordBatch, refused: &mut Vec<Refusal>) -> Result<Vec<u8>> {
        let mut arrays = Vec::new();
        for Field { name, column, .. } in &self.fields {
            let converted = column.as_ref().map(|(index, from, to)| {
                Ok::<_, Error>((to.ty, convert(name, batch.column(*index), *from, to, refused)?))
            });
            arrays.push(converted.transpose()?);
        }
        let views =
            arrays.iter().map(|array| array.as_ref().map(|(ty, array)| ColumnView::new(*ty, array)).transpose());
        let (views, mut value) = (views.collect::<Result<Vec<_>>>()?, Vec::new());
        Ok(print_rows(batch.num_rows(), refused, |row, out| {
            self.storage.line(out, |out| {
                let start = out.len();
                for (field, view) in self.fields.iter().zip(&views) {
                    value.clear();
                    view.iter().for_each(|view| view.value(row).write_text(&mut value));
                    self.place(field, &value, out)?;
                }
                without_line_break(&out[start..])
            })
        }))
    }

    fn measure(&self, text: &[u8]) -> Result<usize> {
        Ok(match self.bytes_of {
            _ if text.is_ascii() => text.len(),
            Some(charset) => charset.encode(&String::from_utf8_lossy(text))?.len(),
            None => text.iter().filter(|byte| is_character_start(**byte)).count(),
        })
    }

    fn place(&self, field: &Field, mut value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let width = field.declared.width as usize;
        let mut length = self.measure(value)?;
        if length > width && !field.declared.truncate {
            return Err(Error::bad_record(format!(
                "the field `{}` is {width} wide, but its value needs {length}",
                field.name
            ))
            .with_cure("widen it; text, and only text, may be cut with `truncate: true`"));
        }
        while length > width {
            let last = value.iter().rposition(|byte| is_character_start(*byte)).unwrap_or(0);
            length = length.saturating_sub(self.measure(&value[last..])?);
            value = &value[..last];
        }
        let pad = |byte, out: &mut Vec<u8>| out.resize(out.len() + width - length, byte);
        let (sign, digits) = value.split_at(usize::from(value.starts_with(b"-")));
        if field.declared.zeros && digits.first().is_some_and(u8::is_ascii_digit) {
            out.extend_from_slice(sign);
            pad(b'0', out);
            out.extend_from_slice(digits);
        } else if field.align == Align::Right {
            pad(b' ', out);
            out.extend_from_slice(value);
        } else {
            out.extend_from_slice(value);
            pad(b' ', out);
        }
        Ok(())
    }
}

fn is_character_start(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

impl Field {
    fn new(name: &str, declared: &FixedField, schema: &SchemaRef) -> Result<Self> {
        let mut field = Self { name: name.to_owned(), declared: declared.clone(), column: None, align: Align::Left };
        if declared.skip {
            return Ok(field);
        }
        let wrong = |cause: &str, cure: &str| Error::bad_job(format!("the field `{name}` {cause}")).with_cure(cure);
        let (index, column) = (schema.column_with_name(name)).ok_or_else(|| {
            wrong("has no column", &did_you_mean(name, schema.fields().iter().map(|field| field.name())))
        })?;
        let from = Type::of(column)?;
        let ty = declared.ty.unwrap_or(from);
        if declared.format.is_some() {
            return Err(wrong("has a `format`, which is for reading", "spell the value as text in a transform"));
        } else if declared.truncate && (ty != Type::Text || from.is_number()) {
            return Err(wrong("is no text, so it cannot be cut", "remove `truncate`"));
        } else if declared.zeros && !ty.is_number() {
            return Err(wrong(
                "is no number, so it cannot be filled with zeros",
                "give it a `type`, or remove `zeros`",
            ));
        }
        field.align = declared.align.unwrap_or(if ty.is_number() { Align::Right } else { Align::Left });
        field.column = Some((index, from, Column { ty, ..declared.column() }));
        Ok(field)
    }
}
