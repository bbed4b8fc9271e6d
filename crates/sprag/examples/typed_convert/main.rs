//! Filters and extends a CSV file through structs and closures: `typed_convert INPUT OUTPUT`.
//!
//! The output is JSON Lines if its name ends in `.jsonl`, and CSV otherwise.

mod transaction;

use sprag::files::{CsvReader, CsvWriter, JsonLinesWriter};
use sprag::{Error, Job};
use transaction::Transaction;

fn main() -> sprag::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, output] = arguments.as_slice() else {
        return Err(Error::bad_job("usage: typed_convert INPUT OUTPUT"));
    };
    let rows = sprag::step("convert")
        .read(CsvReader::new(input.as_str()))
        .items::<Transaction>()
        .filter(Transaction::stands)
        .map(Transaction::taxed)
        .rows();
    let convert = if output.ends_with(".jsonl") {
        rows.write(JsonLinesWriter::new(output.as_str()))
    } else {
        rows.write(CsvWriter::new(output.as_str()))
    };
    Job::new("typed-convert").repeatable(true).step(convert).run().map(drop)
}
