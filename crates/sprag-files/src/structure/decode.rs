//! Making rows of structured records, a column at a time.

use std::sync::Arc;

use arrow::array::ArrayRef;
use sprag_core::column::{ColumnBuilder, ColumnView, Columns, Type, Value, write_json_string};
use sprag_core::{Error, RecordBatch, Refusal, Result, Rows, SchemaRef};

use super::field::{unpadded, with_bytes};
use super::{Content, Slot, Structure};
use crate::input::Records;
use crate::layout::{Decode, Decoded};

/// A structure as the layout of a file's records.
pub(crate) struct Structured {
    structure: Arc<Structure>,
    schema: SchemaRef,
    /// How many bytes a line may lack at its end, where editors strip padding.
    may_lack: usize,
    /// Whether records have one length, so that what follows a short one means nothing.
    is_padded: bool,
}

/// Records that are long enough for their structure, with how each has shrunk.
struct Measured<'a> {
    records: Vec<&'a [u8]>,
    shrunk: Vec<usize>,
    /// The entries of `shrunk` for each record; 0 if all share one.
    stride: usize,
}

impl Structured {
    pub fn new(structure: Arc<Structure>, is_lines: bool, short_lines: bool, is_padded: bool) -> Result<Self> {
        let columns: Columns = structure.named().map(|slot| (&slot.name, slot.column())).collect();
        let is_text = |slot: &&Slot| slot.field().is_some_and(|field| field.number.is_none() && field.trims.1);
        let may_lack = match structure.slots.last() {
            Some(last) if is_lines && last.stretch.is_none() => {
                let start = Some(last).filter(is_text).map_or(last.offset + last.size, |last| last.offset);
                structure.size - if short_lines { 0 } else { start }
            }
            _ => 0,
        };
        Ok(Self { schema: columns.schema()?, structure, may_lack, is_padded })
    }

    /// The length that the record should have, if it is near enough to that.
    #[inline]
    fn fit(&self, record: &[u8], shrunk: &mut Vec<usize>) -> Result<usize> {
        let (structure, found) = (&*self.structure, record.len());
        let measured = structure.measure(record, shrunk)?;
        // Where characters were counted for bytes, fields have moved and padding proves nothing.
        let is_plain = || structure.charset.is_single_byte() || record.is_ascii() || self.is_padded;
        let is_padding =
            |rest: &[u8]| unpadded(rest, structure.charset.byte(b' '), false, true).iter().all(|it| *it == 0);
        match measured {
            Some(length) if length == found => Ok(length),
            Some(length) if length > found && length - found <= self.may_lack && is_plain() => Ok(length),
            Some(length) if length < found && self.is_padded && found <= structure.size => Ok(length),
            Some(length) if length < found && is_plain() && is_padding(&record[length..]) => Ok(length),
            _ => {
                let needs = measured.map_or("more".to_owned(), |length| length.to_string());
                Err(Error::bad_record(format!("the record has {found} bytes, but its layout has {needs}"))
                    .with_cure("check the layout and `framing`, and describe unused bytes as filler"))
            }
        }
    }
}

impl Decode for Structured {
    fn shape(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn width(&self) -> usize {
        self.structure.slots.len()
    }

    fn decode(&self, records: &Records) -> Decoded {
        let (structure, count) = (&*self.structure, records.count());
        let (stride, mut bad, mut filled_up) = (structure.stretching.len() + 1, Vec::new(), Vec::new());
        let mut all =
            Measured { records: Vec::with_capacity(count), shrunk: Vec::with_capacity(count * stride), stride };
        let mut kept = Vec::with_capacity(count);
        for record in 0..count {
            let bytes = records.bytes(record);
            match self.fit(bytes, &mut all.shrunk) {
                Ok(length) => {
                    if length > bytes.len() {
                        let mut longer = bytes.to_vec();
                        longer.resize(length, structure.charset.byte(b' '));
                        filled_up.push((kept.len(), longer));
                    }
                    all.records.push(bytes);
                    kept.push(record as u32);
                }
                Err(error) => {
                    all.shrunk.truncate(kept.len() * stride);
                    bad.push((record as u32, error));
                }
            }
        }
        filled_up.iter().for_each(|(row, bytes)| all.records[*row] = bytes);
        let mut refused = Vec::new();
        let mut batch = RecordBatch::try_new(self.shape(), structure.columns(&all, &mut refused)?)?;
        if !refused.is_empty() {
            let mut keep = vec![true; kept.len()];
            let firsts = refused.into_iter().filter(|refusal| std::mem::replace(&mut keep[refusal.row], false));
            bad.extend(firsts.map(|refusal| (kept[refusal.row], refusal.error)));
            bad.sort_by_key(|(record, _)| *record);
            batch.retain_flagged(&keep)?;
        }
        Ok((batch, bad))
    }
}

impl Structure {
    /// A slot's bytes in each record; `None` where its view does not apply.
    #[inline(always)]
    fn cells<'a>(&'a self, slot: &'a Slot, all: &'a Measured<'a>) -> impl Iterator<Item = Option<&'a [u8]>> {
        all.records.iter().enumerate().map(move |(row, record)| {
            let shrunk = &all.shrunk[row * all.stride..];
            let holds = |(other, values): &(usize, Vec<super::Wanted>)| {
                values.iter().any(|value| value.is_in(&record[self.slots[*other].place(shrunk)], self.charset))
            };
            slot.conditions.iter().all(holds).then(|| &record[slot.place(shrunk)])
        })
    }

