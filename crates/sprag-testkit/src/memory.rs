//! A reader and a writer that need nothing but memory.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use sprag_core::column::{BatchBuilder, Columns, Type, Value};
use sprag_core::{
    Batch, Block, Chunk, Context, Durability, Endpoint, Numbered, Opening, Output, Prepared, Reader, RecordBatch,
    Refusal, Reject, Result, Resume, Rows, Sink, Source, State, Writer, from_state,
};

/// The `name` that goes with an `id` in [`id_rows`]. It needs quoting and is not ASCII.
pub fn name_of(id: i64) -> String {
    format!("n\u{e9}, \"{id}\"")
}

/// Rows with the columns `id bigint` and `name text`.
pub fn id_rows(ids: Range<i64>) -> RecordBatch {
    let columns: Columns = [("id", Type::BigInt), ("name", Type::Text)].into_iter().collect();
    let mut builder = BatchBuilder::new(&columns, 0).expect("valid columns");
    for id in ids {
        let pushed =
            builder.push_row(|row| row[0].push_value(Value::Int(id)).and(row[1].push_value(Value::Text(&name_of(id)))));
        pushed.expect("values of the columns' types");
    }
    builder.finish().expect("a valid batch")
}

/// A reader of the records 1 to `count`, made by a function from their ids.
pub struct Ids<T: Rows = RecordBatch> {
    count: i64,
    block: usize,
    shape: T::Shape,
    rows: Arc<dyn Fn(Range<i64>) -> T + Send + Sync>,
    next: i64,
}

impl Ids {
    /// Reads [`id_rows`].
    pub fn new(count: i64) -> Self {
        Self::of(count, id_rows(0..0).schema(), id_rows)
    }
}

impl<T: Rows> Ids<T> {
    /// Reads what `rows` makes: one row for each id.
    pub fn of(count: i64, shape: T::Shape, rows: impl Fn(Range<i64>) -> T + Send + Sync + 'static) -> Self {
        Self { count, block: 2000, shape, rows: Arc::new(rows), next: 1 }
    }

    /// Sets the most records in a block.
    #[must_use]
    pub fn block(self, block: usize) -> Self {
        Self { block, ..self }
    }
}

impl<T: Rows> Reader<T> for Ids<T> {
    fn endpoint(&self) -> Endpoint {
        Endpoint::named("ids")
    }

    fn open(&self, _: &Context, resume: Resume<'_>) -> Result<Box<dyn Source<T>>> {
        let next = resume.position.map_or(Ok(1), from_state)?;
        Ok(Box::new(Self { next, shape: self.shape.clone(), rows: Arc::clone(&self.rows), ..*self }))
    }
}

impl<T: Rows> Source<T> for Ids<T> {
    fn shape(&self) -> T::Shape {
        self.shape.clone()
    }

    fn read(&mut self, limit: usize) -> Result<Option<Block<T>>> {
        let ids = self.next..(self.next + limit.min(self.block) as i64).min(self.count + 1);
        if ids.is_empty() {
            return Ok(None);
        }
        self.next = ids.end;
        let rows = Arc::clone(&self.rows);
        Ok(Some(Block::new((ids.end - ids.start) as usize, 0, Some(ids.end.into()), move || {
            Ok(Chunk::new(rows(ids.clone()), Vec::new(), Numbered(ids.start.cast_unsigned())))
        })))
    }
}

/// Rows that a test can compare as text: JSON for a batch, `Debug` for the user's own values.
pub trait Shown: Rows {
    /// One line for each row.
    fn lines(&self) -> Vec<String>;
}

impl Shown for RecordBatch {
    fn lines(&self) -> Vec<String> {
        let text = String::from_utf8(self.show().expect("columns of sprag's types")).expect("JSON is UTF-8");
        text.lines().map(str::to_owned).collect()
    }
}

impl<T: Debug + Send + 'static> Shown for Vec<T> {
    fn lines(&self) -> Vec<String> {
        self.iter().map(|item| format!("{item:?}")).collect()
    }
}

/// A writer that keeps rows as [`Shown`] lines, and cuts them back on a resume. Clones share the lines.
#[derive(Clone, Default)]
pub struct Collect(Arc<Mutex<Vec<String>>>);

impl Collect {
    /// All that it holds.
    pub fn lines(&self) -> Vec<String> {
        self.0.lock().expect("no panic holds it").clone()
    }

    /// The same writer for a step's rejects, of which it keeps the errors.
    pub fn for_rejects(&self) -> impl Writer<Vec<Reject>> + use<> {
        Keeper {
            collect: self.clone(),
            lines: |rejects: &Vec<Reject>| rejects.iter().map(|reject| reject.error.to_string()).collect(),
        }
    }
}

impl<T: Shown> Writer<T> for Collect {
    fn endpoint(&self) -> Endpoint {
        Endpoint::named("memory")
    }

    fn durability(&self, _: &Context) -> Result<Durability> {
        Ok(Durability::Rewinds)
    }

    fn prepare(&self, cx: &Context, shape: &T::Shape) -> Result<Prepared<T>> {
        Keeper { collect: self.clone(), lines: T::lines }.prepare(cx, shape)
    }
}

struct Keeper<T> {
    collect: Collect,
    lines: fn(&T) -> Vec<String>,
}

impl<T> Clone for Keeper<T> {
    fn clone(&self) -> Self {
        Self { collect: self.collect.clone(), lines: self.lines }
    }
}

impl<T: Rows> Writer<T> for Keeper<T> {
    fn endpoint(&self) -> Endpoint {
        Endpoint::named("rejects in memory")
    }

    fn durability(&self, _: &Context) -> Result<Durability> {
        Ok(Durability::Rewinds)
    }

    fn prepare(&self, _: &Context, _: &T::Shape) -> Result<Prepared<T>> {
        Ok(Prepared::new(self.clone()))
    }
}

impl<T: Rows> Output<T> for Keeper<T> {
    type Payload = ();

    fn encode(&self, _: &Batch<'_, T>, _: &mut Vec<Refusal>) -> Result<()> {
        Ok(())
    }

    fn open(&self, _: &Context, opening: Opening<'_>) -> Result<Box<dyn Sink<T>>> {
        self.collect.0.lock().expect("no panic holds it").truncate(opening.saved.map_or(Ok(0), from_state)?);
        Ok(Box::new(self.clone()))
    }
}

impl<T: Rows> Sink<T> for Keeper<T> {
    fn write(&mut self, batch: &Batch<'_, T>, (): ()) -> Result<Vec<Refusal>> {
        self.collect.0.lock().expect("no panic holds it").extend((self.lines)(batch.rows));
        Ok(Vec::new())
    }

    fn flush(&mut self) -> Result<State> {
        Ok(self.collect.0.lock().expect("no panic holds it").len().into())
    }
}
