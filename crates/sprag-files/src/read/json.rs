//! The `jsonl` and `json` readers.

use sprag_core::column::Columns;
use sprag_core::{Context, Endpoint, Reader, Result, Resume, SchemaRef, Source};

use crate::Comments;
use crate::framing::{JsonArray, Lines};
use crate::input::{Cutter, Ending, FileSource};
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

impl Reader for JsonLinesReader {
    fn endpoint(&self) -> Endpoint {
        self.path.endpoint()
    }

    fn check(&self, _: &Context) -> Result<Option<SchemaRef>> {
        self.input(true).record_limit()?;
        Ok(Some(Json::new(self.columns.as_ref())?.shape()))
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source>> {
        let cutter = Cutter::open(self.input(true), cx)?;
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

impl Reader for JsonReader {
    fn endpoint(&self) -> Endpoint {
        self.path.endpoint()
    }

    fn check(&self, _: &Context) -> Result<Option<SchemaRef>> {
        self.input(false).record_limit()?;
        Ok(Some(Json::new(self.columns.as_ref())?.shape()))
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source>> {
        let cutter = JsonArray::open(self.input(false), cx)?;
        FileSource::resume(cutter, JsonArray, Json::new(self.columns.as_ref())?, Ending::Skip(0), resume)
    }
}
