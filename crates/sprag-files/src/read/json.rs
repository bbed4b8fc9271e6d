//! The `jsonl` and `json` readers.

use sprag_core::column::Columns;
use sprag_core::{Context, Result, Resume, SchemaRef, Source};

use crate::Comments;
use crate::framing::{JsonArray, Lines};
use crate::input::{Cutter, Ending, FileSource, Location};
use crate::layout::{Decode, Json};

file_reader! {
    /// Reads JSON Lines: one value on each line.
    JsonLinesReader {
        /// The columns to pick out of each object. By default the values pass as whole documents, untouched.
        columns: Option<Columns>,
        /// What starts a comment line. By default there are none.
        comments: Comments,
    }
}

rows_reader!(JsonLinesReader);

impl JsonLinesReader {
    fn declared(&self, _: &Context) -> Result<Option<SchemaRef>> {
        Ok(Some(Json::new(self.columns.as_ref())?.shape()))
    }

    fn open_one(&self, location: Location<'_>, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source>> {
        let cutter = Cutter::open(self.input_at(location, true), cx)?;
        let framing = Lines::new(&self.comments, cutter.charset)?;
        FileSource::resume(cutter, framing, Json::lines(self.columns.as_ref())?, Ending::Skip(0), resume)
    }
}

file_reader! {
    /// Reads the elements of a file that holds one JSON array, of any size.
    JsonReader {
        /// The columns to pick out of each object. By default the elements pass as whole documents, untouched.
        columns: Option<Columns>,
    }
}

rows_reader!(JsonReader);

impl JsonReader {
    fn declared(&self, _: &Context) -> Result<Option<SchemaRef>> {
        Ok(Some(Json::new(self.columns.as_ref())?.shape()))
    }

    fn open_one(&self, location: Location<'_>, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source>> {
        let cutter = JsonArray::open(self.input_at(location, false), cx)?;
        FileSource::resume(cutter, JsonArray, Json::new(self.columns.as_ref())?, Ending::Skip(0), resume)
    }
}
