//! The `csv` writer.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::column::{ColumnView, Printed, Window, append_start};
use sprag_core::settings::JobPath;
use sprag_core::{Error, ErrorKind, Prepared, RecordBatch, Refusal, Result, SchemaRef};

use super::cells::{Cells, escape_formulas};
use super::sink::Envelope;
use super::{Storage, needs_columns};
use crate::layout::Dialect;
use crate::{Charset, LineEnd, Mark, StrayQuotes};

/// Writes CSV. NULL is an empty field, and empty text is `""`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CsvWriter {
    /// The file, or `-` for standard output.
    pub path: JobPath,
    /// How the file is compressed. By default its name shows it, by `.gz` or `.zst`.
    pub compression: Option<crate::Compression>,
    /// Starts a new file after this many records: `out.csv` becomes `out.part-00001.csv` and so on.
    pub records_per_file: Option<std::num::NonZeroU64>,
    /// Whether the first row names the columns; true by default.
    pub header: Option<bool>,
    /// What stands between fields; a comma by default.
    pub delimiter: Option<Mark>,
    /// What a field stands between where it must; `"` by default. With `none`, such a field is a bad record.
    pub quote: Option<Mark>,
    /// What ends a row.
    #[serde(default)]
    pub line_end: LineEnd,
    /// The file's encoding; UTF-8 by default. A row with a character that it lacks is a bad record.
    #[serde(default)]
    pub encoding: Charset,
    /// Starts the file with a byte-order mark, by which spreadsheets know UTF-8.
    #[serde(default)]
    pub bom: bool,
    /// For a file that people open in a spreadsheet: puts `'` before text that would be taken for a formula.
    #[serde(default)]
    pub escape_formulas: bool,
    /// For columns of dates and times, a strftime pattern such as `%d.%m.%Y`; ISO 8601 by default.
    #[serde(default)]
    pub formats: IndexMap<String, String>,
}

file_writer!(CsvWriter);

impl CsvWriter {
    /// A writer to this file, with the default settings.
    pub fn new(path: impl Into<JobPath>) -> Self {
        let (line_end, encoding, formats) = Default::default();
        Self {
            path: path.into(),
            compression: None,
            records_per_file: None,
            header: None,
            delimiter: None,
            quote: None,
            line_end,
            encoding,
            bom: false,
            escape_formulas: false,
            formats,
        }
    }

    fn prepare_for(&self, schema: &SchemaRef) -> Result<Prepared> {
        needs_columns(schema)?;
        let (quoter, storage) =
            (Quoter::new(self.delimiter, self.quote, schema)?, Storage::new(self.encoding, self.line_end)?);
        if self.bom && !self.encoding.is_utf8() {
            return Err(Error::bad_job("only UTF-8 has a byte-order mark").with_cure("remove `bom` or `encoding`"));
        }
        let mut head = if self.bom { "\u{feff}".into() } else { Vec::new() };
        if self.header.unwrap_or(true) {
            let names = |out: &mut Vec<u8>| {
                schema.fields().iter().enumerate().try_for_each(|(index, field)| {
                    out.extend((index > 0).then_some(quoter.delimiter));
                    let name = if self.escape_formulas { escape_formulas(field.name()) } else { field.name().into() };
                    quoter.field(name.as_bytes(), name.len(), out)
                })
            };
            storage.line(&mut head, names).map_err(|error| error.about("the header").with_kind(ErrorKind::BadJob))?;
        }
        let (cells, print) = (Cells::new(&self.formats, self.escape_formulas, schema)?, quoter.rows(storage));
        let print = move |batch: &RecordBatch, refused: &mut _| print(&cells.spell(batch, refused)?, refused);
        Ok(Envelope { head, ..Envelope::default() }.around(&self.destination(), print))
    }
}

/// Prints fields with delimiters, and with quotes where a reader needs them.
#[derive(Clone, Copy)]
pub(super) struct Quoter {
    pub delimiter: u8,
    quote: u8,
}

impl Quoter {
    pub fn new(delimiter: Option<Mark>, quote: Option<Mark>, schema: &SchemaRef) -> Result<Self> {
        let Dialect { delimiter, quote, .. } = Dialect::new(delimiter, quote, false, StrayQuotes::Keep)?;
        if delimiter == Mark::NONE.0 && schema.fields().len() > 1 {
            return Err(Error::bad_job("several columns need a `delimiter`").with_cure("name one"));
        }
        Ok(Self { delimiter, quote })
    }

