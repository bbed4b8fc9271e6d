//! Fields of fixed widths.

use std::ops::Range;

use indexmap::IndexMap;
use sprag_core::column::{Grid, Type};
use sprag_core::{Error, Result, SchemaRef};

use super::{Decode, Decoded, Table, trimmed};
use crate::input::{Records, Text};
use crate::{Align, FixedField, Widths};

struct Field {
    name: String,
    width: usize,
    is_read: bool,
    trims_start: bool,
    trims_end: bool,
}

pub(crate) struct Fixed {
    table: Table,
    fields: Vec<Field>,
    widths: Option<Widths>,
    total: usize,
    /// A line may end early within a last field of text, whose padding editors strip.
    shortest: usize,
}

impl Fixed {
    pub fn new(
        declared: &IndexMap<String, FixedField>,
        widths: Option<Widths>,
        trim: bool,
        short_lines: bool,
    ) -> Result<Self> {
        let total = declared.values().map(|field| field.width as usize).sum();
        let is_text = |field: &FixedField| field.ty.unwrap_or_default() == Type::Text;
        let fields = declared.iter().map(|(name, field)| Field {
            name: name.clone(),
            width: field.width as usize,
            is_read: !field.skip,
            trims_start: trim || !is_text(field) || field.align == Some(Align::Right),
            trims_end: trim || !is_text(field) || field.align != Some(Align::Right),
        });
        let last = declared.values().last().filter(|last| is_text(last) && last.align != Some(Align::Right));
        let shortest = if short_lines { 0 } else { total - last.map_or(0, |last| last.width as usize) };
        let columns = declared.iter().filter(|(_, field)| !field.skip).map(|(name, field)| (name, field.column()));
        Ok(Self { table: Table::new(columns.collect())?, fields: fields.collect(), widths, total, shortest })
    }

    /// Whether a record fills the layout to the last place.
    pub fn is_filled_by(&self, records: &Records, record: usize, text: &str) -> bool {
        self.total
            == if self.widths == Some(Widths::Bytes) { records.bytes(record).len() } else { text.chars().count() }
    }

    /// `past` says where a field of this width ends, given where it starts.
    #[inline(always)]
    fn split(
        &self,
        line: Range<usize>,
        length: usize,
        grid: &mut Grid<'_>,
        mut past: impl FnMut(usize, &Field) -> Result<usize>,
    ) -> Result<()> {
        if length < self.shortest {
            return Err(self
                .misfit(length)
                .with_cure("mend it, or set `short_lines: true` if spaces at the end of lines were stripped"));
        }
        let (bytes, mut start) = (grid.source(), line.start);
        for field in &self.fields {
            let end = past(start, field)?;
            if field.is_read {
                grid.push(trimmed(bytes, start..end, field.trims_start, field.trims_end));
            }
            start = end;
        }
        if !bytes[start..line.end].trim_ascii().is_empty() {
            return Err(self.misfit(length).with_cure("check `widths`, or add a last field with `skip: true`"));
        }
        Ok(())
    }

    #[cold]
    fn misfit(&self, length: usize) -> Error {
        let unit = if self.widths == Some(Widths::Bytes) { "bytes" } else { "characters" };
        Error::bad_record(format!("the line has {length} {unit}, but the layout has {}", self.total))
    }

    fn split_text(&self, stored: &[u8], range: Range<usize>, all: &str, grid: &mut Grid<'_>) -> Result<()> {
        let line = &all[range.clone()];
        if line.is_ascii() {
            return self.split(range.clone(), line.len(), grid, |start, field| Ok(range.end.min(start + field.width)));
        }
        let characters = line.chars().count();
        if self.widths.is_none() && stored.len() == self.total && characters != self.total {
            return Err(Error::bad_record(
                "the line fits the layout if widths count bytes, and not if they count characters",
            )
            .with_cure("set `widths` to `bytes` or `characters`"));
        }
        self.split(range.clone(), characters, grid, |start, field| {
            let plain_end = range.end.min(start + field.width);
            if all.as_bytes()[start..plain_end].is_ascii() {
                return Ok(plain_end);
            }
            let mut starts = (start..range.end).filter(|at| all.is_char_boundary(*at));
            Ok(starts.nth(field.width).unwrap_or(range.end))
        })
    }

    /// Each field is decoded alone, so that a width which ends inside a character shows.
    fn split_bytes(&self, records: &Records, record: usize, range: Range<usize>, grid: &mut Grid<'_>) -> Result<()> {
        let (length, mut stored, mut text) = (records.bytes(record).len(), 0, String::new());
        self.split(range, length, grid, |start, field| {
            let part = stored..length.min(stored + field.width);
            stored = part.end;
            text.clear();
            let decoded = records.decode(record, part, &mut text).map_err(|_| {
                Error::bad_record(format!("the field `{}` ends in the middle of a character", field.name))
                    .with_cure("check the widths, and whether they count bytes or characters")
            })?;
            Ok(start + decoded.len())
        })
    }
}

impl Decode for Fixed {
    fn shape(&self) -> SchemaRef {
        self.table.schema.clone()
    }

    fn width(&self) -> usize {
        self.table.width
    }

    fn decode(&self, records: &Records) -> Decoded {
        let Text { all, records: ranges } = records.text();
        self.table.fill(records, Text { all: all.as_ref().into(), records: ranges }, |record, range, grid| {
            let stored = records.bytes(record);
            if self.widths == Some(Widths::Bytes) && !stored.is_ascii() {
                self.split_bytes(records, record, range, grid)
            } else {
                self.split_text(stored, range, &all, grid)
            }
        })
    }
}
