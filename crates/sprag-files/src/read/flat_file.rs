//! The `flat_file` reader.

use std::sync::Arc;

use sprag_core::{Context, Endpoint, Error, Reader, Result, Resume, Rows, SchemaRef, Source};

use crate::framing::Lines;
use crate::input::{Cutter, Ending, FileSource, Location, Records};
use crate::layout::{Decode, Decoded, Delimited, Dialect, Fixed, Mapped, Pattern, Table, WholeLine};
use crate::{Comments, Layout, LineMapper, Mark, Widths};

file_reader! {
    /// Reads one record from each line.
    FlatFileReader {
        /// How a line is divided into fields. By default the whole line is the column `line`.
        layout: Option<Layout>,
        /// What starts a comment line; `#` by default. If this is not set, a comment that fits the layout stops the step.
        comments: Option<Comments>,
        /// What the widths of a fixed layout count; characters by default.
        widths: Option<Widths>,
        /// Reads a line that is shorter than a fixed layout as if it were filled up with spaces.
        short_lines: bool,
        /// Drops the spaces around text. The padding of a fixed field is always dropped.
        trim: bool,
        /// Reads blank lines as records, instead of passing over them.
        keep_blank: bool,
        /// The number of lines to pass over at the start, whatever they hold.
        skip_lines: usize,
        /// The number of records at the end that are no data.
        skip_last: usize,
    }
}

impl FlatFileReader {
    /// Hands each line to `mapper` in place of a layout.
    ///
    /// ```
    /// use sprag_core::Classify;
    ///
    /// let amounts = sprag_files::FlatFileReader::new("amounts.txt")
    ///     .map_lines(|line: &str, number: u64| Ok((number, line.parse::<i64>().or_bad_record()?)));
    /// ```
    pub fn map_lines<T>(self, mapper: impl LineMapper<T>) -> MappedLines<T> {
        MappedLines { file: self, mapper: Arc::new(mapper) }
    }

    fn fields(&self) -> Result<Fields> {
        let mut fixed = None;
        let layout: Arc<dyn Decode> = match &self.layout {
            None => Arc::new(WholeLine::new(self.trim)?),
            Some(Layout::Fixed(fields)) => {
                fixed.insert(Arc::new(Fixed::new(fields, self.widths, self.trim, self.short_lines)?)).clone()
            }
            Some(Layout::Regex(regex)) => Arc::new(Pattern::new(&regex.0, self.trim)?),
            Some(Layout::Delimited(given)) => {
                let columns = given.columns.clone().ok_or_else(|| {
                    Error::bad_job("a delimited layout needs `columns`")
                        .with_cure("list every field, or read a file with a header as `csv`")
                })?;
                let dialect = Dialect::new(given.delimiter, given.quote, self.trim, given.stray_quotes)?;
                let named = columns.iter().len();
                Arc::new(Delimited { dialect, table: Table::new(columns)?, named, nulls: Vec::new(), header: None })
            }
        };
        Ok(Fields { layout, fixed, checks_comments: self.comments.is_none() && self.layout.is_some() })
    }

    fn open_with<T: Rows>(
        &self,
        location: Location<'_>,
        layout: impl Decode<T>,
        cx: &Context,
        resume: Resume<'_>,
    ) -> Result<Box<dyn Source<T>>> {
        let mut cutter = Cutter::open(self.input_at(location, true), cx)?;
        cutter.skip(&Lines::all(), self.skip_lines)?;
        let comments = self.comments.clone().unwrap_or_else(|| Comments(vec!["#".into()]));
        let delimiter = match &self.layout {
            Some(Layout::Delimited(given)) => Some(given.delimiter.unwrap_or(Mark::COMMA).0),
            _ => None,
        };
        let framing = Lines { keep_blank: self.keep_blank, delimiter, ..Lines::new(&comments, cutter.charset)? };
        FileSource::resume(cutter, framing, layout, Ending::Skip(self.skip_last), resume)
    }
}

rows_reader!(FlatFileReader);

impl FlatFileReader {
    fn declared(&self) -> Result<Option<SchemaRef>> {
        Ok(Some(self.fields()?.shape()))
    }

    fn open_one(&self, location: Location<'_>, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source>> {
        self.open_with(location, self.fields()?, cx, resume)
    }
}

/// A layout, with the check that the default comment prefix drops no record.
struct Fields {
    layout: Arc<dyn Decode>,
    fixed: Option<Arc<Fixed>>,
    checks_comments: bool,
}

impl Fields {
    fn check(&self, comments: &Records) -> Result<()> {
        let (text, (_, bad)) = (comments.text(), self.layout.decode(comments)?);
        let fits = |comment: &usize| {
            let is_filled =
                |fixed: &Arc<Fixed>| text.get(*comment).is_ok_and(|line| fixed.is_filled_by(comments, *comment, line));
            bad.binary_search_by_key(comment, |(record, _)| *record as usize).is_err()
                && self.fixed.as_ref().is_none_or(is_filled)
        };
        (0..comments.count()).find(fits).map_or(Ok(()), |comment| {
            Err(Error::fatal("this line starts with `#` like a comment, but it also fits the layout")
                .at(comments.place(comment))
                .with_cure("set `comments: off` if it is a record, or `comments: \"#\"` if it is a comment"))
        })
    }
}

impl Decode for Fields {
    fn shape(&self) -> SchemaRef {
        self.layout.shape()
    }

    fn width(&self) -> usize {
        self.layout.width()
    }

    fn decode(&self, records: &Records) -> Decoded {
        if self.checks_comments
            && let Some(comments) = records.comments()
        {
            self.check(&comments)?;
        }
        self.layout.decode(records)
    }
}

/// Reads a flat file into values of the user's own type. See [`FlatFileReader::map_lines`].
pub struct MappedLines<T> {
    file: FlatFileReader,
    mapper: Arc<dyn LineMapper<T>>,
}

impl<T: Send + 'static> Reader<Vec<T>> for MappedLines<T> {
    fn endpoint(&self) -> Endpoint {
        self.file.endpoint()
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source<Vec<T>>>> {
        let (file, mapper) = (self.file.clone(), Arc::clone(&self.mapper));
        crate::input::open(self.file.input(true), cx, resume, move |location, cx, resume| {
            file.open_with(location, Mapped(Arc::clone(&mapper)), cx, resume)
        })
    }
}
