//! The job of sprag's example `typed_convert` in spring-batch-rs: `convert INPUT OUTPUT CHUNK`.

#[path = "../../../../crates/sprag/examples/typed_convert/transaction.rs"]
mod transaction;

use std::error::Error;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};

use spring_batch_rs::core::item::{ItemProcessor, ItemProcessorResult};
use spring_batch_rs::core::job::{Job, JobBuilder};
use spring_batch_rs::core::step::StepBuilder;
use spring_batch_rs::item::csv::{csv_reader::CsvItemReaderBuilder, csv_writer::CsvItemWriterBuilder};
use transaction::{Taxed, Transaction};

const BUFFER: usize = 1 << 18;

struct Tax;

impl ItemProcessor<Transaction, Taxed> for Tax {
    fn process(&self, item: Transaction) -> ItemProcessorResult<Taxed> {
        Ok(item.stands().then(|| item.taxed()))
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, output, chunk] = arguments.as_slice() else {
        return Err("usage: convert INPUT OUTPUT CHUNK".into());
    };
    let input = BufReader::with_capacity(BUFFER, File::open(input)?);
    let mut output = BufWriter::with_capacity(BUFFER, File::create(output)?);
    {
        let reader = CsvItemReaderBuilder::<Transaction>::new().has_headers(true).from_reader(input);
        let writer = CsvItemWriterBuilder::<Taxed>::new().has_headers(true).from_writer(&mut output);
        let step =
            StepBuilder::new("convert").chunk(chunk.parse()?).reader(&reader).processor(&Tax).writer(&writer).build();
        JobBuilder::new().start(&step).build().run()?;
    }
    output.flush()?;
    Ok(output.get_ref().sync_all()?)
}