    fn columns(&self, all: &Measured<'_>, refused: &mut Vec<Refusal>) -> Result<Vec<ArrayRef>> {
        let (mut room, mut is_refused) = (Vec::new(), vec![false; all.records.len()]);
        let columns = self.named().map(|slot| {
            let mut column = ColumnBuilder::new(&slot.name, &slot.column(), all.records.len())?;
            let field = match &slot.content {
                Content::Field(field) => field,
                Content::Table(element, is_bare) => {
                    element.arrays(&self.cells(slot, all).collect::<Vec<_>>(), *is_bare, &mut column, refused)?;
                    return column.finish();
                }
            };
            for (row, cell) in self.cells(slot, all).enumerate() {
                let Some(bytes) = cell.filter(|_| !is_refused[row]) else {
                    column.push_null();
                    continue;
                };
                if let Err(error) = field.push(bytes, self.charset, &mut room, &mut column) {
                    column.push_null();
                    is_refused[row] = true;
                    refused.push(Refusal { row, error: slot.blame(&error, bytes) });
                }
            }
            column.finish()
        });
        columns.collect()
    }

    /// Adds a JSON array for each table of elements of this structure.
    fn arrays(
        &self,
        tables: &[Option<&[u8]>],
        is_bare: bool,
        column: &mut ColumnBuilder,
        refused: &mut Vec<Refusal>,
    ) -> Result<()> {
        let records = tables.iter().flatten().flat_map(|table| table.chunks_exact(self.size)).collect();
        let mut bad = Vec::new();
        let arrays = self.columns(&Measured { records, shrunk: vec![0], stride: 0 }, &mut bad)?;
        let members = self.named().zip(&arrays).enumerate().map(|(index, (slot, array))| {
            let mut key = Vec::new();
            if !is_bare {
                key.push(if index == 0 { b'{' } else { b',' });
                write_json_string(&slot.name, &mut key);
                key.push(b':');
            }
            Ok((key, ColumnView::new(slot.field().map_or(Type::Json, |field| field.column.ty), array)?))
        });
        let members: Vec<_> = members.collect::<Result<_>>()?;
        bad.sort_by_key(|refusal| refusal.row);
        let (mut bad, mut first, mut json) = (bad.into_iter().peekable(), 0, Vec::new());
        for (row, table) in tables.iter().enumerate() {
            let end = first + table.map_or(0, |table| table.len() / self.size);
            while let Some(Refusal { row: element, error }) = bad.next_if(|refusal| refusal.row < end) {
                let error = error.about(format_args!("element {} of `{}`", element - first + 1, column.name()));
                refused.push(Refusal { row, error });
            }
            json.clear();
            json.push(b'[');
            for element in first..end {
                json.extend((element > first).then_some(b','));
                for (key, view) in &members {
                    json.extend_from_slice(key);
                    view.value(element).write_json(&mut json);
                }
                json.extend((!is_bare).then_some(b'}'));
            }
            json.push(b']');
            let text = simdutf8::basic::from_utf8(&json).map_err(Error::fatal)?;
            column.push_value(table.map_or(Value::Null, |_| Value::Json(text)))?;
            first = end;
        }
        Ok(())
    }
}

impl Slot {
    #[cold]
    fn blame(&self, error: &Error, bytes: &[u8]) -> Error {
        let error = with_bytes(error, bytes);
        if self.views.is_empty() || !self.conditions.is_empty() {
            return error;
        }
        let cure = "its bytes have several views: say under `redefines` when each applies";
        let cure = error.cure().map_or(cure.to_owned(), |other| format!("{cure}; or else {other}"));
        error.with_cure(cure)
    }
}
