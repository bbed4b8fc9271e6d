//! The `csv` reader.

use sprag_core::column::Columns;
use sprag_core::settings::OneOrMany;
use sprag_core::{Context, Endpoint, Reader, Result, Resume, SchemaRef, Source};

use super::header::Survey;
use crate::framing::Lines;
use crate::input::{Cutter, Ending, FileSource};
use crate::layout::Dialect;
use crate::{Comments, Mark, StrayQuotes};

file_reader! {
    /// Reads CSV. An unquoted empty field is NULL, and `""` is empty text.
    CsvReader {
        /// The columns to read, found by the header's names whatever their case, spacing or order. By default all, as text.
        columns: Option<Columns>,
        /// Whether a row names the columns; true by default. Without one, `columns` lists every field in order.
        header: Option<bool>,
        /// What stands between fields. By default the header shows whether it is a comma, semicolon, tab or `|`.
        delimiter: Option<Mark>,
        /// What a field may stand between; `"` by default.
        quote: Option<Mark>,
        /// What a quote inside an unquoted field means.
        stray_quotes: StrayQuotes,
        /// What starts a comment line. By default there are none.
        comments: Comments,
        /// Drops the spaces around unquoted text.
        trim: bool,
        /// Further unquoted spellings of NULL, such as `N/A` or `\N`.
        null_text: OneOrMany<String>,
        /// Reads empty rows and rows of bare delimiters as records of NULLs, instead of passing over them.
        keep_blank: bool,
        /// The number of lines to pass over at the start, whatever they hold.
        skip_lines: usize,
        /// The number of rows at the end that are no data. If it is not set, a last row that starts with "Total" stops the step.
        skip_last: Option<usize>,
    }
}

impl CsvReader {
    pub(super) fn has_header(&self) -> bool {
        self.header.unwrap_or(true)
    }

    fn dialect(&self) -> Result<Dialect> {
        Dialect::new(self.delimiter, self.quote, self.trim, self.stray_quotes)
    }
}

impl Reader for CsvReader {
    fn endpoint(&self) -> Endpoint {
        self.path.endpoint()
    }

    fn check(&self, _: &Context) -> Result<Option<SchemaRef>> {
        self.dialect()?;
        self.input(true).record_limit()?;
        self.columns.as_ref().map(Columns::schema).transpose()
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source>> {
        let mut cutter = Cutter::open(self.input(!self.has_header()), cx)?;
        cutter.skip(&Lines::all(), self.skip_lines)?;
        let lines = Lines::new(&self.comments, cutter.charset)?;
        let layout = Survey::of(self, &mut cutter, &lines, self.dialect()?)?;
        let framing = Lines { keep_blank: self.keep_blank, ..lines.of_csv(layout.dialect) };
        let ending = match self.skip_last {
            None if layout.named > 1 => Ending::Suspect(is_totals),
            count => Ending::Skip(count.unwrap_or(0)),
        };
        FileSource::resume(cutter, framing, layout, ending, resume)
    }
}

/// Whether the first field with anything in it is a label of totals.
fn is_totals(record: &[u8]) -> bool {
    const LABELS: [&str; 9] =
        ["total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totaal", "totale"];
    let mut fields = record.split(|byte| b",;\t|\"':".contains(byte)).map(<[u8]>::trim_ascii);
    let first = fields.find(|field| !field.is_empty()).unwrap_or_default();
    LABELS.iter().any(|label| first.eq_ignore_ascii_case(label.as_bytes()))
}
