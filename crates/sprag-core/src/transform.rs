//! Work on rows between reading and writing.

use std::sync::Arc;

use crate::{Block, Chunk, Context, Endpoint, Reader, RecordBatch, Result, Resume, Rows, Source};

/// A configured change to rows. It keeps no state between chunks, so workers apply it in any order.
pub trait Transform<I: Rows = RecordBatch, O: Rows = I>: Send + Sync + 'static {
    /// Fits the transform to its input, without touching a file or a server.
    fn bind(&self, cx: &Context, input: &I::Shape) -> Result<Bound<I, O>>;
}

impl<I: Rows, O: Rows> Transform<I, O> for Box<dyn Transform<I, O>> {
    fn bind(&self, cx: &Context, input: &I::Shape) -> Result<Bound<I, O>> {
        (**self).bind(cx, input)
    }
}

type Apply<I, O> = dyn Fn(Chunk<I>) -> Result<Chunk<O>> + Send + Sync;

/// A transform that is ready to run.
pub struct Bound<I: Rows = RecordBatch, O: Rows = I> {
    /// The shape of what it gives.
    pub shape: O::Shape,
    /// Transforms one chunk. Bad rows are rejected in the chunk; an error ends the step.
    pub apply: Arc<Apply<I, O>>,
}

impl<I: Rows, O: Rows> Bound<I, O> {
    /// Pairs the output's shape with the work.
    pub fn new(shape: O::Shape, apply: impl Fn(Chunk<I>) -> Result<Chunk<O>> + Send + Sync + 'static) -> Self {
        Self { shape, apply: Arc::new(apply) }
    }
}

/// A reader followed by a transform, which is again a reader.
pub struct Transformed<I: Rows, O: Rows> {
    reader: Box<dyn Reader<I>>,
    transform: Box<dyn Transform<I, O>>,
}

impl<I: Rows, O: Rows> Transformed<I, O> {
    /// Applies `transform` to all that `reader` gives.
    pub fn new(reader: impl Reader<I>, transform: impl Transform<I, O>) -> Self {
        Self { reader: Box::new(reader), transform: Box::new(transform) }
    }
}

impl<I: Rows, O: Rows> Reader<O> for Transformed<I, O> {
    fn endpoint(&self) -> Endpoint {
        self.reader.endpoint()
    }

    fn check(&self, cx: &Context) -> Result<Option<O::Shape>> {
        let declared = self.reader.check(cx)?;
        declared.map(|shape| Ok(self.transform.bind(cx, &shape)?.shape)).transpose()
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source<O>>> {
        let source = self.reader.open(cx, resume)?;
        let bound = self.transform.bind(cx, &source.shape())?;
        Ok(Box::new(TransformedSource { source, bound }))
    }
}

struct TransformedSource<I: Rows, O: Rows> {
    source: Box<dyn Source<I>>,
    bound: Bound<I, O>,
}

impl<I: Rows, O: Rows> Source<O> for TransformedSource<I, O> {
    fn shape(&self) -> O::Shape {
        self.bound.shape.clone()
    }

    fn read(&mut self, limit: usize) -> Result<Option<Block<O>>> {
        let apply = Arc::clone(&self.bound.apply);
        Ok(self.source.read(limit)?.map(|block| block.then(move |chunk| apply(chunk))))
    }
}
