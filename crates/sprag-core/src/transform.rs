//! Work on rows between reading and writing.

use std::sync::Arc;

use crate::{Block, Chunk, Context, Endpoint, Reader, RecordBatch, Result, Resume, Rows, Source, Stage};

/// A configured change to rows. It keeps no state between chunks, so workers apply it in any order.
pub trait Transform<I: Rows = RecordBatch, O: Rows = I>: Send + Sync + 'static {
    /// Checks the settings without touching a file or a server, and gives the output's shape if it can.
    ///
    /// `input` is the shape that the job declares, if any. A transform whose `bind` loads data must override this.
    fn check(&self, cx: &Context, input: Option<&I::Shape>) -> Result<Option<O::Shape>> {
        input.map(|input| Ok(self.bind(cx, input)?.shape)).transpose()
    }

    /// Fits the transform to its input. It writes nothing.
    fn bind(&self, cx: &Context, input: &I::Shape) -> Result<Bound<I, O>>;
}

impl<I: Rows, O: Rows> Transform<I, O> for Box<dyn Transform<I, O>> {
    fn check(&self, cx: &Context, input: Option<&I::Shape>) -> Result<Option<O::Shape>> {
        (**self).check(cx, input)
    }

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
    stage: Stage,
}

impl<I: Rows, O: Rows> Transformed<I, O> {
    /// Applies `transform` to all that `reader` gives.
    pub fn new(reader: impl Reader<I>, transform: impl Transform<I, O>) -> Self {
        Self { reader: Box::new(reader), transform: Box::new(transform), stage: Stage::Process }
    }

    /// Like `new`, for a transform that listeners and metrics should see as part of reading.
    pub fn decoding(reader: impl Reader<I>, transform: impl Transform<I, O>) -> Self {
        Self { stage: Stage::Read, ..Self::new(reader, transform) }
    }
}

impl<I: Rows, O: Rows> Reader<O> for Transformed<I, O> {
    fn endpoint(&self) -> Endpoint {
        self.reader.endpoint()
    }

    fn check(&self, cx: &Context) -> Result<Option<O::Shape>> {
        self.transform.check(cx, self.reader.check(cx)?.as_ref())
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source<O>>> {
        let source = self.reader.open(cx, resume)?;
        let Bound { shape, apply } = self.transform.bind(cx, &source.shape())?;
        let (cx, stage) = (cx.clone(), self.stage);
        let bound = Bound::new(shape, move |chunk| cx.transforming(stage, chunk, &*apply));
        Ok(Box::new(TransformedSource { source, bound }))
    }
}

impl Context {
    /// Applies a transform so that listeners hear of it, and its errors are those of `stage`.
    pub fn transforming<I: Rows, O: Rows>(
        &self,
        stage: Stage,
        mut chunk: Chunk<I>,
        apply: impl FnOnce(Chunk<I>) -> Result<Chunk<O>>,
    ) -> Result<Chunk<O>> {
        chunk.note_stage(Stage::Read);
        if let Some(supervisor) =
            self.supervisor.as_ref().filter(|_| stage == Stage::Process && chunk.rows().count() > 0)
        {
            supervisor.before_transform(chunk.rows())?;
        }
        let mut chunk = apply(chunk).map_err(|error| error.during(stage))?;
        chunk.note_stage(stage);
        Ok(chunk)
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
