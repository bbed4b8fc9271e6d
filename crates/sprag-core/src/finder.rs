//! Where a lookup finds its rows.

use crate::{Context, RecordBatch, Result, SchemaRef};

/// A configured place to look rows up in.
pub trait Finder: Send + Sync + 'static {
    /// Checks the settings without touching a file or a server.
    fn check(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Connects or loads, to find matches for rows of this schema. It writes nothing.
    fn open(&self, cx: &Context, input: &SchemaRef) -> Result<Box<dyn Matcher>>;
}

/// An open [`Finder`]. Workers share it.
pub trait Matcher: Send + Sync {
    /// The columns of what it finds.
    fn shape(&self) -> SchemaRef;

    /// The input columns that it goes by, for messages.
    fn keys(&self) -> Vec<usize>;

    /// Finds the matches of a whole batch.
    fn find(&self, rows: &RecordBatch) -> Result<Matches>;
}

/// What was found for a batch.
pub struct Matches {
    /// Rows that include all those found.
    pub rows: RecordBatch,
    /// Each match, as a row of the batch and one of `rows`, in the order of the batch.
    pub pairs: Vec<(u32, u32)>,
}
