//! The `flat_file` writer.

use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;

use arrow::datatypes::Schema;
use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::column::Type;
use sprag_core::settings::JobPath;
use sprag_core::{Context, Error, Prepared, Result, SchemaRef, Writer};

use super::record::{Framer, RecordPrinter};
use super::sink::{Envelope, Made};
use super::{Storage, line_break, print_rows};
use crate::layout::RECORD_TYPE;
use crate::output::{Destination, is_stream};
use crate::shape::{Declared, Part};
use crate::{Charset, Framing, Layout, LineEnd, Widths};

/// Writes one record for each row.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FlatFileWriter {
    /// The file, or `-` for standard output.
    pub path: JobPath,
    /// How the file is compressed. By default its name shows it, by `.gz` or `.zst`.
    pub compression: Option<crate::Compression>,
    /// Starts a new file after this many records: `out.csv` becomes `out.part-00001.csv` and so on.
    pub records_per_file: Option<std::num::NonZeroU64>,
    /// How the columns make a record. By default there is one column, which is the record.
    pub layout: Option<Layout>,
    /// Where records end, as for reading.
    pub framing: Option<Framing>,
    /// What the widths of a fixed layout count; characters by default.
    pub widths: Option<Widths>,
    /// What ends a line.
    #[serde(default)]
    pub line_end: LineEnd,
    /// The file's encoding; UTF-8 by default. A row with a character that it lacks is a bad record.
    #[serde(default)]
    pub encoding: Charset,
}

impl FlatFileWriter {
    /// A writer to this file, with the default settings.
    pub fn new(path: impl Into<JobPath>) -> Self {
        Self {
            path: path.into(),
            compression: None,
            records_per_file: None,
            layout: None,
            framing: None,
            widths: None,
            line_end: LineEnd::default(),
            encoding: Charset::default(),
        }
    }

    fn destination(&self) -> Destination {
        Destination::new(&self.path, self.compression, self.records_per_file)
    }

    fn envelope(
        &self,
        header: Option<RecordPrinter>,
        trailer: Option<RecordPrinter>,
        framer: Framer,
        cx: &Context,
    ) -> Result<Envelope> {
        let mut envelope = Envelope::default();
        if self.records_per_file.is_some() && header.iter().chain(&trailer).any(RecordPrinter::is_late) {
            return Err(Error::bad_job("values `from` the step speak of all its records, and not of one file's")
                .with_cure("remove `records_per_file`"));
        }
        let made = |printer: RecordPrinter| Arc::new(move |cx: &Context| framer.single(&printer, cx)) as Made;
        match header {
            Some(header) if !header.is_late() => envelope.head = framer.single(&header, cx)?,
            Some(_) if is_stream(&self.path) => {
                return Err(Error::bad_job(
                    "a header with values `from` the step is written last, which a stream cannot take",
                )
                .with_cure("write to a file, or move them to the trailer"));
            }
            header => envelope.late_head = header.map(made),
        }
        if let Some(trailer) = trailer.as_ref().filter(|trailer| !trailer.is_late()) {
            framer.single(trailer, cx)?;
        }
        Ok(Envelope { late_tail: trailer.map(made), ..envelope })
    }
}

impl Writer for FlatFileWriter {
    file_writer!(@paths);

    fn prepare(&self, cx: &Context, schema: &SchemaRef) -> Result<Prepared> {
        let (storage, charset) = (Storage::new(self.encoding, self.line_end)?, self.encoding);
        let shape =
            Declared { layout: self.layout.as_ref(), framing: self.framing, charset, widths: self.widths, trim: false };
        let shape = shape.shape()?;
        let printer = |part: &Part<'_>, schema: &SchemaRef| {
            RecordPrinter::new(part, charset, schema, cx).map_err(|error| match part.declared {
                Some(_) => error.about(format_args!("the record type `{}`", part.name)),
                None => error,
            })
        };
        let details: Vec<_> = shape.details.iter().map(|part| printer(part, schema)).collect::<Result<_>>()?;
        if details.iter().any(RecordPrinter::is_late) {
            return Err(Error::bad_job("`from` is for a header or a trailer").with_cure("use a column, or `value`"));
        }
        let chooser = schema.column_with_name(RECORD_TYPE).map(|(_, field)| Type::of(field)).transpose()?;
        if chooser.map_or(details.len() > 1, |ty| ty != Type::Text && shape.details[0].declared.is_some()) {
            return Err(Error::bad_job(format!(
                "the rows need a text column `{RECORD_TYPE}` to choose among the `details`"
            ))
            .with_cure("`set` it in a transform"));
        }
        let single =
            |part: &Option<Part<'_>>| part.as_ref().map(|part| printer(part, &Arc::new(Schema::empty()))).transpose();
        let (framer, cx) = (Framer { framing: shape.framing, storage }, cx.clone());
        let envelope = self.envelope(single(&shape.header)?, single(&shape.trailer)?, framer, &cx)?;
        Ok(envelope.around(&self.destination(), move |batch, refused| framer.rows(&details, batch, &cx, refused)))
    }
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

    fn destination(&self) -> Destination {
        Destination::new(&self.path, None, None)
    }
}

impl<T: Display + Send + 'static> Writer<Vec<T>> for LineWriter {
    file_writer!(@paths);

    fn prepare(&self, _: &Context, (): &()) -> Result<Prepared<Vec<T>>> {
        let storage = Storage::new(self.encoding, self.line_end)?;
        Ok(Envelope::default().around(&self.destination(), move |items: &Vec<T>, refused| {
            Ok(print_rows(items.len(), refused, |row, out| {
                storage.line(out, |out| {
                    let start = out.len();
                    write!(out, "{}", items[row]).map_err(Error::bad_record)?;
                    memchr::memchr2(b'\n', b'\r', &out[start..]).map_or(Ok(()), |_| Err(line_break()))
                })
            }))
        }))
    }
}
