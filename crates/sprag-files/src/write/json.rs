//! The `jsonl` and `json` writers.

use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::document::RowsAsJson;
use sprag_core::settings::JobPath;
use sprag_core::{Prepared, RecordBatch, Result, SchemaRef};

use super::sink::Envelope;
use crate::output::Destination;

/// Writes JSON Lines: an object for each row, or each document as it is.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JsonLinesWriter {
    /// The file, or `-` for standard output.
    pub path: JobPath,
    /// How the file is compressed. By default its name shows it, by `.gz` or `.zst`.
    pub compression: Option<crate::Compression>,
    /// Starts a new file after this many records: `out.csv` becomes `out.part-00001.csv` and so on.
    pub records_per_file: Option<std::num::NonZeroU64>,
}

file_writer!(JsonLinesWriter);

impl JsonLinesWriter {
    /// A writer to this file.
    pub fn new(path: impl Into<JobPath>) -> Self {
        Self { path: path.into(), compression: None, records_per_file: None }
    }

    fn prepare_for(&self, _: &SchemaRef) -> Result<Prepared> {
        Ok(objects(&self.destination(), Envelope::default(), b"", b"\n"))
    }
}

/// Writes one JSON array, with an element on each line.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JsonWriter {
    /// The file, or `-` for standard output.
    pub path: JobPath,
    /// How the file is compressed. By default its name shows it, by `.gz` or `.zst`.
    pub compression: Option<crate::Compression>,
    /// Starts a new file after this many records: `out.csv` becomes `out.part-00001.csv` and so on.
    pub records_per_file: Option<std::num::NonZeroU64>,
}

file_writer!(JsonWriter);

impl JsonWriter {
    /// A writer to this file.
    pub fn new(path: impl Into<JobPath>) -> Self {
        Self { path: path.into(), compression: None, records_per_file: None }
    }

    fn prepare_for(&self, _: &SchemaRef) -> Result<Prepared> {
        Ok(objects(
            &self.destination(),
            Envelope { head: b"[".to_vec(), separator: 1, tail: b"\n]\n", ..Envelope::default() },
            b",\n",
            b"",
        ))
    }
}

fn objects(to: &Destination, envelope: Envelope, before: &'static [u8], after: &'static [u8]) -> Prepared {
    envelope.around(to, move |batch: &RecordBatch, _| Ok(RowsAsJson::new(batch)?.all(before, after)))
}
