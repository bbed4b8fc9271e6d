//! Writers of the user's own values.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sprag_core::{
    Batch, Context, Durability, Endpoint, Opening, Output, Prepared, Refusal, Result, Sink, Stage, State, Writer,
    from_state, runtime, to_state, write_sifting,
};

/// An open output. [`ItemSink`] makes a writer of it.
pub trait ItemWriter: Send + 'static {
    /// What it writes.
    type Item: Send + 'static;
    /// What it needs in order to go on after a commit, such as a length.
    type State: Serialize + DeserializeOwned;

    /// Writes the items, which come in source order, or none of them. Nothing has to be durable yet.
    /// There are no items if all were filtered.
    ///
    /// After a bad-record error it is offered halves, until the guilty items are found and rejected.
    fn write(&mut self, items: &[Self::Item]) -> Result<()>;

    /// Makes all that was written durable, and returns the state to save with the checkpoint.
    fn flush(&mut self) -> Result<Self::State>;

    /// Called after the last item, before the last `flush`.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

pub(super) type Open<T> = dyn Fn(&Context, Option<&State>) -> Result<Box<dyn Sink<Vec<T>>>> + Send + Sync;

/// A writer made from an [`ItemWriter`] or a function.
///
/// By default it promises "at least once": after a crash it is given the uncommitted items again.
pub struct ItemSink<T> {
    name: String,
    pub(super) open: Arc<Open<T>>,
    durability: fn() -> Durability,
}

impl<T: Send + 'static> ItemSink<T> {
    /// `name` says which data it writes. `open` gets the state of the last commit, or `None` at the start.
    pub fn new<W: ItemWriter<Item = T>>(
        name: impl Into<String>,
        open: impl Fn(&Context, Option<W::State>) -> Result<W> + Send + Sync + 'static,
    ) -> Self {
        let open: Arc<Open<T>> =
            Arc::new(move |cx, saved| Ok(Box::new(Opened(open(cx, saved.map(from_state).transpose()?)?, cx.clone()))));
        Self { name: name.into(), open, durability: || Durability::AtLeastOnce }
    }

    /// A writer whose items are durable when `write` returns.
    pub fn from_fn(name: impl Into<String>, write: impl Fn(&[T]) -> Result<()> + Send + Sync + 'static) -> Self {
        let write: Arc<Write<T>> = Arc::new(write);
        Self::new(name, move |_, _| Ok(Function(Arc::clone(&write))))
    }

    /// Like [`from_fn`](Self::from_fn), for async code.
    pub fn from_async(
        name: impl Into<String>,
        write: impl AsyncFn(&[T]) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self::from_fn(name, move |items| runtime::block_on(write(items)))
    }

    /// Declares that opening undoes all that came after the saved state, which makes it exactly once.
    #[must_use]
    pub fn rewinds(self) -> Self {
        Self { durability: || Durability::Rewinds, ..self }
    }

    /// Declares that writing an item again changes nothing, which makes it exactly once.
    #[must_use]
    pub fn idempotent(self) -> Self {
        Self { durability: || Durability::Idempotent, ..self }
    }
}

impl<T: Send + 'static> Writer<Vec<T>> for ItemSink<T> {
    fn endpoint(&self) -> Endpoint {
        Endpoint::named(&self.name)
    }

    fn durability(&self, _: &Context) -> Result<Durability> {
        Ok((self.durability)())
    }

    fn prepare(&self, _: &Context, (): &()) -> Result<Prepared<Vec<T>>> {
        Ok(Prepared::new(Opener(Arc::clone(&self.open))))
    }
}

struct Opener<T>(Arc<Open<T>>);

impl<T: Send + 'static> Output<Vec<T>> for Opener<T> {
    type Payload = ();

    fn encode(&self, _: &Batch<'_, Vec<T>>, _: &mut Vec<Refusal>) -> Result<()> {
        Ok(())
    }

    fn open(&self, cx: &Context, opening: Opening<'_>) -> Result<Box<dyn Sink<Vec<T>>>> {
        (self.0)(cx, opening.saved)
    }
}

struct Opened<W>(W, Context);

impl<W: ItemWriter> Sink<Vec<W::Item>> for Opened<W> {
    fn write(&mut self, batch: &Batch<'_, Vec<W::Item>>, (): ()) -> Result<Vec<Refusal>> {
        let mut write = |items| self.1.repeating(Stage::Write, || self.0.write(items));
        if batch.rows.is_empty() {
            return write(&[]).map(|()| Vec::new());
        }
        write_sifting(batch.records, |range| {
            write(&batch.rows[range]).map_err(|error| Refusal { row: usize::MAX, error })
        })
    }

    fn flush(&mut self) -> Result<State> {
        to_state(&self.0.flush()?)
    }

    fn seal(&mut self) -> Result<State> {
        self.0.finish()?;
        self.flush()
    }
}

type Write<T> = dyn Fn(&[T]) -> Result<()> + Send + Sync;

struct Function<T>(Arc<Write<T>>);

impl<T: Send + 'static> ItemWriter for Function<T> {
    type Item = T;
    type State = ();

    fn write(&mut self, items: &[T]) -> Result<()> {
        (self.0)(items)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}
