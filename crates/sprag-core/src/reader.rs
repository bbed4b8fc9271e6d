//! The reading side of a step.

use crate::{Chunk, Context, Endpoint, RecordBatch, Result, Rows, State};

/// A configured input. It holds no connection and no position: all of that is rebuilt in `open`.
pub trait Reader<T: Rows = RecordBatch>: Send + Sync + 'static {
    /// Which data it reads.
    fn endpoint(&self) -> Endpoint;

    /// Checks the settings without touching a file or a server, and gives the shape if they declare it.
    ///
    /// Called for every step before the first one runs.
    fn check(&self, _cx: &Context) -> Result<Option<T::Shape>> {
        Ok(None)
    }

    /// Opens the input just after `resume.position`, or fails if the input no longer leads there.
    ///
    /// `validate` opens and never reads, so long work belongs in the first `read`. After a passing
    /// error the engine opens again, at the last checkpoint.
    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source<T>>>;
}

impl<T: Rows> Reader<T> for Box<dyn Reader<T>> {
    fn endpoint(&self) -> Endpoint {
        (**self).endpoint()
    }

    fn check(&self, cx: &Context) -> Result<Option<T::Shape>> {
        (**self).check(cx)
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source<T>>> {
        (**self).open(cx, resume)
    }
}

/// Where to take up an input. The default is its start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resume<'a> {
    /// The [`Block::position`] of the last block that is done.
    pub position: Option<&'a State>,
    /// A later position, up to which records may have reached an idempotent target. They are read
    /// again, but a source that has fingerprints must refuse if they changed.
    pub sent: Option<&'a State>,
}

/// An open input. Workers take turns at it, so `read` should only cut; [`Block::decode`] does the rest.
pub trait Source<T: Rows = RecordBatch>: Send {
    /// The shape of the rows in every block.
    fn shape(&self) -> T::Shape;

    /// Cuts the next block, of at most `limit` source records, or returns `None` at the end.
    ///
    /// `limit` is at least 1, and may be huge: a good block holds a few hundred KiB. A bad record
    /// goes into its chunk; an error from here ends the step, unless it is passing.
    fn read(&mut self, limit: usize) -> Result<Option<Block<T>>>;
}

/// Whole source records, cut from the input but not yet decoded.
pub struct Block<T = RecordBatch> {
    /// How many source records it holds. It may be 0, as when a file ends in comments.
    pub records: usize,
    /// The memory that it holds.
    pub bytes: usize,
    /// The place just after it. `None` says that this input cannot be taken up in the middle: a
    /// resume then starts the outputs afresh, or is refused where they cannot be undone.
    pub position: Option<State>,
    /// How many comment lines were passed over.
    pub comments: u64,
    /// How many blank rows were passed over.
    pub blanks: u64,
    /// How much of the input is read after it, from 0 to 1, if that is known.
    pub progress: Option<f64>,
    /// Makes the rows. Runs on any worker, beside other blocks.
    pub decode: Box<dyn FnOnce() -> Result<Chunk<T>> + Send>,
}

impl<T: Rows> Block<T> {
    /// A block with no comments and no known progress.
    pub fn new(
        records: usize,
        bytes: usize,
        position: Option<State>,
        decode: impl FnOnce() -> Result<Chunk<T>> + Send + 'static,
    ) -> Self {
        Self { records, bytes, position, comments: 0, blanks: 0, progress: None, decode: Box::new(decode) }
    }

    /// Adds work to the decoding.
    pub fn then<U>(self, next: impl FnOnce(Chunk<T>) -> Result<Chunk<U>> + Send + 'static) -> Block<U> {
        let Self { records, bytes, position, comments, blanks, progress, decode } = self;
        Block { records, bytes, position, comments, blanks, progress, decode: Box::new(|| next(decode()?)) }
    }
}
