//! Whole lines: as one column, or mapped by the user's code.

use std::sync::Arc;

use sprag_core::column::Type;
use sprag_core::{Result, SchemaRef};

use super::{Decode, Decoded, Table, each_record, trimmed};
use crate::input::Records;

/// Turns one line of a flat file into an item. Any closure of this form is one.
pub trait LineMapper<T>: Send + Sync + 'static {
    /// Maps a line, given without its line end. `number` counts from 1, comments and blank lines included.
    ///
    /// A bad-record error rejects the line; any other ends the step. Lines are mapped on several threads at once.
    fn map_line(&self, line: &str, number: u64) -> Result<T>;
}

impl<T, F: Fn(&str, u64) -> Result<T> + Send + Sync + 'static> LineMapper<T> for F {
    fn map_line(&self, line: &str, number: u64) -> Result<T> {
        self(line, number)
    }
}

pub(crate) struct Mapped<T>(pub Arc<dyn LineMapper<T>>);

impl<T: Send + 'static> Decode<Vec<T>> for Mapped<T> {
    fn shape(&self) {}

    fn decode(&self, records: &Records) -> Decoded<Vec<T>> {
        each_record(records, |line, number| self.0.map_line(line, number))
    }
}

pub(crate) struct WholeLine {
    table: Table,
    trim: bool,
}

impl WholeLine {
    pub fn new(trim: bool) -> Result<Self> {
        Ok(Self { table: Table::new([("line", Type::Text)].into_iter().collect())?, trim })
    }
}

impl Decode for WholeLine {
    fn shape(&self) -> SchemaRef {
        self.table.schema.clone()
    }

    fn decode(&self, records: &Records) -> Decoded {
        self.table.fill(records, records.text(), |_, line, grid| {
            grid.push_text(trimmed(grid.source(), line, self.trim, self.trim));
            Ok(())
        })
    }
}
