//! Printing the records of a flat file, and framing them.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatchOptions, StringArray};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Schema;
use indexmap::IndexMap;
use sprag_core::column::{ColumnView, Columns, Printed, Scalar, Type, Value, convert};
use sprag_core::{Context, Error, ErrorKind, RecordBatch, Refusal, Result, SchemaRef, did_you_mean};

use super::csv::Quoter;
use super::fixed::Spelling;
use super::structure::StructurePrinter;
use super::{Storage, line_break, needs_columns, print_rows};
use crate::layout::{RECORD_TYPE, repeated};
use crate::shape::Part;
use crate::{Charset, Fill, Framing, Layout};

/// Prints one type of record, with no framing.
pub(super) struct RecordPrinter {
    pub name: String,
    fills: IndexMap<String, Fill>,
    /// The rows' columns after those of the fills, which come first and so are found first.
    schema: SchemaRef,
    body: Body,
    charset: Charset,
}

enum Body {
    Line,
    Structure(StructurePrinter),
    /// Each field's column, with its type and its spelling.
    Delimited(Quoter, Vec<(usize, Type, Spelling)>),
}

fn fills(part: &Part<'_>) -> Result<IndexMap<String, Fill>> {
    let mut fills = part.declared.map(|declared| declared.fields.clone()).unwrap_or_default();
    if let Some(Layout::Fixed(fields) | Layout::Variable(fields)) = part.layout {
        for (name, field) in fields {
            let fill = match (&field.value, &field.from) {
                (None, None) => continue,
                (Some(value), None) if !field.skip => Fill::Value(value.clone()),
                (None, Some(from)) if !field.skip => Fill::From(from.clone()),
                _ => {
                    Err(Error::bad_job(format!("the field `{name}` has more than one of `value`, `from` and `skip`"))
                        .with_cure("keep one"))?
                }
            };
            fills.insert(name.clone(), fill);
        }
    }
    fills.extend(part.mark.map(|(by, when)| (by.to_owned(), Fill::Value(when.to_owned()))));
    Ok(fills)
}

fn value_of(fill: &Fill, cx: &Context) -> Result<Scalar> {
    match fill {
        Fill::Value(text) => Ok(Scalar::text(text)),
        Fill::From(name) => {
            let values = cx.step.values();
            values.get(name).cloned().ok_or_else(|| {
                Error::bad_job(format!("this step has no value `{name}`")).with_cure(match values.is_empty() {
                    true => "give the step `totals`".to_owned(),
                    false => did_you_mean(name, values.keys()),
                })
            })
        }
    }
}

impl RecordPrinter {
    pub fn new(part: &Part<'_>, charset: Charset, rows: &SchemaRef, cx: &Context) -> Result<Self> {
        let fills = fills(part)?;
        let filled = fills.iter().map(|(name, fill)| Ok(Arc::new(value_of(fill, cx)?.ty().field(name))));
        let fields = filled.chain(rows.fields().iter().cloned().map(Ok)).collect::<Result<Vec<_>>>()?;
        let schema = Arc::new(Schema::new(fields));
        if part.layout.is_some() {
            needs_columns(rows)?;
        }
        let (body, names): (_, Vec<String>) = match (part.layout, &part.structure) {
            (_, Some(structure)) => (
                Body::Structure(StructurePrinter::new(structure, part.counts_characters, &schema)?),
                structure.named().map(|slot| slot.name.clone()).collect(),
            ),
            (Some(Layout::Delimited(given)), _) => {
                let columns = match &given.columns {
                    Some(columns) => columns.clone(),
                    None if part.declared.is_none() => Columns::of(&schema)?,
                    None => {
                        Err(Error::bad_job("a delimited type of record needs `columns`").with_cure("list its fields"))?
                    }
                };
                let fields = columns.iter().map(|(name, column)| {
                    let (index, found) = schema.column_with_name(name).ok_or_else(|| {
                        Error::bad_job(format!("the field `{name}` has no column"))
                            .with_cure(did_you_mean(name, schema.fields().iter().map(|field| field.name())))
                    })?;
                    Ok((index, Type::of(found)?, Spelling::new(name, column)?))
                });
                let body = Body::Delimited(
                    Quoter::new(given.delimiter, given.quote, &schema)?,
                    fields.collect::<Result<_>>()?,
                );
                (body, columns.iter().map(|(name, _)| name.to_owned()).collect())
            }
            (None, _) if rows.fields().len() == 1 => (Body::Line, Vec::new()),
            (None, _) => {
                Err(Error::bad_job(format!("a line is one column, but the rows have {}", rows.fields().len()))
                    .with_cure("give the writer a `layout`, or `select` one column"))?
            }
            _ => Err(Error::bad_job("a `regex` layout is for reading").with_cure("use `fixed` or `delimited`"))?,
        };
        if let Some(name) = fills.keys().find(|name| !names.contains(name)) {
            return Err(Error::bad_job(format!("it has no field `{name}`")).with_cure(did_you_mean(name, &names)));
        }
        Ok(Self { name: part.name.to_owned(), fills, schema, body, charset })
    }

