//! The `flat_file` writer.

use std::fmt::Display;
use std::io::Write;

use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::column::ColumnView;
use sprag_core::settings::JobPath;
use sprag_core::{Context, Error, Prepared, RecordBatch, Result, SchemaRef, Writer};

use super::csv::Quoter;
use super::fixed::FixedPrinter;
use super::sink::Envelope;
use super::{Storage, needs_columns, print_rows, without_line_break};
use crate::{Charset, Layout, LineEnd, Widths};

/// Writes one line for each row.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FlatFileWriter {
    /// The file, or `-` for standard output.
    pub path: JobPath,
    /// How the file is compressed. By default its name shows it, by `.gz` or `.zst`.
    pub compression: Option<crate::Compression>,
    /// Starts a new file after this many records: `out.csv` becomes `out.part-00001.csv` and so on.
    pub records_per_file: Option<std::num::NonZeroU64>,
    /// How the columns make a line: `fixed` or `delimited`. By default there is one column, which is the line.
    pub layout: Option<Layout>,
    /// What the widths of a fixed layout count; characters by default.
    pub widths: Option<Widths>,
    /// What ends a line.
    #[serde(default)]
    pub line_end: LineEnd,
    /// The file's encoding; UTF-8 by default. A row with a character that it lacks is a bad record.
    #[serde(default)]
    pub encoding: Charset,
}

file_writer!(FlatFileWriter);

impl FlatFileWriter {
    /// A writer to this file, with the default settings.
    pub fn new(path: impl Into<JobPath>) -> Self {
        Self {
            path: path.into(),
            compression: None,
            records_per_file: None,
            layout: None,
            widths: None,
            line_end: LineEnd::default(),
            encoding: Charset::default(),
        }
    }

    fn prepare_for(&self, schema: &SchemaRef) -> Result<Prepared> {
        let (storage, envelope) = (Storage::new(self.encoding, self.line_end)?, Envelope::default());
        match &self.layout {
            None if schema.fields().len() == 1 => {
                Ok(envelope.around(&self.destination(), move |batch: &RecordBatch, refused| {
                    let view = ColumnView::all(batch)?[0];
                    Ok(print_rows(batch.num_rows(), refused, |row, out| {
                        if view.is_null(row) {
                            return Err(Error::bad_record("NULL cannot be written as a line")
                                .with_cure("filter it out, or use coalesce"));
                        }
                        whole_line(storage, out, |out| view.value(row).write_text(out))
                    }))
                }))
            }
            None => Err(Error::bad_job(format!("a line is one column, but the rows have {}", schema.fields().len()))
                .with_cure("give the writer a `layout`, or `select` one column")),
            Some(Layout::Fixed(fields)) => {
                needs_columns(schema)?;
                let printer = FixedPrinter::new(fields, self.widths, storage, schema)?;
                Ok(envelope.around(&self.destination(), move |batch, refused| printer.print(batch, refused)))
            }
            Some(Layout::Delimited(given)) if given.columns.is_none() => {
                needs_columns(schema)?;
                Ok(Quoter::new(given.delimiter, given.quote, schema)?.output(
                    &self.destination(),
                    envelope,
                    storage,
                    true,
                ))
            }
            Some(Layout::Delimited(_)) => Err(Error::bad_job("a delimited layout writes the rows' own columns")
                .with_cure("remove `columns`, and `select` them in a transform")),
            Some(Layout::Regex(_)) => {
                Err(Error::bad_job("a `regex` layout is for reading").with_cure("use `fixed` or `delimited`"))
            }
        }
    }
}

fn whole_line(storage: Storage, out: &mut Vec<u8>, print: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
    storage.line(out, |out| {
        let start = out.len();
        print(out);
        without_line_break(&out[start..])
    })
}

/// Writes each of the user's own items as a line, through its [`Display`]. One with a line break is a bad record.
#[derive(Clone, Debug)]
pub struct LineWriter {
    /// The file, or `-` for standard output.
    pub path: JobPath,
    /// What ends a line.
    pub line_end: LineEnd,
    /// The file's encoding.
    pub encoding: Charset,
}

impl LineWriter {
    /// A writer of UTF-8 lines to this file.
    pub fn new(path: impl Into<JobPath>) -> Self {
        Self { path: path.into(), line_end: LineEnd::default(), encoding: Charset::default() }
    }

    fn destination(&self) -> crate::output::Destination {
        crate::output::Destination::new(&self.path, None, None)
    }
}

impl<T: Display + Send + 'static> Writer<Vec<T>> for LineWriter {
    file_writer!(@paths);

    fn prepare(&self, _: &Context, (): &()) -> Result<Prepared<Vec<T>>> {
        let storage = Storage::new(self.encoding, self.line_end)?;
        Ok(Envelope::default().around(&self.destination(), move |items: &Vec<T>, refused| {
            Ok(print_rows(items.len(), refused, |row, out| {
                let mut written = Ok(());
                whole_line(storage, out, |out| written = write!(out, "{}", items[row]))?;
                written.map_err(Error::bad_record)
            }))
        }))
    }
}
