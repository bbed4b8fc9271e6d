//! A writer that reshapes rows for itself, so that listeners see the rows as they were processed.

use std::sync::Arc;

use sprag_core::{
    AnyPayload, Batch, Bound, Chunk, Context, Durability, Endpoint, Numbered, Opening, Output, Payload, Prepared,
    RecordBatch, Refusal, Result, SchemaRef, Sink, State, Transform, Writer,
};

use super::Reshape;

pub struct Fitted {
    pub writer: Box<dyn Writer>,
    pub reshape: Reshape,
}

impl Writer for Fitted {
    fn endpoint(&self) -> Endpoint {
        self.writer.endpoint()
    }

    fn check(&self, cx: &Context) -> Result<()> {
        self.writer.check(cx)
    }

    fn durability(&self, cx: &Context) -> Result<Durability> {
        self.writer.durability(cx)
    }

    fn prepare(&self, cx: &Context, shape: &SchemaRef) -> Result<Prepared> {
        let bound = self.reshape.bind(cx, shape)?;
        // A stock writer's markers take the item's values, never a job parameter of the same name.
        let mut cx = cx.clone();
        cx.params = Arc::default();
        Ok(Prepared::new(FittedOutput { output: self.writer.prepare(&cx, &bound.shape)?, bound }))
    }

    fn publish(&self, cx: &Context, sealed: &State) -> Result<()> {
        self.writer.publish(cx, sealed)
    }
}

struct FittedOutput {
    output: Prepared,
    bound: Bound,
}

/// The reshaped rows, and the writer's own payload for them.
struct Reshaped(RecordBatch, AnyPayload);

impl Payload for Reshaped {
    fn bytes(&self) -> usize {
        self.1.bytes()
    }
}

impl Output for FittedOutput {
    type Payload = Reshaped;

    fn encode(&self, batch: &Batch<'_>, refused: &mut Vec<Refusal>) -> Result<Reshaped> {
        let chunk = (self.bound.apply)(Chunk::new(batch.rows.clone(), Vec::new(), Numbered(0)))?;
        refused.extend(chunk.errors().iter().map(|(row, error)| Refusal { row: *row as usize, error: error.clone() }));
        // After any refusal the payload is thrown away.
        let count = if refused.is_empty() { batch.records.len() } else { 0 };
        let rows = chunk.rows().slice(0, count);
        let payload =
            self.output.encode(&Batch { rows: &rows, records: &batch.records[..count], ..*batch }, refused)?;
        Ok(Reshaped(rows, payload))
    }

    fn open(&self, cx: &Context, opening: Opening<'_>) -> Result<Box<dyn Sink<RecordBatch, Reshaped>>> {
        Ok(Box::new(FittedSink(self.output.open(cx, opening)?)))
    }

    fn preview(&self, Reshaped(_, payload): Reshaped) -> Option<Vec<u8>> {
        self.output.preview(payload)
    }
}

struct FittedSink(Box<dyn Sink<RecordBatch, AnyPayload>>);

impl Sink<RecordBatch, Reshaped> for FittedSink {
    fn announce(&mut self, batch: &Batch<'_>, Reshaped(rows, payload): &Reshaped) -> Result<()> {
        self.0.announce(&Batch { rows, ..*batch }, payload)
    }

    fn write(&mut self, batch: &Batch<'_>, Reshaped(rows, payload): Reshaped) -> Result<Vec<Refusal>> {
        self.0.write(&Batch { rows: &rows, ..*batch }, payload)
    }

    fn flush(&mut self) -> Result<State> {
        self.0.flush()
    }

    fn seal(&mut self) -> Result<State> {
        self.0.seal()
    }
}
