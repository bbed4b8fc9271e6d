//! An output with transforms of its own, as when a step has several.

use std::sync::Arc;

use crate::{
    AnyPayload, Batch, Bound, Chunk, Context, Durability, Endpoint, Numbered, Opening, Output, Payload, Prepared,
    RecordBatch, Refusal, Result, Rows, SchemaRef, Sink, State, Taken, Transform, Writer,
};

/// A writer that gets only what its own transforms make of the step's rows.
///
/// A row that they filter goes to the step's other outputs still; one that they reject goes to none.
pub struct Routed {
    transforms: Vec<Box<dyn Transform>>,
    writer: Box<dyn Writer>,
}

impl Routed {
    /// The writer, with no transforms yet.
    pub fn new(writer: impl Writer) -> Self {
        Self { transforms: Vec::new(), writer: Box::new(writer) }
    }

    /// Adds a transform, after those added before.
    #[must_use]
    pub fn transform(mut self, transform: impl Transform) -> Self {
        self.transforms.push(Box::new(transform));
        self
    }
}

impl Writer for Routed {
    fn endpoint(&self) -> Endpoint {
        self.writer.endpoint()
    }

    fn check(&self, cx: &Context) -> Result<()> {
        self.transforms
            .iter()
            .try_fold(cx.declared_shape::<RecordBatch>(None), |shape, transform| transform.check(cx, shape.as_ref()))?;
        self.writer.check(cx)
    }

    fn durability(&self, cx: &Context) -> Result<Durability> {
        self.writer.durability(cx)
    }

    fn prepare(&self, cx: &Context, shape: &SchemaRef) -> Result<Prepared> {
        let mut steps: Vec<Bound> = Vec::new();
        for transform in &self.transforms {
            steps.push(transform.bind(cx, steps.last().map_or(shape, |last| &last.shape))?);
        }
        let shape = steps.last().map_or(shape, |last| &last.shape).clone();
        let output = self.writer.prepare(cx, &shape)?;
        Ok(Prepared::new(RoutedOutput { steps, output }).with_columns(<RecordBatch as Rows>::columns(&shape)))
    }

    fn publish(&self, cx: &Context, sealed: &State) -> Result<()> {
        self.writer.publish(cx, sealed)
    }
}

struct RoutedOutput {
    steps: Vec<Bound>,
    output: Prepared,
}

struct Share {
    rows: RecordBatch,
    /// For each row, the step's row that it came from.
    sources: Vec<u32>,
    taken: Arc<Taken>,
    payload: AnyPayload,
}

impl Payload for Share {
    fn bytes(&self) -> usize {
        Rows::bytes(&self.rows) + self.payload.bytes()
    }

    fn taken(&self) -> Option<Arc<Taken>> {
        Some(Arc::clone(&self.taken))
    }
}

fn narrowed<'a>(batch: &Batch<'_>, rows: &'a RecordBatch, taken: &'a Taken) -> Batch<'a> {
    Batch { rows, records: &taken.records, first_record: batch.first_record, careful: batch.careful }
}

fn widened(refusals: Vec<Refusal>, sources: &[u32]) -> impl Iterator<Item = Refusal> {
    refusals
        .into_iter()
        .map(|Refusal { row, error }| Refusal { row: sources.get(row).map_or(usize::MAX, |row| *row as usize), error })
}

impl Output for RoutedOutput {
    type Payload = Share;

    fn encode(&self, batch: &Batch<'_>, refused: &mut Vec<Refusal>) -> Result<Share> {
        // Here each of the step's rows counts as a record, so the chunk says what became of each.
        let whole = Chunk::new(batch.rows.clone(), Vec::new(), Numbered(0));
        let chunk = self.steps.iter().try_fold(whole, |chunk, step| (step.apply)(chunk))?;
        refused.extend(chunk.errors().iter().map(|(row, error)| Refusal { row: *row as usize, error: error.clone() }));
        let (rows, sources) = (chunk.rows().clone(), chunk.records().to_vec());
        let taken = Taken {
            records: sources.iter().map(|row| batch.records[*row as usize]).collect(),
            notes: chunk.notes().clone(),
        };
        let mut own = Vec::new();
        let payload = self.output.encode(&narrowed(batch, &rows, &taken), &mut own)?;
        refused.extend(widened(own, &sources));
        Ok(Share { rows, sources, taken: Arc::new(taken), payload })
    }

    fn open(&self, cx: &Context, opening: Opening<'_>) -> Result<Box<dyn Sink<RecordBatch, Share>>> {
        Ok(Box::new(RoutedSink(self.output.open(cx, opening)?)))
    }

    fn preview(&self, share: Share) -> Option<Vec<u8>> {
        self.output.preview(share.payload).or_else(|| share.rows.show())
    }
}

struct RoutedSink(Box<dyn Sink<RecordBatch, AnyPayload>>);

impl Sink<RecordBatch, Share> for RoutedSink {
    fn announce(&mut self, batch: &Batch<'_>, share: &Share) -> Result<()> {
        self.0.announce(&narrowed(batch, &share.rows, &share.taken), &share.payload)
    }

    fn write(&mut self, batch: &Batch<'_>, share: Share) -> Result<Vec<Refusal>> {
        let refusals = self.0.write(&narrowed(batch, &share.rows, &share.taken), share.payload)?;
        Ok(widened(refusals, &share.sources).collect())
    }

    fn flush(&mut self) -> Result<State> {
        self.0.flush()
    }

    fn seal(&mut self) -> Result<State> {
        self.0.seal()
    }
}
