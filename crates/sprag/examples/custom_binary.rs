//! The whole sprag command line, with a reader and a processor of its own that job files can name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag::{Context, Counted, Error, Processing, Processor, Result};

#[derive(Serialize, Deserialize)]
struct Number {
    n: i64,
}

/// The numbers from 1.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Count {
    /// The last one.
    to: i64,
}

/// Divides each number, and rejects those that leave a rest.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Divide {
    /// The divisor.
    by: i64,
}

impl Processor for Divide {
    type In = Number;
    type Out = Number;

    fn process(&self, _: &Context, Number { n }: &Number) -> Result<Option<Number>> {
        match n.checked_rem(self.by) {
            Some(0) => Ok(Some(Number { n: n / self.by })),
            _ => Err(Error::bad_record(format!("{n} is no multiple of {}", self.by))),
        }
    }
}

fn main() -> std::process::ExitCode {
    let mut registry = sprag::registry();
    registry.readers.add("count", |Count { to }| {
        let numbers = Counted::iter(format!("1 to {to}"), move || (1..=to).map(|n| Number { n }));
        Ok(sprag::step("count").read(numbers).rows().into_reader())
    });
    registry.transforms.add("divide", |divide: Divide| Ok(Box::new(Processing::new(divide))));
    sprag::cli::main(registry)
}