    /// Whether it holds a value that is final only at the end of the step.
    pub fn is_late(&self) -> bool {
        self.fills.values().any(|fill| matches!(fill, Fill::From(_)))
    }

    fn print(&self, rows: &RecordBatch, cx: &Context, refused: &mut Vec<Refusal>) -> Result<Printed<'static>> {
        let count = rows.num_rows();
        let filled = self.fills.values().map(|fill| repeated(&value_of(fill, cx)?, count));
        let columns = filled.chain(rows.columns().iter().cloned().map(Ok)).collect::<Result<_>>()?;
        let batch = with_rows(self.schema.clone(), columns, count)?;
        let (quoter, fields) = match &self.body {
            Body::Structure(printer) => return printer.print(&batch, refused),
            Body::Delimited(quoter, fields) => (quoter, fields),
            Body::Line => {
                let view = ColumnView::all(&batch)?[0];
                return Ok(self.texts(count, refused, |row, out| {
                    view.value(row).write_text(out);
                    let null = || {
                        Error::bad_record("NULL cannot be written as a line")
                            .with_cure("filter it out, or use coalesce")
                    };
                    if view.is_null(row) { Err(null()) } else { Ok(()) }
                }));
            }
        };
        let arrays = fields.iter().map(|(index, from, spelling)| {
            let array =
                convert(self.schema.field(*index).name(), batch.column(*index), *from, &spelling.column, refused)?;
            by_pattern(array, spelling, refused)
        });
        let arrays: Vec<_> = arrays.collect::<Result<_>>()?;
        let columns = arrays.iter().map(|(ty, array)| Ok(quoter.print(ColumnView::new(*ty, array)?, count, refused)));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        Ok(self.texts(count, refused, |row, out| {
            for (index, column) in columns.iter().enumerate() {
                out.extend((index > 0).then_some(quoter.delimiter));
                out.extend_from_slice(column.get(row));
            }
            Ok(())
        }))
    }

    /// Encodes the UTF-8 that `print` gives for each row.
    fn texts(
        &self,
        rows: usize,
        refused: &mut Vec<Refusal>,
        print: impl Fn(usize, &mut Vec<u8>) -> Result<()>,
    ) -> Printed<'static> {
        Printed::each(rows, rows * 64, |row, out| {
            let start = out.len();
            if let Err(error) = print(row, out).and_then(|()| self.charset.encode_tail(out, start)) {
                refused.push(Refusal { row, error });
            }
        })
    }
}

fn with_rows(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}

/// The column as text if it has a pattern, and otherwise as it is.
fn by_pattern(array: ArrayRef, spelling: &Spelling, refused: &mut Vec<Refusal>) -> Result<(Type, ArrayRef)> {
    if !spelling.has_pattern() {
        return Ok((spelling.column.ty, array));
    }
    let view = ColumnView::new(spelling.column.ty, &array)?;
    let texts = (0..array.len()).map(|row| {
        let mut text = Vec::new();
        refused.extend(spelling.write(view.value(row), &mut text).err().map(|error| Refusal { row, error }));
        String::from_utf8(text).ok().filter(|_| !view.is_null(row))
    });
    Ok((Type::Text, Arc::new(texts.collect::<StringArray>())))
}

/// Puts records into a file.
#[derive(Clone, Copy)]
pub(super) struct Framer {
    pub framing: Framing,
    pub storage: Storage,
}