    fn rows(self, storage: Storage) -> impl Fn(&RecordBatch, &mut Vec<Refusal>) -> Result<Vec<u8>> {
        move |batch, refused| {
            let rows = batch.num_rows();
            let columns = ColumnView::all(batch)?.into_iter().enumerate().map(|(index, view)| {
                (Vec::from_iter((index > 0).then_some(self.delimiter)), self.print(view, rows, refused))
            });
            let (columns, mut end): (Vec<_>, _) = (columns.collect(), Vec::new());
            let mut refuse = |check: &dyn Fn(&[u8]) -> Result<()>| {
                let failure = |row| columns.iter().find_map(|(_, column)| check(column.get(row)).err());
                refused.extend((0..rows).filter_map(|row| Some(Refusal { row, error: failure(row)? })));
            };
            storage.line_end.write(&mut end);
            let out = Printed::weave(rows, &columns, &end);
            if storage.charset.is_utf8() {
                return Ok(out);
            }
            let encode = |text: &[u8]| storage.charset.encode(&String::from_utf8_lossy(text)).map(Vec::from);
            Ok(encode(&out).unwrap_or_else(|_| {
                refuse(&|text| encode(text).map(drop));
                Vec::new()
            }))
        }
    }

    pub fn print<'a>(self, view: ColumnView<'a>, rows: usize, refused: &mut Vec<Refusal>) -> Printed<'a> {
        let mut note = |row, printed: Result<()>| {
            if let Err(error) = printed {
                refused.push(Refusal { row, error });
            }
        };
        let Some(texts) = view.texts() else {
            let plain = view.print_text(rows);
            // No number or time holds one of these.
            if [self.delimiter, self.quote].iter().all(|mark| b",;\t|\"'\xfe".contains(mark)) {
                return plain;
            }
            return Printed::each(rows, 0, |row, out| match plain.get(row) {
                [] => {}
                text => note(row, self.field(text, text.len(), out)),
            });
        };
        let stands_as_it_is = |row| {
            let (text, length) = texts.get(row);
            if view.is_null(row) { length == 0 } else { !is_blank(&text[..length]) }
        };
        if !texts.contain(|window| self.special(window)) && (0..rows).all(stands_as_it_is) {
            return texts.into();
        }
        Printed::each(rows, texts.bytes() / 8 * 9 + 2 * rows, |row, out| {
            if !view.is_null(row) {
                let (text, length) = texts.get(row);
                note(row, self.field(text, length, out));
            }
        })
    }

    #[inline(always)]
    fn special<const LANES: usize>(self, window: Window<LANES>) -> u64 {
        window.any_of([self.delimiter, self.quote, b'\n', b'\r'])
    }

    /// Appends the first `length` bytes of `text`.
    #[inline(always)]
    fn field(self, text: &[u8], length: usize, out: &mut Vec<u8>) -> Result<()> {
        let is_special = Window::<2>::find(text, 0, length, |window| self.special(window)).is_some();
        if is_special || is_blank(&text[..length]) {
            return self.quoted(text, length, is_special, out);
        }
        append_start(text, length, out);
        Ok(())
    }

    fn quoted(self, text: &[u8], length: usize, is_special: bool, out: &mut Vec<u8>) -> Result<()> {
        if self.quote == Mark::NONE.0 {
            if is_special {
                return Err(Error::bad_record(
                    "a value holds the delimiter or a line break, and cannot be written without quotes",
                )
                .with_cure("remove `quote: none`, or replace the character in a transform"));
            }
            append_start(text, length, out);
            return Ok(());
        }
        out.push(self.quote);
        let mut start = 0;
        while let Some(quote) = Window::<2>::find(text, start, length, |window| window.any_of([self.quote])) {
            append_start(&text[start..], quote + 1 - start, out);
            out.push(self.quote);
            start = quote + 1;
        }
        append_start(&text[start..], length - start, out);
        out.push(self.quote);
        Ok(())
    }
}

/// Unquoted, nothing would be NULL, and nothing but spaces could make a blank row.
#[inline(always)]
fn is_blank(text: &[u8]) -> bool {
    text.iter().all(|byte| matches!(byte, b' ' | b'\t' | 0x1a))
}
