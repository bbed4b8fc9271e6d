//! The writers: each a way to print a row, with what stands before and after all rows.

/// Makes a struct with a `path`, `compression`, `records_per_file` and a `prepare_for` method a writer of files.
macro_rules! file_writer {
    ($writer:ty) => {
        impl $writer {
            fn destination(&self) -> crate::output::Destination {
                crate::output::Destination::new(&self.path, self.compression, self.records_per_file)
            }
        }

        impl sprag_core::Writer for $writer {
            file_writer!(@paths);

            fn prepare(&self, _: &sprag_core::Context, schema: &sprag_core::SchemaRef) -> Result<sprag_core::Prepared> {
                self.prepare_for(schema)
            }
        }
    };
    (@paths) => {
        fn endpoint(&self) -> sprag_core::Endpoint {
            self.destination().endpoint()
        }

        fn durability(&self, _: &sprag_core::Context) -> Result<sprag_core::Durability> {
            self.destination().durability()
        }

        fn publish(&self, cx: &sprag_core::Context, sealed: &sprag_core::State) -> Result<()> {
            super::sink::publish(&self.destination(), cx, sealed)
        }
    };
}

mod cells;
mod csv;
mod fixed;
mod flat_file;
mod json;
mod record;
mod sink;
mod structure;

pub use csv::CsvWriter;
pub use flat_file::{FlatFileWriter, LineWriter};
pub use json::{JsonLinesWriter, JsonWriter};
use sprag_core::{Error, Refusal, Result, SchemaRef};

use crate::{Charset, LineEnd};

/// Prints `count` rows with `print`, and lists those that it refuses.
#[inline(always)]
fn print_rows(
    count: usize,
    refused: &mut Vec<Refusal>,
    mut print: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
) -> Vec<u8> {
    /// So many rows show how much room all will need.
    const SAMPLE: usize = 16;
    let mut out = Vec::with_capacity(count.min(SAMPLE) * 256);
    for row in 0..count {
        if row == SAMPLE {
            out.reserve((out.len() / SAMPLE * count / 8 * 9).min(2 << 20));
        }
        if let Err(error) = print(row, &mut out) {
            refused.push(Refusal { row, error });
        }
    }
    out
}

/// How printed lines are stored.
#[derive(Clone, Copy)]
struct Storage {
    charset: Charset,
    line_end: LineEnd,
}

impl Storage {
    fn new(charset: Charset, line_end: LineEnd) -> Result<Self> {
        if charset.is_utf16() {
            return Err(Error::bad_job("UTF-16 can be read but not written").with_cure("use utf-8"));
        }
        Ok(Self { charset, line_end })
    }

    /// Appends the line that `print` gives as UTF-8.
    #[inline(always)]
    fn line(self, out: &mut Vec<u8>, print: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let start = out.len();
        print(out)?;
        self.line_end.write(out);
        self.charset.encode_tail(out, start)
    }
}

pub(crate) fn needs_columns(schema: &SchemaRef) -> Result<()> {
    if sprag_core::document::is_documents(schema) {
        return Err(Error::bad_job("this writer needs columns, but the reader gives whole documents")
            .with_cure("declare `columns:` on the reader, or write `jsonl`"));
    }
    Ok(())
}

fn line_break() -> Error {
    Error::bad_record("a value holds a line break, which would split its record")
        .with_cure("replace it in a transform, write `csv`, or choose another `framing`")
}
