//! The `jsonl` and `json` writers.

use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::document::RowsAsJson;
use sprag_core::settings::JobPath;
use sprag_core::{Prepared, RecordBatch, Result, SchemaRef};

use super::sink::Envelope;

/// Writes JSON Lines: an object for each row, or each document as it is.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JsonLinesWriter {
    /// The file, or `-` for standard output.
    pub path: JobPath,
}

file_writer!(JsonLinesWriter);

impl JsonLinesWriter {
    /// A writer to this file.
    pub fn new(path: impl Into<JobPath>) -> Self {
        Self { path: path.into() }
    }

    fn prepare_for(&self, _: &SchemaRef) -> Result<Prepared> {
        Ok(objects(&self.path, Envelope::default(), b"", b"\n"))
    }
}

/// Writes one JSON array, with an element on each line.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JsonWriter {
    /// The file, or `-` for standard output.
    pub path: JobPath,
}

file_writer!(JsonWriter);

impl JsonWriter {
    /// A writer to this file.
    pub fn new(path: impl Into<JobPath>) -> Self {
        Self { path: path.into() }
    }

    fn prepare_for(&self, _: &SchemaRef) -> Result<Prepared> {
        Ok(objects(&self.path, Envelope { head: b"[".to_vec(), separator: 1, tail: b"\n]\n" }, b",\n", b""))
    }
}

fn objects(path: &JobPath, envelope: Envelope, before: &'static [u8], after: &'static [u8]) -> Prepared {
    envelope.around(path, move |batch: &RecordBatch, _| Ok(RowsAsJson::new(batch)?.all(before, after)))
}