impl Framer {
    /// The most that z/OS takes in a block, descriptor words included.
    const MOST_IN_BLOCK: usize = 32_760;

    #[inline]
    fn frame(self, record: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let (charset, length) = (self.storage.charset, record.len());
        let within = |most: usize| match length <= most {
            true => Ok(()),
            false => Err(Error::bad_record(format!("the record has {length} bytes, but its framing takes {most}"))
                .with_cure("shorten it, or change `framing`")),
        };
        let word = |length: usize| ((length as u32) << 16).to_be_bytes();
        match self.framing {
            Framing::Lines => {
                let [one, two, three] = charset.line_ends();
                memchr::memchr3(one, two, three, record).map_or(Ok(()), |_| Err(line_break()))?;
            }
            Framing::Length(wanted) => within(wanted as usize)?,
            Framing::Fixed | Framing::Layout => {}
            Framing::Prefix(prefix) => {
                within(prefix.most()?.try_into().unwrap_or(usize::MAX))?;
                let start = out.len();
                out.resize(start + usize::from(prefix.width), 0);
                prefix.write(length, &mut out[start..], charset);
            }
            Framing::Rdw | Framing::Bdw => {
                within(Self::MOST_IN_BLOCK - 8)?;
                // With a block for each record, no byte depends on where a batch or a commit ends.
                out.extend((self.framing == Framing::Bdw).then(|| word(length + 8)).into_iter().flatten());
                out.extend(word(length + 4));
            }
        }
        out.extend_from_slice(record);
        match self.framing {
            Framing::Lines => {
                let start = out.len();
                self.storage.line_end.write(out);
                charset.encode_tail(out, start)?;
            }
            Framing::Length(wanted) => out.resize(out.len() + wanted as usize - length, charset.byte(b' ')),
            _ => {}
        }
        Ok(())
    }

    /// A header or a trailer.
    pub fn single(self, printer: &RecordPrinter, cx: &Context) -> Result<Vec<u8>> {
        let (row, mut refused) = (with_rows(Arc::new(Schema::empty()), Vec::new(), 1)?, Vec::new());
        let bytes = self.rows(std::slice::from_ref(printer), &row, cx, &mut refused)?;
        let Some(Refusal { error, .. }) = refused.into_iter().next() else { return Ok(bytes) };
        let kind = if printer.is_late() { ErrorKind::Fatal } else { ErrorKind::BadJob };
        Err(error.about(format_args!("the {}", printer.name)).with_kind(kind))
    }

    /// Each row as the type that its `record_type` names, or as the only one.
    pub fn rows(
        self,
        types: &[RecordPrinter],
        batch: &RecordBatch,
        cx: &Context,
        refused: &mut Vec<Refusal>,
    ) -> Result<Vec<u8>> {
        let count = batch.num_rows();
        let Some(column) = batch.column_by_name(RECORD_TYPE).filter(|_| !types[0].name.is_empty()) else {
            let printed = types[0].print(batch, cx, refused)?;
            return Ok(print_rows(count, refused, |row, out| self.frame(printed.get(row), out)));
        };
        let (names, mut places, mut printed) = (ColumnView::new(Type::Text, column)?, vec![None; count], Vec::new());
        for (index, printer) in types.iter().enumerate() {
            let is_member: Vec<bool> = (0..count).map(|row| names.value(row) == Value::Text(&printer.name)).collect();
            let members: Vec<usize> = (0..count).filter(|row| is_member[*row]).collect();
            members.iter().enumerate().for_each(|(member, row)| places[*row] = Some((index, member)));
            let mut bad = Vec::new();
            printed.push(printer.print(&filter_record_batch(batch, &BooleanArray::from(is_member))?, cx, &mut bad)?);
            refused.extend(bad.into_iter().map(|refusal| Refusal { row: members[refusal.row], ..refusal }));
        }
        Ok(print_rows(count, refused, |row, out| {
            let (index, member) = places[row].ok_or_else(|| {
                let name = names.value(row).to_string();
                Error::bad_record(format!("`{RECORD_TYPE}` is {name:?}, which is none of the `details`"))
                    .with_cure(did_you_mean(&name, types.iter().map(|printer| &printer.name)))
            })?;
            self.frame(printed[index].get(member), out)
        }))
    }
}
