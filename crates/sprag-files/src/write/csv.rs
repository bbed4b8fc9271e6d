//! The `csv` writer.

use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::column::{ColumnView, Texts, Window, append_start};
use sprag_core::settings::JobPath;
use sprag_core::{Error, ErrorKind, Prepared, RecordBatch, Result, SchemaRef};

use super::sink::Envelope;
use super::{Storage, needs_columns, print_rows, without_line_break};
use crate::layout::Dialect;
use crate::{Charset, LineEnd, Mark, StrayQuotes};

/// Writes CSV. NULL is an empty field, and empty text is `""`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CsvWriter {
    /// The file, or `-` for standard output.
    pub path: JobPath,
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
}

file_writer!(CsvWriter);

impl CsvWriter {
    /// A writer to this file, with the default settings.
    pub fn new(path: impl Into<JobPath>) -> Self {
        let (line_end, encoding) = Default::default();
        Self { path: path.into(), header: None, delimiter: None, quote: None, line_end, encoding, bom: false }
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
                schema
                    .fields()
                    .iter()
                    .try_for_each(|field| quoter.field(field.name().as_bytes(), field.name().len(), true, out))?;
                out.pop();
                Ok(())
            };
            storage.line(&mut head, names).map_err(|error| error.about("the header").with_kind(ErrorKind::BadJob))?;
        }
        Ok(quoter.output(&self.path, Envelope { head, ..Envelope::default() }, storage, false))
    }
}

/// Prints fields with delimiters, and with quotes where a reader needs them.
#[derive(Clone, Copy)]
pub(super) struct Quoter {
    delimiter: u8,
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

    /// An output of rows. With `one_line`, a line break in a value makes a bad record.
    pub fn output(self, path: &JobPath, envelope: Envelope, storage: Storage, one_line: bool) -> Prepared {
        // No number or time holds one of these.
        let is_usual = [self.delimiter, self.quote].iter().all(|mark| b",;\t|\"'\xfe".contains(mark));
        envelope.around(path, move |batch: &RecordBatch, refused| {
            let with_texts = |view| {
                (
                    view,
                    ColumnView::texts(&view)
                        .map(|texts: Texts<'_>| (texts, texts.contain(|window| self.special(window)))),
                )
            };
            let columns: Vec<_> = ColumnView::all(batch)?.into_iter().map(with_texts).collect();
            Ok(print_rows(batch.num_rows(), refused, |row, out| {
                storage.line(out, |out| {
                    let start = out.len();
                    for (view, texts) in &columns {
                        match texts {
                            _ if view.is_null(row) => out.push(self.delimiter),
                            Some((texts, has_special)) => {
                                let (text, length) = texts.get(row);
                                self.field(text, length, *has_special, out)?;
                            }
                            None if is_usual => {
                                view.value(row).write_text(out);
                                out.push(self.delimiter);
                            }
                            None => {
                                let text = view.value(row).to_string();
                                self.field(text.as_bytes(), text.len(), true, out)?;
                            }
                        }
                    }
                    out.truncate(out.len().max(start + 1) - 1);
                    if one_line { without_line_break(&out[start..]) } else { Ok(()) }
                })
            }))
        })
    }

    #[inline(always)]
    fn special<const LANES: usize>(self, window: Window<LANES>) -> u64 {
        window.any_of([self.delimiter, self.quote, b'\n', b'\r'])
    }

    /// Appends the first `length` bytes of `text`, and a delimiter.
    #[inline(always)]
    fn field(self, text: &[u8], length: usize, may_be_special: bool, out: &mut Vec<u8>) -> Result<()> {
        // Unquoted, nothing would be NULL, and nothing but spaces could make a blank row.
        let is_blank = text[..length].iter().all(|byte| matches!(byte, b' ' | b'\t' | 0x1a));
        let is_special = may_be_special && Window::<2>::find(text, 0, length, |window| self.special(window)).is_some();
        if is_blank || is_special {
            self.quoted(text, length, is_special, out)?;
        } else {
            append_start(text, length, out);
        }
        out.push(self.delimiter);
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
